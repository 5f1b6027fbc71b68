"""Reads files and writes one segment for them. It runs in a worker process where it can."""

from __future__ import annotations

import os
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.errors import MoorageError
from moorage.mounts.tree_reader import TreeReader
from moorage.search.content import BinaryFile, cut_at_line_ends, pieces_of
from moorage.search.index.grams import FORMAT, IN_WORDS, MOST_BITS, MULTIPLIER, SHIFT, SHORTEST, WORD_BYTES, fold
from moorage.search.index.segment import NO_OFFSET, SUFFIX, Header, checksum
from moorage.search.index.shapes import shapes_in
from moorage.settings import MB, Limits
from moorage.sources.base import Entry
from moorage.text.codec import codec_for

if TYPE_CHECKING:  # Each function imports it for itself, since a search that builds nothing must not pay for it.
    import numpy
    from numpy.typing import NDArray

CHUNK_BYTES = 16 * 1024
_FEWEST_BITS = 256
_HEADER_BITS = 250  # What a chunk and its file take in the header.
_IS_WORD = bytes(byte in WORD_BYTES for byte in range(256))
_BITS_PER_BYTE = 1.1  # So that the index stays under 15% of the text.
_SPARSE = 0.12  # A signature with fewer bits set than this share loses little by being halved.
_HASHED_AT_ONCE = 64 * 1024


def mean_chunk_size(files: list[tuple[str, Entry]]) -> int:
    return sum(entry.size for _, entry in files) // sum(entry.size // CHUNK_BYTES + 1 for _, entry in files)


def batches(files: list[tuple[str, Entry]]) -> Iterator[list[tuple[str, str]]]:
    """The paths and versions for each segment: enough to share among the cores, and few for a query to read."""
    most_bytes = min(max(sum(entry.size for _, entry in files) // 4 + 1, 16 * MB), 384 * MB)
    batch, room = [], most_bytes
    for path, entry in files:
        batch.append((path, entry.version))
        if (room := room - entry.size) <= 0:
            yield batch
            batch, room = [], most_bytes
    if batch:
        yield batch


def build_segment(
    reader: TreeReader, mean_chunk: int, limits: Limits, folder: Path, files: list[tuple[str, str]]
) -> Path:
    """`files` are paths, in order, with their versions. A secret or unreadable one is left out, so it gets scanned."""
    header, signer = Header(), _Signer(mean_chunk)
    signatures: dict[int, bytearray] = {}
    for path, version in files:
        try:
            chunks = [
                (offset, len(text), line, signer.sign(text)) for offset, line, text in _chunks(reader, path, limits)
            ]
        except BinaryFile:
            chunks = []
        except (OSError, MoorageError):
            continue
        for offset, size, line, signature in chunks:
            bits = 8 * len(signature)
            header.members.setdefault(bits, array("q")).append(len(header.chunks) // 4)
            header.chunks.extend((len(header.paths), offset, size, line))
            signatures.setdefault(bits, bytearray()).extend(signature)
        header.paths.append(path)
        header.versions.append(version)
    return _write(folder, header, signatures)


def _chunks(reader: TreeReader, path: str, limits: Limits) -> Iterator[tuple[int, int, bytes]]:
    """The offset, first line and text of each run of whole lines."""
    with reader.open_read(path) as file:
        codec = codec_for(file.read(4), None)
        file.seek(0)
        offset = len(codec.bom)
        for piece in pieces_of(file, None, limits, whole=False, named=False):
            for line, text in cut_at_line_ends(piece, CHUNK_BYTES):
                yield NO_OFFSET if codec.is_wide else offset, line, text
                offset += len(text)


def _marks(text: bytes) -> NDArray[numpy.bool_]:
    import numpy

    folded = fold(text) + b"\n" * 8  # So that eight bytes can be read at every place.
    marks = numpy.zeros(MOST_BITS, numpy.bool_)
    for start in range(0, len(folded) - 10, _HASHED_AT_ONCE):
        count = min(_HASHED_AT_ONCE, len(folded) - 10 - start)
        eights: NDArray[numpy.uint64] = numpy.ndarray(count, "<u8", folded, start, (1,)).copy()
        is_word = numpy.frombuffer(folded[start : start + count + 8].translate(_IS_WORD), numpy.bool_)
        runs, in_word = {SHORTEST: eights}, is_word[:count]
        for length in range(3, max(IN_WORDS) + 1):
            in_word = in_word & is_word[length - 2 : length - 2 + count]
            if length in IN_WORDS:
                runs[length] = eights[in_word]
        for length, places in runs.items():
            grams = places & numpy.uint64(256**length - 1)
            grams *= numpy.uint64(MULTIPLIER)
            grams >>= SHIFT
            marks[grams.view(numpy.int64)] = True
    marks[[bit for shape in shapes_in(text) for bit in shape.bits]] = True
    return marks


class _Signer:
    """Makes each signature as long as is useful, within an allowance that grows with the text."""

    def __init__(self, mean_chunk: int) -> None:
        self._mean_chunk, self._saved_up = mean_chunk, 0.0

    def sign(self, text: bytes) -> bytes:
        import numpy

        # Small chunks are richer in distinct runs than large ones, so they get more than their share.
        share = _BITS_PER_BYTE * (len(text) + self._mean_chunk) / 2 - _HEADER_BITS
        self._saved_up += share
        marks = _marks(text)
        most = min(self._saved_up, 2 * share, numpy.count_nonzero(marks) / _SPARSE)
        while len(marks) > max(_FEWEST_BITS, most):
            marks = marks[: len(marks) // 2] | marks[len(marks) // 2 :]
        self._saved_up -= len(marks)
        return numpy.packbits(marks, bitorder="little").tobytes()


def _rows(signatures: bytearray, bits: int) -> Iterator[bytes]:
    """The signatures turned on their side."""
    import numpy

    matrix = numpy.frombuffer(signatures, numpy.uint8).reshape(-1, bits // 8)
    for start in range(0, bits // 8, 32):
        columns = numpy.ascontiguousarray(matrix[:, start : start + 32].T)
        block = numpy.stack([numpy.packbits(columns & (1 << bit), axis=1, bitorder="little") for bit in range(8)], 1)
        yield from (row.tobytes() for row in block.reshape(-1, block.shape[2]))


def _write(folder: Path, header: Header, signatures: dict[int, bytearray]) -> Path:
    packed = header.encode()
    staged = folder / f"{os.urandom(8).hex()}.tmp"
    with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        offset, header_sum = file.write(FORMAT + len(packed).to_bytes(4, "little") + packed), zlib.crc32(packed)
        for bits in header.members:
            for row in _rows(signatures[bits], bits):
                offset += file.write(row + checksum(row, offset, header_sum))
    return staged.rename(staged.with_suffix(SUFFIX))
