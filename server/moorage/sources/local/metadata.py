"""A file's owner and extended attributes, which hold its ACL, as one string that can be stored and given back.

The string is JSON: `[uid, gid, {name: value in base64}]`. It is empty if nothing is known.
"""

import json
import os
import stat
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from moorage.sources.local import attributes, nofollow
from moorage.sources.local.attributes import OpenFile
from moorage.sources.local.nofollow import Folder


def read_if_plain(real_path: str) -> str | None:
    """The quick way, for a file with no attributes. It follows a link on the way, but tells no more than an owner."""
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            if not os.listxattr(real_path, follow_symlinks=False):
                return _as_text(os.lstat(real_path), {})
    return None


def read(folder: Folder, name: str) -> str:
    status = os.stat(folder.at(name), dir_fd=folder.fd, follow_symlinks=False)
    if not _has_attributes(status):
        return _as_text(status, {})
    with _opened(folder, name) as file:
        return _as_text(status, attributes.read_all(file))


def restore(folder: Folder, name: str, metadata: str) -> None:
    """As far as this user may. The mode stays as it is."""
    with suppress(OSError):
        if _has_attributes(os.stat(folder.at(name), dir_fd=folder.fd, follow_symlinks=False)):
            with _opened(folder, name) as file:
                restore_open(file, metadata)
        elif sys.platform != "win32":
            user, group, _ = json.loads(metadata)
            _set_owner(partial(os.chown, name, dir_fd=folder.fd, follow_symlinks=False), user, group)


def restore_open(file: OpenFile, metadata: str) -> None:
    """`restore` for a file or folder that is open."""
    user, group, texts = json.loads(metadata)
    values = {name: b64decode(text) for name, text in texts.items()}
    if sys.platform == "win32":
        attributes.replace_all(file, values)
        return
    status = os.fstat(file.descriptor)
    if (status.st_uid, status.st_gid, attributes.read_all(file)) == (user, group, values):
        return
    _set_owner(partial(os.fchown, file.descriptor), user, group)
    mode = stat.S_IMODE(status.st_mode)
    with suppress(OSError):
        os.fchmod(file.descriptor, mode | stat.S_IWUSR)  # Setting an attribute takes the right to write.
        attributes.replace_all(file, values)
        os.fchmod(file.descriptor, mode)


def _set_owner(chown: Callable[[int, int], None], user: int, group: int) -> None:
    for owner in (user, -1):  # Only root may give a file away. Others can still set its group.
        with suppress(OSError):
            chown(owner, group)
            return


def _as_text(status: os.stat_result, values: dict[str, bytes]) -> str:
    texts = json.dumps({name: b64encode(values[name]).decode() for name in sorted(values)}) if values else "{}"
    return f"[{status.st_uid},{status.st_gid},{texts}]"


def _has_attributes(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)


@contextmanager
def _opened(folder: Folder, name: str) -> Iterator[OpenFile]:
    if folder.fd is None:  # Windows goes by the path.
        yield OpenFile(-1, folder.at(name))
        return
    descriptor = os.open(name, os.O_RDONLY | nofollow.NO_FOLLOW | nofollow.NO_WAIT, dir_fd=folder.fd)
    try:
        yield OpenFile(descriptor, name)
    finally:
        os.close(descriptor)
