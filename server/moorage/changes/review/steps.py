"""A session's steps, and what each has changed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from moorage.call import Call
from moorage.changes.changes import Changes
from moorage.changes.journal import STEP_ID_CHARS, steps_in
from moorage.changes.naming import changed_names
from moorage.changes.record import RecordHeader
from moorage.changes.recorded_files import StoredContent
from moorage.changes.review.baseline import SessionBaseline
from moorage.changes.review.differences import Differences
from moorage.changes.review.log import LogEntry, log_of
from moorage.changes.review.patch import patch
from moorage.changes.steps import ref_of
from moorage.changes.undoing.by_path import touches
from moorage.errors import Denied, NotFound
from moorage.mounts.guard import Guard
from moorage.mounts.resolver import PathSandbox
from moorage.mounts.resource import ResolvedResource


class ListedStep(NamedTuple):
    entry: LogEntry
    names: list[str]
    """The logical paths of what it changed."""


class StepReview:
    def __init__(
        self, changes: Changes, sandbox: PathSandbox, guard_for: Callable[[RecordHeader], Guard], stored: StoredContent
    ) -> None:
        self._changes, self._sandbox, self._guard_for, self._stored = changes, sandbox, guard_for, stored
        self._journal = Path(changes.journal.folder)

    def steps(self, call: Call, step_id: str, path: ResolvedResource | None) -> Iterator[ListedStep]:
        """Newest first. Undos are among them."""
        step_id = self._checked(call, step_id)
        entries = log_of(self._journal, "change", "background", "undo")
        # A command may have several records, of which the newest has its exit code.
        for (one_id, _), group in groupby(entries, lambda entry: (entry.record.step_id, entry.record.kind)):
            call.checkpoint()
            parts = list(group)
            if step_id in ("", one_id) and (path is None or any(touches(part.record, ref_of(path)) for part in parts)):
                steps = [step for part in parts for step in steps_in(part.record)]
                yield ListedStep(parts[0], changed_names(steps, self._guard_for(parts[0].header)))

    def differences(self, call: Call, step_id: str, path: ResolvedResource | None, *, from_root: bool) -> Differences:
        """With `from_root`, or for a file, paths begin at the root of its mount. Otherwise they begin at `path`."""
        baseline = self._baseline(call, step_id)
        folder, only = path or self._sandbox.resolve_resource(""), ""
        entry = folder.stat()
        is_folder = entry.kind == "directory" if entry else bool(baseline.paths_below(folder))
        if from_root or not is_folder:
            folder, only = self._sandbox.resource_at(folder.resolved.root, ""), folder.source_path
        differences = Differences(baseline, folder, only, call.limits.edit_bytes)
        if path is None and baseline.locations - {folder.source.location}:
            differences.notes.append("files outside the workspace changed too. Give their @alias as the path")
        return differences

    def changed_files(self, call: Call, folder: ResolvedResource) -> list[ResolvedResource]:
        """Those below a folder that the session has made, changed or removed, less those that it may not read."""
        baseline = self._baseline(call)
        files = []
        for path in baseline.paths_below(folder):
            with suppress(Denied):
                file = folder.below(path)
                file.require_readable()
                files.append(file)
        return files

    @staticmethod
    def readable_patch(differences: Differences) -> Iterator[str]:
        """Its lines, without the content of binary files."""
        return (line.decode(errors="replace").removesuffix("\n") for line in patch(differences, with_binary=False))

    def _baseline(self, call: Call, step_id: str = "") -> SessionBaseline:
        step_id = self._checked(call, step_id)
        return SessionBaseline(self._journal, self._changes.mounts, self._sandbox, self._stored, step_id)

    def _checked(self, call: Call, step_id: str) -> str:
        self._changes.settle(call)
        step_id = step_id.strip().lower()
        if step_id and not any(entry.record.step_id == step_id for entry in log_of(self._journal)):
            shown = step_id[: 2 * STEP_ID_CHARS]
            raise NotFound(f"This session has no step {shown!r}, or it has been undone. Leave out the id to list them.")
        return step_id
