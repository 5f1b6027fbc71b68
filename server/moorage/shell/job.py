"""One running command."""

import os
import select
import threading
import time
from collections.abc import Callable

from moorage.errors import Conflict
from moorage.sandbox.network.traffic import Traffic
from moorage.sandbox.pauses import Pauses
from moorage.sandbox.process import Process
from moorage.shell.output import Output

_POLL_MILLISECONDS = 50
_DRAIN_SECONDS = 0.5
_INPUT_SECONDS = 5
_TIMED_OUT = 124


class Job:
    def __init__(self, command: str, output: Output, traffic: Traffic, *, in_background: bool) -> None:
        self.command, self.output, self.in_background = command, output, in_background
        self.traffic = traffic
        self.step_id = ""
        """The id under which the journal has it, once its recording has begun."""
        self.notes: list[str] = []
        self.log_notes: list[str] = []
        """Lines for `moorage log` to show under this command."""
        self.exit_code: int | None = None
        """Final before the hooks are left."""
        self.ended = threading.Event()
        self.on_background: list[Callable[[], None]] = []
        """Called if a command that began in the foreground goes on as a job, and before its hooks are left."""
        self.on_tick: list[Callable[[Process], None]] = []
        """Called about twenty times a second while the command runs."""
        self.was_stopped = False
        self.timed_out = False
        self._pauses: Pauses | None = None
        self._input_lock, self._exit_lock = threading.Lock(), threading.Lock()

    @property
    def status(self) -> str:
        return f"exit_code: {self.exit_code}" if self.ended.is_set() else "running"

    @property
    def pauses(self) -> list[range]:
        """The times at which it is known that none of its processes ran, while it was in the foreground."""
        return self._pauses.so_far() if self._pauses else []

    def follow(self, process: Process, afterwards: Callable[[], None]) -> None:
        """Collects the output on a thread of its own. Once the process is gone, runs `afterwards` and ends the job."""
        self._process, self._pauses = process, process.pauses
        threading.Thread(target=self._run, args=(afterwards,), daemon=True).start()

    def stop(self, note: str | None = None, *, timed_out: bool = False) -> None:
        """Begins to stop the command, unless it has exited or is being stopped. `ended` tells when it is over."""
        with self._exit_lock:
            if self._process.exited.done() or self.was_stopped:
                return
            self.was_stopped, self.timed_out = True, timed_out
            if note:
                self.notes.append(note)
        threading.Thread(target=self._process.stop, daemon=True).start()

    def kill(self) -> None:
        """Stops the command, and returns once the job has ended."""
        self.stop()
        self.ended.wait()

    def move_to_background(self) -> bool:
        """False if the command is ending anyway, or its output can't be saved."""
        with self._exit_lock:
            if self.exit_code is not None or self.was_stopped:
                return False
            self.output.keep()
            if not self.output.name:
                return False
            self.in_background = True
            for callback in self.on_background:
                callback()
            return True

    def send(self, data: bytes, checkpoint: Callable[[], None]) -> None:
        """Empty `data` closes the input."""
        stdin, deadline = self._process.popen.stdin, time.monotonic() + _INPUT_SECONDS
        with self._input_lock:
            if stdin is None or stdin.closed or self.ended.is_set():
                raise Conflict("The job has ended, or its input was closed. Start it again, with background=true.")
            if not data:
                stdin.close()
                return
            os.set_blocking(stdin.fileno(), False)
            rest = memoryview(data)
            while rest:
                if time.monotonic() > deadline:
                    sent = len(data) - len(rest)
                    raise Conflict(f"The job took only {sent:,} of {len(data):,} bytes. Pass long input as a file.")
                try:
                    rest = rest[os.write(stdin.fileno(), rest) :]
                except BlockingIOError:
                    checkpoint()
                    time.sleep(0.005)
                except BrokenPipeError:
                    raise Conflict("The job no longer reads its input. Look at its output.") from None

    def _run(self, afterwards: Callable[[], None]) -> None:
        try:
            with self._process.popen:
                self._collect_output()
                code = self._process.exited.result()
            with self._exit_lock:
                self.exit_code = _TIMED_OUT if self.timed_out else code
            afterwards()
        finally:
            self.output.add(b"")
            self.ended.set()

    def _collect_output(self) -> None:
        """Until the pipe closes. A program that has left the process group may hold it open, and gets a moment."""
        stdout = self._process.popen.stdout
        assert stdout
        readable, deadline = select.poll(), None
        readable.register(stdout, select.POLLIN)
        last_tick = time.monotonic()
        while deadline is None or time.monotonic() < deadline:
            if readable.poll(_POLL_MILLISECONDS):
                if not (data := stdout.read(1 << 16)):
                    return
                self.output.add(data)
            elif self._pauses and not self.in_background:
                self._pauses.look()
            if deadline is None and self._process.exited.done():
                deadline = time.monotonic() + _DRAIN_SECONDS
            elif deadline is None and time.monotonic() - last_tick >= _POLL_MILLISECONDS / 1000:
                for callback in self.on_tick:
                    callback(self._process)
                last_tick = time.monotonic()
