"""A folder on this machine. It never follows a link: a path through one raises ELOOP."""

from __future__ import annotations

import builtins
import errno
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from moorage.paths import name_of, parent_of
from moorage.sources.base import (
    ABSENT,
    CHANGING,
    READING,
    Capability,
    Entry,
    Kind,
    MountSource,
    check_version,
    os_error,
    require_kind,
)
from moorage.sources.listing import QuickListing, name_row, size_row, stamp_row
from moorage.sources.local import in_place, nofollow, windows, writes
from moorage.sources.local import metadata as file_metadata
from moorage.sources.local.new_folder import LocalNewFolder
from moorage.sources.local.nofollow import Folder
from moorage.sources.optional import Disk, FileCheck, NewFolder, Span, WriteOptions
from moorage.state.held_files import once_released, remove_file

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
_FILE_TYPE = 0o170000
_TO_READ = os.O_RDONLY | nofollow.NO_WAIT
_PLAIN = WriteOptions()
_IS_WINDOWS = sys.platform == "win32"


def version_of(status: os.stat_result) -> str:
    # The change time can't be set back, as `touch -r` and rsync set back the modification time.
    # On Windows, though, that field holds one time when the file is open and another when it is asked for by name.
    changed = status.st_mtime_ns if _IS_WINDOWS else status.st_ctime_ns
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{changed}"


def file_id_in(version: str) -> int:
    """`Entry.file_id`, for those who keep no more of a local file than its version."""
    return int(version.partition("-")[0])


def having_file_id(versions: Iterable[tuple[str, str]], ids: Iterable[int]) -> set[str]:
    """The paths whose version has one of these ids."""
    wanted = set(map(str, ids))
    return {path for path, version in versions if version.partition("-")[0] in wanted}


def _kind_of(status: os.stat_result) -> Kind:
    if _IS_WINDOWS and windows.is_junction(status):
        return "link"
    return _KINDS.get(status.st_mode & _FILE_TYPE, "other")


def _entry(name: str, status: os.stat_result) -> Entry:
    mode = status.st_mode
    kind = _kind_of(status)
    linked = kind == "file" and status.st_nlink > 1
    return Entry(
        name,
        kind,
        status.st_size,
        status.st_mtime,
        version_of(status),
        mode & 0o7777,
        linked,
        status.st_ino,
        status.st_mtime_ns,
    )


def _stat_in(folder: Folder, name: str) -> Entry | None:
    try:
        return _entry(name, os.stat(folder.at(name or "."), dir_fd=folder.fd, follow_symlinks=False))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
            return None
        raise


def _kind(item: os.DirEntry[str]) -> Kind:
    if item.is_file(follow_symlinks=False):
        return "file"
    if item.is_dir(follow_symlinks=False):
        return _kind_of(item.stat(follow_symlinks=False)) if _IS_WINDOWS else "directory"
    return "link" if item.is_symlink() else "other"


class LocalSource(Disk, QuickListing):
    scheme = "local"
    stateless = True
    capabilities = (
        READING | CHANGING | Capability.WATCHABLE | Capability.SHELL_ACCESSIBLE | Capability.LOCAL_PATH_ACCESSIBLE
    )

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.requested = windows.without_prefix(os.path.abspath(root).replace(os.sep, "/"))
        self.folder = nofollow.real_path(root)
        self._prefix = self.folder.rstrip("/") + "/"

    @property
    def location(self) -> str:
        return self.folder

    @property
    def device(self) -> int:
        return os.stat(self.folder).st_dev

    def local_root(self) -> Path:
        return Path(self.folder)

    def real(self, path: str) -> str:
        path = self.normalize(path)
        return self._prefix + path if path else self.folder

    def stat(self, path: str) -> Entry | None:
        path = self.normalize(path)
        try:
            with Folder(self.real(parent_of(path))) as folder:
                return _stat_in(folder, name_of(path))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                return None
            raise

    def list(self, path: str) -> builtins.list[Entry]:
        return [_entry(name, status) for name, status in self._statuses(path)]

    def list_quickly(self, path: str, row: object) -> builtins.list[Any] | None:
        if row is name_row:
            with Folder(self.real(path), to_list=True) as folder:
                return [(item.name, _kind(item)) for item in folder.scan()]
        if row is size_row:
            return [(name, _kind_of(status), status.st_size) for name, status in self._statuses(path)]
        if row is stamp_row:
            return [
                (
                    name,
                    kind := _kind_of(status),
                    version_of(status),
                    kind == "file" and status.st_nlink > 1,
                )
                for name, status in self._statuses(path)
            ]
        return None

    def _statuses(self, path: str) -> builtins.list[tuple[str, os.stat_result]]:
        found = []
        with Folder(self.real(path), to_list=True) as folder:
            for item in folder.scan():
                try:
                    if _IS_WINDOWS:  # A listing there has no file ids, and its sizes and times can be out of date.
                        found.append((item.name, os.lstat(windows.for_system(item.path))))
                    else:
                        found.append((item.name, item.stat(follow_symlinks=False)))
                except FileNotFoundError:
                    continue  # Removed since the folder was read.
        return found

    def _open_file(self, path: str) -> tuple[int, os.stat_result]:
        """The descriptor and status of a regular file."""
        try:
            descriptor = nofollow.open_real(self.real(path), _TO_READ)
        except BlockingIOError:
            descriptor = nofollow.waiting_out_leases(lambda: nofollow.open_real(self.real(path), _TO_READ))
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            require_kind(_entry(path, status), "file")
        return descriptor, status

    def open_read(self, path: str) -> BinaryIO:
        return self.open_with_entry(path)[1]

    def open_with_entry(self, path: str) -> tuple[Entry, BinaryIO]:
        descriptor, status = self._open_file(path)
        return _entry(name_of(path), status), io.BufferedReader(io.FileIO(descriptor))

    def read_small(self, path: str, most: int, *, if_hard_linked: FileCheck | None = None) -> bytes | None:
        descriptor, status = self._open_file(path)
        size = status.st_size
        try:
            if status.st_nlink > 1 and if_hard_linked:
                if_hard_linked(path, status)
            if size > most:
                return None
            data = os.read(descriptor, size + 1)
        finally:
            os.close(descriptor)
        if len(data) != size:  # It changed, or its size is made up.
            return MountSource.read_small(self, path, most)
        return data

    def is_version(self, path: str, version: str) -> bool:
        return version_of(os.lstat(self.real(path))) == version

    def read_spans(self, path: str, version: str, spans: Iterable[Span]) -> builtins.list[tuple[int, bytes]] | None:
        descriptor, status = self._open_file(path)
        try:
            if version_of(status) != version or not hasattr(os, "pread"):
                return None
            return [(line, os.pread(descriptor, size, offset)) for offset, size, line in spans]
        finally:
            os.close(descriptor)

    def read_link(self, path: str) -> str:
        with self._parent(path) as folder:
            return os.readlink(folder.at(name_of(self.normalize(path))), dir_fd=folder.fd)

    def _parent(self, path: str, *, create: bool = False) -> AbstractContextManager[Folder]:
        parent = parent_of(self._below_root(path))
        try:
            return Folder(self.real(parent))
        except FileNotFoundError:
            if not create:
                raise
        self.make_directory(parent)
        return Folder(self.real(parent))

    def make_directory(self, path: str, mode: int | None = None) -> None:
        path = self.normalize(path)
        missing, folder = [], path
        while folder and not self.exists(folder):
            missing.append(folder)
            folder = parent_of(folder)
        for folder in reversed(missing):
            with self._parent(folder) as parent, suppress(FileExistsError):
                os.mkdir(parent.at(name_of(folder)), mode if mode and folder == path else 0o777, dir_fd=parent.fd)
        if require_kind(self.stat(path), "directory").mode != mode and mode is not None:
            self.set_attributes(path, mode, None)  # The umask took some of it away.

    def new_folder(self, path: str) -> NewFolder:
        return LocalNewFolder(self, self._below_root(path))

    def read_metadata(self, path: str) -> str:
        if plain := file_metadata.read_if_plain(self.real(path)):
            return plain
        path = self.normalize(path)
        try:
            with Folder(self.real(parent_of(path))) as folder:
                return file_metadata.read(folder, name_of(path) or ".")
        except OSError:
            return ""

    def set_attributes(self, path: str, mode: int | None, time_ns: int | None, metadata: str = "") -> None:
        path = self.normalize(path)
        name = name_of(path) or "."
        with Folder(self.real(parent_of(path))) as folder:
            is_link = (entry := _stat_in(folder, name)) is not None and entry.kind == "link"
            if mode is not None and entry and not is_link:
                nofollow.set_mode(folder, name, mode)
            if metadata:
                file_metadata.restore(folder, name, metadata)
            if time_ns is not None and os.utime in os.supports_follow_symlinks:
                os.utime(folder.at(name), ns=(time_ns, time_ns), dir_fd=folder.fd, follow_symlinks=False)
            elif time_ns is not None and not is_link:  # Windows can't set a link's own time.
                os.utime(folder.at(name), ns=(time_ns, time_ns))

    def make_link(self, path: str, target: str) -> None:
        with self._parent(path, create=True) as folder:
            os.symlink(target, folder.at(name_of(self.normalize(path))), dir_fd=folder.fd)

    def join(self, path: str, other: Disk, other_path: str, expected_version: str) -> None:
        if not isinstance(other, LocalSource):
            raise os_error(errno.EXDEV)
        name = name_of(self._below_root(path))
        with self._parent(path) as folder, Folder(other.real(parent_of(other_path))) as others_folder:

            def check() -> None:
                check_version(_stat_in(folder, name), expected_version)

            writes.replace_with_link(folder, name, others_folder, name_of(other_path), check)

    def sync_folder(self, path: str) -> None:
        with Folder(self.real(path), to_list=True) as folder:
            if folder.fd is not None:
                with suppress(OSError):  # Not every file system can.
                    os.fsync(folder.fd)

    def truncate(self, path: str, size: int, expected_version: str) -> None:
        name = name_of(self._below_root(path))
        with self._parent(path) as folder:
            in_place.truncate(folder, name, size, lambda: check_version(_stat_in(folder, name), expected_version))

    def write_file(self, path: str, blocks: Iterable[bytes], expected_version: str, options: WriteOptions) -> None:
        with self.open_write(
            path,
            append=options.append,
            create_parents=expected_version == ABSENT,
            expected_version=expected_version,
            options=options,
        ) as file:
            for block in blocks:
                file.write(block)
                if options.durable and not options.append:
                    file.flush()
                    nofollow.start_sync(file.fileno())

    @contextmanager
    def open_write(
        self,
        path: str,
        *,
        append: bool = False,
        create_parents: bool = True,
        expected_version: str | None = None,
        options: WriteOptions = _PLAIN,
    ) -> Iterator[BinaryIO]:
        name = name_of(self._below_root(path))
        with self._parent(path, create=create_parents) as folder:

            def check() -> None:
                check_version(_stat_in(folder, name), expected_version)

            existing = _stat_in(folder, name)
            if not (existing and options.old_content is not None):
                check_version(existing, expected_version)
            if existing and not (require_kind(existing, "file").mode or 0) & 0o222:
                raise os_error(errno.EACCES)  # A rename would get round the mode, and so would root.
            if existing and append:
                content = io.BytesIO()
                yield content
                check()
                in_place.append(folder, name, content.getvalue(), options)
            else:
                write = writes.replacing if existing else writes.creating
                with write(folder, name, check, options) as file:
                    yield file

    def delete(self, path: str, *, recursive: bool = False) -> None:
        path = self._below_root(path)
        below = builtins.list(self.find(path)) if recursive and self.is_directory(path) else []
        for target in [*(found for found, _ in reversed(below)), path]:
            with self._parent(target) as folder:
                entry = _stat_in(folder, name_of(target))
                remove = os.rmdir if entry and entry.kind == "directory" else remove_file
                once_released(partial(remove, folder.at(name_of(target)), dir_fd=folder.fd))

    def move(self, source: str, destination: str, *, replace_existing: bool = False) -> None:
        self.move_into(source, self, destination, replace_existing=replace_existing)

    def move_into(self, path: str, other: Disk, new_path: str, *, replace_existing: bool = False) -> None:
        if not isinstance(other, LocalSource):
            raise os_error(errno.EXDEV)
        path, new_path = self._below_root(path), self._below_root(new_path)
        if not self.exists(path):
            raise os_error(errno.ENOENT)
        with self._parent(path) as old, other._parent(new_path, create=True) as new:
            if not replace_existing and _stat_in(new, name_of(new_path)):
                raise os_error(errno.EEXIST)
            names = old.at(name_of(path)), new.at(name_of(new_path))
            once_released(lambda: os.replace(*names, src_dir_fd=old.fd, dst_dir_fd=new.fd))
