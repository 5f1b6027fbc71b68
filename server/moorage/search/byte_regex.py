"""One form of a pattern as a regex over bytes."""

from collections.abc import Collection
from functools import cached_property

from moorage.matching.engine import Match, Regex, Test, compile_regex, compile_test
from moorage.quick_bytes import count_newlines, find
from moorage.search.rendering import render_for_bytes
from moorage.search.syntax import Node, Place

_SURELY_COMPILES = 1000


class ByteRegex:
    """The methods about lines are for a pattern that can't match a newline."""

    def __init__(self, tree: Node, places: Collection[Place]) -> None:
        """Refuses what the engine can't take. Many searches never need the engine, so compiling is put off."""
        self._source, size, _ = render_for_bytes(tree, places)
        if size > _SURELY_COMPILES:
            compile_regex(self._source, is_utf8=False)

    @cached_property
    def is_match(self) -> Test:
        return compile_test(self._source, is_utf8=False)

    def search(self, data: bytes, start: int = 0) -> Match | None:
        return compile_regex(self._source, is_utf8=False).search(data, start, len(data))

    def line_ends(self, data: bytes) -> list[int]:
        """Where each matching line ends."""
        if data and not data.endswith(b"\n"):
            data += b"\n"
        ends = []
        for found in self._matching_lines.matches(data):
            start, stop = found.span()
            while start < stop:
                ends.append(end := find(data, b"\n", start))
                start = end + 1
        return ends

    def line_numbers(self, data: bytes) -> list[int]:
        """Those of the matching lines, from 0. The last line must have its newline."""
        numbers, number, position = list[int](), 0, 0
        for found in self._matching_lines.matches(data):
            start, stop = found.span()
            first = number + count_newlines(data, position, start)
            number, position = first + count_newlines(data, start, stop), stop
            numbers += range(first, number)
        return numbers

    @cached_property
    def _matching_lines(self) -> Regex:
        """It takes all matching lines that follow one another, since each call of the engine is costly."""
        rest_of_line = rf"(?:{self._source})[^\n]*\n"
        return compile_regex(rf"{rest_of_line}(?:[^\n]*?{rest_of_line})*", is_utf8=False)
