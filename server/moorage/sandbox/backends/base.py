"""What every back end offers. A sandbox counts as working once it has been seen to refuse."""

import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

from moorage.sandbox.backends.trial import PASSED, prepare_trial
from moorage.sandbox.process import Command, Process
from moorage.sandbox.profile import Layer, Loopback, Profile
from moorage.sandbox.toolchains import Toolchains


class Backend(ABC):
    program_name = ""
    confines = True
    """Whether it applies a profile's layers and network."""
    most_layers: int | None = None
    shows_stand_ins = False
    """Whether it can show one file in the place of another."""
    uses_machines_loopback = False
    """Whether it takes `LocalPorts` as a network, for want of a `Loopback`."""
    advice_if_missing = ""

    def __init__(self, toolchains: Toolchains) -> None:
        self.bash = toolchains.trusted_program("bash") or ""
        self._program = toolchains.trusted_program(self.program_name) or ""
        self.fault: str | None = None
        """Why nothing can be run, with the fix. `choose_backend` sets it."""

    @abstractmethod
    def spawn(self, profile: Profile, command: Command) -> Process: ...

    def cover(self, process: Process, profile: Profile, layers: list[Layer]) -> bool:
        """Adds hidden or read-only layers to a running sandbox. False if any could not be added."""
        return False

    def advice_if_failing(self) -> str:
        return ""

    def open_loopback(self) -> Loopback | None:
        """A new loopback for several commands to share, or None if there can be none here."""
        return None

    def can_overlay(self, layer: Layer) -> bool:
        """Whether the layer's `overlay` works here."""
        return False

    def probe(self, toolchains: Toolchains) -> str | None:
        """Why this back end does not work here, with the fix."""
        if not self._program:
            return f"{self.program_name} is not on PATH. {self.advice_if_missing}"
        try:
            output = self._run_trial([layer for layer in toolchains.system_layers() if layer.system])
        except (OSError, subprocess.TimeoutExpired) as error:
            output = type(error).__name__
        if output.splitlines()[-1:] == [PASSED]:
            return None
        failure = output.partition("\n")[0][:300] or "it printed nothing"
        return f"the sandbox does not work here ({failure}). {self.advice_if_failing()}"

    def _run_trial(self, system: list[Layer]) -> str:
        with (
            tempfile.TemporaryDirectory(prefix="moorage-probe-") as name,
            socket.create_server(("127.0.0.1", 0)) as own,
        ):
            port = own.getsockname()[1]
            profile, command = prepare_trial(Path(name).resolve(), system, port, with_stand_in=self.shows_stand_ins)
            return self.spawn(profile, command).output(20).decode(errors="replace")
