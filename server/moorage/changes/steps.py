"""The kinds of step that every change is made of. Each is plain data, and knows its own opposite."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from moorage.mounts.resource import ResolvedResource
from moorage.paths import join
from moorage.sources.base import Entry, Kind

BEING_WRITTEN = "in place"
"""The `write_id` from the moment that a write in place begins until it ends, when its own is first known."""


class FileRef(NamedTuple):
    """A file, as every process knows it."""

    location: str
    path: str

    @property
    def identity(self) -> str:
        return f"{self.location.rstrip('/')}/{self.path}"

    def below(self, path: str) -> FileRef:
        return FileRef(self.location, join(self.path, path))


def ref_of(resource: ResolvedResource) -> FileRef:
    return FileRef(resource.source.location, resource.source_path)


class Twin(NamedTuple):
    """One of the user's files that has the same content: the original of a copy, or the copy that a move made."""

    ref: FileRef
    write_id: str = ""


class FileState(NamedTuple):
    """A file, link or folder at one time. From `saved_at` to `stored_for`: where a file's content may be."""

    kind: Kind
    mode: int | None = None
    size: int = 0
    digest: str = ""
    """A file's SHA-256, or a link's target."""
    time_ns: int | None = None
    write_id: str = ""
    """Of what a step found, `Entry.write_id`. Of what it wrote, the source's `last_write_id`."""
    file_id: int = 0
    saved_at: int | None = None
    """An offset in the record."""
    kept_as: str = ""
    """A name in the journal's folder, which the file itself has been given."""
    twin: Twin | None = None
    stored_for: str = ""
    """The location of the folder whose snapshot store has it."""
    git_state: str = ""
    """Of git's index or of a whole git folder: a digest of what it says, which outlasts git's own rewriting."""
    omitted: str = ""
    """Why a snapshot does not have its content."""
    hard_linked: bool = False
    metadata: str = ""
    """Such as its owner, ACL or tags, from its source's `read_metadata`. Empty where undo won't need them."""

    @classmethod
    def of(cls, entry: Entry, digest: str = "") -> FileState:
        size = entry.size if entry.kind == "file" else 0
        state = cls(entry.kind, entry.mode, size, digest, entry.time_ns, entry.write_id, entry.file_id)
        return state._replace(hard_linked=True) if entry.hard_linked else state

    @property
    def can_be_restored(self) -> bool:
        if self.kind == "file":
            return self.saved_at is not None or bool(self.kept_as or self.twin or self.stored_for)
        return self.kind != "other" and not self.omitted


class Create(NamedTuple):
    """Makes a file, a link or an empty folder."""

    ref: FileRef
    after: FileState

    def opposite(self) -> Remove:
        return Remove(self.ref, self.after)


class Remove(NamedTuple):
    """Removes a file, a link or an empty folder."""

    ref: FileRef
    before: FileState

    def opposite(self) -> Create:
        return Create(self.ref, self.before)


class Overwrite(NamedTuple):
    """Gives a file new content."""

    ref: FileRef
    before: FileState
    after: FileState

    def opposite(self) -> Overwrite:
        return Overwrite(self.ref, self.after, self.before)


class Append(NamedTuple):
    ref: FileRef
    offset: int
    added: FileState

    def opposite(self) -> Truncate:
        return Truncate(self.ref, self.offset, self.added)


class Truncate(NamedTuple):
    ref: FileRef
    offset: int
    removed: FileState

    def opposite(self) -> Append:
        return Append(self.ref, self.offset, self.removed)


class Rename(NamedTuple):
    """Moves a file, a link or a whole folder from `origin` to `ref` at once."""

    ref: FileRef
    origin: FileRef
    moved: FileState

    def opposite(self) -> Rename:
        return Rename(self.origin, self.ref, self.moved)


class SetAside(NamedTuple):
    """Removes a file, a link or a whole folder by renaming it into the journal, as `before.kept_as`."""

    ref: FileRef
    before: FileState

    def opposite(self) -> PutBack:
        return PutBack(self.ref, self.before)


class PutBack(NamedTuple):
    ref: FileRef
    after: FileState

    def opposite(self) -> SetAside:
        return SetAside(self.ref, self.after)


class SetAttributes(NamedTuple):
    """Changes a mode, a modification time, an owner or extended attributes, and nothing else."""

    ref: FileRef
    before: FileState
    after: FileState

    def opposite(self) -> SetAttributes:
        return SetAttributes(self.ref, self.after, self.before)


class MoveRef(NamedTuple):
    """What a command did to a git ref, wherever git keeps it. `ref` is the file that it has unless it is packed."""

    ref: FileRef
    name: str
    old: str
    new: str
    """Either value is empty if there was no such ref."""

    def opposite(self) -> MoveRef:
        return MoveRef(self.ref, self.name, self.new, self.old)


Step = Create | Remove | Overwrite | Append | Truncate | Rename | SetAside | PutBack | SetAttributes | MoveRef


def states_of(step: Step) -> list[FileState]:
    return [part for part in step if isinstance(part, FileState)]


def refs_of(step: Step) -> tuple[FileRef, ...]:
    return (step.ref, step.origin) if isinstance(step, Rename) else (step.ref,)


def emptied_by(step: Step) -> FileRef | None:
    """The path at which a step leaves nothing."""
    if isinstance(step, Rename):
        return step.origin
    return step.ref if isinstance(step, Remove | SetAside) else None


def filled_by(step: Step) -> FileRef | None:
    """The path at which a step needs nothing to be, and puts something."""
    return step.ref if isinstance(step, Create | Rename | PutBack) else None


def written_by(step: Step) -> FileState | None:
    """The content that a step writes."""
    if isinstance(step, Append):
        return step.added
    return step.after if isinstance(step, Create | Overwrite) and step.after.kind == "file" else None


def twins_of(steps: Iterable[Step]) -> list[FileRef]:
    """The originals of the files that these steps copy."""
    return [written.twin.ref for step in steps if (written := written_by(step)) and written.twin]


def with_written(step: Step, state: FileState) -> Step:
    if isinstance(step, Append):
        return step._replace(added=state)
    return step._replace(after=state) if isinstance(step, Create | Overwrite) else step


def with_digests_of_moved_files(steps: list[Step]) -> list[Step]:
    """A move learns a file's digest only as it copies it, after the step that removes the original was recorded."""
    copies = {step.ref: step.after for step in steps if isinstance(step, Create)}

    def completed(step: Step) -> Step:
        if isinstance(step, Remove) and step.before.twin and (copy := copies.get(step.before.twin.ref)):
            return step._replace(before=step.before._replace(digest=copy.digest))
        return step

    return [completed(step) for step in steps]
