"""The other names of a secret. A file does not know its names, so finding them takes a walk, which is seldom repeated.

Worker processes import this, so it stays light.
"""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from moorage.mounts.secrets.files import is_secret_file
from moorage.mounts.secrets.names import INSTALLED_FOLDERS, format_of, is_secret_by_name, possible_secrets
from moorage.paths import name_of, parent_of
from moorage.sources.local import LocalSource
from moorage.sources.local.inodes import inodes_below

_CLOCK_TICK_NS = 20_000_000
_FileId = tuple[int, int]


def other_names_of(real_path: str, folders: Sequence[str], status: os.stat_result | None = None) -> list[str]:
    """A file's other names in those folders, if any of its names could be a secret's. It is quick for most files.

    Pass the file's `status` if it is at hand.
    """
    status = status or _status_of(real_path)
    if status is None or not _is_linked(status):
        return []
    names = [name for folder in folders for name in _survey_of(folder).names_of(real_path, status)]
    return [name for name in dict.fromkeys(names) if name != real_path] if names else []


def secret_names_of(real_path: str, folders: Sequence[str], status: os.stat_result | None = None) -> list[str]:
    """Those of its other names under which a file is a secret by the built-in rules."""
    return list(filter(_is_secret, other_names_of(real_path, folders, status)))


def _is_secret(real_path: str) -> bool:
    if is_secret_by_name(real_path):
        return True
    kind = format_of(real_path)
    return kind is not None and is_secret_file(LocalSource(parent_of(real_path) or "/"), name_of(real_path), [kind])


class _Survey:
    """The hard-linked files of one folder that have a name which could be a secret's."""

    def __init__(self, folder: str) -> None:
        self._folder, self._walked_ns = folder, 0
        self._names: dict[_FileId, list[str]] = {}
        self._asked: set[tuple[str, _FileId, int]] = set()

    def names_of(self, real_path: str, status: os.stat_result) -> list[str]:
        file_id = _id_of(status)
        # A new name renews a file's change time. So does a write, but that leaves the number of its names the same.
        question = (real_path, file_id, status.st_nlink)
        may_have_new_name = status.st_ctime_ns >= self._walked_ns - _CLOCK_TICK_NS and question not in self._asked
        has_moved = file_id in self._names and any(_id_at(name) != file_id for name in self._names[file_id])
        if may_have_new_name or has_moved:
            self._walk()
            self._asked.add(question)
        return self._names.get(file_id, [])

    def _walk(self) -> None:
        # Installers link every file of a package to their own store, so no name in a package counts as a secret's.
        started_ns, inodes = time.time_ns(), dict(inodes_below(self._folder, left_out=INSTALLED_FOLDERS))
        wanted = {
            inodes[path]: status
            for path in possible_secrets(self._folder, inodes)
            if (status := _status_of(f"{self._folder}/{path}")) and _is_linked(status)
        }
        names = self._names_among(inodes.items(), wanted)
        if any(len(names[_id_of(status)]) < status.st_nlink for status in wanted.values()):
            names = self._names_among(inodes_below(self._folder), wanted)  # One may have been moved into a package.
        self._names, self._walked_ns = dict(names), started_ns

    def _names_among(
        self, inodes: Iterable[tuple[str, int]], wanted: dict[int, os.stat_result]
    ) -> defaultdict[_FileId, list[str]]:
        names = defaultdict(list)
        for path, inode in inodes:
            if inode in wanted and _id_at(real_path := f"{self._folder}/{path}") == _id_of(wanted[inode]):
                names[_id_of(wanted[inode])].append(real_path)
        return names


_survey_of = lru_cache(64)(_Survey)


def _status_of(real_path: str) -> os.stat_result | None:
    try:
        return os.lstat(real_path)
    except OSError:
        return None


def _is_linked(status: os.stat_result) -> bool:
    """An empty file holds no secret, and tools that save space join all such files."""
    return status.st_nlink > 1 and stat.S_ISREG(status.st_mode) and status.st_size > 0


def _id_of(status: os.stat_result) -> _FileId:
    return status.st_dev, status.st_ino


def _id_at(real_path: str) -> _FileId | None:
    status = _status_of(real_path)
    return _id_of(status) if status else None
