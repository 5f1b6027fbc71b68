"""ripgrep's pattern syntax as a tree, so that a pattern can be kept within lines and its literals found.

Only the structure is parsed here. Classes are kept as they were written, for `classes.py` to read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from moorage.errors import InvalidInput

MOST_NESTED = 50
ESCAPE = re.compile(r"\\(?:[pPxuU]\{[^}]*\}|b\{[a-z-]+\}|[pP].|x..|u....|U.{8}|.)", re.DOTALL)
_WORD = re.compile(r"\w+", re.ASCII)
_CLASS_START = re.compile(r"\[\^?\]?")
_POSIX_CLASS = re.compile(r"\[:\^?[a-z]+:\]")
_REPEAT = re.compile(r"([*+?])|\{\s*(\d{1,9})\s*(?:(,)\s*(\d{0,9})\s*)?\}")
_GROUP = re.compile(r"\((?:\?P?<[^\W\d][\w.\[\]]*>|\?([imsxuUR]*)(?:-([imsxuUR]+))?([:)])|(?!\?))")
SPACE = re.compile(r"(?:\s|#[^\n]*)*")
CONTROLS = {"a": "\a", "f": "\f", "t": "\t", "n": "\n", "r": "\r", "v": "\v"}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LOOK_AROUND = {"(?=": "look-ahead", "(?!": "look-ahead", "(?<=": "look-behind", "(?<!": "look-behind"}
LITERAL_ADVICE = "To search for the text as it is, pass literal=true."


@dataclass(frozen=True)
class Char:
    char: str
    any_case: bool


@dataclass(frozen=True)
class Class:
    text: str
    """As it was written."""
    any_case: bool = False
    unicode: bool = True
    """If not, it matches one byte."""
    verbose: bool = False
    """Whether spaces and comments in it are passed over."""
    within_line: bool = False


class Place(Enum):
    """Each value is how it is written."""

    TEXT_START = r"\A"
    TEXT_END = r"\z"
    LINE_START = "^"
    LINE_END = "$"
    WORD_EDGE = r"\b"
    NO_WORD_EDGE = r"\B"
    WORD_START = r"\b{start}"
    WORD_END = r"\b{end}"
    NO_WORD_BEFORE = r"\b{start-half}"
    NO_WORD_AFTER = r"\b{end-half}"


LINE_PLACES = frozenset([Place.LINE_START, Place.LINE_END])
TEXT_PLACES = frozenset([Place.TEXT_START, Place.TEXT_END])
_PLACES = {place.value: place for place in Place} | {r"\<": Place.WORD_START, r"\>": Place.WORD_END}


@dataclass(frozen=True)
class Assertion:
    place: Place
    unicode: bool = True


@dataclass(frozen=True)
class Repeat:
    node: "Node"
    least: int
    most: int | None
    lazy: bool


@dataclass(frozen=True)
class Sequence:
    nodes: "tuple[Node, ...]"
    is_captured: bool = False
    """Whether it is a group that a replacement can refer to. A search has none."""


@dataclass(frozen=True)
class Choice:
    nodes: "tuple[Node, ...]"


Leaf = Char | Class | Assertion
Node = Leaf | Repeat | Sequence | Choice


def leaves(node: Node) -> Iterator[Leaf]:
    match node:
        case Sequence(nodes) | Choice(nodes):
            for part in nodes:
                yield from leaves(part)
        case Repeat(inner):
            yield from leaves(inner)
        case _:
            yield node


def parse(pattern: str, *, literal: bool = False, ignore_case: bool = False, multiline: bool = False) -> Node:
    parser = _Parser(pattern, multiline)
    flags = set("mui" if ignore_case else "mu")
    if literal:
        return Sequence(tuple(parser.char(char, flags) for char in pattern))
    return parser.whole(flags)


def parse_with_groups(pattern: str) -> tuple[Node, list[str]]:
    """A pattern that may span lines, and the name of each of its capturing groups, which is empty if it has none."""
    groups: list[str] = []
    return _Parser(pattern, True, groups).whole(set("mu")), groups


_char = lru_cache(maxsize=512)(Char)  # Making one is slow, as it is frozen.


def _flattened(node: Node) -> "tuple[Node, ...]":
    return node.nodes if isinstance(node, Sequence) and not node.is_captured else (node,)


class _Parser:
    def __init__(self, pattern: str, multiline: bool, groups: list[str] | None = None) -> None:
        """If `groups` is given, groups capture, and their names are added to it."""
        self._pattern, self._multiline, self._groups, self.at = pattern, multiline, groups, 0

    def whole(self, flags: set[str]) -> Node:
        node = self.choice(flags, 0)
        if self.at < len(self._pattern):
            raise self.error("a ) that closes nothing")
        return node

    def error(self, found: str, advice: str = LITERAL_ADVICE) -> InvalidInput:
        return InvalidInput(f"The pattern has {found}. {advice}")

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._pattern, self.at):
            self.at = found.end()
        return found

    def _skip(self, char: str) -> bool:
        found = self._pattern.startswith(char, self.at)
        self.at += found
        return found

    def choice(self, flags: set[str], depth: int) -> Node:
        branches = [self._sequence(flags, depth)]
        while self._skip("|"):
            branches.append(self._sequence(flags, depth))
        return Choice(tuple(branches)) if len(branches) > 1 else branches[0]

    def _sequence(self, flags: set[str], depth: int) -> Sequence:
        nodes: list[Node] = []
        stacked = 0
        while True:
            if "x" in flags:
                self._take(SPACE)
            char = self._pattern[self.at : self.at + 1]
            if char in "|)":
                inner = [part for node in nodes for part in _flattened(node)]
                return Sequence(tuple(inner))
            stacked = stacked + 1 if char in "*+?{" else 0
            if depth + stacked > MOST_NESTED:
                raise self.error(f"more than {MOST_NESTED} levels of nesting", "Simplify it.")
            if stacked:
                nodes.append(self._repeat(nodes, flags))
            elif word := self._take(_WORD):
                nodes += [self.char(letter, flags) for letter in word[0]]
            elif char != "(":
                nodes.append(self._atom(char, flags))
            elif group := self._group(flags, depth):
                nodes.append(group)

    def _repeat(self, nodes: list[Node], flags: set[str]) -> Repeat:
        found = self._take(_REPEAT)
        if not found:
            raise self.error(
                "a { that begins no count such as {2,5}", f"Write \\{{ for the character. {LITERAL_ADVICE}"
            )
        if not nodes:
            raise self.error(f"a {found[0]} with nothing before it to repeat")
        sign, low, comma, high = found.groups()
        if sign:
            least, most = _COUNTS[sign]
        else:
            least, most = int(low), None if comma and not high else int(high or low)
        return Repeat(nodes.pop(), least, most, self._skip("?") != ("U" in flags))

    def _group(self, flags: set[str], depth: int) -> Node | None:
        for opening, name in _LOOK_AROUND.items():
            if self._pattern.startswith(opening, self.at):
                raise self.error(f"{name}, {opening}…), which is not supported", "Match that text itself instead.")
        found = self._take(_GROUP)
        if not found:
            raise self.error(f"a kind of group that is not supported, {self._pattern[self.at : self.at + 4]}…")
        inner = flags if found[3] == ")" else set(flags)  # Flags without a body last until the enclosing group ends.
        inner.update(found[1] or "")
        inner.difference_update(found[2] or "")
        if found[3] == ")":
            return None
        is_captured = False
        if self._groups is not None and not found[3]:
            is_captured = True
            self._groups.append(found[0].partition("<")[2].removesuffix(">"))
        node = self.choice(inner, depth + 1)
        if not self._skip(")"):
            raise self.error("a ( that is never closed", f"Write \\( for the character. {LITERAL_ADVICE}")
        return Sequence((node,), is_captured=True) if is_captured else node

    def _atom(self, char: str, flags: set[str]) -> Node:
        if char == "[":
            return self._class(self._bracketed(), flags)
        if char == "\\":
            found = self._take(ESCAPE)
            if not found:
                raise self.error("a backslash at its end")
            return self._escaped(found[0], flags)
        self.at += 1
        if char == ".":
            return self._class(r"[\n[^\n]]" if "s" in flags else r"[^\r\n]", flags - {"i", "x"})
        if char in "^$":
            return self._edge(is_start=char == "^", of_text="m" not in flags)
        return self.char(char, flags)

    def _edge(self, *, is_start: bool, of_text: bool) -> Assertion:
        if of_text and self._multiline:
            return Assertion(Place.TEXT_START if is_start else Place.TEXT_END)
        return Assertion(Place.LINE_START if is_start else Place.LINE_END)

    def _bracketed(self) -> str:
        start, depth = self.at, 0
        while self.at < len(self._pattern):
            if (depth and self._take(_POSIX_CLASS)) or self._take(ESCAPE):
                continue
            if self._take(_CLASS_START):
                depth += 1
                continue
            depth -= self._pattern[self.at] == "]"
            self.at += 1
            if not depth:
                return self._pattern[start : self.at]
        raise self.error("a [ that is never closed", f"Write \\[ for the character. {LITERAL_ADVICE}")

    def _escaped(self, text: str, flags: set[str]) -> Node:
        kind = text[1]
        if kind in "123456789k":
            raise self.error(f"a backreference, {text}, which is not supported", "Spell the repeated text out.")
        if kind in "Az":
            return self._edge(is_start=kind == "A", of_text=True)
        if text in _PLACES:
            return Assertion(_PLACES[text], "u" in flags)
        if kind in CONTROLS:
            return self.char(CONTROLS[kind], flags)
        if kind in "xuU" and re.fullmatch("[0-9a-fA-F]+", digits := text[2:].strip("{}")):
            code = int(digits, 16)
            if code < 0x80 or ("u" in flags and code < 0xD800):
                return self.char(chr(code), flags)
        return self._class(text, flags) if kind.isalnum() else self.char(kind, flags)

    def _class(self, text: str, flags: set[str]) -> Class:
        return Class(text, "i" in flags, "u" in flags, "x" in flags, within_line=not self._multiline)

    def char(self, char: str, flags: set[str]) -> Node:
        if char == "\n" and not self._multiline:
            raise self.error("a newline, but lines are searched one at a time", "Pass multiline=true.")
        if "\ud800" <= char <= "\udfff":
            raise self.error("a byte that is not valid text", "Pass the file's encoding, and the character itself.")
        if "i" in flags and "u" not in flags and char.isascii() and char.isalpha():
            return Class(f"[{char.lower()}{char.upper()}]")
        if "u" not in flags and not char.isascii():
            return Sequence(tuple(Class(rf"\x{byte:x}", unicode=False) for byte in char.encode()))
        return _char(char, "i" in flags and "u" in flags)
