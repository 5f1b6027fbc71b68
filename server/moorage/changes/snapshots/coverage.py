"""Which folders have snapshots, and what those leave out."""

import os
from collections.abc import Callable
from pathlib import Path

from moorage.ignores.rules import is_ignored_by_git
from moorage.mounts.guard import Guard
from moorage.mounts.roots import LocalRoot
from moorage.paths import is_inside, join, name_of
from moorage.sources.base import Stamp
from moorage.sources.local.writes import TEMPORARY_MARK
from moorage.watch import Filter, Selection

_REBUILDABLE_NAMES = ("node_modules", "__pycache__")
_REBUILDABLE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


def covered_roots(guard: Guard) -> list[LocalRoot]:
    """The outermost folders in which a command can write, but for caches."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    roots: list[LocalRoot] = []
    for folder, root in reversed(guard.local):
        is_offered = root.mount is None or root.mount.type != "agents"
        is_listed_cache = os.path.isabs(root.label) and (
            is_inside(folder, [os.path.realpath(cache)]) or os.path.exists(f"{folder}/CACHEDIR.TAG")
        )
        is_covered = is_inside(folder, [outer.folder for outer in roots])
        if root.can_write and is_offered and not (root.inside_private_dir or is_listed_cache or is_covered):
            roots.append(root)
    return roots


class Coverage(Filter[str]):
    """Holds the version of every entry, but goes into no folder that is denied, or both rebuildable and ignored."""

    rule_files = _REBUILDABLE_MARKS

    def __init__(self, root: LocalRoot, guard: Guard, earlier_verdict: Callable[[str], bool | None]) -> None:
        """`earlier_verdict` tells whether a folder was left out before, if that is to hold."""
        self._root, self._earlier_verdict = root, earlier_verdict
        self.is_denied = guard.hider(root) or (lambda path, is_directory: False)
        self.rebuildable: set[str] = set()
        """The folders that are left out as such. It may still name some that have gone."""

    def entering(self, folder: str, entries: list[Stamp]) -> Filter[str]:
        self.rebuildable.discard(folder)
        if folder and (
            name_of(folder) in _REBUILDABLE_NAMES or any(name in _REBUILDABLE_MARKS for name, *_ in entries)
        ):
            is_left_out = self._earlier_verdict(folder)
            if is_left_out is None:
                # Many projects ignore *.pyc, and not the folder.
                suffix = ".pyc" if all(name.endswith(".pyc") for name, *_ in entries) else ""
                is_left_out = is_ignored_by_git(f"{self._root.folder}/{folder}", is_directory=True, suffix=suffix)
            if is_left_out:
                self.rebuildable.add(folder)
                return _NOTHING
        return self

    def select(self, folder: str, entries: list[Stamp]) -> Selection[str]:
        selection = Selection[str]({}, {})
        for name, kind, version, _ in entries:
            if kind != "other" and not (name.startswith(TEMPORARY_MARK) and name.endswith(".tmp")):
                selection.values[name] = version
            if kind == "directory" and not self.is_denied(join(folder, name), True):
                selection.folders[name] = self
        return selection


class _Nothing(Filter[str]):
    rule_files = _REBUILDABLE_MARKS

    def select(self, folder: str, entries: list[Stamp]) -> Selection[str]:
        return Selection({}, {})


_NOTHING = _Nothing()
