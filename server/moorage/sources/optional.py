"""What a source may offer beyond `MountSource`. It declares each by inheriting from the class."""

from __future__ import annotations

import builtins
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

from moorage.errors import Denied
from moorage.sources.base import MountSource

Span = tuple[int, int, int]
"""An offset, a size, and the number of the line that begins there."""
FileCheck = Callable[[str, os.stat_result], None]
"""Given a file's path and status, it may raise to keep the file from being read."""


class Linkable(ABC):
    """Holds symbolic links."""

    @abstractmethod
    def make_link(self, path: str, target: str) -> None: ...


class Transactional(ABC):
    """Makes each change, even the move of a folder, whole or not at all."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """This thread's changes in the block are stored together at its end, or not at all if it raises."""


class DeletesConditionally(ABC):
    """A store in which checking a file's version and deleting it can be one step."""

    @abstractmethod
    def delete_file(self, path: str, expected_version: str) -> None:
        """Raises `Conflict` if the file has another version."""


class MetadataRefused(Denied):
    """These credentials may not give a file its metadata, so nothing was written."""


class KeepsMetadata(ABC):
    """A store whose files have headers, tags or access rules, which a move and an undo must not lose."""

    @abstractmethod
    def read_metadata(self, path: str) -> str:
        """In a form that can be stored. Empty if there is no such file."""

    @abstractmethod
    def open_write_with(self, path: str, expected_version: str, metadata: str) -> AbstractContextManager[BinaryIO]:
        """`open_write` for a file that gets what `read_metadata` gave."""


class StagedFile(ABC):
    """A file from `open_write` that can say, before it is stored, what `last_write_id` will say afterwards.

    With that, recovery knows its own write even if the process dies at the moment of storing.
    """

    @abstractmethod
    def write_id(self) -> str:
        """Called once, when all the content has been written."""


class Content(NamedTuple):
    size: int
    blocks: Iterable[bytes]


class WriteOptions(NamedTuple):
    """Only `append`, `on_write_id` and `metadata` mean anything to a source that is not a `Disk`."""

    append: bool = False
    on_write_id: Callable[[str], None] = lambda _: None
    """Told the file's new `last_write_id` as early as it is known: if possible, before others can see the write."""
    mode: int | None = None
    """Without it, a file keeps its mode, and a new file gets the usual one."""
    time_ns: int | None = None
    """The modification time. Without it, that is now."""
    metadata: str = ""
    """From `read_metadata`. Without it, a file keeps its owner and attributes."""
    needs_metadata: bool = True
    """Whether to write nothing if a store refuses the `metadata`."""
    durable: bool = True
    keep_as: str | None = None
    """A real path at which the replaced file lives on, for this user alone."""
    old_content: bytes | None = None
    """What the caller read. If the file has only grown since, the write goes ahead, and what was added stays."""
    last_writer_has_ended: bool = False
    """Whether the caller knows that, so that a write a moment ago is no sign of another to come."""
    before_in_place: Callable[[Content, Content], None] = lambda old, new: None
    """Called before the file itself is written over, which a crash could leave half done."""


class CannotKeep(Exception):
    """The old file can't have the name `keep_as`, so nothing was written."""


class NewFile(NamedTuple):
    path: str
    mode: int | None
    size: int
    """As it was listed."""
    blocks: Iterable[bytes]


CreatedFiles = Generator[tuple[str, str], None, None]
"""Each file's path and `last_write_id` once it is written, in any order."""


class NewFolder(ABC):
    """A folder that is filled out of sight, and then appears whole. Paths are from its top, which is added first."""

    @abstractmethod
    def add_folder(self, path: str, mode: int | None) -> None: ...

    @abstractmethod
    def add_link(self, path: str, target: str) -> None: ...

    @abstractmethod
    def add_files(self, files: Iterable[NewFile], count: int) -> CreatedFiles:
        """They are written as if they need not be `durable`. Close the result before the folder."""

    @abstractmethod
    def put_in_place(self) -> None:
        """One rename, after making the folders above it."""

    @abstractmethod
    def close(self) -> None:
        """Remove it, unless it has been put in place."""


class Disk(MountSource, Linkable):
    """A folder of this machine: its files have modes and times, and other programs may have them open."""

    folder: str
    """The real path of the root."""
    requested: str
    """The root as it was given, which may go through links."""

    @property
    @abstractmethod
    def device(self) -> int:
        """The file system of the root. No rename leads from one to another."""

    @abstractmethod
    def read_small(self, path: str, most: int, *, if_hard_linked: FileCheck | None = None) -> bytes | None:
        """`if_hard_linked` is called first if the file has several names."""

    @abstractmethod
    def is_version(self, path: str, version: str) -> bool:
        """Quicker than `stat`, as it does not refuse a link on the way."""

    @abstractmethod
    def read_spans(self, path: str, version: str, spans: Iterable[Span]) -> builtins.list[tuple[int, bytes]] | None:
        """Each part with its first line's number; None if the file is no longer that version."""

    @abstractmethod
    def write_file(self, path: str, blocks: Iterable[bytes], expected_version: str, options: WriteOptions) -> None: ...

    @abstractmethod
    def truncate(self, path: str, size: int, expected_version: str) -> None: ...

    @abstractmethod
    def make_directory(self, path: str, mode: int | None = None) -> None:
        """With a `mode`, the folder is never more open than that, not even for a moment."""

    @abstractmethod
    def new_folder(self, path: str) -> NewFolder:
        """Until it is put in place, it has a temporary name in the nearest folder above `path` that exists."""

    @abstractmethod
    def read_metadata(self, path: str) -> str:
        """The owner and the extended attributes, ACL included, in a form that can be stored. Empty if not known."""

    @abstractmethod
    def set_attributes(self, path: str, mode: int | None, time_ns: int | None, metadata: str = "") -> None:
        """Of a file, a folder or a link itself. None leaves one as it is. `metadata` is set as far as this user may."""

    @abstractmethod
    def join(self, path: str, other: Disk, other_path: str, expected_version: str) -> None:
        """Replace a file with a hard link to another, in one step."""

    @abstractmethod
    def move_into(self, path: str, other: Disk, new_path: str, *, replace_existing: bool = False) -> None:
        """One rename. Raises EXDEV if the two places are on different file systems."""

    @abstractmethod
    def sync_folder(self, path: str) -> None:
        """Wait until the names in a folder would survive a power cut."""
