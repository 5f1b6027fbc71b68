"""Random histories are undone to their start and redone to their end, and servers are killed at every stage."""

import itertools
import os
import random
import shlex
import shutil
import signal
import time
from contextlib import suppress

import pytest

from moorage import Harness, MoorageError
from tests.changes.commands.support import git_state, repository, step_ids, survivors_are_listed, working_files
from tests.changes.trees import varied_tree
from tests.support.files import make_tree
from tests.support.kills import die_when, in_child, nth_time
from tests.support.shell import needs, run, until
from tests.support.wire import Server, run_cli

pytestmark = needs("bwrap", "git")
SEEDS = range(int(os.environ.get("MOORAGE_TEST_SEEDS", "4")))
NAMES = ["a.txt", "src", "src/b.txt", "src/deep", "src/link", "new", "new/x y", "run.sh", "d", "d/e", "build"]
COMMANDS = [
    *("echo {n} > {a}", "echo {n} >> {a}", "rm -rf {a}", "mv {a} {b}", "cp -a {a} {b}", "mkdir -p {a}", "touch {a}"),
    *("chmod 700 {a}", "chmod a-w {a}", "ln -sfn {n} {a}", "rm -rf {a}; mkdir {a}", "rm -rf {a}; echo {n} > {a}"),
    *("mv {a} t{n}; mv {b} {a}; mv t{n} {b}", "sed -i s/e/{n}/ {a}", ": > {a}"),
    *(
        "git add -A -- . ':!theirs'",
        "git commit -qm {n}",
        "git reset -q --hard HEAD~",
        "git stash -q",
        "git stash pop -q",
    ),
    *(
        "git clean -qfdx -e theirs",
        "git branch b{n}",
        "git branch -qD side",
        "git switch -q side",
        "git gc -q --prune=now",
    ),
]


def random_call(chance, number):
    one, other = chance.sample(NAMES, 2)
    if chance.random() < 0.7:
        parts = (text.format(a=shlex.quote(one), b=shlex.quote(other), n=number) for text in chance.sample(COMMANDS, 2))
        return "bash", {"command": "; ".join(parts)}
    return chance.choice(
        [
            ("write", {"path": one, "content": f"{number}\n", "overwrite": True}),
            ("write", {"path": one, "content": f"{number}\n", "append": True}),
            ("delete", {"path": one, "recursive": True}),
            ("move", {"source": one, "destination": other}),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_history_is_undone_and_redone_exactly(workspace, call, seed):
    def state():
        files = working_files(workspace)
        assert files.pop("theirs")[0] == persons_text.encode()
        return files, git_state(workspace)

    chance, persons_text = random.Random(seed), "start"
    make_tree(repository(workspace), {"theirs": persons_text})
    states, history = [state()], []
    for number in range(20):
        if chance.random() < 0.3:
            make_tree(workspace, {"theirs": (persons_text := f"person {number}")})
        tool, arguments = random_call(chance, number)
        with suppress(MoorageError):
            call(tool, **arguments)
        if len(step_ids(call)) == len(states):
            states.append(state())
            history.append(arguments)
        assert state() == states[-1], arguments
    assert len(states) > 5
    for earlier, arguments in zip(reversed(states[:-1]), reversed(history), strict=True):
        call("undo")
        assert state() == earlier, arguments
    for later, arguments in zip(states[1:], history, strict=True):
        call("undo", redo=True)
        assert state() == later, arguments
    call("undo", steps=len(history))
    assert state() == states[0]


def test_a_command_whose_server_is_killed_is_a_step_without_the_persons_later_work(workspace, home):
    before = working_files(make_tree(varied_tree(workspace), {"unwanted": "1"}))
    with Server(cwd=workspace) as server:
        server.start("bash", command="rm -r src; echo 1 > made; sleep 60")
        until((workspace / "made").exists)
        os.kill(server.process.pid, signal.SIGKILL)
        until(lambda: survivors_are_listed(home))
        time.sleep(0.02)  # File times are only as fine as a tick of the clock.
    make_tree(workspace, {"theirs": "1"})
    (workspace / "unwanted").unlink()
    assert "The server was stopped while it ran" in run_cli("log", cwd=workspace).stdout
    assert run_cli("undo", cwd=workspace).stdout.startswith("Undid bash rm -r src; echo 1 > made; sleep 60\n")
    assert "undo --id" not in run_cli("call", "ls", cwd=workspace).stdout
    after = working_files(workspace)
    assert after.pop("theirs") and before.pop("unwanted")
    assert after == before
    assert not survivors_are_listed(home)


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["bash", "undo"])
def test_a_kill_at_any_moment_of_a_command_or_its_undo_loses_nothing(tmp_path, home, tool):
    command = "rm -r src/deep; echo 1 > a.txt; mv run.sh moved; chmod 700 src"
    for moment in itertools.count(1, int(os.environ.get("MOORAGE_TEST_STRIDE", "4"))):
        workspace = varied_tree(tmp_path / str(moment))
        before = working_files(workspace)

        def act(workspace=workspace, moment=moment):
            session = Harness(workspace).session("s")
            if tool == "undo":
                run(session, command)
            die_when(nth_time(moment), in_new_threads=tool == "bash")
            session.call(tool, **({"command": command} if tool == "bash" else {}))

        survived = in_child(act)
        time.sleep(0.03)  # For a command that had just begun.
        with Harness(workspace) as harness:
            while working_files(workspace) != before:
                harness.session("s").call("undo", id=next(iter(_steps(harness.session("s")))))
        shutil.rmtree(home / ".moorage/runtime", ignore_errors=True)
        if survived:
            break
    assert moment > 20


def _steps(session):
    return (line[:8] for line in session.call("changes").text.splitlines() if line[8:].startswith("  bash"))
