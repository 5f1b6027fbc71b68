"""Which parts of a closed file are replaced in output, and by what."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from moorage.mounts.secrets.logins import looks_random
from moorage.paths import name_of
from moorage.sandbox.stand_ins import is_telling, stand_in
from moorage.settings import MB

MOST_BYTES = 4 * MB
"""Of all secrets, and of all denied files. Finding their lines in output takes up to fifty times that in memory."""
_SHORTEST_LINE, _LONGEST_PIECE = 8, 200
_HAS_WORDS = re.compile(rb"(?:[^\w\x80-\xff]*+[\w\x80-\xff]){4}")
_VARIABLE = re.compile(rb"(?:export +)?(?P<name>[A-Za-z_][\w.-]{0,79}) *= *(?P<value>[^=].*)")
_ARMOUR = re.compile(rb"-----[A-Z ]+-----")
_LONG_WORD = re.compile(rb"[\w+/-]{12,200}")


class ClosedFile(NamedTuple):
    """One that the policy does not let the agent read."""

    path: str
    data: bytes
    is_denied: bool = False
    """Otherwise it is a secret."""


def texts_to_hide(file: ClosedFile) -> Iterator[tuple[bytes, bytes]]:
    """Each with what is shown for it.

    These are whole lines, since a value such as `postgres` means nothing without its name, and is found everywhere.
    The words of a secret that look random are hidden wherever they stand.
    """
    lines = [line.strip() for line in file.data.removeprefix(b"\xef\xbb\xbf").splitlines()]
    if file.is_denied:
        yield from ((piece, b"[denied]") for line in lines for piece in _pieces(line))
        return
    harmless = {line.strip() for line in stand_in(file.path, file.data, is_git_config=False).splitlines()}
    for line in lines:
        if line in harmless or _ARMOUR.fullmatch(line):
            continue
        shown = whole_line = os.fsencode(f"[secret:{name_of(file.path)}]")
        if variable := _VARIABLE.fullmatch(line):
            if not is_telling(variable["name"].decode(), os.fsdecode(variable["value"]).strip("\"'")):
                continue
            shown = b"[secret:%b]" % variable["name"]
            whole_line = line[: variable.start("value")] + shown
        if variable and len(line) <= _LONGEST_PIECE:
            yield from ((text, whole_line) for text in (line, _as_in_hunk_header(line)))
        else:
            yield from ((piece, shown) for piece in _pieces(line))
        words = _LONG_WORD.findall(line, variable.start("value") if variable else 0)
        yield from ((word, shown) for word in words if looks_random(word.decode()))


def has_marker(text: str) -> bool:
    """Whether it has something that is shown in place of hidden text."""
    return "[secret:" in text or "[denied]" in text


def _pieces(line: bytes) -> Iterator[bytes]:
    """A long line is cut up, since output may have only a part of it. A line such as `else:` tells nothing."""
    if len(line) >= _SHORTEST_LINE and _HAS_WORDS.match(line):
        count = -(-len(line) // _LONGEST_PIECE)
        yield from (line[len(line) * at // count : len(line) * (at + 1) // count] for at in range(count))
        yield _as_in_hunk_header(line)


def _as_in_hunk_header(line: bytes) -> bytes:
    """A diff repeats the start of an earlier line after each `@@`."""
    return line[:80].rstrip()
