"""Matching a pattern against files. The same code runs in the server and in its worker processes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from moorage.mounts.tree_reader import TreeReader
from moorage.search.block import BlockMaker
from moorage.search.candidates import Candidate, File, Matches, NotRead, SearchedFile
from moorage.search.content import BinaryFile, Line, Piece, pieces_of, plain_text
from moorage.search.pattern import Pattern
from moorage.search.skipped import FILE_FAULTS, why_skipped
from moorage.settings import MB, Limits
from moorage.sources.optional import Span

_READ_AT_ONCE = 2 * MB
_MOST_SPANS = 256

WorkersFinding = tuple[str, int | None, list[Line]]
"""A path, its number of matching lines, and those of them that are wanted. None leaves the file to the server."""


@dataclass(frozen=True)
class FileMatcher:
    reader: TreeReader
    pattern: Pattern
    encoding: str | None
    limits: Limits
    document_endings: tuple[str, ...] = ()
    exact_counts: bool = False
    lines_wanted: int = 0
    """The most lines that the caller will look at."""

    def searched(self, files: Iterable[File]) -> Iterator[File]:
        """The same files in the same order, searched, less those that have no match.

        One that needs more than a plain read stays a candidate: a document, a long file, one that must be decoded.
        """
        blocks = BlockMaker()
        for file in files:
            read = file if isinstance(file, SearchedFile) else self._read(file)
            if isinstance(read, list):
                if read and (block := blocks.add(file[0], read)):
                    yield from block.matches(self.pattern)
            else:
                if block := blocks.finish():
                    yield from block.matches(self.pattern)
                yield read
        if block := blocks.finish():
            yield from block.matches(self.pattern)

    def search_batch(self, candidates: list[Candidate]) -> list[WorkersFinding]:
        """`searched`, for a worker process. It goes through long files too, to drop or to count them."""
        found, lines_left = list[WorkersFinding](), self.lines_wanted
        for file in self.searched(candidates):
            if isinstance(file, Matches):
                lines = list(islice(file.lines, lines_left)) if lines_left else []
                lines_left -= len(lines)
                found.append((file.path, file.line_count, lines))
                if lines and not lines_left:
                    break
            elif (count := self._count_if_plain(file)) != 0:
                found.append((file[0], None if self.lines_wanted else count, []))
        return found

    def pieces(self, path: str) -> Iterable[Piece]:
        """Nothing for a file that is binary or has gone. May raise `SecretContent`."""
        try:
            if (pieces := self._read_at_once(path, "", None)) is not None:
                return pieces
            file = self.reader.open_read(path)
            stream = pieces_of(file, self.encoding, self.limits, whole=self.pattern.multiline, named=False)
            return chain([first], stream) if (first := next(stream, None)) else ()
        except (BinaryFile, FileNotFoundError):
            return ()

    def count(self, pieces: Iterable[Piece]) -> int:
        """The number of matching lines; without `exact_counts`, just 1 or 0."""
        if self.exact_counts:
            return sum([self.pattern.count(data) for _, data in pieces])
        return any(next(self.pattern.lines(data), None) for _, data in pieces)

    def _read(self, candidate: Candidate) -> list[Piece] | NotRead | Candidate:
        path, version, spans = candidate
        if spans is None and self._is_document(path):  # The index holds no document.
            return candidate
        try:
            pieces = self._read_at_once(path, version, spans)
        except FileNotFoundError:
            return []
        except FILE_FAULTS as error:
            return NotRead(path, why_skipped(error))
        return candidate if pieces is None else pieces

    def _read_at_once(self, path: str, version: str, spans: list[Span] | None) -> list[Piece] | None:
        """None for a file that is long, or whose bytes are not its text."""
        if spans == [] and self.reader.is_version(path, version):
            return []
        if spans and len(spans) <= _MOST_SPANS and (pieces := self.reader.read_spans(path, version, spans)):
            return pieces
        if self.encoding or (text := plain_text(self.reader.read_small(path, _READ_AT_ONCE))) is None:
            return None
        return [(1, text)] if text else []

    def _count_if_plain(self, file: Candidate | NotRead) -> int | None:
        if isinstance(file, NotRead) or self._is_document(file[0]):
            return None
        try:
            return self.count(self.pieces(file[0]))
        except FILE_FAULTS:
            return None

    def _is_document(self, path: str) -> bool:
        return path.lower().endswith(self.document_endings)
