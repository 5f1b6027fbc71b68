"""The changes that can be made to one file, alike on every source. No policy is applied here.

A `ResolvedResource` applies the policy and then calls this. Only undo and recovery use it directly.
"""

from __future__ import annotations

import errno
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from moorage.paths import name_of, parent_of
from moorage.sources.base import ABSENT, Entry, MountSource, os_error
from moorage.sources.listing import list_as, name_row
from moorage.sources.optional import DeletesConditionally, Disk, KeepsMetadata, Linkable, StagedFile, WriteOptions
from moorage.sources.streams import blocks_of


class CannotRename(Exception):
    """One rename can't do it, as the two places are on different disks or sources. Nothing was changed."""


class UncheckedFile(NamedTuple):
    source: MountSource
    path: str

    def stat(self) -> Entry | None:
        return self.source.stat(self.path)

    def open_read(self) -> BinaryIO:
        return self.source.open_read(self.path)

    def read_link(self) -> str:
        return self.source.read_link(self.path)

    def last_write_id(self) -> str | None:
        return self.source.last_write_id(self.path)

    def has_exact_name(self) -> bool:
        """Whether it is stored with these very letters, which a file system that ignores case hides."""
        return any(name == name_of(self.path) for name, _ in list_as(name_row, self.source, parent_of(self.path)))

    def write(self, blocks: Iterable[bytes], expected_version: str, options: WriteOptions) -> None:
        source, path = self
        if isinstance(source, Disk):
            source.write_file(path, blocks, expected_version, options)
            return
        if options.metadata and isinstance(source, KeepsMetadata):
            writing = source.open_write_with(path, expected_version, options.metadata)
        else:
            writing = source.open_write(
                path,
                append=options.append,
                create_parents=expected_version == ABSENT,
                expected_version=expected_version,
            )
        with writing as file:
            for block in blocks:
                file.write(block)
            if isinstance(file, StagedFile):
                options.on_write_id(file.write_id())
        if not isinstance(file, StagedFile):
            options.on_write_id(source.last_write_id(path) or "")

    def truncate(self, size: int, expected_version: str) -> None:
        if isinstance(self.source, Disk):
            self.source.truncate(self.path, size, expected_version)
        else:
            self.write(blocks_of(self.open_read(), 0, size), expected_version, WriteOptions())

    def make_directory(self, mode: int | None) -> None:
        if isinstance(self.source, Disk):
            self.source.make_directory(self.path, mode)
        else:
            self.source.make_directory(self.path)

    def make_link(self, target: str) -> None:
        if not isinstance(self.source, Linkable):
            raise os_error(errno.EPERM)
        self.source.make_link(self.path, target)

    def read_metadata(self) -> str:
        return self.source.read_metadata(self.path) if isinstance(self.source, Disk | KeepsMetadata) else ""

    def set_attributes(self, mode: int | None, time_ns: int | None, metadata: str = "") -> None:
        """Does nothing where files have no modes or times of their own."""
        if isinstance(self.source, Disk):
            self.source.set_attributes(self.path, mode, time_ns, metadata)

    def join(self, other: UncheckedFile, expected_version: str) -> None:
        """Become another name of that file."""
        if not (isinstance(self.source, Disk) and isinstance(other.source, Disk)):
            raise os_error(errno.EXDEV)
        self.source.join(self.path, other.source, other.path, expected_version)

    def remove(self, checked_version: str = "") -> None:
        """Given the version that the caller has just seen, a store that is able to will remove no other."""
        if checked_version and isinstance(self.source, DeletesConditionally):
            self.source.delete_file(self.path, checked_version)
        else:
            self.source.delete(self.path)

    def remove_directory(self, *, recursive: bool = False) -> None:
        with suppress(FileNotFoundError):  # A folder that a store only implies goes with its last file.
            self.source.delete(self.path, recursive=recursive)

    def rename(self, target: UncheckedFile) -> None:
        source, other = self.source, target.source
        try:
            if isinstance(source, Disk) and isinstance(other, Disk):
                is_same_file = self.differs_in_case(target) and not (target.stat() and target.has_exact_name())
                source.move_into(self.path, other, target.path, replace_existing=is_same_file)
            elif source.location == other.location:
                source.move(self.path, target.path)
            else:
                raise CannotRename
        except OSError as error:
            if error.errno == errno.EXDEV:
                raise CannotRename from None
            raise

    def differs_in_case(self, other: UncheckedFile) -> bool:
        """Whether only letter case tells the two paths apart."""
        one, two = (f"{file.source.location.rstrip('/')}/{file.path}" for file in (self, other))
        return one != two and one.casefold() == two.casefold()

    def sync_name(self) -> None:
        """Wait until this name, and the others in its folder, would survive a power cut."""
        if isinstance(self.source, Disk):
            self.source.sync_folder(parent_of(self.path))
