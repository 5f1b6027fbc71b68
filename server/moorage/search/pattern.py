"""A search pattern, and the lines of a block of text that it matches.

A prefilter picks the lines that can match, or else a loose form of the regex does, and those are then judged.
Most lines are plain: ASCII, and without CR. For those a regex over bytes gives ripgrep's answer.
"""

import time
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, compress
from operator import ne

from moorage.errors import InvalidInput, Unavailable
from moorage.matching.characters import last_code_for
from moorage.quick_bytes import find_last
from moorage.search import syntax
from moorage.search.byte_regex import ByteRegex
from moorage.search.classes import byte_members, may_leave_ascii
from moorage.search.content import ends_of_lines_at
from moorage.search.in_a_row import matches_in_a_row
from moorage.search.marked import MarkedRegex, most_assertions_in_a_row
from moorage.search.prefilter import Prefilter, is_plain_text, prefilter_of_literals, prefilter_with_classes
from moorage.search.rendering import NATIVE_PLACES
from moorage.search.syntax import LINE_PLACES, TEXT_PLACES, Assertion, Char, Class, Leaf, Node, Place
from moorage.search.widening import widened

_SECONDS_ON_A_LINE = 5
_BYTES_FOR_A_LINE = 250  # The engine scans as many in the time that it takes to find one line and judge it.
_FEW_LINES = 24
_MOST_BYTES_LOST = 200_000


class Pattern:
    def __init__(self, text: str, *, literal: bool = False, ignore_case: bool = False, multiline: bool = False) -> None:
        self.multiline = multiline
        self._made_from = (text, literal, ignore_case, multiline)
        self.tree = syntax.parse(text, literal=literal, ignore_case=ignore_case, multiline=multiline)
        self._regexes: dict[tuple[frozenset[Place], bool], ByteRegex] = {}
        self._marked: dict[tuple[int, bool], MarkedRegex] = {}
        self._is_plain_text = is_plain_text(self.tree)
        self._by_classes: dict[bool, Prefilter | None] = {}
        self._bytes_saved = 0
        try:
            self._study(list(syntax.leaves(self.tree)))
            self._native_places = self._places.intersection(NATIVE_PLACES)
            if not self._is_plain_text:
                self._regex(self._native_places, is_widened=False)  # Refuses what the engine can't take.
            self._by_literals = prefilter_of_literals(self.tree, however_common=self._is_plain_text)
        except InvalidInput as error:
            raise InvalidInput(f"The pattern is not valid: {error}. {syntax.LITERAL_ADVICE}") from None

    def _study(self, leaves: list[Leaf]) -> None:
        assertions = [leaf for leaf in leaves if isinstance(leaf, Assertion)]
        if assertions:
            most_assertions_in_a_row(self.tree)  # Refuses too many.
        self._places = frozenset(assertion.place for assertion in assertions)
        self._has_line_places = bool(self._places & LINE_PLACES)
        self._has_native_places_only = self._places <= NATIVE_PLACES.keys()
        self._unicode_places = {one.place for one in assertions if one.unicode} - LINE_PLACES - TEXT_PLACES
        classes = {leaf for leaf in leaves if isinstance(leaf, Class)}
        wide = list(filter(may_leave_ascii, classes))
        self._has_unicode_classes = any(leaf.unicode for leaf in wide)
        self._needs_unicode = bool(self._unicode_places) or self._has_unicode_classes
        self._reads_bytes = any(not leaf.unicode for leaf in wide)
        chars = "".join([leaf.char for leaf in leaves if isinstance(leaf, Char)])
        if self._reads_bytes and (self._needs_unicode or not chars.isascii()):
            raise InvalidInput("it matches both single bytes and Unicode characters; put (?-u) before all of it")

        def can_match(char: str) -> bool:
            return char in chars or any(byte_members(one) >> ord(char) & 1 for one in classes)

        self._matches_cr = can_match("\r")
        self.spans_lines = bool(self._places & TEXT_PLACES) or can_match("\n")
        """Whether a line's neighbours can decide if it matches."""

    def __reduce__(self) -> tuple[object, ...]:
        return _remade, self._made_from

    def may_match(self, data: bytes) -> bool:
        """A quick test that is never false for a block with a match."""
        if prefilter := self._prefilter_for(data):
            return prefilter.finds_any(data)
        regex, text = self._regex_for(data)
        return regex.search(text) is not None

    def count(self, data: bytes) -> int:
        return sum(1 for _ in self._lines_of_spans(data)) if self.spans_lines else len(self.line_ends(data))

    def lines(self, data: bytes) -> Iterator[tuple[int, int, int | None]]:
        """The start and end of each matching line, and where in `data` its match starts, if that is known."""
        if self.spans_lines:
            return self._lines_of_spans(data)
        return ((data.rfind(b"\n", 0, end) + 1, end, None) for end in self.line_ends(data))

    def line_ends(self, data: bytes) -> list[int]:
        """Where each matching line ends. This is for a pattern that does not span lines."""
        if not (prefilter := self._prefilter_for(data)):
            regex, text = self._regex_for(data)
            ends = regex.line_ends(text)
            if self._is_plain(data):
                return ends
            return self._those_that_match(data, ends if text is data else ends_of_lines_at(data, ends))
        ends = prefilter.line_ends(data)
        if self._is_plain_text:
            return ends
        self._bytes_saved += len(data) - len(ends) * _BYTES_FOR_A_LINE
        return self._those_that_match(data, ends) if ends else ends

    def match_start(self, line: bytes) -> int | None:
        """Where a match starts in one line."""
        if not self._matches_cr:
            line = line.removesuffix(b"\r")
        if (start := self._plain_match_start(line)) is not None or not self._may_match_as_unicode(line):
            return start
        return next((start for start, _ in self._marked_for(line, self.tree).spans(line)), None)

    def _those_that_match(self, data: bytes, ends: list[int]) -> list[int]:
        lines = [data[find_last(data, b"\n", 0, end) + 1 : end] for end in ends]
        joined = b"\n".join([*lines, b""])
        if not self._matches_cr and b"\r" in joined:
            joined = joined.replace(b"\r\n", b"\n")
            lines = joined.split(b"\n")[:-1]
        numbers = self._plain_matches(lines, joined) if self._has_native_places_only else []
        if not self._is_plain(joined):
            numbers = self._corrected(numbers, lines)
        return [ends[number] for number in numbers]

    def _plain_matches(self, lines: list[bytes], joined: bytes) -> list[int]:
        """The numbers of the lines that the plain form matches."""
        verdicts = list(map(self._plain.is_match, lines[:_FEW_LINES]))
        changes = sum(map(ne, verdicts, verdicts[1:]))
        # The regex for many lines takes time to make, and a call of it for each row of matching lines.
        if len(lines) > 2 * _FEW_LINES and changes <= _FEW_LINES // 8:
            return self._plain.line_numbers(joined)
        return list(compress(range(len(lines)), chain(verdicts, map(self._plain.is_match, lines[_FEW_LINES:]))))

    def _corrected(self, plain_matches: list[int], lines: list[bytes]) -> list[int]:
        """The numbers of the lines that match, where some are not plain."""
        sure = set(plain_matches)
        if self._unicode_places:
            sure = {n for n in sure if lines[n].isascii() or self._plain_match_start(lines[n]) is not None}
        doubtful = [n for n, line in enumerate(lines) if n not in sure and self._may_match_as_unicode(line)]
        if doubtful:
            is_match = self._marked_for(b"".join([lines[n] for n in doubtful]), self.tree).is_match
            sure.update(n for n in doubtful if is_match(lines[n]))
        return sorted(sure)

    def _plain_match_start(self, line: bytes) -> int | None:
        """Of the plain form's first match, if that is surely a match of the pattern."""
        if self._has_native_places_only and (found := self._plain.search(line)):
            start, end = found.span()
            if not self._unicode_places or line[max(0, start - 1) : end + 1].isascii():
                return start
        return None

    def _may_match_as_unicode(self, line: bytes) -> bool:
        """The Unicode form is slow to make and to run, so it is left for the lines that the others can't decide."""
        if self._is_plain(line):
            return False
        regex, text = self._regex_for(line)
        return regex.is_match(text)

    def _is_plain(self, data: bytes) -> bool:
        if self._needs_unicode and not data.isascii():
            return False
        return self._has_native_places_only and not (self._has_line_places and b"\r" in data)

    def _prefilter_for(self, data: bytes) -> Prefilter | None:
        """None if there is none, or once it has found so many places in vain that the engine alone is quicker."""
        if self._bytes_saved < -_MOST_BYTES_LOST:
            return None
        if self._by_literals:
            return self._by_literals
        is_widened = self._has_unicode_classes and not data.isascii()
        if is_widened not in self._by_classes:
            self._by_classes[is_widened] = prefilter_with_classes(self._widened if is_widened else self.tree)
        return self._by_classes[is_widened]

    def _regex_for(self, data: bytes) -> tuple[ByteRegex, bytes]:
        """One that misses no match in `data`, and the text to give it, which has the same length."""
        places, is_widened = self._native_places, self._needs_unicode and not data.isascii()
        if self._has_line_places and b"\r" in data:
            if self._matches_cr or self.spans_lines:
                places -= LINE_PLACES
            else:
                data = data.replace(b"\r", b"\n")
        return self._regex(places, is_widened=is_widened), data

    def _regex(self, places: frozenset[Place], *, is_widened: bool) -> ByteRegex:
        if (places, is_widened) not in self._regexes:
            self._regexes[places, is_widened] = ByteRegex(self._widened if is_widened else self.tree, places)
        return self._regexes[places, is_widened]

    @cached_property
    def _widened(self) -> Node:
        return widened(self.tree)

    @cached_property
    def _plain(self) -> ByteRegex:
        return self._regex(self._native_places, is_widened=False)

    def _marked_for(self, data: bytes, tree: Node) -> MarkedRegex:
        needs_marks = not self._places <= LINE_PLACES | TEXT_PLACES or (self._has_line_places and b"\r" in data)
        marked, last_code = self._marked.get((id(tree), needs_marks)), last_code_for(data)
        if marked is None or marked.last_code < last_code:
            marked = MarkedRegex(tree, reads_bytes=self._reads_bytes, needs_marks=needs_marks, last_code=last_code)
            self._marked[id(tree), needs_marks] = marked
        return marked

    @cached_property
    def _in_a_row(self) -> Node:
        return matches_in_a_row(self.tree, reads_bytes=self._reads_bytes)

    @cached_property
    def _plain_in_a_row(self) -> ByteRegex:
        return ByteRegex(self._in_a_row, self._native_places)

    def _spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """One span may stand for several matches, if it has no line that they don't touch."""
        if not self._is_plain(data):
            yield from self._marked_for(data, self._in_a_row).spans(data)
            return
        position = 0
        while position <= len(data) and (found := self._plain_in_a_row.search(data, position)):
            start, stop = found.span()
            yield start, stop
            position = stop + (stop == start)

    def _lines_of_spans(self, data: bytes) -> Iterator[tuple[int, int, int]]:
        if not self.may_match(data):
            return
        unreported, reached, deadline, size = 0, -1, 0.0, len(data)
        for at, stop in self._spans(data):
            start = max(unreported, data.rfind(b"\n", unreported, at) + 1)
            while start < size and start <= max(at, stop - 1):
                end = data.find(b"\n", start)
                end = size if end < 0 else end
                yield start, end, max(start, at)
                unreported = start = end + 1
            if unreported >= size:
                return
            if unreported != reached:
                reached, deadline = unreported, time.monotonic() + _SECONDS_ON_A_LINE
            elif time.monotonic() > deadline:  # Each of many matches may look ahead to the end of a long line.
                raise Unavailable("The pattern takes too long on one line. Make it less greedy, or drop multiline.")


@lru_cache(maxsize=4)  # A worker is sent the pattern with each batch of files.
def _remade(text: str, literal: bool, ignore_case: bool, multiline: bool) -> Pattern:
    return Pattern(text, literal=literal, ignore_case=ignore_case, multiline=multiline)
