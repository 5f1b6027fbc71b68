"""The snapshots of a workspace's folders, and whose the changes in them are.

What changes while a command runs is that command's, unless all its processes were waiting just then. What changes in
such a pause, or while only jobs run, may be a person's, so it is recorded apart. What changes while nothing runs is a
person's, and only goes into the snapshot.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from moorage.call import Call
from moorage.changes.journal import Journal, new_step_id
from moorage.changes.naming import changed_names
from moorage.changes.notices import post_notice
from moorage.changes.record import RecordHeader, RecordKind
from moorage.changes.snapshots import others
from moorage.changes.snapshots.as_steps import CommandSteps
from moorage.changes.snapshots.closed_folders import Check, Found, record_through_closed_folders
from moorage.changes.snapshots.coverage import covered_roots
from moorage.changes.snapshots.folder import FolderSnapshot
from moorage.changes.snapshots.running import ChangedFiles, RunningCommand, RunningCommands
from moorage.changes.snapshots.stores import SnapshotStores
from moorage.changes.steps import FileRef, Overwrite, Remove, Step, states_of
from moorage.errors import MoorageError, Unavailable
from moorage.mounts.guard import Guard
from moorage.mounts.table import MountManager
from moorage.paths import within
from moorage.state.file_lock import FileLock
from moorage.state.home import Runtime, private_folder
from moorage.watch import Watcher


class WorkspaceSnapshots:
    def __init__(
        self, mounts: MountManager, stores: SnapshotStores, watcher: Watcher, journal_of: Callable[[Runtime], Journal]
    ) -> None:
        self._mounts, self._stores, self._watcher, self._journal_of = mounts, stores, watcher, journal_of
        self._snapshots: dict[str, FolderSnapshot] = {}
        self._unrecorded: list[RunningCommand] = []

    @contextmanager
    def locked(self, call: Call, guard: Guard) -> Iterator["Attribution"]:
        """`guard` has the roots that commands get. The commands of killed processes are recorded first."""
        running = RunningCommands(self._mounts.home, self._mounts.table.workspace_location)
        with FileLock(f"{private_folder(running.folder)}.lock").held(call.checkpoint):
            snapshots = self._snapshots_of(guard)
            while self._unrecorded:
                running.save(self._unrecorded[-1])
                self._unrecorded.pop()
            try:
                attribution = Attribution(call, self._mounts, snapshots, running, self._journal_of)
                attribution.settle_killed()
                yield attribution
            except sqlite3.OperationalError as error:
                raise Unavailable(f"The snapshot for undo can't be saved ({error}).") from None
            except sqlite3.DatabaseError:
                for snapshot in snapshots:
                    snapshot.store.discard()
                raise Unavailable("The snapshot for undo was damaged, and will be made anew. Try again.") from None

    def record_later(self, ended: RunningCommand) -> None:
        self._unrecorded.append(ended)

    def record_killed(self, call: Call, guard: Callable[[], Guard]) -> None:
        """Record the commands of killed processes now, before a person's later changes can be taken for theirs."""
        running = RunningCommands(self._mounts.home, self._mounts.table.workspace_location)
        if any(command.ended_ns for command in running.all()):
            with suppress(OSError, MoorageError), self.locked(call, guard()):  # The next command tries again.
                pass

    def close(self) -> None:
        while self._snapshots:
            self._snapshots.popitem()[1].close()

    def _snapshots_of(self, guard: Guard) -> list[FolderSnapshot]:
        snapshots = []
        for root in covered_roots(guard):
            snapshot = self._snapshots.get(root.folder)
            if snapshot is None or snapshot.guard is not guard:
                if snapshot:
                    snapshot.close()
                location = root.source.location
                place, store = self._stores.place_of(location), self._stores.of(location)
                snapshot = self._snapshots[root.folder] = FolderSnapshot(root, guard, place, store, self._watcher)
            snapshots.append(snapshot)
        return snapshots


class Attribution:
    """Gives each change to the command that made it. It is for use under the workspace's lock."""

    def __init__(
        self,
        call: Call,
        mounts: MountManager,
        snapshots: list[FolderSnapshot],
        running: RunningCommands,
        journal_of: Callable[[Runtime], Journal],
    ) -> None:
        self._call, self._mounts, self._journal_of = call, mounts, journal_of
        self.snapshots, self.running = snapshots, running
        commands = running.all()
        self._live = [command for command in commands if command.ended_ns is None]
        self._killed = [command for command in commands if command.ended_ns is not None]

    def catch_up(self, only: Sequence[FileRef] | None = None, pauses: Sequence[range] = ()) -> None:
        """Record what the running commands have changed so far. `pauses` are those of one in the foreground."""
        if owner := self._owner():
            record = partial(self._record, owner, only, self._header(owner), pauses)
            for files in record_through_closed_folders(record):
                self.running.note_changes(owner, files)
        else:
            self.take_as_is(only)

    def take_as_is(self, only: Sequence[FileRef] | None = None) -> None:
        """Update the snapshots with changes that are no command's."""
        for snapshot in self.snapshots:
            with snapshot.updating(self._call, by_command=False, only=_paths_in(snapshot, only)):
                pass

    def finish(
        self, command: RunningCommand, exit_code: int | None, notes: Sequence[str], pauses: Sequence[range]
    ) -> list[ChangedFiles]:
        """Record the end of a command. Gives all that it has changed."""
        header = self._header(command)._replace(exit_code=exit_code, notes=notes)
        owner, recorded = self._owner(), list[ChangedFiles]()
        if command.in_background and owner and not owner.in_background:
            self.catch_up()
        else:
            recorded = record_through_closed_folders(partial(self._record, command, None, header, pauses))
        if not recorded and exit_code is not None:
            self._add(command, header._replace(kind="command"), [])
        changes = [*self.running.changes_so_far(command), *recorded]
        self.running.remove(command)
        return changes

    def settle_killed(self) -> None:
        for command in reversed(self._killed):
            here = [snapshot for snapshot in self.snapshots if snapshot.root.folder in command.folders]
            if not here and command.folders:
                continue
            notes = ["The server was stopped while it ran."] if command.exit_code is None else []
            header = self._header(command)._replace(exit_code=command.exit_code, notes=notes)
            # A job gives way to a command that was killed with it.
            gives_way = command.in_background and not all(other.in_background for other in self._killed)
            if self._live or gives_way or not self._record_killed(command, here, header):
                self._add(command, header._replace(kind="command"), [])
            # The rest waits for a server that has those mounts.
            if elsewhere := sorted({*command.folders} - {snapshot.root.folder for snapshot in here}):
                self.running.save(command._replace(folders=elsewhere))
            else:
                self.running.remove(command)

    def _owner(self) -> RunningCommand | None:
        return max(self._live, key=lambda command: (not command.in_background, command.started_ns), default=None)

    def _record(
        self,
        command: RunningCommand,
        only: Sequence[FileRef] | None,
        header: RecordHeader,
        pauses: Sequence[range],
        check: Check,
    ) -> ChangedFiles | None:
        """None if it has changed nothing."""
        if command.in_background or any(other.id != command.id and not other.in_background for other in self._live):
            pauses = ()
        with ExitStack() as updating:
            found = []
            for snapshot in self.snapshots:
                is_its = snapshot.root.folder in command.folders
                paths = _paths_in(snapshot, only)
                differences = updating.enter_context(snapshot.updating(self._call, by_command=is_its, only=paths))
                found.append((snapshot, differences if is_its else []))
            check(found)
            own, rest = others.split(found, partial(others.changed_in_pauses, pauses))
            files = self._record_differences(command, header, own)
            if apart := self._record_apart(command, "by someone else, while this waited", rest):
                self.running.note_changes(command, ChangedFiles([], [], [], apart.changed))
            return files

    def _record_killed(self, command: RunningCommand, snapshots: list[FolderSnapshot], header: RecordHeader) -> bool:
        """False if it changed nothing."""
        recorded = record_through_closed_folders(partial(self._record_until_its_end, command, snapshots, header))
        if recorded and command.exit_code is None:
            count = len({name for files in recorded for name in files.changed})
            notice = (
                f"The server was stopped while a command ran, which had changed {count} files. "
                f"`moorage undo --id {command.id}` takes that back."
            )
            post_notice(self._mounts.home.state, header.workspace, notice)
        return bool(recorded)

    def _record_until_its_end(
        self, command: RunningCommand, snapshots: list[FolderSnapshot], header: RecordHeader, check: Check
    ) -> ChangedFiles | None:
        """What was written or removed after its end may be a person's work, so that is recorded apart."""
        came_later = partial(others.changed_after, command.ended_ns or 0, self.running.survivors_of(command))
        with ExitStack() as updating:
            found = [(one, updating.enter_context(one.updating(self._call, by_command=True))) for one in snapshots]
            own, later = others.split(found, came_later)
            check(own)
            files = self._record_differences(command, header, own)
            self._record_apart(command, "after the server was stopped, perhaps by someone else", later)
        return files

    def _record_apart(self, command: RunningCommand, reason: str, found: Found) -> ChangedFiles | None:
        """As a background entry, which only its own id takes back."""
        header = self._header(command)._replace(kind="background", summary=f"{reason}: {command.text}")
        return self._record_differences(command, header, found, new_step_id())

    def _record_differences(
        self, command: RunningCommand, header: RecordHeader, found: Found, step_id: str = ""
    ) -> ChangedFiles | None:
        steps: list[Step] = []
        tops, files = [], ChangedFiles([], [], [])
        for snapshot, differences in found:
            if not differences:
                continue
            made, root = CommandSteps(snapshot, differences), snapshot.root
            files.rebuildable.extend(map(root.logical, made.removed_rebuildable))
            if made.steps:
                stored = (state.digest for step in made.steps for state in states_of(step) if state.stored_for)
                snapshot.store.keep_for_undo(stored)
                lost = [
                    step
                    for step in made.steps
                    if isinstance(step, Remove | Overwrite) and not step.before.can_be_restored
                ]
                files.changed.extend(changed_names(made.steps, snapshot.guard))
                files.not_kept.extend(changed_names(lost, snapshot.guard))
                steps += made.steps
                tops.append(root)
        if steps:
            refs = [FileRef(root.source.location, "") for root in tops]
            header = header._replace(refs=refs, names=[root.logical("") for root in tops])
            self._add(command._replace(id=step_id or command.id), header, steps)
        elif files.rebuildable:
            self.running.note_changes(command, files)
        return files if steps else None

    def _header(self, command: RunningCommand) -> RecordHeader:
        kind: RecordKind = "background" if command.in_background else "change"
        return RecordHeader("bash", command.text, self._mounts.table.workspace_location, [], kind=kind, by_command=True)

    def _add(self, command: RunningCommand, header: RecordHeader, steps: list[Step]) -> None:
        runtime = Runtime(Path(command.session_folder), "")
        try:
            self._journal_of(runtime).add(command.id, header, steps, self._call.limits.journal_bytes)
        finally:
            runtime.release()


def _paths_in(snapshot: FolderSnapshot, refs: Sequence[FileRef] | None) -> list[str] | None:
    if refs is None:
        return None
    paths = (within(snapshot.root.folder, ref.identity) for ref in refs)
    return [path.rstrip("/") for path in paths if path is not None]
