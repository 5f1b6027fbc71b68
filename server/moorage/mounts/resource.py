"""All the I/O on a resolved path. Each method applies the policy."""

from __future__ import annotations

import builtins
import errno
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import BinaryIO, Literal

from moorage.errors import Conflict, MoorageError, NotFound, Unavailable, Unsupported
from moorage.mounts import spelling, subtree
from moorage.mounts.access import ResolvedPath
from moorage.mounts.failures import refusal_for
from moorage.mounts.guard import SECRET_REFUSAL
from moorage.mounts.near import near_path
from moorage.mounts.secrets.files import SecretContent, open_unless_secret
from moorage.mounts.subtree import SubtreeItem
from moorage.mounts.tree import Item, Tree
from moorage.paths import join
from moorage.settings import MB
from moorage.sources.base import ABSENT, Entry
from moorage.sources.listing import Sized, list_as, size_row
from moorage.sources.optional import Disk, NewFolder, WriteOptions
from moorage.sources.streams import blocks_of
from moorage.sources.unchecked import UncheckedFile


class NotFoundNoSuggestion(NotFound):
    """The path does not exist, and no similar name lies along it. The file may be in another folder of `tree`."""

    def __init__(self, path: str, name: str, tree: Tree) -> None:
        super().__init__(f"{path} does not exist. Use ls or glob to find it.")
        self.path, self.name, self.tree = path, name, tree


class ResolvedResource(ResolvedPath):
    _cleared_for: ResolvedResource | Literal["removal"] | None = None
    """The new place, or removal, for which the policy has been applied to all that this holds."""

    def stat(self) -> Entry | None:
        try:
            entry = self.source.stat(self.source_path)
        except OSError as error:
            raise self.failure(error) from None
        if entry and entry.kind == "directory":
            self.require_listable()
        return entry

    def require(self) -> Entry:
        """`stat` for a path that must exist."""
        if entry := self.stat():
            return entry
        raise self._missing()

    def open_read(self) -> BinaryIO:
        if self._unreadable:
            raise self._denial(self._unreadable)
        if self.is_hard_link_to_secret:
            raise self._denial(SECRET_REFUSAL)
        try:
            return self._unless_secret(self.source.open_read(self.source_path))
        except OSError as error:
            raise self.failure(error) from None

    def open_with_entry(self) -> tuple[Entry, BinaryIO]:
        """`require`, then `open_read`, in one request where the source can."""
        if self._unreadable:
            raise self._denial(self._unreadable)
        try:
            entry, file = self.source.open_with_entry(self.source_path)
            if entry.hard_linked and self.is_hard_link_to_secret:
                file.close()
                raise self._denial(SECRET_REFUSAL)
            return entry, self._unless_secret(file)
        except OSError as error:
            self.require()  # It has the better words for a path that is missing or denied.
            raise self.failure(error) from None

    def _unless_secret(self, file: BinaryIO) -> BinaryIO:
        if not (formats := self._formats()):
            return file
        try:
            return open_unless_secret(file, formats, partial(self.source.open_read, self.source_path))
        except SecretContent:
            raise self._denial(SECRET_REFUSAL) from None

    def list(self) -> builtins.list[Entry]:
        """The entries of this folder that may be seen, in path order."""
        return self._listing(self.source.list)

    def sizes(self) -> builtins.list[Sized]:
        """`list`, with names, kinds and sizes alone."""
        return self._listing(partial(list_as, size_row, self.source))

    def _listing(self, read: Callable[[str], builtins.list[Item]]) -> builtins.list[Item]:
        self.require_listable()
        try:
            return sorted(self.tree().shown(self.source_path, read(self.source_path)))
        except OSError as error:
            raise self.failure(error) from None

    def reader_of(self, paths: Collection[str]) -> Callable[[str], Iterable[bytes]]:
        """For reading many files below this folder, by their relative paths. The policy is applied to all at once."""
        possibly_refused = self.possibly_refused(paths)

        def read(path: str) -> Iterable[bytes]:
            if path not in possibly_refused:
                try:
                    if (data := self.source.read_small(join(self.source_path, path), MB)) is not None:
                        return [data]
                except OSError as error:
                    raise self.below(path).failure(error) from None
            return blocks_of(self.below(path).open_read())

        return read

    def tree(self) -> Tree:
        """For reading many files below this folder."""
        return Tree(self._guard, *self.resolved, self.requested.root, self.requested.path)

    def link_target(self, name: str) -> str:
        """Where the link `name` in this folder points, in words that give away no real path."""
        target = self.source.read_link(join(self.source_path, name))
        if not os.path.isabs(target):
            return spelling.escape(target)
        found = self._guard.innermost(os.path.normpath(target).replace(os.sep, "/"))
        return found.root.logical(found.path) if found else "(outside the workspace and the mounts)"

    def items(
        self, checkpoint: Callable[[], None], *, deep: bool = True, visible_only: bool = False
    ) -> builtins.list[SubtreeItem]:
        """This and all that is below it, each folder before what it holds. Links are not followed."""
        items = [SubtreeItem("", self.require())]
        entries = self.tree().entries if visible_only else self.source.list
        for folder, entry in items:  # It grows meanwhile.
            if entry.kind == "directory" and (deep or not folder):
                checkpoint()
                prefix = f"{folder}/" if folder else ""
                try:
                    items += [SubtreeItem(prefix + each.name, each) for each in entries(join(self.source_path, folder))]
                except OSError as error:
                    raise self.failure(error) from None
        return items

    # Removing and renaming make these two checks themselves. A caller makes them earlier, to refuse before anything is
    # touched, and the folder is then not listed again.

    def require_removable(
        self, checkpoint: Callable[[], None] = lambda: None, *, deep: bool = True
    ) -> builtins.list[SubtreeItem]:
        items = self.items(checkpoint, deep=deep)
        subtree.require_removable(self, items)
        if deep:
            self._cleared_for = "removal"
        return items

    def require_movable(
        self, target: ResolvedResource, checkpoint: Callable[[], None] = lambda: None
    ) -> builtins.list[SubtreeItem]:
        items = self.items(checkpoint)
        subtree.require_movable(self, target, items)
        self._cleared_for = target
        return items

    # The changes below are for a `Transaction` alone, which holds the lock and can take them back.

    def write(self, blocks: Iterable[bytes], expected_version: str, options: WriteOptions) -> None:
        self.require_writeable(exists=expected_version != ABSENT)
        with self._translating_errors():
            self._file.write(blocks, expected_version, options)

    def truncate(self, size: int, expected_version: str) -> None:
        self.require_writeable(exists=True)
        with self._translating_errors():
            self._file.truncate(size, expected_version)

    def make_directory(self, mode: int | None) -> None:
        self.require_writeable(exists=False, is_directory=True)
        with self._translating_errors():
            self._file.make_directory(mode)

    @contextmanager
    def new_folder(self) -> Iterator[NewFolder]:
        """On a `Disk` only. The caller applies the policy to what it adds."""
        assert isinstance(self.source, Disk)
        self.require_writeable(exists=False, is_directory=True)
        with self._translating_errors(), closing(self.source.new_folder(self.source_path)) as folder:
            yield folder

    def make_link(self, target: str) -> None:
        self.require_writeable(exists=False)
        with self._translating_errors():
            self._file.make_link(target)

    def set_attributes(self, mode: int | None, time_ns: int | None, metadata: str = "") -> None:
        self.require_writeable(exists=False)
        with self._translating_errors():
            self._file.set_attributes(mode, time_ns, metadata)

    def remove(self, checked_version: str = "") -> None:
        """Remove a file or a link."""
        self.require_writeable(exists=True)
        with self._translating_errors():
            self._file.remove(checked_version)

    def remove_directory(self, *, recursive: bool = False) -> None:
        if not recursive:
            subtree.require_no_root(self)
            self.require_writeable(exists=True, is_directory=True)
        elif self._cleared_for != "removal":
            self.require_removable()
        with self._translating_errors():
            self._file.remove_directory(recursive=recursive)

    def rename(self, target: ResolvedResource | UncheckedFile) -> None:
        """A target that is no resource is in the journal, so that renaming to it is removing."""
        if isinstance(target, ResolvedResource):
            if self._cleared_for is not target:
                self.require_movable(target)
            target = target._file
        elif self._cleared_for != "removal":
            self.require_removable()
        with self._translating_errors():
            self._file.rename(target)

    def sync_name(self) -> None:
        self._file.sync_name()

    def read_link(self) -> str:
        with self._translating_errors():
            return self._file.read_link()

    def is_other_spelling_of(self, other: ResolvedResource) -> bool:
        """Whether this path exists only in that the file system ignores the letter case of the other's name."""
        return self._file.differs_in_case(other._file) and not self._file.has_exact_name()

    @property
    def _file(self) -> UncheckedFile:
        return UncheckedFile(self.source, self.source_path)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise refusal_for(error, self.logical_path) from None
        except (Conflict, Unsupported) as error:
            raise type(error)(f"{self.logical_path} was not changed. {error}") from None

    def failure(self, error: OSError) -> MoorageError:
        return self._missing() if error.errno == errno.ENOENT else refusal_for(error, self.logical_path)

    def _missing(self) -> MoorageError:
        root, path = self.requested
        if not root.source.exists(""):
            return Unavailable(f"The folder of {root.label} does not exist. Ask the user to check its location.")
        tree = Tree(self._guard, root, "", root, "")

        def names_in(folder: str) -> builtins.list[str]:
            try:
                return [name for name, _ in tree.names(folder)]
            except OSError:
                return []

        near = near_path(path, names_in)
        if near:
            return NotFound(f"{self.logical_path} does not exist. Did you mean {root.logical(near)}?")
        return NotFoundNoSuggestion(self.logical_path, self.name, tree)
