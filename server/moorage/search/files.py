"""The files that a search looks at: from a walk, or from the index where there is one. Both give the same."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, NamedTuple

from moorage.call import Call
from moorage.mounts.tree import Tree
from moorage.search.candidates import Candidate, File, whole_file
from moorage.search.index.indexes import Indexes, can_index
from moorage.search.pattern import Pattern
from moorage.search.skipped import UNREADABLE, PassedOver, Skipped
from moorage.search.targets import Target, kind_behind_link
from moorage.search.walk import merged, order, walk

if TYPE_CHECKING:
    from moorage.search.index.root_index import RootIndex
    from moorage.search.remote import CachingSource

_FILES_BEFORE_STORED = 200
_FEW_PATHS = 1_000  # Testing so few one by one is quicker than searching the list of all.


class TargetFiles(NamedTuple):
    target: Target
    tree: Tree
    candidates: Iterator[File]
    """In path order."""
    remote: CachingSource | None = None

    @property
    def paths(self) -> Iterator[str]:
        return (file[0] for file in self.candidates)


@dataclass
class Searched:
    """A folder that was searched, and what was left out there. Some of those paths may have gone since."""

    target: Target
    tree: Tree
    in_walk: PassedOver = field(default_factory=PassedOver)
    index: RootIndex | None = None
    """If it stood in for the walk."""

    def ignored(self, most: int) -> list[str]:
        return (
            self._shown(self.index.ignored_below(self.tree.base, most)) if self.index else self.in_walk.ignored[:most]
        )

    def links(self) -> list[str]:
        return self._shown(self.index.links_below(self.tree.base)) if self.index else self.in_walk.links

    def _shown(self, paths: list[str]) -> list[str]:
        hides = self.tree.hides  # The index is shared with calls that began under another policy.
        return [path for path in paths if not (hides and hides(path, True))]


@dataclass
class FileFinder:
    """For one call."""

    call: Call
    indexes: Indexes
    open_remote: Callable[[Tree], CachingSource]
    targets: list[Target]
    notes: list[str]
    include_ignored: bool
    lists_links: bool = False
    """Whether a link to a file counts as a file."""
    skipped: Skipped = field(default_factory=Skipped)
    searched: list[Searched] = field(default_factory=list)
    _has_found_a_file: bool = False

    def all_notes(self) -> list[str]:
        return self.notes + self.skipped.notes()

    def selects_any_file(self) -> bool:
        """For after a search."""
        if self._has_found_a_file or not all(target.is_directory for target in self.targets):
            return True
        # The index leaves out the files that can't match, so it is asked again without a pattern.
        return any(any(_listed(one.index, one.target, one.tree.base)) for one in self.searched if one.index)

    def by_target(self, pattern: Pattern | None = None) -> Generator[TargetFiles, None, None]:
        """Files that can't match `pattern` may be left out."""
        for target in self.targets:
            tree = target.resource.tree()
            if not target.is_directory:
                yield TargetFiles(target, tree, _wanted(target, iter([tree.base])))
            elif tree.is_remote:
                yield from self._remote(target, tree)
            else:
                with closing(self._below(target, tree, pattern)) as candidates:
                    yield TargetFiles(target, tree, self._noting_first(candidates))

    def _noting_first(self, candidates: Iterator[File]) -> Iterator[File]:
        def first() -> Iterator[File]:
            for candidate in islice(candidates, 1):
                self._has_found_a_file = True
                yield candidate

        return chain(first(), candidates)

    def _remote(self, target: Target, tree: Tree) -> Iterator[TargetFiles]:
        with closing(self.open_remote(tree)) as source:
            cached = tree.through(source)
            with closing(self._below(target, cached, None)) as candidates:
                yield TargetFiles(target, cached, self._noting_first(candidates), source)
        if source.stopped_at is not None:
            self.notes.append(
                f"the search stopped before {tree.logical(source.stopped_at)}, at its budget for a remote source "
                "(limits.remote_search_bytes and _seconds); narrow it with path or glob, or repeat it to get further"
            )

    def _below(self, target: Target, tree: Tree, pattern: Pattern | None) -> Generator[File, None, None]:
        unreadable = Skipped()
        self.searched.append(searched := Searched(target, tree))

        def lists_link(path: str) -> bool:
            return self.lists_links and target.wants(path) and kind_behind_link(target, path) == "file"

        may_use_index = not self.include_ignored and can_index(tree)
        try:
            index = self.indexes.ready(tree) if may_use_index else None
            if index and (count := index.unreadable_below(tree.base)) is not None:
                unreadable[UNREADABLE], searched.index = count, index
                links = sorted(filter(lists_link, searched.links()), key=order) if self.lists_links else []
                yield from self._from_index(index, target, tree, pattern, links)
                return
            walked = walk(
                tree,
                unreadable,
                self.call.checkpoint,
                include_ignored=self.include_ignored,
                passed_over=searched.in_walk,
                lists_link=lists_link,
            )
            if may_use_index and not index:
                yield from self._from_walk(target, tree, pattern, walked)
            else:
                yield from _wanted(target, walked)
        finally:
            self.skipped.update(unreadable)

    def _from_walk(self, target: Target, tree: Tree, pattern: Pattern | None, walked: Iterator[str]) -> Iterator[File]:
        """Many searches are over after a few files, and those never load an index."""
        is_large = False
        try:
            yield from _wanted(target, islice(walked, _FILES_BEFORE_STORED))
            if (following := next(walked, None)) is not None:
                is_large, rest = True, chain([following], walked)
                narrow = self.indexes.stored(tree, pattern) if pattern else None
                yield from map(narrow, filter(target.wants, rest)) if narrow else _wanted(target, rest)
        finally:
            self.indexes.consider(tree, is_large=is_large)

    def _from_index(
        self, index: RootIndex, target: Target, tree: Tree, pattern: Pattern | None, links: list[str]
    ) -> Iterator[File]:
        found = index.candidates(pattern, tree.base, self.call.checkpoint) if pattern else None
        if found is None:
            found = _listed(index, target, tree.base)
        elif target.regex:
            found = (candidate for candidate in found if target.wants(candidate[0]))
        if links:
            found = merged(found, list(map(whole_file, links)))
        if hides := tree.hides:  # A call that began under an earlier policy may have refreshed the index since.
            return (candidate for candidate in found if not hides(candidate[0], False))
        return found


def _listed(index: RootIndex, target: Target, base: str) -> Iterator[Candidate]:
    listing = index.listing()
    places = listing.below(base)
    if target.regex and not (target.negated or target.name_glob) and len(places) > _FEW_PATHS:
        prefix = f"{base}/" if base else ""
        return (whole_file(path) for path in listing.matching(target.regex) if path.startswith(prefix))
    return _wanted(target, map(listing.paths.__getitem__, places))


def _wanted(target: Target, paths: Iterator[str]) -> Iterator[Candidate]:
    return zip(filter(target.wants, paths) if target.regex else paths, repeat(""), repeat(None))
