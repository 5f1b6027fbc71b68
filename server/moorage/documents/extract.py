"""A document's text as a file that can be read or searched like any other. It is cached by version."""

import gzip
import os
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import BinaryIO, NamedTuple, cast

from moorage.call import Call
from moorage.documents.confined import ENCRYPTED, Extent, Reader, extract_text
from moorage.documents.isolation import Parsers
from moorage.documents.pdf.ranges import ALL_PAGES, Ranges
from moorage.errors import Unavailable
from moorage.mounts.resource import ResolvedResource
from moorage.sources.archive.formats import GuardedMember, Member
from moorage.state.cache import Cache, CacheEntry
from moorage.state.keys import key_of
from moorage.state.own_files import store

FORMAT = 10
"""Raised whenever the text of some document changes, so that what was cached before is not used."""
WHOLE = Extent()
_READERS = {
    "pdf": "pdf.document:pdf_lines",
    "docx": "office.word:word_lines",
    "xlsx": "office.sheets:sheet_lines",
    "pptx": "office.slides:slide_lines",
    "xls": "excel97.sheets:sheet_lines",
    "odt": "opendocument.text:text_lines",
    "ods": "opendocument.sheets:sheet_lines",
    "odp": "opendocument.slides:slide_lines",
    "notebook": "notebook:notebook_lines",
}
_HAVE_DETAILS = ("docx", "xlsx", "xls", "odt", "ods")


class TextRequest(NamedTuple):
    resource: ResolvedResource
    kind: str
    pages: Ranges = ALL_PAGES
    details: bool = False
    """Add formulas, exact values and tracked changes."""

    @property
    def reader(self) -> Reader:
        if self.kind == "pdf":
            return Reader(_READERS["pdf"], {"ranges": self.pages})
        return Reader(_READERS[self.kind], {"details": self.details} if self.kind in _HAVE_DETAILS else {})


class DocumentTexts:
    """For one session."""

    def __init__(self, parsers: Parsers, cache: Cache, user: str | None) -> None:
        self._parsers, self._cache, self._user = parsers, cache, user

    def open(self, call: Call, request: TextRequest, enough: Extent = WHOLE) -> BinaryIO:
        """It may end once it has `enough`."""
        resource = request.resource
        if request.kind == "gzip":
            return _unzipped(call, resource)
        version = self._version(request) or os.urandom(8).hex()
        whole, start = self._entry(request, version, WHOLE), self._entry(request, version, enough)
        for entry in (whole, start):
            entry.touch()
            with suppress(OSError):
                return entry.path.open("rb")
        extract = partial(extract_text, request.reader, enough, call.limits.document_bytes)
        text, is_whole = self._parsers.run(call, resource, extract)
        with suppress(OSError):
            if resource.require().version == version:
                store(whole.path if is_whole else start.path, text)
        return BytesIO(text)

    def open_whole(self, call: Call, resource: ResolvedResource, kind: str) -> BinaryIO:
        return self.open(call, TextRequest(resource, kind))

    def prepare(self, call: Call, resource: ResolvedResource, kind: str) -> Future[None] | None:
        """Have the whole text put in the cache, also after the call has ended. None if it is there, or can't be."""
        request = TextRequest(resource, kind)
        if kind == "gzip" or not (version := self._version(request)):
            return None
        entry = self._entry(request, version, WHOLE)
        if entry.path.exists():
            return None
        own_call = Call(call.limits)
        return self._parsers.backlog.add((entry.path, call.limits), lambda: self.open(own_call, request).close())

    def _version(self, request: TextRequest) -> str:
        """Refuses a document that may not or can't be read."""
        if request.kind == "locked":
            raise Unavailable(f"{request.resource.logical_path} can't be read. {ENCRYPTED}")
        request.resource.require_readable()
        return request.resource.require().version or ""

    def _entry(self, request: TextRequest, version: str, extent: Extent) -> CacheEntry:
        key = key_of(self._user, (FORMAT, request.resource.identity, version, request.reader, extent))
        return self._cache.entry("text", key)


class _Gunzipped(gzip.GzipFile):
    """Unlike its base class, it closes the file that it is given."""

    def __init__(self, compressed: BinaryIO) -> None:
        self._compressed = compressed
        super().__init__(fileobj=compressed)

    def close(self) -> None:
        with self._compressed:
            super().close()


def _unzipped(call: Call, resource: ResolvedResource) -> BinaryIO:
    def open_member() -> BinaryIO:
        return cast(BinaryIO, _Gunzipped(resource.open_read()))

    return cast(BinaryIO, GuardedMember(Member(resource.name, "file", 0, 0, None, open_member), call.limits))
