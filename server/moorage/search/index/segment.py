"""One immutable file of the index: which files it covers, their chunks, and a signature for each chunk.

Layout: `FORMAT`, the header's size, the compressed header, then a matrix for each length of signature. A matrix has one
row for each bit, holding that bit of every chunk, so a query reads only the rows that it asks about. Each row ends in a
checksum, which is verified whenever the row is read: damage, at any time, can't become a wrong answer.
"""

import heapq
import json
import os
import threading
import weakref
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from moorage.search.index.grams import FORMAT
from moorage.search.index.planner import Query, Term, evaluate, probes
from moorage.sources.optional import Span
from moorage.state.held_files import open_without_holding

SUFFIX = ".segment"
NO_OFFSET = -1
"""Of a chunk that is not stored as it is searched, as in a UTF-16 file."""
_CRC_OF_A_ROW_WITH_ITS_CHECKSUM = 0x2144DF1C  # As of any data that ends in its own CRC-32.
_MOST_ROWS_IN_VAIN = 8  # After so many that rule nothing out, the chunks that are left very likely hold the term.
_IS_NOT_ZERO = bytes([0] + [1] * 255)
_ONES_OF_A_BYTE = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]


class Damaged(Exception):
    pass


@dataclass
class Header:
    paths: list[str] = field(default_factory=list)
    versions: list[str] = field(default_factory=list)
    chunks: "array[int]" = field(default_factory=partial(array, "q"))
    """Four numbers each: the file, the offset, the size and the first line."""
    members: "dict[int, array[int]]" = field(default_factory=dict)
    """By length of signature, the chunks that have one of that length."""

    def encode(self) -> bytes:
        counts = [(bits, len(chunks)) for bits, chunks in self.members.items()]
        names = json.dumps([self.paths, self.versions, counts]).encode()
        numbers = b"".join(numbers.tobytes() for numbers in (*self.members.values(), self.chunks))
        return zlib.compress(names + b"\n" + numbers, 1)

    @classmethod
    def decode(cls, packed: bytes) -> "Header":
        names, _, rest = zlib.decompress(packed).partition(b"\n")
        paths, versions, counts = json.loads(names)
        numbers, members, start = array("q", rest), {}, 0
        for bits, count in counts:
            members[bits], start = numbers[start : start + count], start + count
        return cls(paths, versions, numbers[start:], members)


def checksum(row: bytes, offset: int, packed_header_sum: int) -> bytes:
    return _crc(row, offset, packed_header_sum).to_bytes(4, "little")


def _crc(data: bytes, offset: int, packed_header_sum: int) -> int:
    """It also ties a row to its place and to its segment."""
    return zlib.crc32(data, (offset + packed_header_sum) & 0xFFFFFFFF)


class _Matrix(NamedTuple):
    offset: int
    row_bytes: int
    bits: int
    chunks: "array[int]"
    """The number of the chunk that each column stands for."""


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = False
        try:
            self._file = open_without_holding(path)
            weakref.finalize(self, self._file.close)
            start, status = self._file.read(len(FORMAT) + 4), path.stat()
            packed = self._file.read(min(int.from_bytes(start[-4:], "little"), status.st_size))
            if start[:-4] != FORMAT:
                raise Damaged
            header = Header.decode(packed)
        except (OSError, ValueError, zlib.error):
            raise Damaged from None
        self.written = status.st_mtime_ns
        self.paths, self.versions, self._chunks = header.paths, header.versions, header.chunks
        self.alive = bytearray(len(self.paths))
        """For each file, whether this segment covers it as it now is."""
        self._sum, self._lock = zlib.crc32(packed), threading.Lock()
        self._matrices: list[_Matrix] = []
        offset = len(start) + len(packed)
        for bits, chunks in header.members.items():
            row_bytes = (len(chunks) + 7) // 8 + 4  # A bit for each chunk, then the checksum.
            self._matrices.append(_Matrix(offset, row_bytes, bits, chunks))
            offset += row_bytes * bits

    @cached_property
    def text_bytes(self) -> int:
        return sum(self._chunks[2::4])

    def find(self, query: Query, *, across_chunks: bool) -> Iterator[tuple[int, list[Span] | None]]:
        """The files that may match, in order, with the parts of each to read; None for all of it."""
        chunks = self._chunks
        if across_chunks:

            def holding(term: Term, among: frozenset[int]) -> frozenset[int]:
                return among.intersection([chunks[4 * chunk] for chunk in self._chunks_for(term)])

            files = evaluate(query, holding, frozenset(range(len(self.paths))))
            return ((file, None) for file in sorted(files))
        found = groupby(self._chunks_for(query), key=lambda chunk: chunks[4 * chunk])
        return ((file, self._spans(group)) for file, group in found)

    def _spans(self, numbers: Iterator[int]) -> list[Span] | None:
        chunks = self._chunks
        spans = [(chunks[4 * number + 1], chunks[4 * number + 2], chunks[4 * number + 3]) for number in numbers]
        return None if spans[0][0] == NO_OFFSET else spans

    def _chunks_for(self, query: Query) -> Iterator[int]:
        """In order. All rows are read at once, but a page that is soon full takes only the first few chunks."""
        found = []
        for matrix in self._matrices:
            if columns := evaluate(query, partial(self._holding, matrix), (1 << len(matrix.chunks)) - 1):
                found.append(map(matrix.chunks.__getitem__, _places_of_ones(columns)))
        return heapq.merge(*found)

    def _holding(self, matrix: _Matrix, term: Term, among: int) -> int:
        """Which of some chunks may hold the term. Both sets are numbers with a bit for each column."""
        start, row_bytes, bits, _ = matrix
        rows_in_vain = 0
        for bit in probes(term):
            offset = start + row_bytes * (bit % bits)
            row = self._read(row_bytes, offset)
            if len(row) < row_bytes or _crc(row, offset, self._sum) != _CRC_OF_A_ROW_WITH_ITS_CHECKSUM:
                self.damaged = True
                raise Damaged
            before, among = among, among & int.from_bytes(row, "little")
            rows_in_vain = rows_in_vain + 1 if among == before else 0
            if not among or rows_in_vain == _MOST_ROWS_IN_VAIN:
                break
        return among

    def _read(self, size: int, offset: int) -> bytes:
        try:
            if hasattr(os, "pread"):
                return os.pread(self._file.fileno(), size, offset)
            with self._lock:
                self._file.seek(offset)
                return self._file.read(size)
        except OSError:
            return b""


def _places_of_ones(number: int) -> Iterator[int]:
    """From the lowest bit up."""
    data, at = number.to_bytes((number.bit_length() + 7) // 8, "little"), -1
    find_next = data.translate(_IS_NOT_ZERO).find
    while (at := find_next(1, at + 1)) >= 0:
        for bit in _ONES_OF_A_BYTE[data[at]]:
            yield 8 * at + bit
