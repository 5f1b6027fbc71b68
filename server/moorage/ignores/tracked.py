"""The paths that a repository tracks. Git ignores none of them, whatever the rules say."""

import os
from bisect import bisect_left
from functools import lru_cache

from moorage.ignores.git_index import parse_index
from moorage.ignores.host_files import HostFiles
from moorage.settings import MB

LARGEST_INDEX = 1000 * MB


class TrackedPaths:
    """The index is read at the first question, which comes only when a rule lists something."""

    def __init__(self, git_folder: str) -> None:
        self._index_file = f"{git_folder}/index"
        self._files = HostFiles()
        self._paths: list[bytes] | None = None
        self._answers: dict[tuple[bytes, bool], bool] = {}

    def has(self, path: str, *, is_directory: bool) -> bool:
        """For a folder: whether it is a submodule, or holds a tracked file."""
        question = os.fsencode(path), is_directory
        self._answers[question] = answer = self._look_up(*question)
        return answer

    def are_answers_current(self) -> bool:
        """Most changes to the index, such as those of `git add` and `git status`, change none."""
        if self._files.are_current():
            return True
        self._files, self._paths = HostFiles(), None
        return all(self._look_up(*question) == answer for question, answer in self._answers.items())

    def _look_up(self, path: bytes, is_directory: bool) -> bool:
        if self._paths is None:
            self._paths = _paths_in(self._index_file, self._files.version(self._index_file))
        if _first_from(self._paths, path) == path:
            return True
        return is_directory and _first_from(self._paths, path + b"/").startswith(path + b"/")


def _first_from(paths: list[bytes], path: bytes) -> bytes:
    place = bisect_left(paths, path)
    return paths[place] if place < len(paths) else b""


@lru_cache(maxsize=32)
def _paths_in(index_file: str, version: str) -> list[bytes]:
    """In order. `version` is only the cache's key."""
    files = HostFiles()
    index = parse_index(files.read(index_file, LARGEST_INDEX))
    if index is None:
        return []
    if index.shared is None:
        return index.paths
    shared = parse_index(files.read(f"{os.path.dirname(index_file)}/{index.shared}", LARGEST_INDEX))
    return sorted(index.paths + shared.paths) if shared else index.paths
