"""The commands that are running in a workspace, in any process. Each has a file, so that others can record for it.

The file's first line describes the command. Each later one lists files that it has changed so far.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorage.changes.process_marker import ProcessMarker, is_alive
from moorage.changes.snapshots import survivors
from moorage.state.home import Home, private_folder
from moorage.state.own_files import store

FORMAT = 1
_WAIT_FOR_DEATH = """
read -r _ && exit
folder=$1 process=$2; shift 2
touch -c -- "$folder"/*/"$process"-*.json
for command in "$folder"/*/"$process"-*.json; do [ -e "$command" ] && "$@" "$command"; done
"""


class RunningCommand(NamedTuple):
    id: str
    text: str
    session_folder: str
    in_background: bool
    started_ns: int
    folders: list[str]
    """The real paths of the folders in which its changes are looked for."""
    process: str
    """The name of its process's marker."""
    ended_ns: int | None = None
    """For one whose process has died, or whose changes could not be recorded when it ended."""
    exit_code: int | None = None


class ChangedFiles(NamedTuple):
    """By their logical paths."""

    changed: list[str]
    not_kept: list[str]
    """Those that were removed or changed, and that undo can't bring back."""
    rebuildable: list[str]
    by_others: Sequence[str] = ()
    """Those that someone else changed while it waited."""


class RunningCommands:
    """The caller holds the workspace's lock."""

    def __init__(self, home: Home, workspace: str | None) -> None:
        self._home, self.folder = home, home.commands_in(workspace)

    def all(self) -> list[RunningCommand]:
        """Oldest first. Those whose process has died have `ended_ns`."""
        commands = []
        for path in self.folder.glob("*.json"):
            with suppress(FileNotFoundError, ValueError, TypeError), path.open() as file:
                version, fields = json.loads(file.readline())
                command = RunningCommand(**fields)
                if command.ended_ns is None and not is_alive(self._home, command.process):
                    command = command._replace(ended_ns=path.stat().st_mtime_ns)
                if version == FORMAT:
                    commands.append(command)
        return sorted(commands, key=lambda command: command.started_ns)

    def save(self, command: RunningCommand) -> None:
        """Add or describe anew. What it has changed so far stays noted."""
        lines = [json.dumps([FORMAT, command._asdict()]), *self._later_lines(command)]
        store(self._path(command), "\n".join([*lines, ""]).encode())

    def note_changes(self, command: RunningCommand, files: ChangedFiles) -> None:
        with self._path(command).open("a") as file:
            file.write(f"{json.dumps(files)}\n")

    def changes_so_far(self, command: RunningCommand) -> list[ChangedFiles]:
        return [ChangedFiles(*json.loads(line)) for line in self._later_lines(command)]

    def remove(self, command: RunningCommand) -> None:
        self._path(command).unlink(missing_ok=True)
        self._path(command).with_suffix(survivors.SUFFIX).unlink(missing_ok=True)

    def survivors_of(self, command: RunningCommand) -> set[str]:
        """The real paths that still existed just after its process was killed. Empty if that is not known."""
        return survivors.read(self._path(command))

    def _path(self, command: RunningCommand) -> Path:
        return self.folder / f"{command.process}-{command.id}.json"

    def _later_lines(self, command: RunningCommand) -> Iterable[str]:
        try:
            return self._path(command).read_text().splitlines()[1:]
        except FileNotFoundError:
            return []


class DeathClock:
    """A small process that notes the time, and which files exist, if this one is killed in the middle of a command.

    That tells what the killed command changed from what a person changed before Moorage next ran.
    """

    def __init__(self, home: Home, marker: ProcessMarker) -> None:
        self.process_name = marker.name
        list_survivors = [sys.executable, "-I", "-S", survivors.__file__]
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT_FOR_DEATH, "sh", private_folder(home.commands), marker.name, *list_survivors],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    def close(self) -> None:
        self._process.communicate(b"\n")
