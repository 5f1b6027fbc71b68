"""A bucket, or the keys below a prefix in one, as a tree.

A folder is a prefix that some key has. Where a name is both an object and a prefix, an empty object is taken for the
folder's marker, and any other is the file. Keys that are no paths (`a//b`, `../x`) are never shown or touched.
"""

from __future__ import annotations

import builtins
import errno
import json
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from io import BytesIO
from typing import BinaryIO
from weakref import WeakValueDictionary

from moorage.errors import Conflict, Unavailable
from moorage.paths import ancestors, is_plain_path, join, name_of, parent_of
from moorage.sources.base import (
    ABSENT,
    CHANGING,
    READING,
    Capability,
    Entry,
    MountSource,
    check_version,
    os_error,
    require_kind,
    stale_version,
)
from moorage.sources.objects.bucket import Bucket, Metadata, Object
from moorage.sources.optional import DeletesConditionally, KeepsMetadata
from moorage.sources.stores import (
    BLOCK_BYTES,
    FIRST_BYTES,
    WriteMayYetLand,
    changed_while_read,
    open_ranges,
    outcome_unknown,
    spool,
    staged_spool,
)
from moorage.state.keys import key_of

_KEY_BYTES = 1024
# A client takes megabytes, so the prefixes of one bucket, such as those of many users, share it.
_clients: WeakValueDictionary[str, Bucket] = WeakValueDictionary()
_clients_lock = threading.Lock()


class ObjectSource(MountSource, KeepsMetadata, DeletesConditionally):
    capabilities = READING | CHANGING | Capability.MATERIALIZABLE
    remote = True

    def __init__(self, scheme: str, address: str, prefix: str, connect: Callable[[], Bucket], login: str = "") -> None:
        self.scheme, self._address, self._prefix, self._connect = scheme, address, prefix, connect
        self._client_key = login and f"{address} {login}"
        self._connected: Bucket | None = None

    @property
    def location(self) -> str:
        return join(self._address, self._prefix)

    @property
    def _bucket(self) -> Bucket:
        if (bucket := self._connected) is None:
            with _clients_lock:
                bucket = self._connected = _clients.get(self._client_key) or self._connect()
                if self._client_key:
                    _clients[self._client_key] = bucket
        return bucket

    def _key(self, path: str) -> str:
        key = join(self._prefix, path)
        try:
            if len(key.encode()) > _KEY_BYTES:
                raise os_error(errno.ENAMETOOLONG)
        except UnicodeEncodeError:
            raise os_error(errno.EILSEQ) from None
        return key

    def _inside(self, folder: str) -> str:
        """What the keys in a folder begin with."""
        return f"{key}/" if (key := self._key(folder)) else ""

    def _is_prefix(self, path: str) -> bool:
        return next(self._bucket.list(self._inside(path), deep=True, page=1), None) is not None

    def _classify(self, path: str, found: Object | None) -> Entry | None:
        if not (found and found.size) and (self._is_prefix(path) or not path):
            return Entry(name_of(path), "directory")
        return found and found.entry()

    def stat(self, path: str) -> Entry | None:
        path = self.normalize(path)
        return self._classify(path, self._bucket.head(self._key(path)) if path else None)

    def _folders(self, path: str, *, deep: bool) -> dict[str, dict[str, Entry]]:
        """The entries of `path` and, if `deep`, of each folder below it, from one paged listing."""
        inside, marker = self._inside(path), f"/{self._bucket.marker}"
        folders: dict[str, dict[str, Entry]] = {path: {}}
        files, exists = [], not path
        for found in self._bucket.list(inside, deep=deep):
            exists, folder = True, path
            *above, name = found.key[len(inside) :].split("/")
            for step in above:
                if not is_plain_path(step):
                    break
                if (child := join(folder, step)) not in folders:
                    folders[folder][step], folders[child] = Entry(step, "directory"), {}
                folder = child
            else:
                if is_plain_path(name) and not f"/{name}".endswith(marker):
                    files.append((folders[folder], found.entry()))
        for entries, entry in files:
            if entry.size or entry.name not in entries:
                entries[entry.name] = entry
        if not exists:
            require_kind(self.stat(path), "directory")
        return folders

    def list(self, path: str) -> builtins.list[Entry]:
        path = self.normalize(path)
        return [*self._folders(path, deep=False)[path].values()]

    def _lister(self, path: str) -> Callable[[str], builtins.list[Entry]]:
        folders = self._folders(path, deep=True)
        return lambda folder: [*folders[folder].values()]

    def _open(self, path: str, first_bytes: int) -> tuple[Entry, BinaryIO]:
        path = self.normalize(path)
        key = self._key(path)
        found, first = (self._bucket.get(key, 0, first_bytes) if path else None) or (None, b"")
        entry = require_kind(self._classify(path, found), "file")

        def fetch(start: int, end: int) -> bytes:
            now, data = self._bucket.get(key, start, end) or (None, b"")
            if now is None or now.version != entry.version:
                raise changed_while_read()
            return data

        return entry, open_ranges(entry.size, first, fetch)

    def open_with_entry(self, path: str) -> tuple[Entry, BinaryIO]:
        return self._open(path, FIRST_BYTES)

    def open_read(self, path: str) -> BinaryIO:
        return self.open_with_entry(path)[1]

    def read_small(self, path: str, most: int) -> bytes | None:
        entry, file = self._open(path, min(most + 1, BLOCK_BYTES))
        with file:
            return file.read() if entry.size <= most else None

    def _require_no_file_above(self, path: str) -> None:
        for folder in ancestors(path):
            if (found := self._bucket.head(self._key(folder))) and (found.size or not self._is_prefix(folder)):
                raise os_error(errno.ENOTDIR)

    @contextmanager
    def open_write(
        self,
        path: str,
        *,
        append: bool = False,
        create_parents: bool = True,
        expected_version: str | None = None,
        metadata: str = "",
    ) -> Iterator[BinaryIO]:
        path = self._below_root(path)
        if not expected_version:  # A version proves that a file can be there.
            if existing := self.stat(path):
                check_version(require_kind(existing, "file"), expected_version)
            elif create_parents:
                self._require_no_file_above(path)
            else:
                require_kind(self.stat(parent_of(path)), "directory")
        token = os.urandom(8).hex()
        with staged_spool(lambda: token) as content:
            yield content
            if append:
                self._append(path, content, expected_version, token)
            else:
                self._put(path, content, expected_version, token, json.loads(metadata) if metadata else None)

    def read_metadata(self, path: str) -> str:
        metadata = self._bucket.metadata(self._key(self.normalize(path))) if path else None
        return json.dumps(metadata, sort_keys=True) if metadata else ""

    def open_write_with(self, path: str, expected_version: str, metadata: str) -> AbstractContextManager[BinaryIO]:
        return self.open_write(path, expected_version=expected_version, metadata=metadata)

    def last_write_id(self, path: str) -> str | None:
        log = self._bucket.write_log(self._key(self.normalize(path)))
        return log and log.partition(".")[0]

    def _put(
        self, path: str, content: BinaryIO, expected_version: str | None, token: str, metadata: Metadata | None = None
    ) -> None:
        """Each write logs its token and the version that it replaces, which tells the outcome if the reply is lost."""
        key, size, replaced = self._key(path), content.seek(0, os.SEEK_END), f".{key_of(expected_version)[:8]}"
        content.seek(0)
        try:
            self._bucket.put(key, content, size, expected_version, token + replaced, metadata)
        except (Conflict, Unavailable) as error:
            log = self._bucket.write_log(key) or ""
            if token in log:
                return
            if isinstance(error, Conflict) or expected_version is None:
                raise
            found = self._bucket.head(key)
            if (found.version if found else ABSENT) == expected_version:
                raise WriteMayYetLand(str(error)) from None
            raise (stale_version() if replaced in log else outcome_unknown()) from None

    def _append(self, path: str, more: BinaryIO, expected_version: str | None, token: str) -> None:
        """Objects can't grow, so this writes the whole again, unless someone else has meanwhile."""
        with spool() as whole:
            try:
                entry, file = self.open_with_entry(path)
            except FileNotFoundError:
                entry, file = Entry("", "file", version=ABSENT), BytesIO()
            check_version(entry, expected_version)
            more.seek(0)
            with file:
                shutil.copyfileobj(file, whole)
            shutil.copyfileobj(more, whole)
            self._put(path, whole, entry.version, token)

    def make_directory(self, path: str) -> None:
        path = self.normalize(path)
        if entry := self.stat(path):
            require_kind(entry, "directory")
        else:
            self._require_no_file_above(path)
            self._mark(path)

    def _mark(self, folder: str) -> None:
        self._bucket.put(self._inside(folder) + self._bucket.marker, BytesIO(), 0, None)

    def _keys(self, path: str, entry: Entry) -> builtins.list[str]:
        """The keys that make up a file or folder."""
        key = self._key(path)
        if entry.kind == "file":
            return [key]
        below = [found.key for found in self._bucket.list(f"{key}/", deep=True)]
        return [name for name in below if is_plain_path(name.removesuffix("/"))]

    def _remove(self, path: str, keys: builtins.list[str]) -> None:
        own = self._key(path)
        _each(self._bucket.delete, [key for key in keys if not key.endswith("/")])
        # Every folder, marked or not, innermost first: some stores keep real ones, which would stay in the way.
        for folder in sorted({name for key in keys for name in ancestors(key) if len(name) >= len(own)}, reverse=True):
            self._bucket.delete(f"{folder}/")
        if keys != [own] and (marker := self._bucket.head(own)) and not marker.size:
            self._bucket.delete(own)
        self._keep_folder_of(path)

    def _keep_folder_of(self, path: str) -> None:
        if (folder := parent_of(path)) and not self._is_prefix(folder):
            self._mark(folder)  # A folder outlasts its last file, as on a disk.

    def delete_file(self, path: str, expected_version: str) -> None:
        path = self._below_root(path)
        self._bucket.delete(self._key(path), expected_version)
        self._keep_folder_of(path)

    def delete(self, path: str, *, recursive: bool = False) -> None:
        path = self._below_root(path)
        entry = self.stat(path)
        if entry is None:
            raise os_error(errno.ENOENT)
        if entry.kind == "directory" and not recursive and self.list(path):
            raise os_error(errno.ENOTEMPTY)
        self._remove(path, self._keys(path, entry))

    def move(self, source: str, destination: str, *, replace_existing: bool = False) -> None:
        source, destination = self._below_root(source), self._below_root(destination)
        entry = self._check_move(source, destination, replace_existing)
        if source == destination:
            return
        self._require_no_file_above(destination)
        keys, start = self._keys(source, entry), len(self._key(source))

        def copy(key: str) -> None:
            if key.endswith("/"):
                self._mark(destination + key[start:-1])
            else:
                self._bucket.copy(key, self._key(destination + key[start:]))

        _each(copy, keys)  # Everything is copied before anything is deleted, so a failure loses nothing.
        self._remove(source, keys)

    def refresh(self) -> None:
        _clients.pop(self._client_key, None)
        self._connected = None  # The next use looks for credentials again.

    def close(self) -> None:
        bucket, self._connected = self._connected, None
        if bucket:
            bucket.close()


def _each(action: Callable[[str], None], keys: Iterable[str]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, keys))
