"""Lines from a stream of UTF-8 blocks, in constant memory however long the file or the line. Lines end at \\n only."""

import codecs
from collections.abc import Iterable, Iterator
from io import StringIO

from moorage.quick_bytes import count_newlines


def split_lines(text: str) -> list[str]:
    """The lines of a text in memory, with their endings."""
    return StringIO(text, newline="\n").readlines()


def with_ellipses(part: str, *, before: bool, after: bool) -> str:
    """A part of a line, marked on each side where some of the line is left out."""
    return f"{'…' if before else ''}{part}{'…' if after else ''}"


def count_lines(blocks: Iterable[bytes]) -> int:
    total, last = 0, b"\n"
    for block in blocks:
        total += count_newlines(block)
        last = block[-1:] or last
    return total + (last != b"\n")


def skip_lines(blocks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    while lines:
        block = next(blocks, None)
        if block is None:
            return
        found = count_newlines(block)
        if found >= lines:
            yield block.split(b"\n", lines)[-1]
        lines -= min(lines, found)
    yield from blocks


def last_lines(blocks: Iterable[bytes], lines: int) -> list[bytes] | None:
    """The blocks from the start of so many last lines. None unless a line ends before those."""
    kept = [block for block in blocks if block]
    line_ends = lines + 1 if kept and kept[-1].endswith(b"\n") else lines
    for index, block in reversed(list(enumerate(kept))):
        before, *after = block.rsplit(b"\n", line_ends)
        line_ends -= len(after)
        if not line_ends:
            return [block[len(before) + 1 :], *kept[index + 1 :]]
    return None


def line_batches(blocks: Iterable[bytes], width: int, skip_chars: int = 0) -> Iterator[list[str]]:
    """Lists of lines without their endings. A line longer than `width` may lack its end, but stays longer than that.

    The first line lacks its first `skip_chars` characters.
    """
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    unfinished, begun = "", False
    for block in blocks:
        text = unfinished + decoder.decode(block)
        if skip_chars:
            end = text.find("\n")
            dropped = min(skip_chars, len(text) if end < 0 else end)
            text, begun = text[dropped:], begun or dropped > 0
            skip_chars = skip_chars - dropped if end < 0 else 0
        lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
        unfinished = lines.pop()[: width + 2]
        if lines:
            begun = False
            yield lines
    if (unfinished := unfinished + decoder.decode(b"", final=True)) or begun:
        yield [unfinished]
