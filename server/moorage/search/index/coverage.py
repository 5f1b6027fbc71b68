"""Which segment covers each file of a table, and which files none does. Those are simply scanned."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from operator import and_, eq
from pathlib import Path

from moorage.search.candidates import Candidate
from moorage.search.index.planner import Query
from moorage.search.index.segment import Damaged, Segment
from moorage.search.index.stored import SegmentFiles
from moorage.search.walk import order

_Ranked = tuple[bytes, Candidate | tuple[()]]


class Coverage:
    def __init__(self, files: SegmentFiles, versions: Mapping[str, str]) -> None:
        self._files, self._versions = files, versions
        self.segments: dict[Path, Segment] = {}
        self.uncovered: set[str] = set()
        self._ranked_uncovered: list[_Ranked] | None = None

    def load(self) -> list[Path]:
        """Take in the segments on disk that are new, whoever wrote them. Gives those that are damaged."""
        segments, damaged = self._files.load()
        for segment in segments:
            if segment.path not in self.segments:
                self._adopt(segment)
        return damaged

    def _adopt(self, segment: Segment) -> None:
        self.segments[segment.path] = segment
        is_current = map(eq, map(self._versions.get, segment.paths), segment.versions)
        segment.alive[:] = map(and_, is_current, map(self.uncovered.__contains__, segment.paths))
        self._share_strings(segment)
        self.uncovered.difference_update(compress(segment.paths, segment.alive))
        self._ranked_uncovered = None

    def _share_strings(self, segment: Segment) -> None:
        """The table has the same paths and versions, and a second copy would take a fifth of a kilobyte a file."""
        paths = {path: path for path in self.uncovered}
        for number in compress(range(len(segment.paths)), segment.alive):
            path = segment.paths[number] = paths[segment.paths[number]]
            segment.versions[number] = self._versions[path]

    def drop(self, segment: Segment) -> None:
        del self.segments[segment.path]
        self._files.forget(segment)
        self.uncovered.update(compress(segment.paths, segment.alive))
        self._ranked_uncovered = None

    def follow(self, changed: set[str]) -> None:
        """Take in the files that were made, changed or removed."""
        if not changed:
            return
        covered = changed - self.uncovered if self.segments else set()
        for segment in self.segments.values():
            paths = segment.paths
            if len(covered) * 100 > len(paths):
                numbers = list(compress(range(len(paths)), map(covered.__contains__, paths)))
            else:
                places = [(bisect_left(paths, order(path), key=order), path) for path in covered]
                numbers = [number for number, path in places if paths[number : number + 1] == [path]]
            for number in numbers:
                segment.alive[number] = False
        self.uncovered -= changed
        self.uncovered.update(filter(self._versions.__contains__, changed))
        self._ranked_uncovered = None

    def candidates(self, query: Query, low: bytes, high: bytes, *, across_chunks: bool) -> Iterator[Candidate]:
        """The files between two places in path order that may match. Later changes do not disturb the iterator."""
        if self._ranked_uncovered is None:
            self._ranked_uncovered = sorted((order(path), (path, "", None)) for path in self.uncovered)
        streams: list[Iterable[_Ranked]] = [
            _ranked(segment, bytes(segment.alive), query, across_chunks)
            for segment in self.segments.values()
            if 1 in segment.alive and order(segment.paths[0]) < high and order(segment.paths[-1]) > low
        ]
        return _between(heapq.merge(*streams, self._ranked_uncovered), low, high)


def _between(ranked: Iterable[_Ranked], low: bytes, high: bytes) -> Iterator[Candidate]:
    for key, candidate in ranked:
        if key >= high:
            return
        if candidate and key > low:
            yield candidate


def _ranked(segment: Segment, alive: bytes, query: Query, across_chunks: bool) -> Iterator[_Ranked]:
    # A place-holder comes first, so that a segment is not read until the search has got as far as it.
    yield order(segment.paths[0]), ()
    try:
        found = segment.find(query, across_chunks=across_chunks)
    except Damaged:
        found = ((number, None) for number in range(len(alive)))
    paths, versions = segment.paths, segment.versions
    for number, spans in found:
        if alive[number]:
            yield order(paths[number]), (paths[number], versions[number], spans)
