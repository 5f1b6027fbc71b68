"""A command, and the process that runs it. Neither that nor anything that it starts outlives Moorage."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import NamedTuple

from moorage.sandbox.pauses import Pauses
from moorage.sandbox.profile import Profile

# The guard is a process beside the command that reads a pipe, whose other end Moorage holds. Each line is a signal to
# send to the command's processes, and the guard exits once there are none. When the pipe closes, as it also does if
# Moorage is killed, it kills them. `set -m` gives it a process group of its own, so that it does not signal itself.
# There is no line break, so that bash numbers the lines of a script that follows from 1.
_GUARD = (
    "set -m; (while read -r -u {pipe} signal && kill -$signal -- {target}; do :; done; kill -KILL -- {target}) "
    "</dev/null >/dev/null 2>&1 & set +m; disown; exec {pipe}<&-; "
)
_PROCESS_GROUP = "-$$"
# -1 is every process that can be seen, so the shell first makes sure that it is the first child in a new namespace.
_WHOLE_NAMESPACE = "$(($$ == 2 && PPID == 1 ? -1 : -$$))"
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.01


class Command(NamedTuple):
    argv: Sequence[str] = ()
    script: str | None = None
    """Bash code to run in place of `argv`."""
    variables: Mapping[str, str] = {}
    """They also reach the sandbox program itself, so none may be of a command's choosing."""
    descriptors: Sequence[int] = ()
    """Those that it inherits."""
    stdin: int = subprocess.DEVNULL
    stderr: int = subprocess.STDOUT


class Process:
    def __init__(
        self, wrapper: Sequence[str], bash: str, profile: Profile, command: Command, *, has_pid_namespace: bool = False
    ) -> None:
        """Starts the command after the words of `wrapper`, and returns once the process exists.

        `has_pid_namespace` says that the wrapper makes one, and ends all that is in it when the command exits.
        """
        self._has_pid_namespace, self._stopping = has_pid_namespace, threading.Lock()
        self.exited: Future[int] = Future()
        """Gives the exit code as a shell would report it."""
        watched, held = os.pipe()
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115
        guard = _GUARD.format(pipe=watched, target=_WHOLE_NAMESPACE if has_pid_namespace else _PROCESS_GROUP)
        if command.script is None:
            argv = [bash, "-p", "-c", guard + 'exec "$@"', "bash", *command.argv]
        else:
            argv = [bash, "--norc", "-c", guard + command.script, "bash"]
        started: Future[subprocess.Popen[bytes]] = Future()

        def start_and_wait() -> None:
            try:
                popen = subprocess.Popen(
                    [*wrapper, *argv],
                    bufsize=0,
                    stdin=command.stdin,
                    stdout=subprocess.PIPE,
                    stderr=command.stderr,
                    env={**profile.environment, **command.variables},
                    cwd=profile.folder,
                    pass_fds=[*command.descriptors, watched],
                    start_new_session=True,
                )
            except Exception as error:
                self._lifeline.close()
                started.set_exception(error)
                return
            finally:
                os.close(watched)
            started.set_result(popen)
            code = popen.wait()
            with self._stopping:  # The command's other processes may still be cleaning up.
                self._lifeline.close()
            self.exited.set_result(128 - code if code < 0 else code)

        # It has a thread of its own because bubblewrap dies with the thread that started it.
        threading.Thread(target=start_and_wait, daemon=True).start()
        self.popen = started.result()
        """For its pipes, which the caller closes."""
        self.pauses = Pauses(self.popen.pid) if has_pid_namespace else None
        """None where a command's work may be done by processes that can't be followed."""

    def stop(self) -> None:
        """Sends SIGTERM to all of the command's processes, and after a short grace kills those that are left."""
        deadline = time.monotonic() + _GRACE_SECONDS
        with self._stopping:
            if self._lifeline.closed:
                return
            # The shell is often the first to exit. The wrapper is paused, or it would kill the others at that moment.
            self._signal_wrapper(signal.SIGSTOP)
            try:
                with suppress(BrokenPipeError, ValueError):  # No process is left, or `kill` was called meanwhile.
                    self._lifeline.write(b"TERM\nCONT\n")
                    while time.monotonic() < deadline:
                        time.sleep(_POLL_SECONDS)
                        self._lifeline.write(b"0\n")
                    self.kill()
            finally:
                self._signal_wrapper(signal.SIGCONT)
        wait([self.exited], max(0, deadline - time.monotonic()))
        self.kill()

    def _signal_wrapper(self, number: int) -> None:
        if self._has_pid_namespace:
            self.popen.send_signal(number)

    def kill(self) -> None:
        self._lifeline.close()
        if self.popen.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)

    def output(self, seconds: float) -> bytes:
        """Waits for the end. After `seconds`, kills it and raises `subprocess.TimeoutExpired`."""
        with self.popen:
            try:
                return self.popen.communicate(timeout=seconds)[0]
            finally:
                self.kill()
