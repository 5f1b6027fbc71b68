"""Writing a local file so that a failure leaves it as it was: a temporary file is renamed over it.

A file that has other names, or that another program is writing, is written in place instead.
"""

import io
import itertools
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from moorage.sources.base import disk_write_id
from moorage.sources.local import in_place, metadata, other_writers
from moorage.sources.local.attributes import OpenFile, copy_attributes
from moorage.sources.local.nofollow import (
    CAN_SYNC_ALL,
    NO_FOLLOW,
    NO_WAIT,
    Folder,
    set_mode_of_open_file,
    sync,
    waiting_out_leases,
)
from moorage.sources.local.other_writers import FileLease
from moorage.sources.optional import CannotKeep, WriteOptions
from moorage.state.held_files import once_released, remove_file

TEMPORARY_MARK = ".moorage-"
_process_tokens: dict[int, str] = {}
_serials = itertools.count()


def process_token() -> str:
    """Marks this process's temporary files, so that another can clear them away after a crash."""
    pid = os.getpid()
    return _process_tokens.get(pid) or _process_tokens.setdefault(pid, os.urandom(6).hex())


def temporary_prefix(token: str) -> str:
    return f"{TEMPORARY_MARK}{token}-"


def temporary_name() -> str:
    return f"{temporary_prefix(process_token())}{next(_serials)}.tmp"


@contextmanager
def creating(folder: Folder, name: str, check_version: Callable[[], None], options: WriteOptions) -> Iterator[BinaryIO]:
    with _TemporaryFile(folder, 0o666 if options.mode is None else 0o600) as temporary:
        yield temporary.file
        temporary.complete(options)
        check_version()
        temporary.rename(name)


@contextmanager
def replacing(
    folder: Folder, name: str, check_version: Callable[[], None], options: WriteOptions
) -> Iterator[BinaryIO]:
    with _TemporaryFile(folder, 0o600) as temporary:
        yield temporary.file
        temporary.file.flush()
        _inherit(folder, name, temporary.opened)
        size = temporary.complete(options).st_size
        if _rename_over(folder, name, temporary, check_version, options):
            return
        # If the new file had the name for a moment, a program may have appended to it.
        temporary.file.seek(size)
        appended = temporary.file.read()
        temporary.file.truncate(size)
        in_place.overwrite(folder, name, temporary.file, check_version, options)
        if appended:
            in_place.append(folder, name, appended, WriteOptions())
        if options.metadata:
            metadata.restore(folder, name, options.metadata)


def replace_with_link(
    folder: Folder, name: str, others_folder: Folder, others_name: str, check_version: Callable[[], None]
) -> None:
    spare = folder.at(temporary_name())
    follow = os.link not in os.supports_follow_symlinks  # Windows takes no other answer, and follows none.
    os.link(
        others_folder.at(others_name), spare, src_dir_fd=others_folder.fd, dst_dir_fd=folder.fd, follow_symlinks=follow
    )
    try:
        check_version()
        os.replace(spare, folder.at(name), src_dir_fd=folder.fd, dst_dir_fd=folder.fd)
    finally:
        with suppress(OSError):
            os.unlink(spare, dir_fd=folder.fd)


class _TemporaryFile:
    """A new file beside the one that it will become. It is removed unless it has been renamed."""

    def __init__(self, folder: Folder, mode: int) -> None:
        self._folder = folder
        self._path: str | None = folder.at(temporary_name())
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL | NO_FOLLOW, mode, dir_fd=folder.fd)
        self.file = io.BufferedRandom(io.FileIO(descriptor, "r+"))
        self.opened = OpenFile(descriptor, self._path)
        self._announced = ""

    def __enter__(self) -> "_TemporaryFile":
        return self

    def complete(self, options: WriteOptions) -> os.stat_result:
        self.file.flush()
        descriptor = self.file.fileno()
        if options.time_ns is not None:
            target = descriptor if os.utime in os.supports_fd else str(self._path)
            os.utime(target, ns=(options.time_ns, options.time_ns))
        if options.metadata:
            metadata.restore_open(self.opened, options.metadata)
        if options.mode is not None:
            set_mode_of_open_file(*self.opened, options.mode)
        # The disk is at work on the content meanwhile, so this comes before the wait for it.
        self._announce(os.fstat(descriptor), options)
        if options.durable or not CAN_SYNC_ALL:
            sync(descriptor)
        status = os.fstat(descriptor)
        self._announce(status, options)  # A file server may have given it a new time.
        return status

    def _announce(self, status: os.stat_result, options: WriteOptions) -> None:
        write_id = disk_write_id(status.st_ino, status.st_size, status.st_mtime_ns)
        if write_id != self._announced:
            self._announced = write_id
            other_writers.note_own_write(status)
            options.on_write_id(write_id)

    def rename(self, name: str) -> None:
        if sys.platform == "win32":
            self.file.close()  # An open file can't be renamed there.
        folder = self._folder
        once_released(lambda: os.replace(str(self._path), folder.at(name), src_dir_fd=folder.fd, dst_dir_fd=folder.fd))
        self._path = None

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # After a failed write, it tries the rest again.
            self.file.close()
        if self._path:
            with suppress(OSError):
                remove_file(self._path, dir_fd=self._folder.fd)


def _rename_over(
    folder: Folder, name: str, temporary: _TemporaryFile, check_version: Callable[[], None], options: WriteOptions
) -> bool:
    """False, with the old file still there, if that file must keep its inode."""
    flags = os.O_RDONLY | NO_FOLLOW | NO_WAIT
    descriptor = waiting_out_leases(lambda: os.open(folder.at(name), flags, dir_fd=folder.fd))
    with io.FileIO(descriptor) as old, FileLease(descriptor, exclusive=False) as lease:
        status = os.fstat(descriptor)
        is_busy = other_writers.is_busy(status) and not options.last_writer_has_ended
        if status.st_nlink > 1 or lease.refused or is_busy:
            return False
        if sys.platform == "win32":
            old.close()
        check_version()
        with _second_name(folder, name, options.keep_as) as spare:
            temporary.rename(name)
            if spare and lease.is_writer_waiting():  # It has found the old file, and would write there.
                os.replace(spare, folder.at(name), src_dir_fd=folder.fd, dst_dir_fd=folder.fd)
                return False
    if options.keep_as:
        _make_private(options.keep_as)
    return True


@contextmanager
def _second_name(folder: Folder, name: str, keep_as: str | None) -> Iterator[str | None]:
    """A name from which the old file can be put back: `keep_as`, or one for the length of the block."""
    spare = keep_as or folder.at(temporary_name())
    try:
        os.link(folder.at(name), spare, src_dir_fd=folder.fd, dst_dir_fd=folder.fd, follow_symlinks=False)
    except (OSError, NotImplementedError):
        if keep_as:
            raise CannotKeep from None
        yield None
        return
    is_kept = False
    try:
        yield spare
        is_kept = keep_as is not None
    finally:
        if not is_kept:
            with suppress(OSError):
                os.unlink(spare, dir_fd=folder.fd)


def _make_private(path: str) -> None:
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
            os.chmod(path, 0o600)


def _inherit(folder: Folder, name: str, new: OpenFile) -> None:
    """Give the new file the old one's owner, mode, ACL and extended attributes."""
    # Opened to write, so that the system says whether this user may change the file.
    old = waiting_out_leases(lambda: os.open(folder.at(name), os.O_WRONLY | NO_FOLLOW | NO_WAIT, dir_fd=folder.fd))
    try:
        status = os.fstat(old)
        if hasattr(os, "fchown"):
            made = os.fstat(new.descriptor)
            # Only root may give a file away; others can still keep its group.
            for owner in () if (made.st_uid, made.st_gid) == (status.st_uid, status.st_gid) else (status.st_uid, -1):
                with suppress(PermissionError):
                    os.fchown(new.descriptor, owner, status.st_gid)
                    break
            os.fchmod(new.descriptor, status.st_mode & 0o7777)
        copy_attributes(OpenFile(old, folder.at(name)), new)
    finally:
        os.close(old)
