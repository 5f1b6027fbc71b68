"""Methods of `bytes` that StringZilla does many times faster, with the processor's vector instructions."""

from collections.abc import Callable
from typing import Protocol

import stringzilla

_LONG_TEXT, _MANY_LINES_LONG = 64, 2048
_IS_NEWLINE = bytes(byte == ord("\n") for byte in range(256))


class _Search(Protocol):
    def __call__(self, data: bytes, text: bytes, start: int = ..., end: int = ..., /) -> int: ...


find: _Search = stringzilla.find
find_last: _Search = stringzilla.rfind
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate


def finder_for(text: bytes) -> Callable[[bytes, bytes, int], int]:
    """Python's own search is the quicker for a long text, and takes linear time whatever the data."""
    return bytes.find if len(text) > _LONG_TEXT else find


def count_newlines(data: bytes, start: int = 0, end: int | None = None) -> int:
    end = len(data) if end is None else end
    count: int
    if end - start < _MANY_LINES_LONG:
        count = stringzilla.count(data, b"\n", start, end)
    else:  # Counting stops at each newline, and adding up does not.
        count = stringzilla.bytesum(stringzilla.translate(memoryview(data)[start:end], _IS_NEWLINE))
    return count
