"""Working out the steps that take back one record, or the part of it that was chosen."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from moorage.call import Call
from moorage.changes.findings import Finding, Standing, by_content
from moorage.changes.git.layout import in_dot_git
from moorage.changes.journal import Record
from moorage.changes.naming import changed_names, first_few
from moorage.changes.perform import Operands, taking_back
from moorage.changes.record import RecordHeader
from moorage.changes.recorded_files import RecordedFiles
from moorage.changes.steps import (
    Create,
    FileRef,
    FileState,
    MoveRef,
    Overwrite,
    PutBack,
    Remove,
    Rename,
    SetAside,
    SetAttributes,
    Step,
    emptied_by,
    filled_by,
    states_of,
    with_written,
    written_by,
)
from moorage.changes.transaction import Transaction
from moorage.changes.undoing.git_refs import RefReversal, restoring_objects
from moorage.changes.undoing.hard_links import rejoin
from moorage.changes.undoing.overwrites import with_safe_overwrites
from moorage.changes.undoing.permission import UndoPermission, may_change
from moorage.changes.undoing.times import LaterWrites, remove_stale_bytecode
from moorage.errors import MoorageError
from moorage.paths import ancestors, join
from moorage.sources.base import Entry
from moorage.sources.listing import list_as, name_row
from moorage.state.snapshot_store import PrunedObject

NOTHING_TO_DO = "no file had to change: each was as before already, or has been moved or removed since"
_SYNCED_ONE_BY_ONE = 50


class ChangedSince(Exception):
    """These files are neither as a change found them nor as it left them."""

    def __init__(self, refs: list[FileRef]) -> None:
        self.refs = refs


class Reversal:
    def __init__(
        self,
        call: Call,
        record: Record,
        header: RecordHeader,
        files: RecordedFiles,
        permission: UndoPermission,
        later_writes: LaterWrites,
    ) -> None:
        self._call, self._record, self._header, self._files = call, record, header, files
        self._permission, self._later_writes = permission, later_writes
        self._steps: list[tuple[Step, Operands]] = []
        self._not_kept: list[Step] = []
        self._protected: list[Step] = []
        self._without_metadata: list[Step] = []
        self._refilled: list[FileRef] = []
        """The files that come back to a path which has held something else meanwhile."""
        self.folders_in_use: list[Step] = []
        """The steps that made folders which stay, since they hold other files by now."""

    def work_out(self, steps: Sequence[Step], pruned: Callable[[str], list[PrunedObject]]) -> None:
        """Raises `ChangedSince` if taking them back would lose a later change."""
        files = self._files
        steps = self._permitted(steps) if self._header.by_command else steps
        refs = RefReversal([step for step in steps if isinstance(step, MoveRef)], files)
        findings = self._findings([step for step in steps if not isinstance(step, MoveRef)])
        changed = [one.ref for one in findings if one.standing is Standing.CHANGED and not _is_incidental(one)]
        made = [finding for finding in findings if finding.standing is Standing.MADE]
        changed += self._no_longer_folders([finding.step for finding in made])
        if changed or refs.changed_since:
            raise ChangedSince([*changed, *refs.changed_since])
        self._steps = list(refs.removals)
        self._reverse(made)
        self._steps += refs.writes
        if returning := [step.ref for step, _ in self._steps if filled_by(step) and states_of(step)[0].kind == "file"]:
            used = self._later_writes.changed_after(self._record)
            self._refilled = [ref for ref in returning if ref in used and not in_dot_git(ref.identity)]
        for step, _ in self._steps:
            self._call.checkpoint()
            if not self._header.by_command:
                self._permission.require_for_tool(self._call, step, files)
            if isinstance(step, Create) and step.after.twin and not files.has_twin(step.after):
                raise ChangedSince([step.after.twin.ref])
        if self._header.by_command:  # Before the refs that need them.
            self._steps[:0] = restoring_objects(steps, [step for step, _ in self._steps], files, pruned)

    def plan(self, transaction: Transaction) -> None:
        created = {step.ref for step, _ in self._steps if isinstance(step, Create)}
        removed = [step.before for step, _ in self._steps if isinstance(step, Remove)]
        is_huge = sum(state.size for state in removed) > self._call.limits.journal_bytes
        for step, operands in with_safe_overwrites(self._steps, self._files):
            if isinstance(step, Create) and len(created) > _SYNCED_ONE_BY_ONE and self._header.by_command:
                operands = operands._replace(options=operands.options._replace(durable=False))
            # A move is taken back by a move, and a huge copy is not worth keeping while its originals are there.
            twin = step.before.twin if isinstance(step, Remove) else None
            if (
                isinstance(step, Remove)
                and twin
                and (twin.ref in created or (is_huge and self._files.has_twin(step.before)))
            ):
                if operands.entry:
                    step = step._replace(before=_as_found(step.before, operands.entry)._replace(twin=twin))
                transaction.add(step, operands)
            else:
                self._plan_keeping(transaction, step, operands)

    def finish(self) -> None:
        steps, guard = [step for step, _ in self._steps], self._permission.guard_for(self._header)
        rejoin(steps, self._files, partial(may_change, guard))
        self._without_metadata = [step for step in steps if self._lacks_its_metadata(step)]
        for file in map(self._files.at, self._refilled):
            with suppress(OSError):
                if not self._later_writes.allow_old_time(file, self._record.time_ns, (), self._header):
                    file.set_attributes(None, time.time_ns())
        for step, operands in self._steps:
            if isinstance(step, Overwrite) and operands.entry:
                remove_stale_bytecode(self._files.at(step.ref), operands.entry)

    def changed_names(self) -> list[str]:
        return changed_names([step for step, _ in self._steps], self._permission.guard_for(self._header))

    def notes(self) -> list[str]:
        guard, notes = self._permission.guard_for(self._header), []
        if not (self._steps or self._not_kept or self._protected):
            notes.append(NOTHING_TO_DO)
        if names := changed_names(self._not_kept, guard):
            notes.append(
                f"{first_few(names)} could not be brought back: secrets and very large files are not kept. "
                "`git restore PATH` brings back one that git tracks"
            )
        if names := changed_names(self._protected, guard):
            notes.append(f"{first_few(names)} stayed as it is, being protected. Ask the user if it should change")
        if names := changed_names(self._without_metadata, guard):
            notes.append(f"the owner or an attribute of {first_few(names)} is not as it was: this user may not set it")
        outside_git = [step for step in self.folders_in_use if not in_dot_git(step.ref.identity)]
        if names := changed_names(outside_git, guard):
            notes.append(f"the folder {first_few(names)} stays, as it holds other files")
        return notes

    def _lacks_its_metadata(self, step: Step) -> bool:
        wanted = step.after.metadata if isinstance(step, Create | Overwrite | SetAttributes) else ""
        with suppress(MoorageError):  # The undo is made, so a store that drops out now must not make it fail.
            return bool(wanted) and self._files.at(step.ref).read_metadata() not in ("", wanted)
        return False

    def _findings(self, steps: list[Step]) -> list[Finding]:
        """A named pipe or socket holds nothing, so one that is where a file must come back counts as the command's."""
        files, checkpoint = self._files, self._call.checkpoint
        findings = by_content(steps, files, checkpoint)
        if not self._header.by_command:
            return findings
        in_the_way = [
            Create(finding.ref, FileState.of(entry))
            for finding in findings
            if finding.standing is Standing.CHANGED and finding.ref == emptied_by(finding.step)
            if (entry := files.stat(finding.ref)) and entry.kind == "other"
        ]
        return by_content([*steps, *in_the_way], files, checkpoint) if in_the_way else findings

    def _no_longer_folders(self, made: Sequence[Step]) -> list[FileRef]:
        """The files and links that someone has put in the place of a folder which a file must go back into."""
        returning = filter(None, map(emptied_by, made))
        needed = {FileRef(ref.location, folder) for ref in returning for folder in ancestors(ref.path)}
        found = ((ref, self._files.stat(ref)) for ref in sorted(needed - {*map(filled_by, made)}) if ref.path)
        return [ref for ref, entry in found if entry and entry.kind != "directory"]

    def _permitted(self, steps: Sequence[Step]) -> list[Step]:
        header, guard, permitted = self._header, self._permission.guard_for(self._header), []
        may_be_a_persons = "background" in (header.kind, header.undone and header.undone.kind)
        for step in steps:
            if isinstance(step, Remove) and step.before.kind == "other":
                continue  # An undo removed this pipe or socket, and a redo has no use for it.
            if isinstance(step, Remove | Overwrite) and not step.before.can_be_restored:
                self._not_kept.append(step)
            elif self._permission.allows_for_command(step, guard, may_be_a_persons=may_be_a_persons):
                permitted.append(step)
            else:
                self._protected.append(step)
        return permitted

    def _reverse(self, made: list[Finding]) -> None:
        emptied = {emptied_by(step) for step, _ in self._steps}
        whole = {one.step.ref.identity for one in made if not isinstance(one.step, SetAttributes)}
        own_refs = {finding.step.ref for finding in made}
        for finding in reversed(made):
            step, operands = taking_back(finding, self._files)
            in_git = in_dot_git(step.ref.identity) if self._header.by_command else None
            is_needed_object = in_git and in_git.part == "object" and in_git.git_folder not in whole
            if is_needed_object and isinstance(step, Remove | SetAside):
                continue  # A later commit may rely on it.
            if isinstance(step, Remove) and step.before.kind == "directory" and not step.before.git_state:
                names = list_as(name_row, self._files.at(step.ref).source, step.ref.path)
                if not all(FileRef(step.ref.location, join(step.ref.path, name)) in emptied for name, _ in names):
                    self.folders_in_use.insert(0, finding.step)
                    continue
            if isinstance(step, Overwrite):
                changed_ns = (step.before.time_ns if step.before.stored_for else None) or self._record.time_ns
                if not self._later_writes.allow_old_time(self._files.at(step.ref), changed_ns, own_refs, self._header):
                    step = step._replace(after=step.after._replace(time_ns=None))
            emptied.add(emptied_by(step))
            self._steps.append((step, operands))
        self._later_writes.forget(own_refs)

    def _plan_keeping(self, transaction: Transaction, step: Step, operands: Operands) -> None:
        """Plan a step with today's identities, and without the places in the old record, which is about to go."""
        entry = operands.entry
        if written := written_by(step):
            step = with_written(step, written._replace(saved_at=None, kept_as="", stored_for="", write_id=""))
        if isinstance(step, PutBack) and operands.other and (kept := operands.other.stat()):
            step = step._replace(after=step.after._replace(write_id=kept.write_id))
        elif isinstance(step, Rename) and operands.other and (moving := operands.other.stat()):
            step = step._replace(moved=_as_found(step.moved, moving))
        elif isinstance(step, Remove | Overwrite | SetAside) and entry:
            step = step._replace(before=_as_found(step.before, entry))
        if (
            isinstance(step, Remove | SetAside)
            and entry
            and (entry.kind == "file" or isinstance(step, SetAside) or step.before.git_state)
        ):
            self._plan_removal(transaction, SetAside(step.ref, step.before), operands)
        else:
            transaction.add(step, operands)

    def _plan_removal(self, transaction: Transaction, step: SetAside, operands: Operands) -> None:
        # A file with other names could be changed through those while it is kept.
        if transaction.can_rename(step) and not (
            operands.entry and operands.entry.hard_linked and not step.before.kept_as
        ):
            transaction.add(step, operands)
            return
        source = self._files.at(step.ref).source
        for path, entry in reversed(list(source.find(step.ref.path))) if step.before.kind == "directory" else ():
            file = self._files.at(FileRef(step.ref.location, path))
            before = FileState.of(entry, file.read_link() if entry.kind == "link" else "")
            transaction.add(Remove(FileRef(step.ref.location, path), before), Operands(file, entry))
        transaction.add(Remove(step.ref, step.before._replace(kept_as="", git_state="")), operands)


def _as_found(state: FileState, entry: Entry) -> FileState:
    # git may have refreshed its index since, so only what it stages is known.
    digest = "" if state.git_state else state.digest
    found = FileState.of(entry, digest)._replace(
        git_state=state.git_state, omitted=state.omitted, metadata=state.metadata
    )
    return found._replace(kept_as=state.kept_as) if entry.hard_linked else found


def _is_incidental(finding: Finding) -> bool:
    """Whether it is one of git's files or folders that git changes as it goes, and that is left if it has changed."""
    in_git = in_dot_git(finding.ref.identity)
    if in_git is None or not in_git.name:
        return False
    is_folder = finding.entry is not None and finding.entry.kind == "directory"
    return in_git.part in ("object", "derived", "log") or is_folder
