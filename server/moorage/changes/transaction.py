"""One all-or-nothing change: its steps are planned, recorded, made in order, and taken back if one fails."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from moorage.call import Call
from moorage.changes.batches import batches_of
from moorage.changes.findings import by_identity
from moorage.changes.journal import Journal, Record
from moorage.changes.perform import Operands, finish_folders, perform
from moorage.changes.record import RecordHeader, RecordWriter
from moorage.changes.recorded_files import RecordedFiles
from moorage.changes.rollback import Rollback
from moorage.changes.steps import (
    BEING_WRITTEN,
    Append,
    Create,
    FileRef,
    FileState,
    Overwrite,
    Remove,
    Rename,
    SetAside,
    Step,
    Truncate,
    with_digests_of_moved_files,
    with_written,
    written_by,
)
from moorage.errors import Cancelled, Conflict, Denied, MoorageError, Unavailable, Unsupported, reason_of
from moorage.mounts.resource import ResolvedResource
from moorage.paths import parent_of
from moorage.sources.base import MountSource
from moorage.sources.local.nofollow import CAN_SYNC_ALL
from moorage.sources.optional import CannotKeep, Content, Disk, NewFolder
from moorage.sources.stores import WriteMayYetLand
from moorage.sources.streams import blocks_of
from moorage.sources.unchecked import CannotRename

# A step that raises one of these has changed nothing.
_REFUSALS = (Conflict, CannotRename, Denied, Unsupported, Cancelled)


class LostRace(Conflict):
    """Someone who does not share our locks changed a file first. Nothing of the change remains, so it can be redone."""


class RenameRoute(NamedTuple):
    origin: str
    target: str | None
    """A location, or None for the journal."""
    is_directory: bool
    """An overlay file system renames files, but not every folder."""


def _route_of(step: Step) -> RenameRoute | None:
    if isinstance(step, Rename):
        return RenameRoute(step.origin.location, step.ref.location, step.moved.kind == "directory")
    if isinstance(step, SetAside):
        return RenameRoute(step.ref.location, None, step.before.kind == "directory")
    return None


class Digested:
    """Content that is being written, until the call is cancelled. Its size and digest are known once it is read."""

    def __init__(self, read: Callable[[], Iterable[bytes]], call: Call) -> None:
        self._read, self._call = read, call
        self.size, self.digest = 0, ""

    def __iter__(self) -> Iterator[bytes]:
        digest = sha256()
        for block in self._read():
            self._call.checkpoint()
            yield block
            digest.update(block)  # While the disk is writing it.
            self.size += len(block)
        self.digest = digest.hexdigest()


class Transaction:
    def __init__(
        self,
        call: Call,
        journal: Journal,
        header: RecordHeader,
        sources: dict[str, MountSource],
        impossible_renames: set[RenameRoute],
    ) -> None:
        self.call = call
        self.keeps = not header.permanent
        """Whether what the steps destroy is kept for undo."""
        self._header, self._sources, self._impossible_renames = header, sources, impossible_renames
        self._journal = journal
        self._steps: list[Step] = []
        self._operands: list[Operands | None] = []
        self._filled: tuple[NewFolder, list[Create]] | None = None
        self._new_folders = ExitStack()
        self._metadata: dict[FileRef, str] = {}
        self._unsynced_names: dict[FileRef, Operands] = {}
        self._started = self._kept_count = self._kept_bytes = 0
        self._record: Record
        self._writer: RecordWriter

    def add(self, step: Step, operands: Operands) -> None:
        """Plan a step, and keep what it will destroy."""
        if isinstance(step, Remove) and self.keeps:
            step = step._replace(before=step.before._replace(metadata=self.metadata_of(step.ref)))
        if isinstance(step, SetAside):
            step = step._replace(before=self._kept(step.before))
            operands = operands._replace(other=self._files.in_journal(step.before.kept_as))
        elif isinstance(step, Append):
            step = step._replace(added=self._writer.save(step.added, operands.content()))
        elif isinstance(step, Truncate):
            removed = blocks_of(operands.file.open_read(), step.offset, step.removed.size)
            step = step._replace(removed=self._writer.save(step.removed, removed))
        elif isinstance(step, Remove) and step.before.kind == "file" and self.keeps and not step.before.twin:
            step = step._replace(before=self._saved(step.before, operands))
        self._steps.append(step)
        self._operands.append(operands)

    def metadata_of(self, ref: FileRef) -> str:
        if ref not in self._metadata:  # A move asks twice, and in a store each answer takes requests.
            self._metadata[ref] = self._files.at(ref).read_metadata()
        return self._metadata[ref]

    def add_new_parents(self, resource: ResolvedResource) -> None:
        """Plan the folders that making `resource` will bring about by itself."""
        missing, folder = [], parent_of(resource.source_path)
        while folder and not resource.source.exists(folder):
            missing.append(FileRef(resource.source.location, folder))
            folder = parent_of(folder)
        planned = {step.ref for step in self._steps} if missing else set()
        for ref in reversed(missing):
            if ref not in planned:
                self._steps.append(Create(ref, FileState("directory")))
                self._operands.append(None)

    def add_folder(self, resource: ResolvedResource, fill: Callable[[NewFolder], list[Create]]) -> None:
        """End the plan with a new folder on a disk. `fill` fills it now, out of sight, and gives a step for each entry.

        One rename makes all those steps.
        """
        self._writer.write_plan([])  # So that recovery knows where to look for the folder.
        folder = self._new_folders.enter_context(resource.new_folder())
        self._filled = folder, fill(folder)

    def can_rename(self, step: Rename | SetAside) -> bool:
        """False if such a step is known to be impossible. If it only proves so, the plan is asked for again."""
        if isinstance(step, SetAside) and not self._files.is_on_journal_disk(step.ref):
            return False
        if isinstance(step, Rename) and not self._files.are_on_one_disk(step.ref, step.origin):
            return False
        return _route_of(step) not in self._impossible_renames

    def run(self, plan: Callable[["Transaction"], None], step_id: str = "") -> None:
        self.call.checkpoint()
        self._record, self._writer = self._journal.begin(self._header, step_id)
        try:
            with closing(self._writer), self._new_folders:
                plan(self)
                self._keep_overwritten_files()
                self._writer.write_plan(self._steps + self._filled[1] if self._filled else self._steps)
                self._make_steps()
            size = self._writer.size + self._kept_bytes
            self._journal.finish(self._record, self._header, size, self.call.limits.journal_bytes)
        except BaseException as error:
            is_clean = self._roll_back(may_yet_land=isinstance(error, WriteMayYetLand))
            if is_clean and isinstance(error, Conflict):
                raise LostRace(str(error)) from None
            raise

    @cached_property
    def _files(self) -> RecordedFiles:
        return RecordedFiles(self._record.path, self._sources)

    def _kept(self, state: FileState) -> FileState:
        self._kept_count += 1
        self._kept_bytes += state.size
        return state._replace(kept_as=self._record.kept_name(self._kept_count - 1), saved_at=None, twin=None)

    def _saved(self, state: FileState, operands: Operands) -> FileState:
        if (content := operands.options.old_content) is not None:
            return self._writer.save(state._replace(size=len(content)), [content])
        return self._writer.save(state, self._cancellable(blocks_of(operands.file.open_read())))

    def _cancellable(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self.call.checkpoint()
            yield block

    def _keep_overwritten_files(self) -> None:
        for index, (step, operands) in enumerate(zip(self._steps, self._operands, strict=True)):
            if isinstance(step, Overwrite) and operands and self.keeps:
                # A change's only file is itself kept, under a second name, which spares copying and freeing it.
                has_inode = operands.entry is not None and operands.entry.file_id
                if len(self._steps) == 1 and has_inode and step.ref.location not in self._journal.cannot_link:
                    self._steps[index] = step._replace(before=self._kept(step.before))
                else:
                    self._steps[index] = step._replace(before=self._saved(step.before, operands))

    def _make_steps(self) -> None:
        for source, indexes in batches_of(self._steps, self._sources):
            if source is None:
                self._make_each(indexes)
                continue
            with source.transaction():
                try:
                    self._make_each(indexes)
                except BaseException:
                    self._started = indexes[0]  # The database takes back the rest.
                    raise
        pairs = [(step, operands) for step, operands in zip(self._steps, self._operands, strict=True) if operands]
        finish_folders((step, operands.file) for step, operands in pairs)
        unsynced = {step.ref.location for step, operands in pairs if not operands.options.durable}
        if self._filled:
            self._put_in_place(*self._filled)
            unsynced.add(self._steps[-1].ref.location)
        if CAN_SYNC_ALL and any(isinstance(self._sources[location], Disk) for location in unsynced):
            os.sync()  # Far quicker than a sync for each file.

    def _make_each(self, indexes: list[int]) -> None:
        for index in indexes:
            step, operands = self._steps[index], self._operands[index]
            self.call.checkpoint(index or None, len(self._steps), "steps made")
            if isinstance(step, Remove) and step.before.twin:  # A power cut must not take both the file and its copy.
                while self._unsynced_names:
                    self._unsynced_names.popitem()[1].file.sync_name()
            if not isinstance(step, Create | Overwrite | Append):
                self._writer.sync()
            if isinstance(step, Append) and operands and operands.entry and operands.entry.file_id:
                self._amend(index, step._replace(added=step.added._replace(write_id=BEING_WRITTEN)))
            elif index and not written_by(step):
                self._writer.begin(index)
            self._started += 1
            if operands is None:
                continue
            try:
                self._make(index, operands)
            except _REFUSALS as refusal:
                self._started -= 1
                if isinstance(refusal, CannotRename):
                    self._note_impossible(step)
                raise
            if isinstance(step, Create):
                self._unsynced_names[FileRef(step.ref.location, parent_of(step.ref.path))] = operands

    def _put_in_place(self, folder: NewFolder, steps: list[Create]) -> None:
        self.call.checkpoint()
        self._writer.begin(len(self._steps) + len(steps) - 1)
        folder.put_in_place()
        self._steps += steps
        self._started += len(steps)

    def _note_impossible(self, step: Step) -> None:
        route = _route_of(step)
        if route is None or route in self._impossible_renames:
            raise Unavailable("A file can't be renamed back, as it is on another disk by now. Move it by hand.")
        self._impossible_renames.add(route)

    def _make(self, index: int, operands: Operands) -> None:
        step = self._steps[index]
        if not written_by(step):
            perform(step, operands)
            return
        try:
            self._write(index, operands)
        except CannotKeep:
            assert isinstance(step, Overwrite)
            self._journal.cannot_link.add(step.ref.location)
            self._kept_bytes = 0
            self._amend(index, step._replace(before=self._saved(step.before, operands)))
            self._write(index, operands)

    def _write(self, index: int, operands: Operands) -> None:
        """Make a step that writes content, and record its digest and its identity as soon as they are known."""
        step = self._steps[index]

        def update(**fields: object) -> Step:
            written = written_by(self._steps[index])
            assert written is not None
            return with_written(self._steps[index], written._replace(**fields))  # type: ignore[arg-type]

        def digested() -> Iterator[bytes]:
            content = Digested(operands.content, self.call)
            yield from content
            self._steps[index] = update(digest=content.digest, size=content.size)

        def on_write_id(write_id: str) -> None:
            self._steps[index] = update(write_id=write_id)  # First: the write may be made even if the record is full.
            self._writer.amend(index, self._steps[index])
            # One file that is renamed into place is whole either way, so its record can wait for the disk.
            if isinstance(step, Overwrite) and len(self._steps) > 1:
                self._writer.sync()

        def before_in_place(old: Content, new: Content) -> None:
            current = self._steps[index]
            if isinstance(current, Overwrite) and self.keeps:
                before = self._writer.save(current.before._replace(size=old.size), old.blocks)
                after = self._writer.save(current.after._replace(size=new.size, write_id=""), new.blocks)
                self._kept_bytes -= current.before.size if current.before.kept_as else 0
                self._amend(index, Overwrite(current.ref, before, after))
                self._writer.sync()
                self._amend(index, update(write_id=BEING_WRITTEN))

        kept_as = step.before.kept_as if isinstance(step, Overwrite) else ""
        keep_as = f"{self._record.folder}/{kept_as}" if kept_as else None
        options = operands.options._replace(on_write_id=on_write_id, before_in_place=before_in_place, keep_as=keep_as)
        perform(step, operands._replace(content=digested, options=options))

    def _amend(self, index: int, step: Step) -> None:
        self._writer.amend(index, step)
        self._steps[index] = step

    def _roll_back(self, *, may_yet_land: bool) -> bool:
        """False if a file had to be left as someone else has made it."""
        header, steps = self._header, with_digests_of_moved_files(self._steps[: self._started])
        rollback = Rollback(self._record, header, self._files, keeps_removed=False)
        try:
            rollback.take_back(by_identity(steps, self._files, len(steps)))
            if may_yet_land:  # The next change to these paths will look for it.
                self._journal.abandon(self._record)
                return False
            outcome = f"The {header.tool} {header.summary} failed. {rollback.outcome()}" if rollback.left else ""
            rollback.close(self._journal.state_folder, outcome)
        except (OSError, MoorageError) as error:
            self._journal.abandon(self._record)
            raise Unavailable(
                f"The change to {header.summary} failed part-way, and could not be rolled back yet. "
                f"{reason_of(error)} Nothing is lost: it will be rolled back "
                "before the next change to these paths, so it is safe to try again."
            ) from None
        return not rollback.left
