r"""Finding the few places where a pattern can match, many times faster than the regex engine would.

Every match holds some runs of characters and classes, such as `_probe(` for `\w+_probe\(`. The most telling one is
looked for as plain text. If it has classes, all bytes of a class are first turned into one, in the text and in the run:
for `\d{4}-\d{2}` that is a search for `0000-00`.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from math import log2
from typing import NamedTuple

from moorage.matching.characters import ASCII, ranges_of, set_of
from moorage.matching.quick_bytes import find, translate
from moorage.search.classes import byte_members
from moorage.search.rendering import cases_of
from moorage.search.syntax import Assertion, Char, Choice, Class, Leaf, Node, Place, Repeat, Sequence, leaves

_LONGEST_RUN = 256
_RARE_LENGTH = 4
_LONG_TEXT = 64
_MOST_TEXTS = 32  # Each takes a pass over the data, and so many take as long as the engine's one.
_LOWER_CASE = bytes(range(256)).lower()
_LINE_ENDS = set_of("\r\n")
_LEAST_RARITY = 9.0
_RARITY_OF_ANY_BYTE = 0.1  # Even a run of `.` is rare if it is long, as lines are short.
_RARE_ENOUGH = 28.0
_SHARE_BEYOND_ASCII = 1 / 8  # In code, all such bytes together are rarer than a single letter.
_Run = tuple[int, ...]
"""For each of its places, the set of bytes that can stand there."""


class _Runs(NamedTuple):
    """Every match holds one of these."""

    runs: tuple[_Run, ...]
    classes: dict[int, int]
    """For each set of bytes in the runs, its union with all that overlap it."""

    @property
    def rarity(self) -> float:
        """A rough guess, in bits."""
        bits = {
            members: max(_RARITY_OF_ANY_BYTE, 7 - log2((merged & ASCII).bit_count() or _SHARE_BEYOND_ASCII))
            for members, merged in self.classes.items()
        }
        return min(sum(map(bits.__getitem__, run)) for run in self.runs) - log2(len(self.runs))


class Prefilter:
    def __init__(self, texts: Iterable[bytes], table: bytes | None = None) -> None:
        """It looks for `texts`, after it has translated both them and the data by `table`."""
        self._table = table
        self._texts = list({text.translate(table) for text in texts})

    def finds_any(self, data: bytes) -> bool:
        searched = self._translated(data)
        return any(_finder_for(text)(searched, text, 0) >= 0 for text in self._texts)

    def line_ends(self, data: bytes) -> list[int]:
        """Where each line that may hold a match ends."""
        searched, ends = self._translated(data), list[int]()
        for text in self._texts:
            find_text, end = _finder_for(text), -1
            while (place := find_text(searched, text, end + 1)) >= 0:
                if (end := find(data, b"\n", place)) < 0:
                    end = len(data)
                ends.append(end)
        return sorted(set(ends)) if len(self._texts) > 1 else ends

    def _translated(self, data: bytes) -> bytes:
        if self._table is None:
            return data
        return translate(data if data.endswith(b"\n") else data + b"\n", self._table)  # A text may end in a line end.


def _finder_for(text: bytes) -> Callable[[bytes, bytes, int], int]:
    """Python's own search is the quicker for a long text, and takes linear time whatever the data."""
    return bytes.find if len(text) > _LONG_TEXT else find


def is_plain_text(node: Node) -> bool:
    """Whether it is a literal text or a choice of such, so that each place of `prefilter_of_literals` is a match."""
    if isinstance(node, Choice):
        return all(map(is_plain_text, node.nodes))
    if not isinstance(node, Sequence) or not node.nodes:
        return False
    return all(isinstance(part, Char) and not part.any_case for part in node.nodes)


def prefilter_of_literals(tree: Node, *, however_common: bool) -> Prefilter | None:
    """The best kind, since it need not translate the data, and holds in any text. None if they are too short."""
    literals = _longest_literals(tree)
    if not literals or len(literals) > _MOST_TEXTS:
        return None
    if min(map(len, literals)) < _RARE_LENGTH and not however_common:
        return None
    texts = ["".join([leaf.char for leaf in literal]).encode() for literal in literals]
    if any_case := [leaf for literal in literals for leaf in literal if leaf.any_case]:
        return Prefilter(texts + _odd_cases(any_case), _LOWER_CASE)
    return Prefilter(texts)


def prefilter_with_classes(tree: Node) -> Prefilter | None:
    """None if it would rule out too little. The Unicode classes of `tree` count only for their ASCII."""
    runs = _best_runs(tree)
    if runs is None or runs.rarity < _LEAST_RARITY or len(runs.runs) > _MOST_TEXTS:
        return None
    table = bytearray(range(256))
    for merged in set(runs.classes.values()):
        for codes in ranges_of(merged):
            table[codes.start : codes.stop] = bytes([merged.bit_length() - 1]) * len(codes)
    texts = [bytes(members.bit_length() - 1 for members in run) for run in runs.runs] + _odd_cases(leaves(tree))
    return Prefilter(texts, None if table == bytearray(range(256)) else bytes(table))


def _odd_cases(leaves: Iterable[Leaf]) -> list[bytes]:
    """The cases of ASCII letters that lie outside ASCII, such as the Kelvin sign. Any line with one is a place."""
    chars = {leaf.char for leaf in leaves if isinstance(leaf, Char) and leaf.any_case and leaf.char.isascii()}
    return [case.encode() for char in chars for case in cases_of(char) if not case.isascii()]


def _longest_literals(node: Node) -> list[list[Char]]:
    """Every match holds one of these. Empty if no such list is known."""
    match node:
        case Choice(nodes):
            branches = list(map(_longest_literals, nodes))
            return [literal for branch in branches for literal in branch] if all(branches) else []
        case Repeat(inner, least) if least:
            return _longest_literals(inner)
        case Sequence(nodes):
            options, literal = [], list[Char]()
            for part in nodes:
                if isinstance(part, Char) and (not part.any_case or part.char.isascii()):
                    literal.append(part)
                else:
                    options += [[literal], _longest_literals(part)]
                    literal = []
            found = [option for option in [*options, [literal]] if option and all(option)]
            return max(found, key=lambda option: min(map(len, option)), default=[])
    return []


def _best_runs(node: Node) -> _Runs | None:
    if isinstance(node, Choice):
        branches = list(filter(None, map(_best_runs, node.nodes)))
        return _merged(*(run for one in branches for run in one.runs)) if len(branches) == len(node.nodes) else None
    options = _options(node.nodes if isinstance(node, Sequence) else (node,))
    return max(options, key=_worth, default=None)


def _worth(runs: _Runs) -> tuple[float, bool, float]:
    """Of those that are rare enough, plain text is best, as the data need not be translated for it."""
    rarity = runs.rarity
    return min(rarity, _RARE_ENOUGH), all(members.bit_count() == 1 for members in runs.classes), rarity


def _options(nodes: tuple[Node, ...]) -> Iterator[_Runs]:
    runs: list[list[int]] = [[]]
    for node in nodes:
        inner, least, most = (node.node, node.least, node.most) if isinstance(node, Repeat) else (node, 1, 1)
        if isinstance(node, Assertion) and node.place is Place.LINE_END:
            runs[-1].append(_LINE_ENDS)
            runs.append([])  # The line end is looked at, but not taken.
        elif (places := _places_of(inner)) is None:
            runs.append([])
            if least and isinstance(inner, Sequence | Choice | Repeat) and (found := _best_runs(inner)):
                yield found
        elif least == most and least <= _LONGEST_RUN:
            runs[-1] += places * least
        else:  # `ab+c` holds `ab` and `bc`.
            repeated = places * min(least, _LONGEST_RUN)
            runs[-1] += repeated
            runs.append(repeated)
    for run in (run[:_LONGEST_RUN] for run in runs if run):
        # A part is better than the whole if it has no class, or keeps a wide class from swallowing the others.
        parts = groupby(run, key=lambda members: members if members.bit_count() > 2 else 0)
        yield from map(_merged, dict.fromkeys([tuple(run), *(tuple(part) for _, part in parts)]))


def _places_of(node: Node) -> list[int] | None:
    """None unless it is a fixed number of bytes."""
    match node:
        case Assertion():
            return []
        case Char(char, any_case=True) if char.isascii():
            return [set_of(cases_of(char)) & ASCII]
        case Char(char, any_case) if not any_case or cases_of(char) == char:
            return [1 << byte for byte in char.encode()]
        case Class() if members := byte_members(node):
            return [members]
    return None


def _merged(*runs: _Run) -> _Runs:
    sets = {members for run in runs for members in run}
    unions: list[int] = []
    for members in sets:
        overlapping = [union for union in unions if union & members]
        unions = [union for union in unions if not union & members] + [members | sum(overlapping)]
    return _Runs(runs, {members: next(union for union in unions if union & members) for members in sets})
