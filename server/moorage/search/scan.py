"""One content search: which files hold a match, and their text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

from moorage.call import Call
from moorage.documents.kinds import HAS_TEXT
from moorage.errors import InvalidInput
from moorage.mounts.resource import ResolvedResource
from moorage.mounts.tree import Tree
from moorage.search.candidates import Candidate, File, Matches, NotRead, SearchedFile, whole_file
from moorage.search.content import Line, Piece, pieces_of
from moorage.search.documents import DocumentQueue, Queued, QueuedDocument, kind_of
from moorage.search.files import FileFinder, TargetFiles
from moorage.search.hits import found_lines
from moorage.search.matcher import FileMatcher
from moorage.search.pattern import Pattern
from moorage.search.skipped import FILE_FAULTS, why_skipped

if TYPE_CHECKING:
    from moorage.documents.extract import DocumentTexts
    from moorage.state.workers import Workers

_FILES_BEFORE_WORKERS = 128
_FILES_BEFORE_STARTING_WORKERS = 1_024
_FILES_IN_A_STEP, _LARGEST_BATCH = 64, 400
_SCANNED_PAGE = (b", without text ---\n", b", mostly a picture ---\n")


@dataclass
class Scan:
    call: Call
    finder: FileFinder
    workers: Callable[[], Workers]
    documents: Callable[[], DocumentTexts]
    pattern: Pattern
    encoding: str | None = None
    document_endings: tuple[str, ...] = ()
    """Files with these are searched by their text. A document that is named always is."""
    _files_done: int = 0

    def lines(self, most: int, context: int) -> Iterator[tuple[str, Iterable[Line]]]:
        """Logical paths in path order, each with its matching lines and their context. The caller takes `most`."""
        for files in self._by_target():
            matcher = self._matcher(files.tree, lines_wanted=0 if context else most)
            for file, document in self._searched(files, matcher):
                if isinstance(file, Matches) and not context:
                    yield files.tree.logical(file.path), file.lines
                elif pieces := self._pieces(files, matcher, file, document):
                    yield files.tree.logical(file[0]), found_lines(self.pattern, pieces, context)

    def counts(self, *, exact: bool) -> Iterator[tuple[Tree, str, int]]:
        """The files that match, in path order; if `exact`, each with its number of matching lines."""
        for files in self._by_target():
            matcher = self._matcher(files.tree, exact_counts=exact)
            for file, document in self._searched(files, matcher):
                if isinstance(file, Matches):
                    yield files.tree, file.path, file.line_count
                elif count := matcher.count(self._pieces(files, matcher, file, document)):
                    yield files.tree, file[0], count

    def paths(self) -> Iterator[str]:
        """The logical paths of the files that match, in path order."""
        return (tree.logical(path) for tree, path, _ in self.counts(exact=False))

    def has_match(self, tree: Tree, path: str) -> bool:
        """For a file that this search left out. One that can't be read has none."""
        matcher = self._matcher(tree)
        try:
            return bool(matcher.count(matcher.pieces(path)))
        except FILE_FAULTS:
            return False

    def _matcher(self, tree: Tree, *, exact_counts: bool = False, lines_wanted: int = 0) -> FileMatcher:
        limits, endings = self.call.limits, self.document_endings
        return FileMatcher(tree, self.pattern, self.encoding, limits, endings, exact_counts, lines_wanted)

    def _by_target(self) -> Iterator[TargetFiles]:
        # The index knows text only as UTF-8, and takes a compressed file for a binary one.
        return self.finder.by_target(None if self.encoding or ".gz" in self.document_endings else self.pattern)

    @cached_property
    def _queue(self) -> DocumentQueue:
        return DocumentQueue(self.call, self.documents, self.encoding)

    def _searched(self, files: TargetFiles, matcher: FileMatcher) -> Iterator[Queued]:
        if not files.target.is_directory:
            return ((candidate, None) for candidate in files.candidates)
        return self._queue.in_order(files, self._with_matches(files, matcher), self.document_endings)

    def _with_matches(self, files: TargetFiles, matcher: FileMatcher) -> Iterator[File]:
        """The first files are searched here, and those of a long search by workers."""
        candidates = files.remote.fetched_ahead(files.candidates) if files.remote else files.candidates
        if not files.tree.root.is_local:
            yield from matcher.searched(self._until(candidates, lambda _: False))
            return
        search_batch = replace(matcher, reader=files.tree.for_workers()).search_batch

        def is_time_for_workers(opened: int) -> bool:
            if opened == _FILES_BEFORE_STARTING_WORKERS:  # That takes as long as thousands of files do.
                self.workers().start(search_batch, [])
            return opened >= _FILES_BEFORE_WORKERS and self.workers().are_running

        yield from matcher.searched(self._until(candidates, is_time_for_workers))
        if first := next(candidates, None):
            for found in self.workers().map(search_batch, self._batches(chain([first], candidates))):
                for path, count, lines in found:
                    yield whole_file(path) if count is None else Matches(path, count, lines)

    def _until(self, files: Iterator[File], is_enough: Callable[[int], bool]) -> Iterator[File]:
        """`is_enough` is asked now and then, with the number of files that had to be opened."""
        opened = 0
        for file in files:
            yield file
            if not isinstance(file, SearchedFile) and not (opened := opened + 1) % _FILES_IN_A_STEP:
                self._report(_FILES_IN_A_STEP)
                if is_enough(opened):
                    return

    def _batches(self, files: Iterator[File]) -> Iterator[list[Candidate]]:
        """They grow, so that little work is in vain when a page is soon full."""
        size = _FILES_IN_A_STEP
        while batch := list(islice(files, size)):
            self._report(len(batch))
            size = min(size + size // 4, _LARGEST_BATCH)
            # What was found in memory can't be sent to a worker, so it reads those files again.
            yield [whole_file(file.path) if isinstance(file, SearchedFile) else file for file in batch]

    def _report(self, files: int) -> None:
        self._files_done += files
        self.call.checkpoint(self._files_done, None, "files searched")

    def _pieces(
        self, files: TargetFiles, matcher: FileMatcher, file: File, document: QueuedDocument | None
    ) -> Iterable[Piece]:
        if isinstance(file, NotRead):
            self.finder.skipped[file.reason] += 1
            return ()
        if not files.target.is_directory:
            return self._checked(self._named_text(files.target.resource), ())
        if document:
            return self._checked(self._document_text(document), FILE_FAULTS)
        try:
            pieces = matcher.pieces(file[0])
        except FILE_FAULTS as error:
            self.finder.skipped[why_skipped(error)] += 1
            return ()
        return pieces if isinstance(pieces, list | tuple) else self._checked(pieces, FILE_FAULTS)

    def _named_text(self, resource: ResolvedResource) -> Iterator[Piece]:
        kind = kind_of(resource.open_read(), resource.name, self.encoding)
        if kind == "archive":
            raise InvalidInput(f"{resource.logical_path} is an archive. To search in it, add !/ to the path.")
        yield from self._text_of(resource, kind)

    def _document_text(self, document: QueuedDocument) -> Iterator[Piece]:
        if reason := document.why_skipped():
            self.finder.skipped[reason] += 1
        else:
            yield from self._text_of(document.resource, document.kind_to_search())

    def _text_of(self, resource: ResolvedResource, kind: str | None) -> Iterator[Piece]:
        if kind in HAS_TEXT:
            file = self.documents().open_whole(self.call, resource, kind)
            encoding = self.encoding if kind == "gzip" else None
        else:
            file, encoding = resource.open_read(), self.encoding
        has_scans = False
        for piece in pieces_of(file, encoding, self.call.limits, whole=self.pattern.multiline, named=True):
            if kind == "pdf" and not has_scans and any(heading in piece[1] for heading in _SCANNED_PAGE):
                has_scans = True
                self.finder.skipped["PDF file(s) in part: their pages without text can only be seen, with read"] += 1
            yield piece

    def _checked(self, pieces: Iterable[Piece], tolerated: tuple[type[Exception], ...]) -> Iterator[Piece]:
        """The same pieces, with a checkpoint before each. A `tolerated` error counts the file as skipped."""
        try:
            for piece in pieces:
                self.call.checkpoint()
                yield piece
        except tolerated as error:
            self.finder.skipped[why_skipped(error)] += 1
