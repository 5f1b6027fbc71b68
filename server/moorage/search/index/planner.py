"""What text a pattern requires: literals or shapes, joined by AND and OR. What is unsure is not required."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple, TypeVar

from moorage.search.index.grams import IN_WORDS, SHORTEST, WORD_BYTES, bit_of, fold
from moorage.search.index.shapes import Shape, shapes_within
from moorage.search.runs import required_by
from moorage.search.syntax import Assertion, Char, Choice, Class, Node, Repeat, Sequence
from moorage.search.widening import widened

_MOST_SPELLINGS = 16
_MOST_PROBES = 10
_PLAIN_CLASS = re.compile(r"(?:[A-Za-z0-9]-[A-Za-z0-9]|[A-Za-z0-9_ .,:;'\"/=<>(){}*+?!@#$%|])+-?")
T = TypeVar("T", int, frozenset[int])


@dataclass(frozen=True)
class Every:
    parts: "tuple[Query, ...]"


@dataclass(frozen=True)
class Either:
    parts: "tuple[Query, ...]"


Term = bytes | Shape
Query = Term | Every | Either


class _Known(NamedTuple):
    exact: frozenset[str] | None = None
    """Every text that the node can match, if there are few."""
    required: Query | None = None

    def query(self) -> Query | None:
        return self.required if self.exact is None else _either(map(_literal, self.exact))


def plan(tree: Node) -> Query | None:
    """None if the pattern can't be narrowed."""
    return _known(tree).query() or _shapes(widened(tree))


def evaluate(query: Query, holding: Callable[[Term, T], T], among: T) -> T:
    """Which of the places `among` satisfy the query. `holding` answers that for one term."""
    if isinstance(query, Term):
        return holding(query, among)
    if isinstance(query, Either):
        return reduce(or_, [evaluate(part, holding, among) for part in query.parts])
    for part in query.parts:
        among = among and evaluate(part, holding, among)
    return among


@lru_cache(maxsize=1024)
def probes(term: Term) -> tuple[int, ...]:
    """Bits that are set wherever the term occurs: enough to rule most places out, from all along its length."""
    if isinstance(term, Shape):
        return term.bits
    grams = []
    for length in sorted(IN_WORDS, reverse=True):
        grams += [run for run in _runs(term, length) if not run[:-1].strip(WORD_BYTES)][:_MOST_PROBES]
    return tuple(dict.fromkeys(map(bit_of, grams + _runs(term, SHORTEST)[:_MOST_PROBES])))


def _runs(literal: bytes, length: int) -> list[bytes]:
    """Every run of that length, in an order that soon covers the whole literal."""
    runs = [literal[at : at + length] for at in range(len(literal) - length + 1)]
    step = max(3, len(runs) // _MOST_PROBES + 1)
    return [*runs[-1:], *(run for start in range(step) for run in runs[start:-1:step])]


def _literal(text: str) -> Query | None:
    # Text is indexed in runs of whole lines, so no run of bytes may be expected to cross a line end.
    return _every(line for line in fold(text.encode()).split(b"\n") if len(line) >= SHORTEST)


def _every(parts: Iterable[Query | None]) -> Query | None:
    kept = tuple(dict.fromkeys(part for part in parts if part is not None))
    return Every(kept) if len(kept) > 1 else next(iter(kept), None)


def _either(parts: Iterable[Query | None]) -> Query | None:
    distinct = tuple(dict.fromkeys(parts))
    kept = tuple(part for part in distinct if part is not None)
    if len(kept) < len(distinct):
        return None  # One branch requires nothing.
    return Either(kept) if len(kept) > 1 else kept[0]


def _shapes(node: Node) -> Query | None:
    if isinstance(node, Choice):
        return _either(map(_shapes, node.nodes))
    required = required_by(node)
    return _every([*(shape for run in required.runs for shape in shapes_within(run)), *map(_shapes, required.groups)])


def _known(node: Node) -> _Known:
    match node:
        case Char(char, any_case):
            return _Known(frozenset([char.casefold()])) if not any_case or _folds_surely(char) else _Known()
        case Assertion():
            return _Known(frozenset([""]))
        case Class(text, verbose=verbose):
            return _Known(_members(text[1:-1]) if text[0] == "[" and not verbose else None)
        case Choice(nodes):
            branches = [_known(branch) for branch in nodes]
            texts = frozenset(text for branch in branches for text in branch.exact or ())
            if all(branch.exact for branch in branches) and len(texts) <= _MOST_SPELLINGS:
                return _Known(texts)
            return _Known(None, _either(branch.query() for branch in branches))
        case Repeat(inner, least, most):
            once = _known(inner)
            if (least, most) == (0, 1) and once.exact:
                return _Known(once.exact | {""})
            return _Known(None, once.query() if least else None)
        case Sequence(nodes):
            return _in_sequence(nodes)


def _in_sequence(nodes: tuple[Node, ...]) -> _Known:
    run, finished = frozenset([""]), list[Query | None]()

    def extend(texts: frozenset[str] | None) -> None:
        nonlocal run
        if texts and len(run) * len(texts) <= _MOST_SPELLINGS:
            run = frozenset(start + end for start in run for end in texts)
        else:
            finished.append(_Known(run).query())
            run = texts or frozenset([""])

    for node in nodes:
        if isinstance(node, Repeat) and node.least and (once := _known(node.node).exact):
            # `ab+c` holds `ab` and `bc`: a repeat ends one run with its least count, and begins the next with it.
            count = min(node.least, 4)
            steps: list[frozenset[str] | None] = [once] * count
            for step in steps if node.most == count else [*steps, None, *steps]:
                extend(step)
        else:
            known = _known(node)
            extend(known.exact)
            if known.exact is None:
                finished.append(known.required)
    return _Known(None, _every([*finished, _Known(run).query()])) if finished else _Known(run)


def _folds_surely(char: str) -> bool:
    """False where the engine's Unicode tables, which may be newer than Python's, could know another case of it."""
    category = unicodedata.category(char)
    return category != "Cn" and not (category in ("Ll", "Lu") and char.lower() == char.upper())


def _members(body: str) -> frozenset[str] | None:
    if not _PLAIN_CLASS.fullmatch(body):
        return None
    ranges = [range(ord(low), ord(high or low) + 1) for low, high in re.findall(r"(.)(?:-(.))?", body)]
    members = frozenset(chr(code).casefold() for codes in ranges for code in codes)
    return members if 0 < len(members) <= 4 else None
