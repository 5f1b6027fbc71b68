"""Methods of `bytes` that StringZilla does many times faster, with the processor's vector instructions."""

from collections.abc import Callable
from typing import Protocol

import stringzilla

_LONG_TEXT = 64
_IS_NEWLINE = bytes(byte == ord("\n") for byte in range(256))


class _Search(Protocol):
    def __call__(self, data: bytes, text: bytes, start: int = ..., end: int = ..., /) -> int: ...


find: _Search = stringzilla.find
find_last: _Search = stringzilla.rfind
count: _Search = stringzilla.count
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate


def finder_for(text: bytes) -> Callable[[bytes, bytes, int], int]:
    """Python's own search is the quicker for a long text, and takes linear time whatever the data."""
    return bytes.find if len(text) > _LONG_TEXT else find


def count_newlines(data: bytes) -> int:
    """For a long text, this is several times as fast as `count`, which stops at each."""
    return int(stringzilla.bytesum(translate(data, _IS_NEWLINE)))
