"""What a person changes while a command runs is never taken back unnoticed."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from moorage.shell.job import Job
from tests.changes.commands.support import git_state, repository, run, step_ids, working_files
from tests.support.files import make_tree
from tests.support.shell import git, needs, until

pytestmark = needs("bwrap", "git")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a PID namespace")


@pytest.fixture
def waiting(workspace, session, monkeypatch):
    """Runs a command, which waits for the length of the block. Gives its future result."""
    jobs, follow = [], Job.follow
    monkeypatch.setattr(Job, "follow", lambda job, *args, **more: (jobs.append(job), follow(job, *args, **more)))

    def until_a_pause_covers_now():
        """Gives its start."""
        clock = workspace.parent / "clock"
        while True:  # The pause may not have been noticed yet.
            clock.write_text("now")
            now = clock.stat().st_ctime_ns
            pause = until(lambda: [one for one in jobs[-1].pauses if one.stop > now])[0]  # noqa: B023
            if now in pause:
                return pause.start

    @contextmanager
    def waiting(command):
        os.mkfifo(workspace / "gate")
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(run, session, f"{command}; read -r _ < gate; echo 1 > last")
            with open(workspace / "gate", "w") as gate:
                try:
                    pause = until_a_pause_covers_now()
                    yield result
                    if until_a_pause_covers_now() != pause:
                        pytest.skip("the machine is so busy that the command was still on its way to the gate")
                finally:
                    gate.write("\n")

    return waiting


@on_linux
def test_what_a_person_saves_while_a_command_waits_stays(workspace, call, waiting):
    make_tree(workspace, {"own": "old\n", "theirs": "old\n"})
    with waiting("echo new > own; mkdir out; echo 1 > out/own") as result:
        make_tree(workspace, {"theirs": "saved\n", "notes/new": "saved\n", "out/theirs": "saved\n"})
    assert "note: changed 3 files: last, out/own, own\n" in result.result()
    assert "someone else changed notes/new, out/theirs, theirs while this waited" in result.result()
    call("undo")
    assert [(workspace / name).read_text() for name in ("own", "theirs", "notes/new")] == ["old\n", *["saved\n"] * 2]
    assert (os.listdir(workspace / "out"), (workspace / "last").exists()) == (["theirs"], False)
    call("undo", id=step_ids(call, path="theirs")[0])
    assert (workspace / "theirs").read_text() == "old\n"


@on_linux
def test_a_persons_commit_while_a_command_waits_stays(workspace, call, waiting):
    repository(workspace)
    with waiting("true"):
        git(workspace, "commit", "-qam", "the person's")
        committed = git_state(workspace)
    call("undo")
    assert git_state(workspace) == committed


@on_linux
def test_an_editor_that_refreshes_the_index_does_not_split_a_commands_commit(workspace, call, waiting):
    before = git_state(repository(workspace))
    with waiting("git commit -qam third"):
        git(workspace, "update-index", "--force-write-index")
    call("undo")
    assert git_state(workspace) == before


def test_what_a_command_writes_between_its_pauses_is_all_its_own(workspace, session, call):
    result = run(session, "for n in 1 2 3; do (sleep 0.$((2 * n)); : > $n) & done; wait")
    assert result == "note: changed 3 files: 1, 2, 3"


def test_undo_names_what_it_took_back_and_keeps_a_persons_edit(workspace, session, call):
    make_tree(workspace, {"theirs": "old\n"})
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(run, session, "echo 1 > own; until [[ -e go ]]; do :; done; rm go")
        until((workspace / "own").exists)
        make_tree(workspace, {"theirs": "saved\n", "go": ""})
    if "someone else" in result.result():
        pytest.skip("the machine is so busy that the command did not get to run")
    assert "took back own, theirs. If someone else edited one" in call("undo")
    assert "took back" not in call("undo", redo=True, path="theirs")
    assert {name: state[0] for name, state in working_files(workspace).items()} == {"theirs": b"saved\n"}
