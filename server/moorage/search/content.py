"""A file's text as UTF-8 pieces that end at line ends."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from moorage.errors import LimitExceeded
from moorage.quick_bytes import count_newlines, find
from moorage.settings import Limits
from moorage.text.codec import BOMS, HEAD_BYTES, UTF8, codec_for, utf8_blocks

_BLOCK_BYTES = 256 * 1024  # It fits the processor's cache, and the allocator reuses its memory.
Piece = tuple[int, bytes]
"""The number of its first line, and whole lines."""
CONTEXT = -1
Line = tuple[int, bytes, int | None]
"""Its number, its text, and the offset of the match in it: None if that is not known yet, or `CONTEXT`."""


class BinaryFile(Exception):
    pass


def plain_text(data: bytes | None) -> bytes | None:
    """The text of a file with this content: empty if it is binary, and None if it would have to be decoded."""
    if data is None or (data.startswith(BOMS) and not data.startswith(BOM_UTF8)):
        return None
    return b"" if UTF8.is_binary(data) else data.removeprefix(BOM_UTF8)


def pieces_of(file: BinaryIO, encoding: str | None, limits: Limits, *, whole: bool, named: bool) -> Iterator[Piece]:
    """One piece if `whole`. Raises `BinaryFile` for such a file unless it was `named`."""
    with file:
        head = file.read(HEAD_BYTES)
        codec = codec_for(head, encoding)
        if codec.is_binary(head) and not named:
            raise BinaryFile
        number, held = 1, io.BytesIO()
        for block in utf8_blocks(file, head, codec, _BLOCK_BYTES):
            end = 0 if whole else block.rfind(b"\n") + 1
            if end:
                data, held = b"".join([held.getvalue(), memoryview(block)[:end]]), io.BytesIO()
                yield number, data
                number += count_newlines(data)
            held.write(block[end:])
            if held.tell() > limits.edit_bytes:
                what = "A file in a multiline search" if whole else "A line's size in bytes"
                raise LimitExceeded(what, "edit_bytes", limits.edit_bytes)
        if held.tell():
            yield number, held.getvalue()


def ends_of_lines_at(data: bytes, offsets: Iterable[int]) -> list[int]:
    """Where each line that holds one of the offsets ends: at its newline, or at the end of `data`. The offsets rise."""
    ends, end = [], -1
    for offset in offsets:
        if offset > end:
            if (end := find(data, b"\n", offset)) < 0:
                end = len(data)
            ends.append(end)
    return ends


def cut_at_line_ends(piece: Piece, size: int) -> Iterator[Piece]:
    """Smaller pieces. Each ends with the line in which it reaches `size`."""
    (line, data), start = piece, 0
    while start < len(data):
        end = data.find(b"\n", start + size) + 1 or len(data)
        yield line, data[start:end]
        if end < len(data):
            line += count_newlines(data, start, end)
        start = end
