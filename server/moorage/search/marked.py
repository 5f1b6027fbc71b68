r"""Matching in text where RE2 by itself would not give ripgrep's answer.

RE2's `\b` knows only ASCII, its `^` and `$` only LF, and it has no `\<`. So a mark is put between every two
characters, which says what kind of character stands on each side, and an assertion becomes a class of marks. Each
mark is repeated as often as the pattern can have assertions in a row. Marks, and bytes that are not UTF-8, are written
as surrogates, which no text holds and no class matches.
"""

import io
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import chain, pairwise, product

from moorage.errors import InvalidInput
from moorage.matching.characters import LAST_CODE, between, class_regex, set_of
from moorage.matching.engine import Match, compile_regex
from moorage.search.classes import byte_members, unicode_members
from moorage.search.rendering import NATIVE_PLACES, cases_of, render
from moorage.search.syntax import Assertion, Char, Choice, Leaf, Node, Place, Repeat, Sequence

_MOST_IN_A_ROW = 16
_MARK_START = b"\xed\xa0"  # In UTF-8. One more byte follows.
_MARK = re.compile(_MARK_START + b".", re.DOTALL)
_BAD_BYTE_STARTS = (b"\xed\xb2", b"\xed\xb3")
_NEXT_CHARACTER = re.compile(rb"(?:\xed\xa0.)*.[\x80-\xbf]*", re.DOTALL)


class _Side(IntEnum):
    """What stands on one side of a mark."""

    NOTHING, LF, CR, ASCII_WORD, OTHER_WORD, BAD_BYTE, OTHER = range(7)


class _Sides(dict[int, int]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> int:
        self[code] = side = _side_of(chr(code))
        return side


def _side_of(char: str) -> _Side:
    if char in "\r\n":
        return _Side.LF if char == "\n" else _Side.CR
    if char.isascii():
        return _Side.ASCII_WORD if char.isalnum() or char == "_" else _Side.OTHER
    if "\udc80" <= char <= "\udcff":
        return _Side.BAD_BYTE
    import regex  # Its `\w` is Unicode's, as ripgrep's is. That of `re` lacks combining marks.

    return _Side.OTHER_WORD if regex.match(r"\w", char) else _Side.OTHER


_SIDES = _Sides()
_MARKS = {sides: chr(0xD800 + number) for number, sides in enumerate(product(_Side, repeat=2))}
_ANY_MARKS = class_regex(between(0xD800, 0xD83F)) + "*"


def _holds(assertion: Assertion, before: _Side, after: _Side) -> bool:
    words = (_Side.ASCII_WORD, _Side.OTHER_WORD) if assertion.unicode else (_Side.ASCII_WORD,)
    word_before, word_after = before in words, after in words
    bad_before, bad_after = (assertion.unicode and side is _Side.BAD_BYTE for side in (before, after))
    line_ends, is_within_crlf = (_Side.NOTHING, _Side.LF, _Side.CR), (before, after) == (_Side.CR, _Side.LF)
    return {
        Place.TEXT_START: before is _Side.NOTHING,
        Place.TEXT_END: after is _Side.NOTHING,
        Place.LINE_START: before in line_ends and not is_within_crlf,
        Place.LINE_END: after in line_ends and not is_within_crlf,
        Place.WORD_EDGE: word_before != word_after,
        Place.NO_WORD_EDGE: word_before == word_after and not bad_before and not bad_after,
        Place.WORD_START: word_after and not word_before,
        Place.WORD_END: word_before and not word_after,
        Place.NO_WORD_BEFORE: not word_before and not bad_before,
        Place.NO_WORD_AFTER: not word_after and not bad_after,
    }[assertion.place]


def most_assertions_in_a_row(tree: Node) -> int:
    """How many a match may have to pass with no character between them."""
    known: dict[tuple[int, int], int] = {}

    def after(node: Node, before: int) -> int:
        """How long such a row can be at the end of `node`, given its length at the start."""
        if (id(node), before) not in known:
            known[id(node), before] = _row_after(node, before, after)
        if known[id(node), before] > _MOST_IN_A_ROW:
            raise InvalidInput(f"it has more than {_MOST_IN_A_ROW} assertions in a row")
        return known[id(node), before]

    after(tree, 0)
    return max(known.values())


def _row_after(node: Node, row: int, after: Callable[[Node, int], int]) -> int:
    match node:
        case Assertion():
            return row + 1
        case Choice(nodes):
            return max(after(branch, row) for branch in nodes)
        case Sequence(nodes):
            for part in nodes:
                row = after(part, row)
            return row
        case Repeat(inner, least):
            for _ in range(min(max(least, 2), _MOST_IN_A_ROW + 1)):
                row = max(row, after(inner, row))
            return row
    return 0


class MarkedRegex:
    def __init__(
        self,
        tree: Node,
        *,
        reads_bytes: bool,
        needs_marks: bool = True,
        captures: bool = False,
        last_code: int = LAST_CODE,
    ) -> None:
        """With `reads_bytes`, each byte counts as a character. Without `needs_marks`, RE2 tests the assertions.

        It is for text with no character beyond `last_code`. The lower that is, the quicker it is to make.
        """
        self.last_code = last_code
        self._encoding = "latin-1" if reads_bytes else "utf-8"
        self._copies = most_assertions_in_a_row(tree) if needs_marks else 0
        self._marks = {(int(before), int(after)): mark * self._copies for (before, after), mark in _MARKS.items()}
        regex = compile_regex(render(tree, self._leaf).regex, captures=captures)
        self._search, self.group_count = regex.search, regex.group_count

    def _leaf(self, node: Leaf) -> str:
        if isinstance(node, Assertion) and not self._copies:
            return NATIVE_PLACES[node.place]
        if isinstance(node, Assertion):
            return class_regex(set_of(mark for sides, mark in _MARKS.items() if _holds(node, *sides)))
        if isinstance(node, Char):
            members = "".join(rf"\x{{{ord(case):x}}}" for case in (cases_of(node.char) if node.any_case else node.char))
            regex = f"[{members}]"
        else:
            regex = class_regex(unicode_members(node, self.last_code) if node.unicode else byte_members(node))
        return _ANY_MARKS + regex if self._copies else regex

    def is_match(self, data: bytes) -> bool:
        marked = self._prepared(data)
        return self._search(marked, 0, len(marked)) is not None

    def spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Where in `data` each match starts and ends."""
        return ((start, end) for start, end, _ in self._found(data))

    def matches(self, data: bytes) -> Iterator[tuple[int, int, list[bytes]]]:
        """`spans`, each with the text of the match and then that of its groups."""
        for start, end, found in self._found(data):
            groups = (_MARK.sub(b"", group).decode("utf-8", "surrogatepass") for group in found.groups(b""))
            yield start, end, [data[start:end], *(group.encode(self._encoding, "surrogateescape") for group in groups)]

    def _found(self, data: bytes) -> Iterator[tuple[int, int, Match]]:
        marked = self._prepared(data)
        position = passed = offset = 0
        while found := self._search(marked, position, len(marked)):
            first, position = found.span()
            start = offset + self._size_unmarked(marked[passed:first])
            offset = start + self._size_unmarked(marked[first:position])
            yield start, offset, found
            passed = position
            if offset > start:
                while marked.endswith(_MARK_START, 0, position - 1):  # The next match may need these marks too.
                    passed = position = position - 3
            elif offset < len(data) and (character := _NEXT_CHARACTER.match(marked, position)):
                position = character.end()
            else:
                return

    def _prepared(self, data: bytes) -> bytes:
        return self._marked(data.decode(self._encoding, "surrogateescape")).encode("utf-8", "surrogatepass")

    def _marked(self, text: str) -> str:
        if not self._copies:
            return text
        sides = b"\0" + text.translate(_SIDES).encode() + b"\0"
        marks = map(self._marks.__getitem__, pairwise(sides))
        marked = io.StringIO()
        marked.writelines(map(str.__add__, marks, chain(text, [""])))
        return marked.getvalue()

    def _size_unmarked(self, marked: bytes) -> int:
        marks = marked.count(_MARK_START)
        if self._encoding == "latin-1":
            return len(marked.decode("utf-8", "surrogatepass")) - marks
        return len(marked) - 3 * marks - 2 * sum(map(marked.count, _BAD_BYTE_STARTS))
