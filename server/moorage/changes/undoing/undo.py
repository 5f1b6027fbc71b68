"""Choosing the changes to take back. An undo is a change itself, so redo is the undoing of an undo."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from moorage.call import Call
from moorage.changes.changes import Changes
from moorage.changes.journal import STEP_ID_CHARS, Record, done_records, live_records, new_step_id
from moorage.changes.naming import logical_name
from moorage.changes.notices import withdraw_notices
from moorage.changes.record import RecordHeader, RecordKind, Undone, read_record, replace_plan
from moorage.changes.recorded_files import RecordedFiles, StoredContent, is_scratch, sources_of
from moorage.changes.steps import FileRef, Step, ref_of, twins_of
from moorage.changes.undoing.advice import advice_for
from moorage.changes.undoing.by_path import split_at, touches
from moorage.changes.undoing.permission import UndoPermission
from moorage.changes.undoing.reversal import NOTHING_TO_DO, ChangedSince, Reversal
from moorage.changes.undoing.times import LaterWrites
from moorage.errors import Conflict, Denied, InvalidInput, NotFound, Unavailable, Unsupported
from moorage.mounts.failures import refusal_for
from moorage.mounts.resource import ResolvedResource
from moorage.sources.base import MountSource
from moorage.state.file_lock import FileLock
from moorage.state.snapshot_store import PrunedObject

PrunedObjects = Callable[[Call, str, int], list[PrunedObject]]


class TakenBack(NamedTuple):
    """One call's change, or the part of it at the path that was asked for."""

    what: str
    notes: list[str]
    maybe_others: list[str]
    """The files whose change was taken for a command's only because it was made while the command ran."""


class Undo:
    def __init__(
        self,
        changes: Changes,
        permission: UndoPermission,
        stored: StoredContent,
        pruned: PrunedObjects,
        mark_command: Callable[[str, bool], None],
        *,
        is_shared: bool,
    ) -> None:
        """`pruned` gives the git objects that have gone from a folder since a time.

        `mark_command` is told the id of each command that is undone or redone, and whether it is undone now.
        `is_shared`: whether other conversations may be using this session.
        """
        self._changes, self._permission, self._pruned, self._is_shared = changes, permission, pruned, is_shared
        self._folder, self._stored, self._mark_command = changes.journal.folder, stored, mark_command

    def take_back(
        self, call: Call, *, steps: int = 1, id: str = "", path: ResolvedResource | None = None, redo: bool = False
    ) -> Iterator[TakenBack]:
        """Gives each change, newest first, once it has been taken back."""
        if self._is_shared:
            raise Denied(
                "undo is refused in the session named default, which other conversations may share. "
                "Have the client send a Moorage-Session header."
            )
        if id and steps != 1:
            raise InvalidInput("Give id or steps, not both: id names one call.")
        self._changes.settle(call)  # An unfinished change may turn out to be the latest.
        if not os.path.isdir(self._folder):
            return
        only = ref_of(path) if path else None
        with FileLock(f"{self._folder}/undo.lock").held(call.checkpoint):
            chosen = self._named(id, only, redo) if id else self._latest(call, steps, only, redo)
            later_writes, new_ids = LaterWrites(), {record.step_id: new_step_id() for record in chosen}
            oldest = {record.step_id: record for record in chosen}
            parts: dict[str, list[TakenBack]] = {step_id: [] for step_id in oldest}
            for record in chosen:  # A command that ran beside others has several records.
                call.checkpoint()
                parts[record.step_id].append(self._take_back(call, record, only, new_ids[record.step_id], later_writes))
                if record is oldest[record.step_id]:
                    yield _merged(parts[record.step_id])

    def _latest(self, call: Call, steps: int, only: FileRef | None, redo: bool) -> list[Record]:
        kind: RecordKind = "undo" if redo else "change"
        chosen: list[Record] = []
        ids: set[str] = set()
        for record in reversed(live_records(self._folder)):
            is_wanted = record.kind == kind and (record.step_id in ids or len(ids) < steps)
            if is_wanted and (only is None or touches(record, only)):
                call.checkpoint()
                ids.add(record.step_id)
                chosen.append(record)
        return chosen

    def _named(self, id: str, only: FileRef | None, redo: bool) -> list[Record]:
        id = id.strip().lower()
        records = live_records(self._folder)[::-1]
        undos = [record for record in records if record.kind == "undo" and id in (record.step_id, _undone_id(record))]
        changes = [record for record in records if record.step_id == id and record.kind in ("change", "background")]
        if not (named := undos if redo else changes):
            if undos or changes:
                state, advice = ("has not been undone", "Leave out") if redo else ("has been undone already", "Pass")
                raise NotFound(f"The change {id} {state}. {advice} redo=true to turn that round.")
            if any(record.step_id == id for record in records):
                raise NotFound(f"The command {id} changed no files, so there is nothing to take back.")
            raise NotFound(
                f"This session has no change {id[: 2 * STEP_ID_CHARS]!r}. changes lists them, with their ids."
            )
        chosen = [record for record in named if only is None or touches(record, only)]
        if not chosen:
            raise NotFound(f"The change {id} did not touch that path. changes id={id} lists its files.")
        return chosen

    def _take_back(
        self, call: Call, record: Record, only: FileRef | None, new_id: str, later_writes: LaterWrites
    ) -> TakenBack:
        header, steps, sources = self._read(record)
        what = f"{header.undone.tool if header.undone else header.tool} {header.summary}"
        self._permission.require_reachable(header, what)
        if header.undone:
            new_id, new_header = (
                header.undone.id,
                header._replace(tool=header.undone.tool, kind=header.undone.kind, undone=None),
            )
        else:
            undone = Undone(record.step_id, header.tool, header.kind)
            new_header = header._replace(tool="undo", kind="undo", undone=undone)
        files = RecordedFiles(record.path, sources, self._stored)
        guard = self._permission.guard_for(header)
        try:
            with self._changes.holding(call, {ref: partial(files.stat, ref) for ref in header.refs}):
                chosen, rest = split_at(only, steps, files) if only else (steps, [])
                reversal = Reversal(call, record, header, files, self._permission, later_writes)
                reversal.work_out(chosen, lambda location: self._pruned(call, location, record.time_ns))
                rest = [*reversal.folders_in_use, *rest] if rest else []
                new_header = new_header._replace(replaces="" if rest else record.name, notes=())
                self._changes.transact(call, new_header, files.sources.values(), reversal.plan, step_id=new_id)
                if rest:
                    replace_plan(record.path, rest)
                reversal.finish()
        except ChangedSince as since:
            advice = advice_for(record, steps, since.refs, done_records(self._folder), guard)
            raise Conflict(f"{what} was not taken back: {advice}") from None
        except (Conflict, Denied, NotFound, Unavailable, Unsupported) as error:
            error.args = (f"{what} was not taken back. {error}",)
            raise
        except OSError as error:
            raise refusal_for(error, f"{what} was not taken back. One of its files") from None
        if header.by_command and not rest:
            command_id = header.undone.id if header.undone else record.step_id
            withdraw_notices(self._changes.mounts.home.state, header.workspace, command_id)
            self._mark_command(command_id, not header.undone)
        if only:
            what += f" (only {logical_name(only, guard)})"
        is_command = header.by_command and not header.undone
        return TakenBack(what, reversal.notes(), reversal.changed_names() if is_command else [])

    def _read(self, record: Record) -> tuple[RecordHeader, list[Step], dict[str, MountSource]]:
        """A record that can never be taken back is dropped, so that it does not stand in the way of earlier ones."""
        what, why = "The last change", "what it needs is damaged or no longer exists"
        if os.path.exists(record.path) and (contents := read_record(record.path)):
            header = contents.header
            refs = [*header.refs, *twins_of(contents.steps or ())]
            sources = sources_of(self._changes.mounts, refs, as_owner=header.by_command)
            is_gone = any(is_scratch(ref) and ref.location not in sources for ref in header.refs)
            if contents.steps is not None and not (header.permanent or contents.is_damaged or is_gone):
                return header, contents.steps, sources
            what, why = f"{header.tool} {header.summary}", "it was permanent" if header.permanent else why
        record.discard()
        raise Unsupported(f"{what} can't be taken back: {why}. Undo again to take back the change before it.")


def _merged(parts: list[TakenBack]) -> TakenBack:
    """That there was nothing to do is said only if it holds for all the records of a call."""
    telling = [part for part in parts if NOTHING_TO_DO not in part.notes] or parts
    notes = dict.fromkeys(note for part in telling for note in part.notes)
    names = dict.fromkeys(name for part in parts for name in part.maybe_others)
    return TakenBack(parts[-1].what, list(notes), list(names))


def _undone_id(record: Record) -> str | None:
    header = record.header()
    return header.undone.id if header and header.undone else None
