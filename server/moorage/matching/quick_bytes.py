"""Methods of `bytes` that StringZilla does many times faster, with the processor's vector instructions."""

from collections.abc import Callable
from typing import Protocol

import stringzilla


class _Search(Protocol):
    def __call__(self, data: bytes, text: bytes, start: int = ..., end: int = ..., /) -> int: ...


find: _Search = stringzilla.find
find_last: _Search = stringzilla.rfind
count: _Search = stringzilla.count
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate
