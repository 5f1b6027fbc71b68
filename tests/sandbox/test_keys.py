"""A command can generate a key over the person's, which it neither reads nor changes."""

import os
import re

import pytest

from moorage import Harness
from moorage.settings import Policy, Settings
from tests.support.files import make_tree
from tests.support.secrets import PRIVATE_KEY, TOKEN
from tests.support.shell import HIDDEN, READ_ONLY, fails, git, needs, run, until
from tests.support.wire import run_cli

pytestmark = needs("bwrap", "git")
NEW_KEY = "-----BEGIN PRIVATE KEY-----\nbWFkZSBieSBhIGNvbW1hbmQ\n-----END PRIVATE KEY-----"
GENERATE = f"echo '{NEW_KEY}' > keys/a.key; echo new > keys/a.crt"


@pytest.fixture
def key(workspace):
    make_tree(workspace, {"keys/a.key": PRIVATE_KEY, "keys/a.crt": "old", ".gitignore": "keys/a.*"})
    (workspace / "keys/a.key").chmod(0o600)
    return workspace / "keys/a.key"


def test_commands_use_the_key_that_one_wrote_until_it_is_undone(session, call, workspace, key):
    git(workspace, "init")
    output = run(session, f"cat keys/a.key; {GENERATE}; cat keys/a.key")
    assert output.startswith(HIDDEN) and NEW_KEY in output and TOKEN not in output
    assert re.search("note: the new key in keys/a.key was held back.*certificate.*does not match", output)
    assert fails(session, "cat keys/a.key; false", "BEGIN") == NEW_KEY
    assert key.read_text() == PRIVATE_KEY
    call("undo")
    assert (key.read_text(), key.with_suffix(".crt").read_text()) == (PRIVATE_KEY, "old")
    assert run(session, "cat keys/a.key").startswith(HIDDEN)


def test_the_person_can_accept_the_latest_key(session, workspace, key):
    run(session, GENERATE.replace("bWFk", "AAAA"))
    (id,) = re.findall(r"moorage accept (\w+)", run(session, GENERATE))
    listed = run_cli("accept", cwd=workspace).stdout
    assert listed.count("keys/a.key") == 1 and id in listed and "BEGIN" not in listed
    run_cli("accept", id, cwd=workspace)
    assert (key.read_text(), key.stat().st_mode & 0o777) == (f"{NEW_KEY}\n", 0o600)
    assert run(session, "cat keys/a.key").startswith(HIDDEN)


@pytest.mark.parametrize("change", [": > keys/a.key", f"echo '{NEW_KEY}' >> keys/a.key", "chmod 0 keys/a.key"])
def test_what_is_no_new_key_is_discarded_with_a_note(session, key, change):
    assert "note: keys/a.key was not changed" in run(session, change)
    assert run(session, "wc -l < keys/a.key") == "1"
    assert (key.read_text(), key.stat().st_mode & 0o777) == (PRIVATE_KEY, 0o600)


def test_a_jobs_key_is_shared_and_one_that_the_person_saves_is_covered(session, call, workspace, key):
    await_stand_in = "until grep -q Moorage keys/a.key; do sleep 0.05; done"
    call("bash", command=f"{GENERATE}; touch written; {await_stand_in}; touch covered", background=True)
    until((workspace / "written").exists)
    assert run(session, "cat keys/a.key").startswith(NEW_KEY)
    make_tree(workspace, {"saved": PRIVATE_KEY})
    (workspace / "saved").replace(key)
    assert run(session, "cat keys/a.key").startswith(HIDDEN)
    until((workspace / "covered").exists)


def test_among_many_secrets_only_an_open_key_is_writable(workspace, key):
    closed = [".env", "id_rsa", "config/master.key", "fixed/a.key"]
    make_tree(workspace, dict.fromkeys([*closed, *(f"{number}.env" for number in range(80))], PRIVATE_KEY))
    with Harness(workspace, settings=Settings(policy=Policy(read_only=["fixed"]))) as harness:
        session = harness.session()
        output = fails(session, "; ".join([GENERATE, *(f"echo > {name}" for name in closed)]), READ_ONLY)
    assert output.count(READ_ONLY) == len(closed) and "the new key in keys/a.key" in output


def test_of_many_keys_the_newest_are_writable(session, workspace, key):
    make_tree(workspace, {f"old/{number}.key": PRIVATE_KEY for number in range(20)})
    for number in range(20):
        os.utime(workspace / f"old/{number}.key", (number, number))
    assert "the new key in keys/a.key" in fails(session, f"{GENERATE}; echo > old/0.key", READ_ONLY)
