"""The documents among the files of one search. Their text is made in parallel, and waited for within a budget."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from moorage.call import Call
from moorage.documents.kinds import HAS_TEXT, has_parser, text_form
from moorage.errors import MoorageError
from moorage.mounts.resource import ResolvedResource
from moorage.paths import name_of
from moorage.search.candidates import File, SearchedFile
from moorage.search.files import TargetFiles
from moorage.text.codec import HEAD_BYTES

if TYPE_CHECKING:
    from concurrent.futures import Future

    from moorage.documents.extract import DocumentTexts

_FILES_AHEAD = 500
_DOCUMENTS_AHEAD = 16


def kind_of(file: BinaryIO, name: str, encoding: str | None) -> str | None:
    with file:
        return text_form(name, file.read(HEAD_BYTES), encoding)


@dataclass
class QueuedDocument:
    resource: ResolvedResource
    kind: str
    work: Future[None] | None = None
    """None if its text needs no waiting for."""

    def why_skipped(self) -> str | None:
        if self.kind == "archive":
            return "archive(s); to search one, add !/ to its path"
        if self.kind not in HAS_TEXT:
            return "document(s) in a format that is not read, such as .doc"
        if not has_parser(self.kind):
            return "document(s) that need the extra moorage[documents]"
        if self.work and not self.work.done():
            return "document(s) not reached yet; they are being read now, so repeat the search to include them"
        return None

    def kind_to_search(self) -> str | None:
        """Raises what kept it from being read. A broken notebook, such as one in a merge, is still text."""
        failure = self.work.exception() if self.work else None
        if failure and self.kind != "notebook":
            raise failure.with_traceback(None)
        return None if failure else self.kind


Queued = tuple[File, QueuedDocument | None]
"""A file, and the document that it is."""


class DocumentQueue:
    def __init__(self, call: Call, texts: Callable[[], DocumentTexts], encoding: str | None) -> None:
        self._call, self._texts, self._encoding = call, texts, encoding
        self._seconds_left = float(call.limits.document_search_seconds)

    def in_order(self, files: TargetFiles, found: Iterator[File], endings: tuple[str, ...]) -> Iterator[Queued]:
        """The same files. Each document's text is ready when it is given, unless the budget is spent."""
        held: deque[Queued] = deque()
        documents_held = 0
        for file in found:
            may_be_document = not isinstance(file, SearchedFile) and file[0].lower().endswith(endings)
            document = self._begin(files, file[0]) if may_be_document else None
            if not held and not (document and document.work):
                yield file, document
                continue
            held.append((file, document))
            documents_held += document is not None
            while held and (documents_held > _DOCUMENTS_AHEAD or len(held) > _FILES_AHEAD or not held[0][1]):
                documents_held -= held[0][1] is not None
                yield self._when_ready(held.popleft())
        yield from map(self._when_ready, held)

    def _begin(self, files: TargetFiles, path: str) -> QueuedDocument | None:
        """None for a file that is to be searched, or counted as skipped, like any other."""
        try:
            if (kind := kind_of(files.tree.open_read(path), name_of(path), self._encoding)) is None:
                return None
            resource = files.target.resource.child(files.tree.relative(path))
        except (OSError, MoorageError):
            return None
        document = QueuedDocument(resource, kind)
        if kind in HAS_TEXT and has_parser(kind):
            with suppress(OSError, MoorageError):  # The search meets it again, and counts the file as skipped.
                document.work = self._texts().prepare(self._call, resource, kind)
        return document

    def _when_ready(self, queued: Queued) -> Queued:
        _, document = queued
        while document and document.work and not document.work.done() and self._seconds_left > 0:
            start = time.monotonic()
            with suppress(TimeoutError):
                document.work.exception(min(self._seconds_left, 0.05))
            self._seconds_left -= time.monotonic() - start
            self._call.checkpoint()
        return queued
