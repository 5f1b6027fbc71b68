"""Settling the changes that a killed process, or a rollback that failed, has left unfinished."""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorage.call import Call
from moorage.changes.findings import Finding, Standing, by_identity, removes_implied_folder
from moorage.changes.journal import Record, open_records
from moorage.changes.process_marker import (
    abandoned_markers,
    pending_folder,
    remove_marker,
    settling,
    was_handed_over,
)
from moorage.changes.record import FORMAT, RecordContents, RecordHeader, read_header, read_record
from moorage.changes.recorded_files import RecordedFiles, is_scratch, sources_of
from moorage.changes.rollback import Rollback, is_cut_off, report
from moorage.changes.steps import FileRef, SetAside, Step, emptied_by, refs_of, twins_of
from moorage.errors import MoorageError, Unavailable, reason_of
from moorage.mounts.table import MountManager
from moorage.paths import ancestors, join, parent_of, within
from moorage.sources.listing import list_as, name_row
from moorage.sources.local.writes import temporary_prefix
from moorage.state.home import Home
from moorage.state.locks import Locks

log = logging.getLogger(__name__)
_REST_SECONDS = 30  # A store that is down must not hold up every command.


class Unfinished(NamedTuple):
    marker: Path
    record: Record
    header: RecordHeader

    def touches(self, refs: Sequence[FileRef]) -> bool:
        """Whether it changes one of these paths, or anything above or below one."""
        own, others = ([ref.identity.rstrip("/").casefold() for ref in some] for some in (self.header.refs, refs))
        return any(within(a, b) is not None or within(b, a) is not None for a in own for b in others)


class Recovery:
    def __init__(self, mounts: MountManager, locks: Locks, home: Home) -> None:
        self._mounts, self._locks, self._home = mounts, locks, home
        self._pending = pending_folder(home)
        self._by_marker: dict[Path, list[Unfinished]] = {}
        """An abandoned marker gains no records, so its journals are listed once."""
        self._next_try = 0.0

    def unfinished(self) -> list[Unfinished]:
        """Every change asks, so this must be quick when there are none."""
        markers, known = abandoned_markers(self._pending), self._by_marker
        self._by_marker = listed = {marker: known.get(marker) or _read_marker(marker) for marker in markers}
        found = []
        for marker, changes in listed.items():
            if not (still_open := [change for change in changes if os.path.exists(change.record.path)]):
                remove_marker(marker)
            found += still_open
        return found

    def settle_all(self) -> None:
        """Settle what can be settled now. The rest waits for its store, or for a server that has its mounts."""
        if time.monotonic() >= self._next_try and (changes := self.unfinished()):
            for change in changes:
                try:
                    self._settle(change, None)
                except (OSError, MoorageError) as error:
                    log.warning("An unfinished change could not be settled, and will be tried again: %s", error)
                    self._next_try = time.monotonic() + _REST_SECONDS
            self.unfinished()

    def settle_for(self, call: Call, changes: Sequence[Unfinished]) -> None:
        """Settle the changes that are in a new one's way, or refuse the new one."""
        for change in changes:
            try:
                self._settle(change, call)
            except (OSError, Unavailable) as error:
                raise Unavailable(
                    f"Nothing was changed: an earlier {change.header.tool} {change.header.summary} is unfinished, "
                    f"and can't be rolled back yet. {reason_of(error)} "
                    "Try again later. If that store is gone for good, ask the user to remove its mount."
                ) from None

    def _settle(self, change: Unfinished, waiting_call: Call | None) -> None:
        record, header = change.record, change.header
        with self._locks.hold((ref.identity for ref in header.refs), waiting_call):
            try:
                contents = read_record(record.path)
            except FileNotFoundError:
                return  # Another process has settled it meanwhile.
            steps = contents.steps if contents else None
            refs = [*header.refs, *twins_of(steps or ())]
            files = RecordedFiles(record.path, sources_of(self._mounts, refs, as_owner=header.by_command))
            if waiting_call is None and not all(files.is_open(ref) or is_scratch(ref) for ref in refs):
                return
            with settling(change.marker, record.id) as tokens:
                _remove_temporary_files(files, header, steps or [], tokens)
                if contents and steps:
                    self._settle_steps(change, contents, steps, files)
                else:
                    record.discard()

    def _settle_steps(
        self, change: Unfinished, contents: RecordContents, steps: list[Step], files: RecordedFiles
    ) -> None:
        record, header, state_folder = change.record, change.header, self._home.state
        findings = by_identity(steps, files, contents.begun)
        what = f"An earlier {header.tool} {header.summary} was interrupted"
        rollback = Rollback(record, header, files, keeps_removed=True)
        is_judgeable = contents.format == FORMAT and all(files.is_open(ref) for ref in header.refs)
        if all(finding.standing is Standing.NOT_MADE for finding in findings):
            rollback.close(state_folder, f"{what} before it had changed anything.")
        elif is_judgeable and _was_carried_on(findings, contents.begun):
            rollback.leave_as_it_is(findings)
            rollback.close(state_folder, f"{what}. Someone else has since worked on its files, so all were left.")
        elif is_judgeable and _may_stay_complete(change, findings):
            report(Record(record.folder, f"{record.id}r"), header, state_folder, [f"{what}, but is complete."])
            kept = sum(step.before.size for step in steps if isinstance(step, SetAside))
            record.finished(header, os.path.getsize(record.path) + kept, time.time_ns())
        else:
            rollback.take_back(findings)
            rollback.close(state_folder, f"{what}. {rollback.outcome()}")


def _was_carried_on(findings: Sequence[Finding], begun: int) -> bool:
    """Whether someone else has done most of what remained of the change, or has built on the whole of it."""
    changed = [finding for finding in findings if finding.standing is Standing.CHANGED]
    if any(is_cut_off(finding.step) for finding in changed):
        return False
    if remaining := [finding for finding in findings[begun:] if not removes_implied_folder(finding.step)]:
        return sum(finding.standing is Standing.CHANGED for finding in remaining) > len(remaining) / 2
    return bool(changed) and not any(finding.standing is Standing.NOT_MADE for finding in findings)


def _may_stay_complete(change: Unfinished, findings: Sequence[Finding]) -> bool:
    """Whether it is a whole move or delete. Nothing tells whose its last removal was, and a retry can't repeat it."""
    is_whole = all(finding.standing is Standing.MADE for finding in findings)
    ends_in_removal = emptied_by(findings[-1].step) is not None
    return is_whole and ends_in_removal and change.header.kind == "change" and not was_handed_over(change.marker)


def _read_marker(marker: Path) -> list[Unfinished]:
    changes = []
    for record in open_records(marker):
        with suppress(FileNotFoundError):  # Another process has just settled it.
            try:
                header = read_header(record.path)
            except Unavailable:  # A later version wrote it, and `_settle` will say so.
                header = RecordHeader("change", "", None, [])
            if header:
                changes.append(Unfinished(marker, record, header))
            else:
                record.discard()
    return changes


def _remove_temporary_files(files: RecordedFiles, header: RecordHeader, steps: list[Step], tokens: list[str]) -> None:
    refs = [*header.refs, *(ref for step in steps for ref in refs_of(step))]
    folders = {FileRef(ref.location, parent_of(ref.path)) for ref in refs} | set(header.refs)
    for location, path in header.refs:
        if os.path.isabs(location):  # A new folder is filled in the nearest one above it that exists.
            folders.update(FileRef(location, above) for above in ["", *ancestors(path)])
    for ref in filter(files.is_open, folders):
        source = files.at(ref).source
        with suppress(OSError):  # It is no folder, or is closed to us.
            for name, _ in list_as(name_row, source, ref.path):
                if name.startswith(tuple(map(temporary_prefix, tokens))):
                    source.delete(join(ref.path, name), recursive=True)
