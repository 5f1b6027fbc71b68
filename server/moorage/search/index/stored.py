"""Using the index on disk while nothing in memory follows the tree's changes: at a start, or where there are no events.

The search walks the tree as if there were no index. A file that the index rules out is then checked, but not read.
"""

import threading
from collections.abc import Callable, Collection
from pathlib import Path

from moorage.search.candidates import Candidate
from moorage.search.index.planner import Query
from moorage.search.index.segment import SUFFIX, Damaged, Segment
from moorage.sources.local import having_file_id
from moorage.sources.optional import Span


class SegmentFiles:
    """The segments in one folder. Each is loaded once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[Path, Segment] = {}
        self._lock = threading.Lock()

    def exist(self) -> bool:
        return any(self._folder.glob(f"*{SUFFIX}"))

    def load(self) -> tuple[list[Segment], list[Path]]:
        """The oldest first, whoever wrote them; and the files that are damaged."""
        with self._lock:
            known, self._loaded, damaged = self._loaded, {}, []
            for path in self._folder.glob(f"*{SUFFIX}"):
                try:
                    self._loaded[path] = known.get(path) or Segment(path)
                except Damaged:
                    damaged.append(path)
            return sorted(self._loaded.values(), key=lambda segment: segment.written), damaged

    def forget(self, segment: Segment) -> None:
        with self._lock:
            self._loaded.pop(segment.path, None)


def narrower(
    segments: list[Segment], query: Query, *, across_chunks: bool, mapped_inodes: Collection[int]
) -> Callable[[str], Candidate]:
    """A function that tells which parts of a file to read, should it still be the version that was indexed."""
    versions: dict[str, str] = {}
    to_read: dict[str, list[Span] | None] = {}
    for segment in segments:
        try:
            found = segment.find(query, across_chunks=across_chunks)
        except Damaged:
            continue
        versions.update(zip(segment.paths, segment.versions, strict=True))
        for path in to_read.keys() & segment.paths:
            del to_read[path]
        to_read.update((segment.paths[number], spans) for number, spans in found)
    if mapped_inodes:  # Such a file can change without a new version.
        to_read.update(dict.fromkeys(having_file_id(versions.items(), mapped_inodes)))

    def narrow(path: str) -> Candidate:
        version = versions.get(path, "")
        return path, version, to_read.get(path, []) if version else None

    return narrow
