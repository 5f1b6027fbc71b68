"""How each step of a record stands now: made, not made, or changed by someone else.

Undo asks by content, since any file that holds what a finished change left may be taken back. Recovery asks by
identity, since an unfinished change may never have got to a file that someone else has since made the same.
"""

import os
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from moorage.changes.recorded_files import RecordedFiles, is_same_write
from moorage.changes.steps import (
    BEING_WRITTEN,
    Append,
    Create,
    FileRef,
    FileState,
    Overwrite,
    PutBack,
    Remove,
    Rename,
    SetAside,
    SetAttributes,
    Step,
    Truncate,
    emptied_by,
    filled_by,
    refs_of,
)
from moorage.sources.base import Entry
from moorage.sources.streams import digest_of

_SECTOR_BYTES = 512
"""A kill or a power cut stops a write only at a multiple of this."""


class Standing(Enum):
    MADE = auto()
    NOT_MADE = auto()
    CHANGED = auto()


class Finding(NamedTuple):
    step: Step
    standing: Standing
    ref: FileRef
    """The file that decided it."""
    entry: Entry | None
    """What was at the step's own path, so that a change after this look is not overwritten."""
    own_bytes: int | None = None
    """Of a file that was written in place: how much is the step's. Another program has appended the rest."""


def by_content(steps: Sequence[Step], files: RecordedFiles, checkpoint: Callable[[], None]) -> list[Finding]:
    return _Inspection(files).of(steps, checkpoint)


def by_identity(steps: Sequence[Step], files: RecordedFiles, begun: int) -> list[Finding]:
    """`begun`: how many of the steps may have been made. What looks like any later one is someone else's work."""
    findings = _IdentityInspection(files).of(steps, lambda: None)
    for index in range(begun, len(findings)):
        if findings[index].standing is Standing.MADE and not isinstance(steps[index], SetAside):
            standing = Standing.NOT_MADE if removes_implied_folder(steps[index]) else Standing.CHANGED
            findings[index] = findings[index]._replace(standing=standing)
    return findings


def removes_implied_folder(step: Step) -> bool:
    """In a store, a folder may go by itself with its last file."""
    return isinstance(step, Remove) and step.before.kind == "directory" and not os.path.isabs(step.ref.location)


class _Inspection:
    def __init__(self, files: RecordedFiles) -> None:
        self._files = files
        self._emptied: set[FileRef] = set()
        """Paths that will be empty once the later steps are taken back."""

    def of(self, steps: Sequence[Step], checkpoint: Callable[[], None]) -> list[Finding]:
        findings = []
        for step in reversed(steps):
            checkpoint()
            findings.append(finding := self._look_at(step))
            if finding.standing is Standing.MADE and (filled := filled_by(step)):
                self._emptied.add(filled)
        findings.reverse()
        # What a step should have removed first is not someone's change to what a later step should have put there.
        still_there = {emptied_by(finding.step) for finding in findings if finding.standing is Standing.NOT_MADE}
        still_there.discard(None)
        return [
            finding._replace(standing=Standing.NOT_MADE) if filled_by(finding.step) in still_there else finding
            for finding in findings
        ]

    def _look_at(self, step: Step) -> Finding:
        if not all(map(self._files.is_open, refs_of(step))):
            return Finding(step, Standing.CHANGED, step.ref, None)
        if isinstance(step, Rename):
            return self._look_at_rename(step)
        entry = self._stat(step.ref)
        if isinstance(step, SetAttributes):
            return Finding(step, self._standing_of_attributes(step, entry), step.ref, entry)
        if self._is_made(step, entry):
            return Finding(step, Standing.MADE, step.ref, entry)
        return Finding(step, Standing.NOT_MADE if self._is_not_made(step, entry) else Standing.CHANGED, step.ref, entry)

    def _stat(self, ref: FileRef) -> Entry | None:
        return None if ref in self._emptied else self._files.stat(ref)

    def _is_made(self, step: Step, entry: Entry | None) -> bool:
        match step:
            case Create() | Overwrite():
                return self._is_written(step, entry)
            case Append(_, offset, added):
                return _size_of(entry) == offset + added.size and self._is_appended(step)
            case Truncate():
                return _size_of(entry) == step.offset
            case SetAside():
                return entry is None and self._is_kept(step.before)
            case PutBack():
                return not self._is_kept(step.after) and self._is_moved(step.ref, entry, step.after)
        return entry is None

    def _is_not_made(self, step: Step, entry: Entry | None) -> bool:
        match step:
            case Remove(ref, before) | Overwrite(ref, before, _):
                return is_same_write(entry, before.write_id) or self._files.holds(ref, entry, before)
            case Append():
                return _size_of(entry) == step.offset
            case Truncate(_, offset, removed):
                return _size_of(entry) == offset + removed.size
            case SetAside():
                return not self._is_kept(step.before) and self._is_moved(step.ref, entry, step.before)
            case PutBack():
                return self._is_kept(step.after) and entry is None
        return entry is None

    def _standing_of_attributes(self, step: SetAttributes, entry: Entry | None) -> Standing:
        """A time is no one's work, so one that has changed since is simply left."""
        before, after = step.before, step.after
        if entry is None or entry.kind != after.kind:
            return Standing.NOT_MADE
        if before.mode != after.mode and entry.mode != before.mode:
            return Standing.MADE if entry.mode == after.mode else Standing.CHANGED
        if before.metadata and after.metadata not in ("", before.metadata):
            metadata = self._files.at(step.ref).read_metadata()
            if metadata != before.metadata:
                return Standing.MADE if metadata == after.metadata else Standing.CHANGED
        has_other_time = before.time_ns not in (None, entry.time_ns) and before.time_ns != after.time_ns
        return Standing.MADE if has_other_time and self._files.holds(step.ref, entry, after) else Standing.NOT_MADE

    def _look_at_rename(self, step: Rename) -> Finding:
        new, old = self._stat(step.ref), self._stat(step.origin)
        file, origin = self._files.at(step.ref), self._files.at(step.origin)
        if new and old and file.differs_in_case(origin):  # The file system may take the two for one.
            new, old = new if file.has_exact_name() else None, old if origin.has_exact_name() else None
        if self._is_moved(step.ref, new, step.moved):
            return Finding(step, Standing.CHANGED if old else Standing.MADE, step.origin, new)
        if old and (new is None or is_same_write(old, step.moved.write_id)):
            return Finding(step, Standing.NOT_MADE, step.origin, new)
        return Finding(step, Standing.CHANGED, step.ref, new)

    def _is_kept(self, state: FileState) -> bool:
        return self._files.in_journal(state.kept_as).stat() is not None

    def _is_written(self, step: Create | Overwrite, entry: Entry | None) -> bool:
        return self._files.holds(step.ref, entry, step.after)

    def _is_appended(self, step: Append) -> bool:
        return digest_of(self._files.read(step.ref, step.offset, step.added.size)) == step.added.digest

    def _is_moved(self, ref: FileRef, entry: Entry | None, moved: FileState) -> bool:
        if moved.kind == "file" and not moved.digest:  # It is large or secret, or was never read.
            return _size_of(entry) == moved.size
        return self._files.holds(ref, entry, moved)


class _IdentityInspection(_Inspection):
    def _look_at(self, step: Step) -> Finding:
        finding = super()._look_at(step)
        size = _size_of(finding.entry)
        if finding.standing is not Standing.CHANGED or size is None:
            return finding
        if isinstance(step, Append) and self._is_torn_append(step, size):
            return finding._replace(standing=Standing.MADE)
        if isinstance(step, Overwrite) and step.after.saved_at is not None:
            return self._look_at_write_in_place(step, finding)
        return finding

    def _is_written(self, step: Create | Overwrite, entry: Entry | None) -> bool:
        if step.after.kind != "file":
            return super()._is_written(step, entry)
        # The content counts too: a program may copy an object's token, or write within one tick of the clock.
        return entry is not None and self._is_ours(step.ref, step.after) and super()._is_written(step, entry)

    def _is_appended(self, step: Append) -> bool:
        return self._is_ours(step.ref, step.added) and super()._is_appended(step)

    def _is_ours(self, ref: FileRef, written: FileState) -> bool:
        if written.write_id == BEING_WRITTEN:
            return True
        return bool(written.write_id) and self._files.at(ref).last_write_id() == written.write_id

    def _is_moved(self, ref: FileRef, entry: Entry | None, moved: FileState) -> bool:
        return is_same_write(entry, moved.write_id) if moved.write_id else super()._is_moved(ref, entry, moved)

    def _is_torn_append(self, step: Append, size: int) -> bool:
        grown = size - step.offset
        if step.added.write_id != BEING_WRITTEN or size % _SECTOR_BYTES or not 0 < grown < step.added.size:
            return False
        return b"".join(self._files.content(step.added)).startswith(self._read(step.ref, step.offset, grown))

    def _look_at_write_in_place(self, step: Overwrite, finding: Finding) -> Finding:
        """It may have stopped part-way, and the program for whose sake it was in place may have appended since."""
        if not step.after.write_id or finding.entry is None or finding.entry.file_id != step.before.file_id:
            return finding
        old, new = (b"".join(self._files.content(state)) for state in (step.before, step.after))
        # The file is lengthened first and shortened last, so in between each sector is as in one of these.
        unwritten, written = old + new[len(old) :], new + old[len(new) :]
        now = self._read(step.ref, 0, len(written))
        sectors = [slice(start, start + _SECTOR_BYTES) for start in range(0, len(written), _SECTOR_BYTES)]
        if all(now[sector] in (unwritten[sector], written[sector]) for sector in sectors) and now != old:
            return finding._replace(standing=Standing.MADE, own_bytes=len(now))
        if now.startswith(old):
            return finding._replace(standing=Standing.NOT_MADE)
        return finding._replace(standing=Standing.MADE, own_bytes=len(new)) if now.startswith(new) else finding

    def _read(self, ref: FileRef, start: int, size: int) -> bytes:
        return b"".join(self._files.read(ref, start, size))


def _size_of(entry: Entry | None) -> int | None:
    return entry.size if entry and entry.kind == "file" else None
