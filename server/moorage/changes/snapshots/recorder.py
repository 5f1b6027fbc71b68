"""Makes each of a session's commands a step of its journal."""

import time
from collections.abc import Callable, Sequence

from moorage.call import Call
from moorage.changes.journal import new_step_id
from moorage.changes.naming import first_few
from moorage.changes.snapshots.running import ChangedFiles, DeathClock, RunningCommand
from moorage.changes.snapshots.workspace import WorkspaceSnapshots
from moorage.changes.steps import FileRef
from moorage.errors import MoorageError, Unavailable, reason_of
from moorage.mounts import spelling
from moorage.mounts.guard import Guard
from moorage.paths import parent_of
from moorage.state.home import Runtime
from moorage.state.snapshot_store import PrunedObject

_LOGGED_CHARS = 2000
_MOST_READ_ONLY_PATHS = 200


class CommandRecorder:
    def __init__(
        self,
        snapshots: WorkspaceSnapshots,
        runtime: Runtime,
        guard: Callable[[], Guard],
        death_clock: Callable[[], DeathClock],
    ) -> None:
        """`guard` gives the roots of this session's commands."""
        self._snapshots, self._runtime, self._guard, self._death_clock = snapshots, runtime, guard, death_clock

    def begin(self, call: Call, text: str, *, in_background: bool, permanent: bool) -> "Recording":
        """Bring the snapshots up to date. From here on, what changes is this command's."""
        logged = spelling.escape(text[:_LOGGED_CHARS]).replace("\\x0a", "\\n")
        folder, process = str(self._runtime.folder), self._death_clock().process_name
        command = RunningCommand(new_step_id(), logged, folder, in_background, time.time_ns(), [], process)
        guard, unkept = self._guard(), {}
        try:
            with self._snapshots.locked(call, guard) as attribution:
                attribution.catch_up()
                for snapshot in attribution.snapshots:
                    command.folders.append(snapshot.root.folder)
                    for path in _few_enough(snapshot.store.unkept_files()):
                        unkept[f"{snapshot.root.folder}/{path}"] = snapshot.root.logical(path)
                attribution.running.save(command)
        except (OSError, Unavailable) as error:
            if not permanent:
                reason = reason_of(error)
                if isinstance(error, OSError):
                    reason = f"The snapshot for undo can't be saved: {reason}"
                raise Unavailable(f"Nothing was run. {reason} With permanent=true, it runs with no way back.") from None
            command.folders.clear()
        return Recording(self._snapshots, guard, Call(call.limits), command, {} if permanent else unkept)

    def catch_up(self, call: Call, only: Sequence[FileRef] | None = None) -> None:
        """Record what running commands have changed so far, and bring the snapshots up to date."""
        with self._snapshots.locked(call, self._guard()) as attribution:
            attribution.catch_up(only)

    def pruned_since(self, call: Call, location: str, time_ns: int) -> list[PrunedObject]:
        """The git objects that have gone from a folder, by whoever's hand."""
        with self._snapshots.locked(call, self._guard()) as attribution:
            attribution.catch_up()
            stores = (one.store for one in attribution.snapshots if one.root.source.location == location)
            return [pruned for store in stores for pruned in store.pruned_since(time_ns)]

    def leave_out(self, call: Call, refs: Sequence[FileRef]) -> None:
        """A file tool has just changed these, so that is no running command's work."""
        with self._snapshots.locked(call, self._guard()) as attribution:
            attribution.take_as_is(refs)


class Recording:
    """One command, from its start to its end."""

    def __init__(
        self, snapshots: WorkspaceSnapshots, guard: Guard, call: Call, command: RunningCommand, unkept: dict[str, str]
    ) -> None:
        """`call` is not the tool's: a cancelled command is recorded too."""
        self._snapshots, self._guard, self._call, self._command = snapshots, guard, call, command
        self.step_id = command.id
        self.unkept = unkept
        """By real path, the logical paths of what is too large to keep, which the command must not change."""
        self._parts_in_foreground = 0

    def move_to_background(self, pauses: Sequence[range]) -> None:
        """What it has changed so far stays a step. What changes from now on may be someone else's work."""
        with self._snapshots.locked(self._call, self._guard) as attribution:
            attribution.catch_up(pauses=pauses)
            self._parts_in_foreground = len(attribution.running.changes_so_far(self._command))
            self._command = self._command._replace(in_background=True)
            attribution.running.save(self._command)

    def end(self, exit_code: int | None, log_notes: Sequence[str], pauses: Sequence[range]) -> list[str]:
        """Gives the notes for its result. With no exit code, it never started.

        `pauses` are the times, in nanoseconds, at which none of its processes ran.
        """
        try:
            with self._snapshots.locked(self._call, self._guard) as attribution:
                parts = attribution.finish(self._command, exit_code, log_notes, pauses)
                return _notes(parts, self._note_on_undoing_a_job(parts))
        except (OSError, MoorageError) as error:
            self._snapshots.record_later(self._command._replace(ended_ns=time.time_ns(), exit_code=exit_code))
            reason = reason_of(error)
            return [f"what this changed could not be recorded yet, and will be before the next change. {reason}"]

    def _note_on_undoing_a_job(self, parts: list[ChangedFiles]) -> str | None:
        """None if a plain undo takes back all that the command changed."""
        before, as_job = parts[: self._parts_in_foreground], parts[self._parts_in_foreground :]
        if not (self._command.in_background and any(part.changed for part in as_job)):
            return None
        if not any(part.changed for part in before):
            return f"someone else may have made some of those changes, so only undo id={self.step_id} takes them back"
        return (
            f"undo id={self.step_id} takes all of that back. Plain undo covers only what changed before the command "
            "became a job, since someone else may have made some of the later changes"
        )


def _few_enough(paths: list[str]) -> list[str]:
    """The paths, or where there are too many for a sandbox, the folders that hold them."""
    while len(paths) > _MOST_READ_ONLY_PATHS and (depth := max(path.count("/") for path in paths)):
        paths = sorted({parent_of(path) if path.count("/") == depth else path for path in paths})
    return paths


def _notes(parts: list[ChangedFiles], on_undoing: str | None) -> list[str]:
    changed, not_kept, rebuildable, by_others = (
        list(dict.fromkeys(name for part in parts for name in part[field]))
        for field in range(len(ChangedFiles._fields))
    )
    notes = []
    if changed:
        notes.append(f"changed {len(changed)} files: {first_few(changed)}")
    if on_undoing:
        notes.append(on_undoing)
    if by_others:
        notes.append(f"someone else changed {first_few(by_others)} while this waited, so undo leaves that as it is")
    if not_kept:
        notes.append(f"undo can't bring back {first_few(not_kept)}: secrets and very large files are not kept")
    if rebuildable:
        notes.append(f"removed {first_few(rebuildable)}, which undo does not keep: install or build that again")
    return notes
