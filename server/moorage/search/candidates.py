"""What is known of a file at each stage of a search. In every form, its path comes first."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.search.content import Line
from moorage.sources.optional import Span

Candidate = tuple[str, str, list[Span] | None]
"""A file that is yet to be searched: its path, the version that the index knows, and the parts of that version to read,
or None for the whole file. It is a plain tuple, since a search may send a hundred thousand of them to its workers."""


class Matches(NamedTuple):
    """A file that has been searched, and has matching lines."""

    path: str
    line_count: int
    lines: Iterable[Line]


class NotRead(NamedTuple):
    """A file that could not be searched."""

    path: str
    reason: str


SearchedFile = Matches | NotRead
File = Candidate | SearchedFile


def whole_file(path: str) -> Candidate:
    return path, "", None
