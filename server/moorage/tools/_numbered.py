"""A window of a text file as numbered lines, with notes on how to read on."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import BinaryIO, Protocol

from moorage.call import Call
from moorage.text.codec import HEAD_BYTES, INVALID_NOTE, codec_for, has_invalid, show_invalid, utf8_blocks
from moorage.text.lines import count_lines, last_lines, line_batches, skip_lines
from moorage.tools._page import room_for_lines
from moorage.tools.base import Result

_BLOCKS_KEPT = 16
MORE_LINES = "more lines follow; go on with offset="


class Window(Protocol):
    offset: int
    limit: int
    column: int


def numbered_lines(
    window: Window,
    call: Call,
    file: BinaryIO,
    head: bytes,
    encoding: str | None,
    reopen: Callable[[], BinaryIO],
) -> Result:
    """`head` has been read from `file`. `reopen` is for a second pass."""
    codec = codec_for(head, encoding)

    def blocks(source: BinaryIO, start: bytes) -> Iterator[bytes]:
        for megabytes, block in enumerate(utf8_blocks(source, start, codec)):
            call.checkpoint(megabytes or None, None, "MB read")
            yield block

    def count() -> int:
        with reopen() as again:
            return count_lines(blocks(again, again.read(HEAD_BYTES)))

    if window.offset >= 0:
        first = max(1, window.offset)
        return _numbered(window, call, skip_lines(blocks(file, head), first - 1), first, count)
    # Counting the lines takes a whole pass. The last blocks are kept, so that most windows need no second one.
    last: deque[bytes] = deque(maxlen=_BLOCKS_KEPT)
    total = count_lines(_keeping(blocks(file, head), last))
    first = max(1, total + window.offset + 1)
    if tail := last_lines(last, total - first + 1):
        return _numbered(window, call, iter(tail), first, lambda: total)
    if len(last) < _BLOCKS_KEPT:  # The window is the whole file.
        return _numbered(window, call, iter(last), first, lambda: total)
    with reopen() as again:
        return _numbered(window, call, skip_lines(blocks(again, again.read(HEAD_BYTES)), first - 1), first, count)


def _keeping(blocks: Iterator[bytes], kept: deque[bytes]) -> Iterator[bytes]:
    for block in blocks:
        kept.append(block)
        yield block


def _numbered(window: Window, call: Call, blocks: Iterator[bytes], first: int, count: Callable[[], int]) -> Result:
    """`blocks` begin at line `first`. `count` gives the number of lines in the whole file."""
    room = room_for_lines(call.limits)
    width = min(call.limits.line_chars, room // 4)  # An invalid byte takes four characters to show.
    number = first
    parts: list[str] = []
    cut: list[int] = []
    notes: list[str] = []
    for batch in line_batches(blocks, width, window.column - 1):
        lines = batch[: min(first + window.limit - number, room // 3 + 1)]
        long = [index for index, line in enumerate(lines) if len(line) > width] if _longest(lines) > width else []
        for index in long:
            lines[index] = lines[index][:width]
        text = _with_numbers(lines, number)
        if has_invalid(text):
            text, notes = show_invalid(text), [INVALID_NOTE]
        taken = len(lines)
        if len(text) > room:
            text = text[: text.rfind("\n", 0, room) + 1] or ("" if parts else text[: text.find("\n") + 1])
            taken = text.count("\n")
        parts.append(text)
        cut += [number + index for index in long if index < taken]
        room, number = room - len(text), number + taken
        if taken < len(batch):
            notes.append(f"{MORE_LINES}{number}")
            break
    if cut:
        column = width + (window.column if cut[0] == first else 1)
        which = f"line {cut[0]} is" if len(cut) == 1 else f"{len(cut)} lines are"
        notes.insert(0, f"{which} cut at {width} characters; read on with offset={cut[0]} column={column} limit=1")
    if number == first:
        total = count()
        note = f"offset {first} is past the end: there are {total} lines" if total else "the file is empty"
        return Result.of([], [note])
    return Result.of(["".join(parts)[:-1]], notes)


def _with_numbers(lines: list[str], first: int) -> str:
    parts = ["\n"] * (3 * len(lines))
    parts[0::3], parts[1::3] = _labels(first, 1 << len(lines).bit_length())[: len(lines)], lines
    return "".join(parts)


@lru_cache(maxsize=16)
def _labels(first: int, count: int) -> list[str]:
    """Most reads begin at line 1, and writing the numbers would be half of their work."""
    return [f"{number}\t" for number in range(first, first + count)]


def _longest(lines: list[str]) -> int:
    return max(map(len, lines), default=0)
