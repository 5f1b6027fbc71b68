"""A program: mounts read-only covers over paths in a sandbox that is already running. It needs Linux 5.2.

The arguments are the id of a process in that sandbox, and then pairs of a cover and a path. An empty cover is an empty
folder that can't be entered, and a path that is its own cover is only made read-only.
"""

import ctypes
import fcntl
import os
import sys

_NEW_USER, _NEW_MOUNTS = 0x10000000, 0x20000
_BIND, _REMOUNT, _READ_ONLY_NO_SUID_NO_DEVICES, _NO_EXEC = 4096, 32, 1 | 2 | 4, 8
_WITH_MOUNTS_BELOW = 16384
_GET_OWNING_USER_NAMESPACE = 0xB701
_OPEN_TREE, _MOVE_MOUNT = 428, 429  # The same on x86-64 and ARM. Only recent C libraries have functions for them.
_CURRENT_FOLDER, _CLONE, _FROM_DESCRIPTOR = -100, 1, 4


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _make_read_only(libc: ctypes.CDLL, path: bytes) -> None:
    _checked(libc.mount(path, path, None, _BIND | _WITH_MOUNTS_BELOW, None))
    flags = _BIND | _REMOUNT | _READ_ONLY_NO_SUID_NO_DEVICES | os.statvfs(path).f_flag & _NO_EXEC
    _checked(libc.mount(None, path, None, flags, None))


def main() -> None:
    libc, words = ctypes.CDLL(None, use_errno=True), list(map(os.fsencode, sys.argv[2:]))
    sandbox = os.open(f"/proc/{sys.argv[1]}/ns/mnt", os.O_RDONLY)
    _checked(libc.setns(fcntl.ioctl(sandbox, _GET_OWNING_USER_NAMESPACE), _NEW_USER))
    # Other covers can't be seen from within the sandbox, so each is taken along from a copy of the machine's mounts.
    _checked(libc.unshare(_NEW_MOUNTS))
    pairs = list(zip(words[::2], words[1::2], strict=True))
    from_outside = {path: cover for cover, path in pairs if cover not in (b"", path)}
    for cover in set(from_outside.values()):
        _make_read_only(libc, cover)
    taken = {path: libc.syscall(_OPEN_TREE, _CURRENT_FOLDER, cover, _CLONE) for path, cover in from_outside.items()}
    _checked(libc.setns(sandbox, _NEW_MOUNTS))
    status = 0
    for cover, path in pairs:
        try:
            if path in taken:
                _checked(libc.syscall(_MOVE_MOUNT, taken[path], b"", _CURRENT_FOLDER, path, _FROM_DESCRIPTOR))
            elif cover:
                _make_read_only(libc, path)
            else:
                _checked(libc.mount(b"tmpfs", path, b"tmpfs", _READ_ONLY_NO_SUID_NO_DEVICES, b"mode=0"))
        except OSError:  # The others are still worth covering.
            status = 1
    sys.exit(status)


if __name__ == "__main__":
    main()
