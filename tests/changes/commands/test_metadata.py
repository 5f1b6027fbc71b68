"""Owners, ACLs, extended attributes and hard links come back when a command is undone."""

import os
import sqlite3
from contextlib import closing

import pytest

from moorage import Harness
from tests.changes.commands.support import run, server_bound_by_modes
from tests.changes.metadata import decorated_tree, metadata_below, needs_attributes
from tests.support.files import make_tree
from tests.support.shell import needs

pytestmark = [needs_attributes, needs("bwrap")]


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf d",
        "rm -f d/plain d/two",
        "for f in d/acl d/one d/shared; do echo new > new; mv new $f; done",
        "echo more >> outside; rm d/shared",
        "ln d/alike third; cp d/acl copy; mv copy d/acl",
        "chmod 700 d/acl",
    ],
)
def test_they_come_back_and_go_again(workspace, session, call, command):
    before = metadata_below(decorated_tree(workspace))
    run(session, command)
    after = metadata_below(workspace)
    for redo, expected in [(False, before), (True, after), (False, before)]:
        assert "may not set" not in call("undo", redo=redo)
        assert metadata_below(workspace) == expected


@needs("python3")
def test_a_change_of_an_attribute_alone_is_a_step(workspace, session, call):
    before = metadata_below(decorated_tree(workspace))
    script = 'import os; os.removexattr("d/acl", "system.posix_acl_access"); os.setxattr("d", "user.new", b"1")'
    assert run(session, f"python3 -c '{script}'") == "note: changed 1 files: d/acl"
    call("undo")
    assert metadata_below(workspace) == before


def test_an_attribute_that_a_person_has_set_since_stays(workspace, session, call):
    decorated_tree(workspace)
    run(session, "echo new > d/acl")
    os.setxattr(workspace / "d/acl", "user.note", b"the person's")
    call("undo")
    assert ((workspace / "d/acl").read_text(), os.getxattr(workspace / "d/acl", "user.note")) == (
        "acl\n",
        b"the person's",
    )


@needs("setpriv")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_undo_says_when_it_may_not_give_a_file_back_to_its_owner(workspace):
    os.chown(make_tree(workspace, {"theirs": "theirs\n"}) / "theirs", 1234, 1234)
    with server_bound_by_modes(workspace) as server:
        server.call("bash", command="rm -f theirs")
        assert "the owner or an attribute of theirs is not as it was" in server.call("undo")
    assert (workspace / "theirs").read_text() == "theirs\n"


def test_a_snapshot_store_of_format_1_is_carried_on(workspace, home):
    before = metadata_below(decorated_tree(workspace))
    with Harness(workspace) as harness:
        run(harness.session("s"), "echo 1 > first")
    [store] = home.glob(".moorage/state/snapshots/*/store.sqlite")
    with closing(sqlite3.connect(store)) as database:
        database.executescript(
            "ALTER TABLE files DROP metadata; ALTER TABLE files DROP hard_linked; PRAGMA user_version = 1"
        )
    with Harness(workspace) as harness:
        run(harness.session("s"), "rm -rf d")
        harness.session("s").call("undo", steps=2)
    assert metadata_below(workspace) == before
