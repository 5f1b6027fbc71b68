"""What a command changes is one step, which can be taken back."""

import os
import sqlite3
import subprocess
import sys
import time

import pytest
import zstandard

from moorage import Harness, Mount
from moorage.settings import Limits, Policy, Settings
from moorage.state.gc import collect
from tests.changes.commands.support import file_times, git_state, repository, run, step_ids, working_files
from tests.changes.trees import varied_tree
from tests.support.files import make_tree
from tests.support.refusal import refused
from tests.support.shell import fails, git, needs, until
from tests.support.wire import run_cli

pytestmark = needs("bwrap", "git")
KEY = "-----BEGIN PRIVATE KEY-----\\nmade-up-%s"


@pytest.mark.parametrize("mode", ["auto", "unsandboxed"])
def test_a_wrecked_repository_comes_back_whole_and_is_wrecked_again(workspace, mode):
    repository(workspace)
    before = working_files(workspace), file_times(workspace), git_state(workspace)
    with Harness(workspace, shell=mode) as harness:
        session = harness.session("s")
        assert "note: changed " in run(session, "git checkout -q . && git clean -qfdx && rm -rf src")
        after = working_files(workspace), git_state(workspace)
        assert session.call("undo").text.startswith("Undid bash git checkout")
        assert (working_files(workspace), file_times(workspace), git_state(workspace)) == before
        assert session.call("undo", redo=True).text.startswith("Redid bash git checkout")
        assert (working_files(workspace), git_state(workspace)) == after


@pytest.mark.parametrize(
    "command",
    [
        "git reset -q --hard HEAD~",
        "git branch -qD side",
        "git stash drop -q",
        "git stash -q && git switch -q side",
        "git commit -qam third && git tag v1",
        "git commit -q --amend -m other",
        "git branch -qD side && git stash clear && git reflog expire --expire=now --all && git gc -q --prune=now",
        "rm -rf .git",
    ],
)
@pytest.mark.parametrize("collected", [False, True])
def test_gits_state_comes_back_also_after_the_person_has_pruned(workspace, command, collected):
    repository(workspace)
    before = working_files(workspace), git_state(workspace)
    with Harness(workspace, shell="unsandboxed") as harness:
        run(harness.session("s"), command)
    if collected and (workspace / ".git").exists():
        git(workspace, "status")
        git(workspace, "reflog", "expire", "--expire=now", "HEAD", "refs/heads/main")
        git(workspace, "gc", "-q", "--prune=now")
    with Harness(workspace) as harness:
        harness.session("s").call("undo")
    assert (working_files(workspace), git_state(workspace)) == before


def test_a_command_that_changes_nothing_is_no_step(workspace, session, call):
    repository(workspace)
    (workspace / "second.txt").touch()
    assert "note:" not in run(session, "git status -s; git diff >/dev/null; ls; touch x; rm x")
    assert step_ids(call) == []
    with refused("no change to undo", workspace):
        call("undo")


def test_a_new_repository_goes_whole_unless_the_person_has_committed_in_it(workspace, session, call):
    run(session, "git init -q made")
    call("undo")
    assert not (workspace / "made").exists()
    call("undo", redo=True)
    git(workspace / "made", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "x")
    with refused("changed since", workspace):
        call("undo")


@pytest.mark.parametrize("ending", [{"command": "rm a.txt; exit 3"}, {"command": "rm a.txt; sleep 9", "timeout": 0.5}])
def test_a_command_that_fails_or_times_out_is_a_step(workspace, call, ending):
    before = working_files(varied_tree(workspace))
    assert "note: changed 1 files: a.txt" in call("bash", **ending)
    call("undo")
    assert working_files(workspace) == before


def test_what_a_person_changes_between_commands_is_in_no_step(workspace, session, call):
    run(session, "echo 1 > one")
    make_tree(workspace, {"theirs": "mine\n"})
    assert run(session, "echo 2 > two") == "note: changed 1 files: two"
    call("undo", steps=2)
    assert list(working_files(workspace)) == ["theirs"]


def test_a_refusal_offers_the_call_that_takes_back_the_rest(workspace, session, call):
    varied_tree(workspace)
    run(session, "echo x > a.txt; rm -r src")
    [id] = step_ids(call)
    make_tree(workspace, {"a.txt": "the person's\n"})
    with refused(rf'a.txt has been changed since.*undo\(id="{id}", path="src"\)', workspace):
        call("undo")
    call("undo", id=id, path="src")
    assert (workspace / "src/deep/c d.txt").read_text() == "gamma\nend\n"
    assert (workspace / "a.txt").read_text() == "the person's\n"
    assert call("changes", id=id).splitlines()[1:] == ["    a.txt"]


def test_id_and_path_choose_what_is_taken_back(workspace, session, call):
    run(session, "echo 1 > a; echo 1 > b")
    call("write", path="c", content="1\n")
    run(session, "echo 2 > a; echo 2 > b")
    last, written, first = step_ids(call)
    with refused(rf'first call undo\(id="{last}"\)', workspace):
        call("undo", id=first)
    call("undo", id=written)
    call("undo", path="a", steps=2)
    assert {name: state[0] for name, state in working_files(workspace).items()} == {"b": b"2\n"}
    with refused("undone already", workspace):
        call("undo", id=written)
    call("undo", id=written, redo=True)
    assert (workspace / "c").read_text() == "1\n"


def test_one_file_comes_back_from_a_folder_that_delete_removed(workspace, call):
    before = working_files(varied_tree(workspace))
    call("delete", path="src", recursive=True)
    call("undo", path="src/deep/blob.bin")
    assert [name for name in working_files(workspace) if name.startswith("src/")] == ["src/deep", "src/deep/blob.bin"]
    call("undo")
    assert working_files(workspace) == before


def test_what_changes_under_a_job_alone_is_taken_back_only_by_id(workspace, session, call):
    run(session, "echo 1 > first")
    job = call("bash", command="echo 2 > by-job; read -r _", background=True).split()[1]
    until((workspace / "by-job").exists)
    call("write", path="by-tool", content="3\n")
    assert "changed 1 files: by-job" in call("job", id=job, action="kill")
    call("undo", steps=2)
    assert list(working_files(workspace)) == ["by-job"]
    call("undo", id=step_ids(call, path="by-job")[0])
    assert working_files(workspace) == {}


def test_rebuildable_folders_are_left_out_only_if_they_are_ignored(workspace, session, call):
    make_tree(repository(workspace), {"node_modules/a/index.js": "1", "vendor/__pycache__/kept.txt": "2"})
    assert "removed node_modules, which undo does not keep" in run(session, "rm -rf node_modules vendor")
    call("undo")
    assert (workspace / "vendor/__pycache__/kept.txt").exists()
    assert not (workspace / "node_modules").exists()


def test_bytecode_is_no_change_where_git_ignores_it_by_its_suffix(workspace, session, call):
    make_tree(workspace, {".gitignore": "*.pyc", "a/__pycache__/m.pyc": "", "b/__pycache__/notes.txt": "mine"})
    run(session, "git init -q")
    writing = "echo > a/__pycache__/m.pyc; mkdir __pycache__; echo > __pycache__/n.pyc"
    assert ".pyc" not in run(session, writing, with_changes=True)
    run(session, "rm -r b")
    call("undo")
    assert (workspace / "b/__pycache__/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [".env", "private.txt"])
def test_a_file_is_covered_once_the_policy_has_opened_it(workspace, name):
    make_tree(workspace, {name: "A=made-up"})
    time.sleep(0.03)  # A file that is newer than a tick of the clock would be looked at again anyway.
    with Harness(workspace, settings=Settings(policy=Policy(deny=["private.txt"]))) as harness:
        run(harness.session(), "true")
    with Harness(workspace, settings=Settings(policy=Policy(allow=[".env"]))) as harness:
        run(harness.session("s"), f"echo lost > {name}")
        harness.session("s").call("undo")
    assert (workspace / name).read_text() == "A=made-up"


def test_a_command_cannot_put_a_folder_beyond_undo_by_marking_it(workspace, session, call):
    before = working_files(repository(workspace))
    run(session, "touch build/CACHEDIR.TAG")
    run(session, "rm -r build")
    call("undo", steps=2)
    assert working_files(workspace) == before


def test_secrets_and_denied_files_never_enter_the_store(workspace, home):
    files = {".env": "made-up-one", "private/x": "made-up-two", ".npmrc": "_authToken=made-up-three", "a": "plain"}
    make_tree(workspace, files)
    with Harness(workspace, settings=Settings(policy=Policy(deny=["private"])), shell="unsandboxed") as harness:
        assert "undo can't bring back .env" in run(harness.session("s"), "rm -r .env private .npmrc a")
        assert "could not be brought back" in harness.session("s").call("undo").text
    [store] = home.glob(".moorage/state/snapshots/*/store.sqlite")
    frames = b"".join(
        zstandard.decompress(data) for (data,) in sqlite3.connect(store).execute("SELECT data FROM frames")
    )
    assert frames == b"plain"
    assert not any(b"made-up" in path.read_bytes() for path in home.rglob("*") if path.is_file() and os.access(path, 4))


@pytest.mark.parametrize("name", [".env", "service.json"])
def test_a_secret_that_git_holds_comes_back_but_is_never_shown(workspace, session, call, name):
    def commit(version):
        make_tree(workspace, {name: f'{{"type": "service_account", "private_key": "{KEY % version}"}}\n'})
        run(session, "true")  # The snapshot sees the file before git does.
        git(workspace, "add", name)
        git(workspace, "commit", "-qm", version, name)

    repository(workspace)
    git(workspace, "stash", "-qu")
    git(workspace, "switch", "-qc", "one")
    commit("one")
    git(workspace, "switch", "-qc", "two")
    commit("two")
    before = working_files(workspace), git_state(workspace)
    for branch in ("one", "main"):
        assert "can't bring back" not in run(session, f"git switch -q {branch}")
    assert not (workspace / name).exists()
    for redo in (False, True, False):
        assert not any("made-up" in call("changes", id=id, diff=True) for id in [*step_ids(call), ""])
        assert "made-up" not in run_cli("diff", cwd=workspace, check=True).stdout  # It has no markers to fall back on.
        assert "could not" not in call("undo", steps=2, redo=redo)
    assert (working_files(workspace), git_state(workspace)) == before


def test_what_is_too_large_to_keep_is_read_only_unless_permanent(workspace):
    make_tree(workspace, {"data/big": "x" * 300_000, "small": "y"})
    with Harness(workspace, settings=Settings(limits=Limits(journal_bytes=200_000))) as harness:
        session = harness.session("s")
        assert "data/big. permanent=true" in fails(session, "echo > data/big", "Read-only")
        fails(session, "rm -rf data", "busy")
        assert (workspace / "data/big").stat().st_size == 300_000
        assert "undo can't bring back data/big" in run(session, "rm data/big", permanent=True)


def test_a_writeable_mount_is_covered(workspace, tmp_path):
    docs = make_tree(tmp_path / "docs", {"a": "1"})
    with Harness(workspace, [Mount("docs", docs, writeable=True)]) as harness:
        assert run(harness.session("s"), "rm @docs/a") == "note: changed 1 files: @docs/a"
        harness.session("s").call("undo")
    assert (docs / "a").read_text() == "1"


@pytest.mark.parametrize("by", ["bash", "edit"])
def test_undo_restores_the_time_unless_something_was_built_since(workspace, session, call, by):
    def change():
        if by == "bash":
            run(session, "sed -i s/1/2/ m.py")
        else:
            call("edit", path="m.py", old_string="1", new_string="2")

    def imported():
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        command = [sys.executable, "-c", "import m; print(m.x)"]
        return subprocess.run(command, cwd=workspace, env=environment, capture_output=True, text=True).stdout

    make_tree(workspace, {"m.py": "x = 1\n"})
    os.utime(workspace / "m.py", (1e9, 1e9))
    change()
    call("undo")
    assert (workspace / "m.py").stat().st_mtime == 1e9
    change()
    assert imported() == "2\n"
    make_tree(workspace, {"built": "from 2"})
    time.sleep(0.02)
    call("undo")
    assert (workspace / "m.py").stat().st_mtime_ns > (workspace / "built").stat().st_mtime_ns
    assert imported() == "1\n"


def test_a_damaged_store_is_made_anew(workspace, home):
    make_tree(workspace, {"a": "1"})
    with Harness(workspace) as harness:
        run(harness.session("s"), "true")
    [store] = home.glob(".moorage/state/snapshots/*/store.sqlite")
    store.write_bytes(b"not a database" * 1000)
    with Harness(workspace) as harness:
        with refused("damaged, and will be made anew", workspace):
            harness.session("s").call("bash", command="rm a")
        run(harness.session("s"), "rm a")
        harness.session("s").call("undo")
    assert (workspace / "a").read_text() == "1"


def test_gc_keeps_what_a_journal_needs_and_removes_an_idle_store(workspace, home):
    make_tree(workspace, {"a": "1"})
    with Harness(workspace) as harness:
        run(harness.session("s"), "rm a")
        list(collect(harness.home, 0))
        harness.session("s").call("undo")
    assert (workspace / "a").read_text() == "1"
    list(collect(harness.home, 0))
    assert not list(home.glob(".moorage/state/snapshots/*"))
