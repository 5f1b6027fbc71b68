"""The one exact regex engine: RE2, which runs in linear time. It is given bytes."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, Protocol

import re2

from moorage.errors import InvalidInput

_MOST_MEMORY = 64 * 1024 * 1024  # For one regex. It is taken only as it is needed.
_SHORT_TEXT = 4096
_NO_WORD = re.compile(r"\W")

Test = Callable[[bytes], bool]


class Match(Protocol):
    def span(self) -> tuple[int, int]: ...
    def group(self) -> bytes: ...
    def groups(self, default: bytes) -> tuple[bytes, ...]: ...


@cache
def _options(is_utf8: bool, captures: bool) -> Any:
    options = re2.Options()
    options.encoding = options.Encoding.UTF8 if is_utf8 else options.Encoding.LATIN1
    options.max_mem, options.never_capture, options.log_errors = _MOST_MEMORY, not captures, False
    return options


class Regex:
    def __init__(self, pattern: str, *, is_utf8: bool, captures: bool = False) -> None:
        try:
            compiled = re2.compile(pattern.encode(), _options(is_utf8, captures))
        except re2.error as error:
            raise InvalidInput(error.args[0].decode(errors="replace").partition(":")[0]) from None
        self.search: Callable[[bytes, int, int], Match | None] = compiled.search
        """The first match between two offsets."""
        self.group_count: int = compiled.groups
        self.matches: Callable[[bytes], Iterator[Match]] = compiled.finditer

    def is_match(self, data: bytes) -> bool:
        return self.search(data, 0, len(data)) is not None

    def find_all(self, data: bytes) -> list[bytes]:
        return [match.group() for match in self.matches(data)]


@lru_cache(maxsize=128)
def compile_regex(pattern: str, *, is_utf8: bool = True, captures: bool = False) -> Regex:
    """`pattern` is in RE2's syntax. Unless `is_utf8`, each of its characters stands for one byte."""
    return Regex(pattern, is_utf8=is_utf8, captures=captures)


@lru_cache(maxsize=128)
def compile_test(pattern: str, *, is_utf8: bool = True) -> Test:
    """`Regex.is_match` for many short texts, such as paths and lines. A set of one regex costs a third per call."""
    regexes = re2.Set.SearchSet(_options(is_utf8, False))
    try:
        regexes.Add(pattern.encode())
        regexes.Compile()
    except re2.error:  # A set gives no reason, and needs more memory than a regex does.
        return compile_regex(pattern, is_utf8=is_utf8).is_match
    matching = regexes.Match

    def is_match(data: bytes) -> bool:
        if len(data) > _SHORT_TEXT:  # A set reads on past a match.
            return compile_regex(pattern, is_utf8=is_utf8).is_match(data)
        return matching(data) is not None

    return is_match


def escape(text: str) -> str:
    """A regex for just this text, in RE2's syntax and in ripgrep's."""
    return _NO_WORD.sub(lambda found: f"\\x{{{ord(found[0]):x}}}", text)
