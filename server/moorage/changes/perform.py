"""Making one step, whether it belongs to a new change or takes an earlier one back."""

from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, NamedTuple, Protocol

from moorage.changes.findings import Finding
from moorage.changes.recorded_files import RecordedFiles
from moorage.changes.steps import (
    Append,
    Create,
    Overwrite,
    PutBack,
    Remove,
    Rename,
    SetAside,
    SetAttributes,
    Step,
    Truncate,
    written_by,
)
from moorage.sources.base import ABSENT, Entry, check_version
from moorage.sources.optional import MetadataRefused, WriteOptions

_OWNER_CAN_FILL = 0o700


class File(Protocol):
    """A `ResolvedResource`, which applies the policy; or an `UncheckedFile`, for taking a change back."""

    def stat(self) -> Entry | None: ...
    def open_read(self) -> BinaryIO: ...
    def write(self, blocks: Iterable[bytes], expected_version: str, options: WriteOptions) -> None: ...
    def truncate(self, size: int, expected_version: str) -> None: ...
    def make_directory(self, mode: int | None) -> None: ...
    def make_link(self, target: str) -> None: ...
    def set_attributes(self, mode: int | None, time_ns: int | None, metadata: str = "") -> None: ...
    def remove(self, checked_version: str = "") -> None: ...
    def remove_directory(self) -> None: ...
    def rename(self, target: Any) -> None: ...
    def sync_name(self) -> None: ...


class Operands(NamedTuple):
    """What making a step takes besides the step itself."""

    file: File
    """The file at the step's `ref`."""
    entry: Entry | None = None
    """What was found there. If it has changed since, the step raises `Conflict`."""
    content: Callable[[], Iterable[bytes]] = tuple
    other: File | None = None
    """The other end of a rename, which may be in the journal."""
    options: WriteOptions = WriteOptions()


def perform(step: Step, operands: Operands) -> None:
    file, entry, content, other, options = operands
    version = entry.version if entry else ABSENT
    match step:
        case Create(_, after) if after.kind == "directory":
            file.make_directory(None if after.mode is None else after.mode | _OWNER_CAN_FILL)
        case Create(_, after) if after.kind == "link":
            file.make_link(after.digest)
            file.set_attributes(None, after.time_ns, after.metadata)
        case Create(_, after) | Overwrite(_, _, after):
            options = options._replace(mode=after.mode, time_ns=after.time_ns, metadata=after.metadata)
            try:
                file.write(content(), version, options)
            except MetadataRefused:
                if options.needs_metadata or not options.metadata:
                    raise
                file.write(content(), version, options._replace(metadata=""))
        case SetAttributes(_, _, after):
            file.set_attributes(after.mode, after.time_ns, after.metadata)
        case Append():
            file.write(content(), version, options._replace(append=True))
        case Truncate():
            file.truncate(step.offset, version)
        case Remove(_, before) if before.kind == "directory":
            file.remove_directory()
        case Remove():
            if entry:
                require_unchanged(file, entry)
            file.remove(entry.version if entry else "")
        case SetAside():
            file.rename(other)
        case Rename() | PutBack():
            assert other is not None
            other.rename(file)


def finish_folders(made: Iterable[tuple[Step, File]]) -> None:
    """Give new folders their own modes, times and metadata, which has to wait until they are filled."""
    for step, file in reversed(list(made)):
        if isinstance(step, Create) and step.after.kind == "directory":
            mode, time_ns, metadata = step.after.mode, step.after.time_ns, step.after.metadata
            if time_ns is not None or metadata or (mode is not None and mode & _OWNER_CAN_FILL != _OWNER_CAN_FILL):
                file.set_attributes(mode, time_ns, metadata)


def require_unchanged(file: File, entry: Entry) -> None:
    now = file.stat()
    # Removing one name of a file gives its other names a new version.
    if not (now and entry.hard_linked and now.write_id == entry.write_id):
        check_version(now, entry.version)


def taking_back(finding: Finding, files: RecordedFiles) -> tuple[Step, Operands]:
    """The step that takes back one that is made, and what it needs."""
    step = finding.step.opposite()
    if isinstance(step, Overwrite | SetAttributes) and step.before.mode in (None, step.after.mode):
        step = step._replace(after=step.after._replace(mode=None))  # A person may have changed it since.
    if isinstance(step, Overwrite | SetAttributes) and step.before.metadata in ("", step.after.metadata):
        step = step._replace(after=step.after._replace(metadata=""))
    if isinstance(step, SetAttributes):
        has_same_content = files.holds(step.ref, finding.entry, step.before)
        if step.before.time_ns == step.after.time_ns or not has_same_content:
            step = step._replace(after=step.after._replace(time_ns=None))
    options = WriteOptions(last_writer_has_ended=True, needs_metadata=False)
    operands = Operands(files.at(step.ref), finding.entry, options=options)
    if isinstance(step, Overwrite) and finding.own_bytes is not None:
        found = b"".join(files.read(step.ref))
        restored = [*files.content(step.after), found[finding.own_bytes :]]
        return step, operands._replace(content=lambda: restored, options=WriteOptions(old_content=found))
    if written := written_by(step):
        return step, operands._replace(content=lambda: files.content(written))
    match step:
        case Rename():
            return step, operands._replace(other=files.at(step.origin))
        case SetAside(_, state) | PutBack(_, state):
            return step, operands._replace(other=files.in_journal(state.kept_as))
    return step, operands
