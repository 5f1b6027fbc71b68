"""The text of many files joined into one, so that a pattern is run over all of them at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from moorage.quick_bytes import count_newlines, find_last
from moorage.search.candidates import Matches
from moorage.search.content import Line, Piece
from moorage.search.hits import found_lines
from moorage.search.pattern import Pattern

_LEAST_BYTES, _MOST_BYTES = 32 * 1024, 384 * 1024
_NEWLINE = ord("\n")


class Block:
    """Files are added in path order, and then the block is joined. It has either all of a file, or pieces of it."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.size = 0
        self._file_starts, self._file_ends = list[int](), list[int]()
        self._piece_starts, self._piece_lines = list[int](), list[int]()
        self._unjoined: list[bytes] = []
        self._data = b""

    def add(self, path: str, pieces: Iterable[Piece]) -> None:
        self.paths.append(path)
        self._file_starts.append(size := self.size)
        data = b""
        for line, data in pieces:
            self._piece_starts.append(size)
            self._piece_lines.append(line)
            self._unjoined.append(data)
            size += len(data)
        self._file_ends.append(size)
        if data and data[-1] != _NEWLINE:  # No line may run on into the next file.
            self._unjoined.append(b"\n")
            size += 1
        self.size = size

    def join(self) -> "Block":
        self._data, self._unjoined = b"".join(self._unjoined), []
        self._file_starts.append(self.size)
        return self

    def text(self, file: int) -> bytes:
        return self._data[self._file_starts[file] : self._file_ends[file]]

    def only(self, files: range) -> "Block":
        """Some of its files, which must be whole."""
        if len(files) == len(self.paths):
            return self
        block = Block()
        for file in files:
            block.add(self.paths[file], [(1, self.text(file))])
        return block.join()

    def matches(self, pattern: Pattern) -> Iterator[Matches]:
        """Each file that has a match."""
        if pattern.spans_lines:
            yield from self._matches_file_by_file(pattern)
            return
        line_ends, starts, first = pattern.line_ends(self._data), self._file_starts, 0
        while first < len(line_ends):
            file = bisect_right(starts, line_ends[first]) - 1
            last = bisect_left(line_ends, starts[file + 1], first)
            yield Matches(self.paths[file], last - first, self._lines(line_ends, first, last))
            first = last

    def _matches_file_by_file(self, pattern: Pattern) -> Iterator[Matches]:
        for file, path in enumerate(self.paths):
            if lines := list(found_lines(pattern, [(1, self.text(file))], context=0)):
                yield Matches(path, len(lines), lines)

    def _lines(self, line_ends: list[int], first: int, last: int) -> Iterator[Line]:
        data, counted_to, number = self._data, -1, 0
        for end in line_ends[first:last]:
            piece = bisect_right(self._piece_starts, end) - 1
            if self._piece_starts[piece] > counted_to:
                counted_to, number = self._piece_starts[piece], self._piece_lines[piece]
            number += count_newlines(data, counted_to, end)
            counted_to = end
            yield number, data[find_last(data, b"\n", 0, end) + 1 : end], None


class BlockMaker:
    """Blocks start small, since a page may be full after a few files. They stay within the processor's cache."""

    def __init__(self) -> None:
        self._block, self._bytes_before, self._full_size = Block(), 0, _LEAST_BYTES

    @property
    def size(self) -> int:
        """Of all that was added."""
        return self._bytes_before + self._block.size

    def add(self, path: str, pieces: Iterable[Piece]) -> Block | None:
        """Gives the block if this file has filled it."""
        self._block.add(path, pieces)
        return self.finish() if self._block.size >= self._full_size else None

    def finish(self) -> Block | None:
        """The block in hand, unless it is empty."""
        if not self._block.paths:
            return None
        self._bytes_before, block, self._block = self.size, self._block, Block()
        self._full_size = min(max(_LEAST_BYTES, self._bytes_before // 2), _MOST_BYTES)
        return block.join()
