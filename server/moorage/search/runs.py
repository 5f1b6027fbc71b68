r"""The runs of characters and classes that every match of a pattern holds, such as `_probe(` for `\w+_probe\(`."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.matching.characters import ASCII, ranges_of, set_of
from moorage.search.classes import byte_members
from moorage.search.rendering import cases_of
from moorage.search.syntax import Assertion, Char, Choice, Class, Node, Place, Repeat, Sequence

LINE_ENDS = set_of("\r\n")
_LONGEST_RUN = 256
Run = tuple[int, ...]
"""For each of its places, the set of bytes that can stand there. A Unicode class counts only for its ASCII."""


class Required(NamedTuple):
    """What every match holds."""

    runs: list[Run]
    groups: list[Node]
    """The parts that are no run. Each has runs of its own, or a choice of them."""


def required_by(node: Node) -> Required:
    """For a node other than a `Choice`."""
    runs, groups = [list[int]()], list[Node]()
    for part in node.nodes if isinstance(node, Sequence) else (node,):
        inner, least, most = (part.node, part.least, part.most) if isinstance(part, Repeat) else (part, 1, 1)
        if isinstance(part, Assertion) and part.place is Place.LINE_END:
            runs[-1].append(LINE_ENDS)
            runs.append([])  # The line end is looked at, but not taken.
        elif (places := _places_of(inner)) is None:
            runs.append([])
            if least and isinstance(inner, Sequence | Choice | Repeat):
                groups.append(inner)
        elif least == most and least <= _LONGEST_RUN:
            runs[-1] += places * least
        else:  # `ab+c` holds `ab` and `bc`.
            repeated = places * min(least, _LONGEST_RUN)
            runs[-1] += repeated
            runs.append(repeated)
    return Required([tuple(run[:_LONGEST_RUN]) for run in runs if run], groups)


def table_for(classes: Iterable[int]) -> bytes:
    """It translates all bytes of each class to one of them. No two classes may overlap."""
    table = bytearray(range(256))
    for members in classes:
        for codes in ranges_of(members):
            table[codes.start : codes.stop] = text_for((members,)) * len(codes)
    return bytes(table)


def text_for(run: Run) -> bytes:
    """One text that the run stands for."""
    return bytes([members.bit_length() - 1 for members in run])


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
