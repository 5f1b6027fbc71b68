"""Whatever fsspec reaches. Its file systems promise little, so this adds a time limit, versions and whole writes."""

from __future__ import annotations

import builtins
import errno
import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache, partial
from typing import Any, BinaryIO, NamedTuple

from moorage.errors import InvalidInput, MoorageError, Unavailable
from moorage.paths import ancestors, is_plain_path, join, name_of, parent_of
from moorage.sources.base import (
    CHANGING,
    READING,
    Capability,
    Entry,
    Kind,
    MountSource,
    check_version,
    os_error,
    require_kind,
)
from moorage.sources.fsspec.connection import FsspecConnection
from moorage.sources.listing import QuickListing, name_row
from moorage.sources.local.writes import temporary_name
from moorage.sources.locations import Location
from moorage.sources.stores import FIRST_BYTES, open_ranges, staged_spool, without_password
from moorage.state.keys import key_of

_SETTLED_SECONDS = 5
"""Servers give times in whole seconds, so a file younger than this may change again without its time changing."""
_KINDS: dict[object, Kind] = {"file": "file", "directory": "directory", "link": "link"}


class _Hashes(NamedTuple):
    """Of a file's content, while its size and time stayed as in `stamp`."""

    stamp: str
    first: str
    last: str
    settled: bool


def open_source(location: Location) -> MountSource:
    location.require_extra("fsspec", "fsspec")
    url = location.rest.strip()
    if "://" not in url or re.match(r"(file|local):", url, re.IGNORECASE):
        raise InvalidInput("Write the location as fsspec:PROTOCOL://HOST/PATH. Mount a local folder by its path alone.")
    return FsspecSource(url, location.options, location.limits.remote_seconds, writeable=location.writeable)


def _kind(info: Mapping[str, Any]) -> Kind:
    return "link" if info.get("islink") else _KINDS.get(info.get("type"), "other")


def _time(info: Mapping[str, Any]) -> float:
    for name in ("mtime", "modified", "LastModified", "last_modified", "created"):
        if isinstance(value := info.get(name), datetime | int | float):
            return value.timestamp() if isinstance(value, datetime) else float(value)
    return 0.0


def _write_id(info: Mapping[str, Any]) -> str:
    return f"{info.get('size')}-{_time(info)}"


class FsspecSource(MountSource, QuickListing):
    scheme = "fsspec"
    remote = True

    def __init__(self, url: str, options: Mapping[str, Any], seconds: int, *, writeable: bool) -> None:
        self._connection = FsspecConnection(url, options, seconds)
        self._writeable = writeable and not re.match(r"https?:", url)
        self.capabilities = READING | Capability.MATERIALIZABLE
        if self._writeable:
            self.capabilities |= CHANGING
        self._hashes: dict[str, _Hashes] = {}
        self._clock_ahead_by = 0.0
        """The server's, in seconds, as the last file that was written there has shown."""
        settings = sorted((name, value) for name, value in options.items() if name != "password")
        self._location = f"fsspec://{key_of(without_password(url), settings)}"

    @property
    def location(self) -> str:
        return self._location

    def _info(self, path: str) -> Mapping[str, Any] | None:
        try:
            return self._connection.info(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _reachable(self, path: str) -> Mapping[str, Any] | None:
        """`_info`, unless the way there leads through a link, which the server would follow out of the mount."""
        for folder in ancestors(path):
            if (info := self._info(folder)) is None or _kind(info) != "directory":
                return None
        info = self._info(path)
        return {"type": "directory"} if info and not path else info

    def _entry(self, path: str, info: Mapping[str, Any]) -> Entry:
        entry = Entry(name_of(path), _kind(info), info.get("size") or 0, _time(info), "", info.get("mode_bits"))
        if entry.kind != "file":
            return Entry(entry.name, entry.kind, time=entry.time)
        if not entry.time and (tag := info.get("ETag") or info.get("etag")):
            return entry._replace(version=str(tag))
        if not (entry.time or self._writeable):
            return entry
        version = f"{entry.size}-{entry.time}"
        known = self._hashes.get(path)
        if not self._is_settled(entry) or (known and known.stamp == version):
            hashes = self._hash(path, entry)
            if hashes.first != hashes.last or not entry.time:
                version += f"-{hashes.last}"
        return entry._replace(version=version)

    def _is_settled(self, entry: Entry) -> bool:
        return bool(entry.time) and abs(time.time() + self._clock_ahead_by - entry.time) > _SETTLED_SECONDS

    def _hash(self, path: str, entry: Entry) -> _Hashes:
        stamp, settled = f"{entry.size}-{entry.time}", self._is_settled(entry)
        known = self._hashes.get(path)
        known = known if known and known.stamp == stamp else None
        if known and known.settled:
            return known
        with self._open(path, entry) as file:
            now = hashlib.file_digest(file, "sha256").hexdigest()[:24]  # type: ignore[call-overload]
        hashes = self._hashes[path] = _Hashes(stamp, known.first if known else now, now, settled)
        return hashes

    def stat(self, path: str) -> Entry | None:
        info = self._reachable(path := self.normalize(path))
        return self._entry(path, info) if info else None

    def _require(self, path: str, kind: Kind) -> Mapping[str, Any]:
        info = self._reachable(path)
        require_kind(Entry("", _kind(info)) if info else None, kind)
        return info or {}

    def _children(self, path: str) -> dict[str, Mapping[str, Any]]:
        self._require(path, "directory")
        return {name: info for name, info in self._connection.children(path) if is_plain_path(name)}

    def list_quickly(self, path: str, row: object) -> builtins.list[Any] | None:
        if row is not name_row:
            return None
        return [(name, _kind(info)) for name, info in self._children(self.normalize(path)).items()]

    def list(self, path: str) -> builtins.list[Entry]:
        path, entries = self.normalize(path), []
        for name, info in self._children(path).items():
            child, is_bare = join(path, name), _kind(info) == "file" and info.get("size") is None
            with suppress(FileNotFoundError):  # It has gone since.
                entries.append(self._entry(child, self._connection.info(child) if is_bare else info))
        return entries

    def _open(self, path: str, entry: Entry) -> BinaryIO:
        if not entry.size:  # It is empty, or the server does not say.
            return open_ranges(0, self._connection.call("cat_file", path), lambda *_: b"")
        return open_ranges(entry.size, b"", lambda start, end: self._connection.read(path, start, end, entry.size))

    def open_with_entry(self, path: str) -> tuple[Entry, BinaryIO]:
        entry = require_kind(self.stat(path), "file")
        return entry, self._open(self.normalize(path), entry)

    def open_read(self, path: str) -> BinaryIO:
        path = self.normalize(path)
        return self._open(path, Entry("", "file", self._require(path, "file").get("size") or 0))

    def read_link(self, path: str) -> str:
        return str(self._require(self.normalize(path), "link").get("destination", "(not given by the server)"))

    def fingerprint(self) -> str:
        return key_of(
            *[
                (path, entry.kind, entry.mode, entry.kind == "file" and self._hash(path, entry).last)
                for path, entry in self.find()
            ]
        )

    def _to_change(self, path: str) -> str:
        if not self._writeable:
            raise self._refusal("be written through this mount")
        return self._below_root(path)

    @contextmanager
    def open_write(
        self, path: str, *, append: bool = False, create_parents: bool = True, expected_version: str | None = None
    ) -> Iterator[BinaryIO]:
        path = self._to_change(path)
        temporary = join(parent_of(path), temporary_name())

        @cache
        def upload() -> str:
            old = self._reachable(path)
            existing = self._entry(path, old) if old else None
            check_version(existing and require_kind(existing, "file"), expected_version)
            if create_parents and not existing:
                self.make_directory(parent_of(path))
            elif not existing:
                self._require(parent_of(path), "directory")
            content.seek(0)
            parts = [self._open(path, existing), content] if existing and append else [content]
            blocks = (block for part in parts for block in iter(partial(part.read, FIRST_BYTES), b""))
            self._connection.write(temporary, blocks, existing and existing.mode)
            written = self._connection.info(temporary)
            self._clock_ahead_by = _time(written) - time.time()
            if old and old.get("owner_ids") != written.get("owner_ids"):
                self._give_to(temporary, old["owner_ids"], written["owner_ids"], old["mode_bits"])
            return _write_id(written)

        with staged_spool(upload) as content:
            try:
                yield content
                upload()
                check_version(self.stat(path), expected_version)  # Again, since an upload takes time.
                self._rename(temporary, path)
            except BaseException:
                with suppress(OSError, MoorageError):
                    self._connection.call("rm_file", temporary)
                raise

    def last_write_id(self, path: str) -> str | None:
        """These servers keep nothing that a rename leaves alone but the size and the time."""
        info = self._reachable(self.normalize(path))
        return _write_id(info) if info else None

    def _give_to(self, path: str, wanted: tuple[int, int], present: tuple[int, int], mode: int) -> None:
        for user in (wanted[0], present[0]):  # Only root may give a file away. Others can still set its group.
            with suppress(OSError, MoorageError):
                self._connection.call("chown", path, user=user, group=wanted[1], mode=mode)
                return

    def _rename(self, source: str, destination: str) -> None:
        try:
            self._connection.rename(source, destination)
        except Unavailable:
            if self._info(source):  # If it is gone, only the reply was lost.
                raise

    def make_directory(self, path: str) -> None:
        for folder in ancestors(f"{self._to_change(path)}/") if self.normalize(path) else ():
            if info := self._info(folder):
                require_kind(Entry("", _kind(info)), "directory")
            else:
                self._connection.call("makedirs", folder, exist_ok=True)

    def delete(self, path: str, *, recursive: bool = False) -> None:
        info = self._reachable(path := self._to_change(path))
        if info is None:
            raise os_error(errno.ENOENT)
        if _kind(info) != "directory":
            self._connection.call("rm_file", path)  # `rm` would take `*` and `[` in a name for a pattern.
            return
        for name in self._children(path):
            if not recursive:
                raise os_error(errno.ENOTEMPTY)
            self.delete(join(path, name), recursive=True)
        with suppress(FileNotFoundError):  # Where folders are only prefixes, it went with its last file.
            self._connection.call("rmdir", path)

    def move(self, source: str, destination: str, *, replace_existing: bool = False) -> None:
        source, destination = self._to_change(source), self._to_change(destination)
        entry = self._check_move(source, destination, replace_existing)
        if source == destination:
            return
        self.make_directory(destination if entry.kind == "directory" else parent_of(destination))
        if entry.kind == "directory":  # File systems differ on what moving a folder means.
            for name in self._children(source):
                self.move(join(source, name), join(destination, name))
            self.delete(source)
        else:
            self._rename(source, destination)

    def refresh(self) -> None:
        self._connection.close()

    def close(self) -> None:
        self._connection.close()
