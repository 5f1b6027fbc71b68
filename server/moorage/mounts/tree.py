"""Listing and reading in bulk below one resolved folder, under the same policy as a single resource.

Paths here are those of the source. Failures stay `OSError`, because a walk counts them and goes on.
"""

import copy
import errno
import os
from typing import TypeVar

from moorage.mounts.guard import Guard, whole_path
from moorage.mounts.roots import Root
from moorage.mounts.secrets import EDITION
from moorage.mounts.secrets.files import SecretContent, is_secret_file
from moorage.mounts.secrets.names import Format, may_be_secret
from moorage.mounts.tree_reader import TreeReader
from moorage.paths import join
from moorage.sources.base import Entry, Kind, MountSource, Stamp, os_error
from moorage.sources.listing import Sized, list_as, name_row
from moorage.sources.local.writes import TEMPORARY_MARK

Item = TypeVar("Item", tuple[str, Kind], Sized, Stamp, Entry)
"""An item of a listing: a name, a kind, and perhaps more. Most are plain tuples, which a large walk makes faster."""


class Tree(TreeReader):
    def __init__(self, guard: Guard, root: Root, base: str, shown_root: Root, shown_base: str) -> None:
        super().__init__(root.source, whole_path(root, ""), guard.users_folders)
        self.root, self.base = root, base
        self.is_remote = root.source.remote
        self._guard = guard
        self._shown_root, self._shown_base = shown_root, shown_base
        self.hides = guard.hider(root)
        """Whether a path, file or folder, is denied; None if none is. Whoever walks never goes below such a folder."""
        self.is_secret_by_name = guard.secret_name_test(root)

    def is_secret(self, path: str) -> bool:
        """Whether a file that is not hidden is unreadable. It is opened only if its name leaves that in doubt."""
        if self.is_secret_by_name(path) or self._guard.is_hard_link_to_secret(self.root, path):
            return True
        kind = self._guard.judged_as(self.root, path)
        return kind is not None and is_secret_file(self.root.source, path, [kind])

    def relative(self, path: str) -> str:
        """A path at or below the base, from there."""
        return path[len(self.base) + 1 :] if self.base else path

    def logical(self, path: str) -> str:
        return self._shown_root.logical(join(self._shown_base, self.relative(path)))

    def _shows(self, folder: str, name: str, kind: Kind) -> bool:
        if name.startswith(TEMPORARY_MARK) and name.endswith(".tmp"):
            return False
        return self.hides is None or not self.hides(join(folder, name), kind == "directory")

    def shown(self, folder: str, items: list[Item]) -> list[Item]:
        """Those items of a listing from the source that may be seen."""
        if self.hides is None:  # Then only a write's temporary file is left out, and its name begins with a dot.
            return [item for item in items if item[0][0] != "." or self._shows(folder, item[0], item[1])]
        return [item for item in items if self._shows(folder, item[0], item[1])]

    def names(self, folder: str) -> list[tuple[str, Kind]]:
        return sorted(self.shown(folder, list_as(name_row, self._source, folder)))

    def entries(self, folder: str) -> list[Entry]:
        return sorted(self.shown(folder, self._source.list(folder)))

    def _check_name(self, path: str) -> Format | None:
        if self.hides and self.hides(path, False):
            raise os_error(errno.EACCES)
        if not may_be_secret(self._prefix + path):
            return None
        if self.is_secret_by_name(path):
            raise SecretContent
        return self._guard.judged_as(self.root, path)

    def _check_other_names(self, path: str, status: os.stat_result | None = None) -> None:
        if self._guard.is_hard_link_to_secret(self.root, path, status):
            raise SecretContent

    def for_workers(self) -> TreeReader:
        return TreeReader(self._source, self._prefix, self._folders)

    def entry(self, folder: str, name: str) -> Entry | None:
        """One entry as a listing would give it; None if it would not, or if that can't be told."""
        try:
            entry = self._source.stat(join(folder, name))
        except OSError:
            return None
        return entry if entry and self._shows(folder, name, entry.kind) else None

    def whole(self) -> "Tree":
        """The tree of the whole root."""
        return Tree(self._guard, self.root, "", self.root, "") if self.base else self

    def through(self, source: MountSource) -> "Tree":
        """The same tree, read through a source that stands in for its own."""
        tree = copy.copy(self)
        tree._read_from(source)
        return tree

    @property
    def rules(self) -> tuple[object, ...]:
        """All that decides what this tree hides: the patterns, and the roots that the user's may be relative to."""
        roots = [(folder, root.label) for folder, root in self._guard.local if not root.inside_private_dir]
        return EDITION, self._guard.patterns, roots
