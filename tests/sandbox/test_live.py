"""Secrets that someone saves while a command runs."""

import os
import time

import pytest

from moorage import Harness
from moorage.sandbox import live
from moorage.settings import Policy, Settings
from tests.support.files import make_tree
from tests.support.secrets import PRIVATE_KEY, TOKEN
from tests.support.shell import DENIED, HIDDEN, READ_ONLY, needs, run, until

pytestmark = needs("bwrap")


class Job:
    """A background shell that does nothing at all between the lines that it is sent."""

    def __init__(self, session):
        self._session = session
        command = 'while read -r line; do eval "$line"; echo; echo done; done'
        self._id = session.call("bash", command=command, background=True).text.split()[1]
        self.run("true")

    def run(self, line):
        return self._session.call("job", id=self._id, action="input", text=line, until="^done$", wait=20).text


def test_output_never_shows_a_new_secret(session, workspace):
    job = Job(session)
    for files in ({".env": "PASSWORD=first-word\n"}, {".env": "PASSWORD=next-word\n"}, {"a/.ssh/work": PRIVATE_KEY}):
        make_tree(workspace, files)
        output = job.run(f"cat {' '.join(files)}")
        assert any(sign in output for sign in ("[secret:", HIDDEN, DENIED))
        assert "-word" not in output and TOKEN not in output


def test_a_replaced_file_is_covered_again(workspace):
    make_tree(workspace, {".env": "A=1", "a.lock": "old", "private/a": "old"})
    with Harness(workspace, settings=Settings(policy=Policy(deny=("private/",), read_only=("a.lock",)))) as harness:
        job = Job(harness.session())
        (workspace / "private").rename(workspace.parent / "gone")
        make_tree(workspace, {"private/a": "new", "saved": f"A={TOKEN}", "saved.lock": "new"})
        os.replace(workspace / "saved", workspace / ".env")
        os.replace(workspace / "saved.lock", workspace / "a.lock")
        until(lambda: HIDDEN in job.run("cat .env"))
        until(lambda: DENIED in job.run("ls private"))
        until(lambda: READ_ONLY in job.run("touch a.lock"))
        assert job.run("cat a.lock").startswith("new")
    assert (workspace / ".env").read_text() == f"A={TOKEN}"


def test_a_secret_that_comes_while_a_job_is_idle_is_covered(session, workspace, monkeypatch):
    class AlwaysIdle(live.Pauses):
        def so_far(self):
            return [range(time.time_ns())]

    monkeypatch.setattr(live, "Pauses", AlwaysIdle)  # Asking the job whether it is covered yet would wake it.
    job = Job(session)
    make_tree(workspace, {".env": f"A={TOKEN}"})
    until(lambda: HIDDEN in job.run("cat .env"))


@pytest.mark.parametrize("is_job", [False, True])
def test_a_command_goes_on_using_a_secret_that_it_made(session, workspace, is_job):
    command = "echo KEY=made-here > .env; sleep 0.4; echo B=2 >> .env; cat .env"
    if is_job:
        output = session.call(
            "job", id=session.call("bash", command=command, background=True).text.split()[1], wait=20
        ).text
    else:
        output = run(session, command)
    assert output.startswith("KEY=made-here\nB=2")
