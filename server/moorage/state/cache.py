"""The layout of `~/.moorage/cache`: `{kind}/{key}`, and for the copy of a mount `mount/{key}/{version}`."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from moorage.state.file_lock import FileLock
from moorage.state.home import private_folder
from moorage.state.own_files import children, subfolders

CacheKind = Literal["builds", "index", "mount", "opened", "remote", "seen-secrets", "stored-secrets", "text"]
_LOCK = ".lock"


class CacheEntry(NamedTuple):
    """A file or folder that gc removes as a whole, once it has been neither touched nor locked for long."""

    path: Path
    lock_path: Path
    """All versions of a key have the same."""

    def touch(self) -> None:
        """Tell gc that it is in use, if it exists."""
        with suppress(OSError):
            os.utime(self.path)

    def locked(self, while_waiting: Callable[[], None] = lambda: None) -> AbstractContextManager[None]:
        """Keep gc and other writers away. It makes the key's folder, so it is not for an entry that is a file."""
        private_folder(self.lock_path.parent)
        return FileLock(self.lock_path).held(while_waiting)


def folder_entry(path: Path) -> CacheEntry:
    return CacheEntry(path, path / _LOCK)


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def entry(self, kind: CacheKind, key: str, version: str = "") -> CacheEntry:
        """Nothing is made yet. `key` comes from `key_of`. Only the kind "mount" has versions."""
        return CacheEntry(self._folder / kind / key / version, self._folder / kind / key / _LOCK)

    def entries(self) -> Iterator[CacheEntry]:
        """All that exist, also those of kinds that only another version of Moorage knows."""
        for kind in subfolders(self._folder):
            if kind.name != "mount":
                yield from map(folder_entry, children(kind))
                continue
            for key in subfolders(kind):
                yield from (CacheEntry(path, key / _LOCK) for path in children(key) if path.name != _LOCK)
