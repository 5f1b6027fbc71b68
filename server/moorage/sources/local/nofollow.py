"""Opening a real path while refusing every link in it, as one step. All that differs between systems is here.

This does not stop hard links or bind mounts. On Windows, which can't open relative to a folder, a file is checked
after it is opened, but a folder is checked just before it is used.
"""

import ctypes
import errno
import os
import stat
import sys
import time
from collections.abc import Callable

from moorage.sources.base import os_error
from moorage.sources.local import windows

HAS_DESCRIPTORS = os.open in os.supports_dir_fd
CAN_SYNC_ALL = hasattr(os, "sync")  # Windows can't, so there each file is synced as it is written.
NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
NO_WAIT = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)  # Opening a FIFO or a terminal must not hang.
_FOLDER = getattr(os, "O_DIRECTORY", 0)
_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | _FOLDER
_OPENAT2, _AT_FDCWD, _RESOLVE_NO_SYMLINKS = 437, -100, 0x04
_LEASE_SECONDS = 50  # The kernel ends a lease that has kept someone waiting for 45.

Opener = Callable[[str, int], int]


def open_by_walking(path: str, flags: int) -> int:
    *folders, name = path.split("/")[1:]
    parent = os.open("/", _PASS_THROUGH)
    try:
        for step in folders:
            parent, previous = _open_in(parent, step, _PASS_THROUGH), parent
            os.close(previous)
        return _open_in(parent, name or ".", flags)
    finally:
        os.close(parent)


def _open_in(parent: int, name: str, flags: int) -> int:
    try:
        return os.open(name, flags | NO_FOLLOW, dir_fd=parent)
    except NotADirectoryError:
        # With O_DIRECTORY, Linux reports a link as "not a directory".
        if os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode & 0o170000 == 0o120000:
            raise os_error(errno.ELOOP) from None
        raise


def open_and_verify(path: str, flags: int) -> int:
    _require_real(path)
    if os.path.isdir(for_system := windows.for_system(path)):
        raise os_error(errno.EISDIR)
    descriptor = os.open(for_system, flags | NO_FOLLOW)
    try:
        _require_real(path)
        if not os.path.samestat(os.fstat(descriptor), os.lstat(for_system)):
            raise os_error(errno.ELOOP)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _open_on_windows(path: str, flags: int) -> int:
    """`open_and_verify` with far fewer calls, as Windows can say where an open file is."""
    if _is_link(path) or windows.has_unusable_name(os.path.splitdrive(path)[1]):
        return open_and_verify(path, flags)
    try:
        descriptor = os.open(windows.for_system(path), flags | NO_FOLLOW)
    except OSError:
        return open_and_verify(path, flags)  # It knows the reason.
    if os.path.normcase(windows.path_of_open_file(descriptor)) == os.path.normcase(path):
        return descriptor
    os.close(descriptor)
    return open_and_verify(path, flags)


def _require_real(path: str) -> None:
    if _is_link(path):
        raise os_error(errno.ELOOP)
    _require_real_spelling(path)


def _require_real_spelling(path: str) -> None:
    if _differs_from_real(path):
        raise os_error(errno.ELOOP)
    if windows.has_unusable_name(os.path.splitdrive(path)[1]):
        raise os_error(errno.EINVAL)


def _differs_from_real(path: str) -> bool:
    return os.path.normcase(real_path(path)) != os.path.normcase(path)


def _is_link(path: str) -> bool:
    try:
        status = os.lstat(windows.for_system(path))
    except OSError:
        return False
    return stat.S_ISLNK(status.st_mode) or windows.is_junction(status)


def _kernel_opener() -> Opener | None:
    """Linux's openat2, which does the whole walk in one call; None if the kernel or a seccomp filter lacks it."""
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    how_by_flags: dict[int, bytes] = {}

    def open_in_kernel(path: str, flags: int) -> int:
        how = how_by_flags.get(flags)
        if how is None:
            how = how_by_flags[flags] = bytes((ctypes.c_uint64 * 3)(flags | os.O_CLOEXEC, 0, _RESOLVE_NO_SYMLINKS))
        descriptor: int = syscall(_OPENAT2, _AT_FDCWD, path.encode(encoding, "surrogateescape"), how, 24)
        if descriptor < 0:
            raise os_error(ctypes.get_errno())
        return descriptor

    encoding = sys.getfilesystemencoding()
    try:
        os.close(open_in_kernel("/", _PASS_THROUGH))
    except OSError:
        return None
    return open_in_kernel


def _opener() -> Opener:
    if HAS_DESCRIPTORS:
        return (sys.platform == "linux" and _kernel_opener()) or open_by_walking
    return _open_on_windows if sys.platform == "win32" else open_and_verify


open_real = _opener()


def waiting_out_leases(open_file: Callable[[], int]) -> int:
    """An open with `NO_WAIT` fails, and does not wait, while another process is changing the file under a lease."""
    deadline = time.monotonic() + _LEASE_SECONDS
    while True:
        try:
            return open_file()
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def has_link(path: str) -> bool:
    """Whether the path, as far as it exists, goes through a link."""
    if not HAS_DESCRIPTORS:
        return _is_link(path) or _differs_from_real(path)
    try:
        os.close(open_real(path, _PASS_THROUGH))
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


def real_path(path: str | os.PathLike[str]) -> str:
    return windows.without_prefix(os.path.realpath(windows.for_system(os.fspath(path))).replace(os.sep, "/"))


def sync(descriptor: int) -> None:
    getattr(os, "fdatasync", os.fsync)(descriptor)


if sys.platform == "linux":
    _START_WRITING = 2
    _sync_file_range = ctypes.CDLL(None).sync_file_range
    _sync_file_range.argtypes = ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint

    def start_sync(descriptor: int) -> None:
        """Set the disk to work without waiting for it. A later `sync` ends sooner, and reports any failure."""
        _sync_file_range(descriptor, 0, 0, _START_WRITING)

else:

    def start_sync(descriptor: int) -> None:
        pass


class Folder:
    """An open folder. Use a name in it as `os.unlink(folder.at(name), dir_fd=folder.fd)`."""

    __slots__ = ("fd", "path")

    def __init__(self, path: str, *, to_list: bool = False) -> None:
        self.path = path
        self.fd = open_real(path, _FOLDER if to_list else _PASS_THROUGH) if HAS_DESCRIPTORS else None
        if self.fd is None:
            _require_real(path)
            if not os.path.isdir(for_system := windows.for_system(path)):
                raise os_error(errno.ENOTDIR if os.path.lexists(for_system) else errno.ENOENT)

    def at(self, name: str) -> str:
        if self.fd is not None:
            return name
        if not _is_link(path := self.path if name == "." else f"{self.path}/{name}"):
            _require_real_spelling(path)
        return windows.for_system(path)

    def scan(self) -> list[os.DirEntry[str]]:
        with os.scandir(windows.for_system(self.path) if self.fd is None else self.fd) as entries:
            return list(entries)

    def __enter__(self) -> "Folder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.fd is not None:
            os.close(self.fd)


def set_mode(folder: Folder, name: str, mode: int) -> None:
    """`chmod`, which fails if the name has become a link."""
    if folder.fd is None:
        os.chmod(folder.at(name), mode)
        return
    try:
        os.chmod(name, mode, dir_fd=folder.fd, follow_symlinks=False)
    except (NotImplementedError, ValueError):  # Python's words for a link, on Linux.
        raise os_error(errno.ELOOP) from None


def set_mode_of_open_file(descriptor: int, path: str, mode: int) -> None:
    """`path` is for Windows before Python 3.13. There a mode says only whether the file is read-only."""
    os.chmod(descriptor if os.chmod in os.supports_fd else path, mode)
