"""Searching a store across a network: in parallel, with a cache by version, and within a budget."""

from __future__ import annotations

import builtins
import os
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO

from moorage.call import Call
from moorage.mounts.tree import Tree
from moorage.paths import join, name_of, parent_of
from moorage.search.candidates import File
from moorage.sources.base import Entry, MountSource
from moorage.state.cache import Cache
from moorage.state.keys import key_of
from moorage.state.own_files import remove, storing
from moorage.state.workers import in_order

_AT_ONCE = 16
_LISTED_AHEAD = 64


class CachingSource(MountSource):
    """A remote source as one search sees it. Once the budget is spent, it lists nothing more."""

    remote = True

    def __init__(self, cache: Cache, user: str | None, call: Call, tree: Tree) -> None:
        self._tree, self._call = tree, call
        self._copies = cache.entry("remote", key_of(f"{user} {tree.root.source.location}"))
        self._copies.touch()
        self._pool = ThreadPoolExecutor(_AT_ONCE, "moorage-remote")
        self._listings: dict[str, Future[builtins.list[Entry]]] = {}
        self._entries: dict[str, Entry] = {}
        self._stored: dict[str, str] = {}
        """Where the cache has each file that was found there."""
        self._deadline = time.monotonic() + call.limits.remote_search_seconds
        self._bytes_left = call.limits.remote_search_bytes
        self._search_id = os.urandom(8).hex()  # Stands in for the version where a source has none.
        self.stopped_at: str | None = None
        """The first path that the budget did not reach."""

    def _within_budget(self, path: str, size: int = 0) -> bool:
        self._call.checkpoint()
        self._bytes_left -= size
        if self.stopped_at is None and (self._bytes_left < 0 or time.monotonic() > self._deadline):
            self.stopped_at = path
        return self.stopped_at is None

    def stat(self, path: str) -> Entry | None:
        return self._entries.get(path) or self._tree.entry(parent_of(path), name_of(path))

    def list(self, path: str) -> builtins.list[Entry]:
        if not self._within_budget(path):
            return []
        ahead = self._listings.pop(path, None)
        entries = ahead.result() if ahead else self._tree.entries(path)
        for entry in entries:
            self._entries[join(path, entry.name)] = entry
            if entry.kind == "directory" and len(self._listings) < _LISTED_AHEAD:
                self._listings[join(path, entry.name)] = self._pool.submit(self._tree.entries, join(path, entry.name))
        return entries

    def _copy_of(self, path: str) -> str:
        entry = self.stat(path)
        version = entry.version if entry and entry.version else self._search_id
        return f"{self._copies.path}/{key_of(path)}/{key_of(version)}"

    def fetched_ahead(self, files: Iterator[File]) -> Iterator[File]:
        """The same files, as far as the budget goes, each already in the cache when it is given."""
        return in_order(self._fetches(files), 2 * _AT_ONCE)

    def _fetches(self, files: Iterator[File]) -> Iterator[Future[File]]:
        def fetch(file: File) -> File:
            with suppress(OSError):  # The search meets it again, and counts the file as skipped.
                self._fetch(file[0])
            return file

        for file in files:
            path = file[0]
            is_free = self._stored_copy(path) is not None or self._tree.is_secret_by_name(path)
            if not self._within_budget(path, 0 if is_free else self._entries[path].size):
                return
            if is_free:  # Handing it to a thread would take longer than searching it.
                future: Future[File] = Future()
                future.set_result(file)
                yield future
            else:
                yield self._pool.submit(fetch, file)

    def _stored_copy(self, path: str) -> str | None:
        if path not in self._stored and os.path.exists(copy := self._copy_of(path)):
            self._stored[path] = copy
        return self._stored.get(path)

    def _fetch(self, path: str) -> str:
        if copy := self._stored_copy(path):
            return copy
        new = Path(self._copy_of(path))
        for older in new.parent.glob("[!.]*"):
            remove(older)
        with self._tree.open_read(path) as file, storing(new) as stored:  # The tree gives no secret to store.
            copyfileobj(file, stored)
        return str(new)

    def open_read(self, path: str) -> BinaryIO:
        with suppress(FileNotFoundError):  # Another search may have replaced the copy since it was found.
            return open(self._fetch(path), "rb")
        self._stored.pop(path, None)
        return open(self._fetch(path), "rb")

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
