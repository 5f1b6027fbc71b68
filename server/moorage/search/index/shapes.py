r"""Runs of byte classes that the index records, for patterns without a literal: `[0-9a-f]{40}` needs 32 hex digits.

The builder and the query must agree on all that is here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile

from moorage.matching.characters import POSIX_CLASSES, between, set_of
from moorage.quick_bytes import finder_for, translate
from moorage.search.index.grams import bit_of
from moorage.search.runs import LINE_ENDS, Run, table_for, text_for

_BITS_FOR_A_SHAPE = 6  # About half of a signature's bits are set, so one alone would rule out little.
_BEYOND_ASCII = between(0x80, 0xFF)
_DIGIT, _HEX, _UPPER, _LETTER, _WORD = (
    POSIX_CLASSES[name] | _BEYOND_ASCII  # A pattern's classes may hold Unicode's digits and letters too.
    for name in ("digit", "xdigit", "upper", "alpha", "word")
)
_IN_LINE = between(0, 0xFF) & ~set_of("\n")
_BLANK = (POSIX_CLASSES["space"] | _BEYOND_ASCII) & ~LINE_ENDS


@dataclass(frozen=True)
class Shape:
    number: int
    run: Run

    @cached_property
    def bits(self) -> tuple[int, ...]:
        """Those of a signature that stand for it."""
        return tuple(bit_of(bytes([0, self.number, count])) for count in range(_BITS_FOR_A_SHAPE))

    @cached_property
    def text(self) -> bytes:
        return text_for(self.run)

    def is_within(self, run: Run) -> bool:
        """Whether all text that fits `run` holds this shape."""
        starts = range(len(run) - len(self.run) + 1)
        return any(all(not run[start + at] & ~members for at, members in enumerate(self.run)) for start in starts)


def _repeated(members: int, *lengths: int) -> list[Run]:
    return [(members,) * length for length in lengths]


_RUNS: list[list[Run]] = [
    _repeated(_DIGIT, 4, 5, 6, 8, 10, 16),
    _repeated(_HEX, 8, 12, 16, 32),
    _repeated(_UPPER, 8, 10, 12, 16),
    _repeated(_LETTER, 16, 20, 32),
    _repeated(_WORD, 20, 24, 32, 40, 64),
    _repeated(_IN_LINE & ~set_of(" \t"), 40, 64, 128),
    _repeated(_IN_LINE, 81, 100, 120, 160, 200, 256),
    _repeated(_BEYOND_ASCII, 1),
    [(_BLANK, LINE_ENDS)],
    [(_DIGIT, _DIGIT, set_of("-/:"), _DIGIT, _DIGIT)],
]
"""In each list, text that holds one run holds those before it too."""


@cache
def _families() -> list[tuple[bytes, list[Shape]]]:
    """Each list of shapes, with the table that makes their text of any text that fits them."""
    return [
        (table_for(set(runs[0])), [Shape(16 * family + number, run) for number, run in enumerate(runs)])
        for family, runs in enumerate(_RUNS)
    ]


def shapes_in(lines: bytes) -> Iterator[Shape]:
    lines += b"\n"
    for table, shapes in _families():
        translated = translate(lines, table)
        for shape in shapes:
            if finder_for(shape.text)(translated, shape.text, 0) < 0:
                break
            yield shape


def shapes_within(run: Run) -> Iterator[Shape]:
    """The most telling of each family."""
    for _, shapes in _families():
        yield from list(takewhile(lambda shape: shape.is_within(run), shapes))[-1:]
