"""Which roots have an index in memory, and the one background thread that keeps them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from moorage.errors import LimitExceeded, MoorageError
from moorage.mounts.tree import Tree
from moorage.search.candidates import Candidate
from moorage.search.index.planner import plan
from moorage.search.index.stored import SegmentFiles, narrower
from moorage.search.pattern import Pattern
from moorage.state.cache import Cache, CacheEntry
from moorage.state.keys import key_of
from moorage.watch.mappings import MappedInodes

if TYPE_CHECKING:
    from moorage.search.index.root_index import RootIndex

_MOST_IN_MEMORY = 8
_SECONDS_BETWEEN_RENEWALS = 30
_SECONDS_TO_END = 1
_PAUSE_SECONDS = 0.3  # Lets a one-off command end, and a burst of changes settle.


def can_index(tree: Tree) -> bool:
    return not tree.root.inside_private_dir and (tree.root.is_local or tree.root.source.quick_fingerprint)


class Indexes:
    def __init__(self, cache: Cache, new_index: Callable[[Tree, CacheEntry, SegmentFiles], RootIndex]) -> None:
        self._cache, self._new_index = cache, new_index
        self._indexes: dict[str, RootIndex] = {}
        self._segment_files: dict[str, SegmentFiles] = {}
        self._mapped_inodes = MappedInodes()
        self._is_in_use = False
        self._too_large: set[str] = set()
        self._upkeep_due: dict[str, float] = {}
        self._wanted: dict[str, Tree] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()

    def ready(self, tree: Tree) -> RootIndex | None:
        """The root's index, up to date, if that takes no time."""
        self._is_in_use = True
        index = self._indexes.get(tree.root.source.location)
        if not (index and index.is_cheap_to_refresh):
            return None
        try:
            index = self.open(tree)
        except LimitExceeded:
            return None
        if index.needs_upkeep:
            self._want(tree)
        return index

    def load_if_stored(self, tree: Tree) -> None:
        """Begin to bring an index on disk into memory, unless a search has got there first and would be slowed."""
        if can_index(tree) and not self._is_in_use and self._segments(tree).exist():
            self._want(tree, pause=0)

    def stored(self, tree: Tree, pattern: Pattern) -> Callable[[str], Candidate] | None:
        """For a walk: what the index on disk says of each file. None if there is none, or it can rule nothing out."""
        if not (query := plan(pattern.tree)) or not (segments := self._segments(tree).load()[0]):
            return None
        mapped = self._mapped_inodes.find() if tree.root.is_local else set()
        return narrower(segments, query, across_chunks=pattern.multiline, mapped_inodes=mapped)

    def open(self, tree: Tree) -> RootIndex:
        """The root's index, up to date, however long that takes."""
        location = tree.root.source.location
        with self._lock:
            index = self._indexes.pop(location, None) or self._new_index(
                tree.whole(), self._entry(tree), self._segments(tree)
            )
            self._indexes[location] = index
            if len(self._indexes) > _MOST_IN_MEMORY:
                self._indexes.pop(oldest := next(iter(self._indexes))).close()
                self._segment_files.pop(oldest, None)
        try:
            index.refresh(tree.whole())
        except LimitExceeded:
            self._too_large.add(location)
            with self._lock:
                self._indexes.pop(location, index).close()
            raise
        return index

    def consider(self, tree: Tree, *, is_large: bool) -> None:
        """After a walk, start on an index in the background. If there is one, it gets no events, and is renewed."""
        location, now = tree.root.source.location, time.monotonic()
        is_due = is_large and now >= self._upkeep_due.get(location, 0)
        if (is_due or location not in self._indexes) and location not in self._too_large:
            self._upkeep_due[location] = now + _SECONDS_BETWEEN_RENEWALS
            self._want(tree)

    def _entry(self, tree: Tree) -> CacheEntry:
        return self._cache.entry("index", key_of(tree.root.source.location))

    def _segments(self, tree: Tree) -> SegmentFiles:
        return self._segment_files.setdefault(tree.root.source.location, SegmentFiles(self._entry(tree).path))

    def _want(self, tree: Tree, pause: float = _PAUSE_SECONDS) -> None:
        with self._lock:
            self._wanted[tree.root.source.location] = tree.whole()
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, args=[pause], name="moorage-index", daemon=True)
                self._thread.start()

    def _work(self, pause: float) -> None:
        while not self._closed.wait(pause):
            with self._lock:
                if not self._wanted:
                    self._thread = None
                    return
                _, tree = self._wanted.popitem()
            started = time.monotonic()
            try:
                self.open(tree).quiet_upkeep()
            except (OSError, MoorageError):
                continue  # The next search meets the same fault, and reports it.
            # A tree that never stops changing must not keep a core busy.
            pause = min(_PAUSE_SECONDS + time.monotonic() - started, 10) if self._wanted else 0

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            for index in self._indexes.values():
                index.close()
            thread = self._thread
        if thread:  # If it were in the regex engine when Python exits, the process would abort.
            thread.join(_SECONDS_TO_END)
