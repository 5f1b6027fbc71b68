"""The matching lines of one file, with their context."""

from collections import deque
from collections.abc import Iterable, Iterator

from moorage.quick_bytes import count_newlines
from moorage.search.content import CONTEXT, Line, Piece
from moorage.search.pattern import Pattern


def found_lines(pattern: Pattern, pieces: Iterable[Piece], context: int) -> Iterator[Line]:
    """With `context`, the pieces must follow one another without a gap."""
    before: deque[Line] = deque(maxlen=context)
    after_left = 0

    def between(gap: bytes, number: int, lines: int) -> Iterator[Line]:
        """Of the lines between two matches, give those after the first, and keep those before the second."""
        nonlocal after_left
        gap, given = gap.removesuffix(b"\n"), min(after_left, lines)
        after_left -= given
        yield from ((number + index, text, CONTEXT) for index, text in enumerate(gap.split(b"\n", given)[:given]))
        if kept := min(context, lines - given):
            tail = enumerate(gap.rsplit(b"\n", kept)[-kept:], number + lines - kept)
            before.extend((index, text, CONTEXT) for index, text in tail)

    for number, data in pieces:
        position = 0
        for start, end, at in pattern.lines(data):
            passed = count_newlines(data, position, start)
            if context:
                yield from between(data[position:start], number, passed)
                yield from before
                before.clear()
            yield number + passed, data[start:end], None if at is None else at - start
            number, position, after_left = number + passed + 1, end + 1, context
        if context and (rest := data[position:]):
            yield from between(rest, number, rest.count(b"\n") + (not rest.endswith(b"\n")))
