"""Asking git about a repository. A command may have shaped that repository, so git runs in a sandbox for it."""

import io
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, cast

from moorage.sandbox.process import Command, Process
from moorage.sandbox.profile import Layer

_SECONDS = 30
# History is read as it was recorded, and not as files beside it say that it should look.
_PREAMBLE = (
    "export GIT_CONFIG_GLOBAL=/dev/null "
    "GIT_NO_REPLACE_OBJECTS=1 GIT_GRAFT_FILE=/dev/null/none GIT_LITERAL_PATHSPECS=1; "
    "program=$1; shift; "
    'git() { "$program" -c core.commitGraph=false -c core.fsmonitor= -c core.hooksPath=/dev/null "$@"; }; '
)

Spawn = Callable[[Command, Sequence[Layer]], Process]
"""Starts a program in a sandbox that has these further layers."""


class GitFailed(OSError):
    pass


class ConfinedGit:
    def __init__(self, git: str | None, bash: str, spawn: Spawn) -> None:
        self._git, self._bash, self._spawn = git, bash, spawn
        self._streaming: Process | None = None
        self._is_closed = False

    def run(self, script: str, *arguments: str, input: Iterable[str] = (), layers: Sequence[Layer] = ()) -> str:
        """What a bash script that calls `git` prints. It is empty if there is no git, or if it takes too long."""
        try:
            return os.fsdecode(self._start(script, arguments, input, layers).output(_SECONDS))
        except (subprocess.TimeoutExpired, GitFailed):
            return ""

    @contextmanager
    def stream(self, script: str, *arguments: str, input: Iterable[str] = ()) -> Iterator[IO[bytes]]:
        """As `run`, for much output and with no limit on time. Read it to its end. Raises `GitFailed`."""
        process = self._streaming = self._start(script, arguments, input, ())
        with process.popen:
            try:
                if not self._is_closed:
                    yield io.BufferedReader(cast(io.RawIOBase, process.popen.stdout))
                if self._is_closed or process.exited.result():
                    raise GitFailed
            finally:
                process.kill()

    def close(self) -> None:
        """Ends the `stream` that another thread is reading, and any later one."""
        self._is_closed = True
        if self._streaming:
            self._streaming.kill()

    def _start(self, script: str, arguments: Sequence[str], input: Iterable[str], layers: Sequence[Layer]) -> Process:
        if self._git is None or self._is_closed:
            raise GitFailed
        with tempfile.TemporaryFile() as file:
            file.write(os.fsencode("".join(input)))
            file.seek(0)
            argv = [self._bash, "--norc", "-c", _PREAMBLE + script, "bash", self._git, *arguments]
            return self._spawn(Command(argv, stdin=file.fileno(), stderr=subprocess.DEVNULL), layers)
