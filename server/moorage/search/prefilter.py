r"""Finding the few places where a pattern can match, many times faster than the regex engine would.

Of the runs that every match holds, the most telling one is looked for as plain text. If it has classes, all bytes of a
class are first turned into one, in the text and in the run: for `\d{4}-\d{2}` that is a search for `9999-99`.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from math import log2
from typing import NamedTuple

from moorage.matching.characters import ASCII
from moorage.quick_bytes import find, finder_for, translate
from moorage.search.rendering import cases_of
from moorage.search.runs import Run, required_by, table_for, text_for
from moorage.search.syntax import Char, Choice, Leaf, Node, Repeat, Sequence, leaves

_RARE_LENGTH = 4
_MOST_TEXTS = 32  # Each takes a pass over the data, and so many take as long as the engine's one.
_UNCHANGED = bytes(range(256))
_LOWER_CASE = _UNCHANGED.lower()
_LEAST_RARITY = 9.0
_RARITY_OF_ANY_BYTE = 0.1  # Even a run of `.` is rare if it is long, as lines are short.
_RARE_ENOUGH = 28.0
_SHARE_BEYOND_ASCII = 1 / 8  # In code, all such bytes together are rarer than a single letter.


class _Runs(NamedTuple):
    """Every match holds one of these."""

    runs: tuple[Run, ...]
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
        # A pattern that spans lines can take the last line end, and still find `$` after it.
        searched = data if self._table is None else translate(data + b"\n", self._table)
        return any(finder_for(text)(searched, text, 0) >= 0 for text in self._texts)

    def line_ends(self, data: bytes) -> list[int]:
        """Where each line that may hold a match ends."""
        searched, ends = self._translated(data), list[int]()
        for text in self._texts:
            find_text, end = finder_for(text), -1
            while (place := find_text(searched, text, end + 1)) >= 0:
                if (end := find(data, b"\n", place)) < 0:
                    end = len(data)
                ends.append(end)
        return sorted(set(ends)) if len(self._texts) > 1 else ends

    def _translated(self, data: bytes) -> bytes:
        if self._table is None:
            return data
        return translate(data if data.endswith(b"\n") else data + b"\n", self._table)  # A text may end in a line end.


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
    table, texts = table_for(set(runs.classes.values())), [*map(text_for, runs.runs), *_odd_cases(leaves(tree))]
    return Prefilter(texts, None if table == _UNCHANGED else table)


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
    return max(_options(node), key=_worth, default=None)


def _worth(runs: _Runs) -> tuple[float, bool, float]:
    """Of those that are rare enough, plain text is best, as the data need not be translated for it."""
    rarity = runs.rarity
    return min(rarity, _RARE_ENOUGH), all(members.bit_count() == 1 for members in runs.classes), rarity


def _options(node: Node) -> Iterator[_Runs]:
    required = required_by(node)
    yield from filter(None, map(_best_runs, required.groups))
    for run in required.runs:
        # A part is better than the whole if it has no class, or keeps a wide class from swallowing the others.
        parts = groupby(run, key=lambda members: members if members.bit_count() > 2 else 0)
        yield from map(_merged, dict.fromkeys([run, *(tuple(part) for _, part in parts)]))


def _merged(*runs: Run) -> _Runs:
    sets = {members for run in runs for members in run}
    unions: list[int] = []
    for members in sets:
        overlapping = [union for union in unions if union & members]
        unions = [union for union in unions if not union & members] + [members | sum(overlapping)]
    return _Runs(runs, {members: next(union for union in unions if union & members) for members in sets})
