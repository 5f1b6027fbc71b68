"""Files in a table of SQLite or PostgreSQL. Each change is one transaction, and changes to one table take turns."""

from __future__ import annotations

import builtins
import errno
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO
from urllib.parse import unquote

from moorage.errors import InvalidInput
from moorage.paths import is_plain_path, name_of, parent_of
from moorage.sources.base import (
    CHANGING,
    READING,
    Capability,
    Entry,
    MountSource,
    check_version,
    os_error,
    require_kind,
)
from moorage.sources.locations import Location
from moorage.sources.optional import Transactional
from moorage.sources.sql.database import Database, Run, Sqlite
from moorage.sources.stores import FIRST_BYTES, open_ranges, staged_spool

_ENTRY = "path, kind, size, modified, version"
_BELOW = "(path > $1 || '/' AND path < $1 || '0')"  # '0' follows '/'. Unlike LIKE, this has no wildcards.
_AT_OR_BELOW = f"(path = $1 OR {_BELOW})"


def open_source(location: Location) -> MountSource:
    is_sqlite = location.scheme == "sqlite"
    location.check_options(("table",) if is_sqlite else ("table", "password"))
    address, _, query = location.rest.strip().partition("?")
    fields = [field for field in query.split("&") if field]
    named = [unquote(field.removeprefix("table=")) for field in fields if field.startswith("table=")]
    others = "&".join(field for field in fields if not field.startswith("table="))
    table = str(location.options.get("table", named[-1] if named else "moorage_files"))
    if not (table.isprintable() and 0 < len(table.encode()) <= 50 and ":" not in table):
        raise InvalidInput("The table's name must be 1 to 50 bytes of printable text without a colon. Choose another.")
    settings = (table, location.writeable, location.limits.remote_seconds)
    if is_sqlite:
        path = address.removeprefix("///")
        if others or path in ("", ":memory:") or address.startswith("//") != address.startswith("///"):
            raise InvalidInput("Write the location as sqlite:///relative.db or sqlite:////absolute.db[?table=NAME].")
        return SqlSource(Sqlite(location.local(path), *settings))
    location.require_extra("sql", "psycopg")
    from moorage.sources.sql.postgres import Postgres

    url = f"postgresql:{address}?{others}" if others else f"postgresql:{address}"
    return SqlSource(Postgres(url, location.options.get("password"), *settings))


def _entry(path: str, *fields: Any) -> Entry:
    return Entry(name_of(path), *fields)


def _stat(run: Run, path: str) -> Entry | None:
    rows = run(f"SELECT {_ENTRY} FROM {{files}} WHERE path = $1", path)
    if rows:
        return _entry(*rows[0])
    return None if path else Entry("", "directory")


def _make_folders(run: Run, path: str) -> None:
    missing = []
    while (entry := _stat(run, path)) is None:
        missing.append(path)
        path = parent_of(path)
    require_kind(entry, "directory")
    for folder in missing:
        run("INSERT INTO {files} VALUES ($1, $2, 'directory', 0, $3, '', '')", folder, parent_of(folder), time.time())


def _remove(run: Run, path: str) -> None:
    run(f"DELETE FROM {{chunks}} WHERE content IN (SELECT content FROM {{files}} WHERE {_AT_OR_BELOW})", path)
    run(f"DELETE FROM {{files}} WHERE {_AT_OR_BELOW}", path)


def _require_empty(run: Run, path: str) -> None:
    if run("SELECT 1 FROM {files} WHERE parent = $1 LIMIT 1", path):
        raise os_error(errno.ENOTEMPTY)


class SqlSource(MountSource, Transactional):
    def __init__(self, database: Database) -> None:
        self._database = database
        self.scheme, self.remote = database.scheme, database.remote
        self.capabilities = READING | Capability.MATERIALIZABLE
        if database.writeable:
            self.capabilities |= CHANGING

    @property
    def location(self) -> str:
        return self._database.location

    def stat(self, path: str) -> Entry | None:
        return _stat(self._database.query, self.normalize(path))

    def _listed(self, path: str, condition: str, *values: str) -> dict[str, builtins.list[Entry]]:
        folders = defaultdict(builtins.list)
        for found, *fields in self._database.query(f"SELECT {_ENTRY} FROM {{files}} WHERE {condition}", *values):
            if is_plain_path(found):  # Other programs can write rows too.
                folders[parent_of(found)].append(_entry(found, *fields))
        if not folders:
            require_kind(self.stat(path), "directory")
        return folders

    def list(self, path: str) -> builtins.list[Entry]:
        path = self.normalize(path)
        return self._listed(path, "parent = $1", path)[path]

    def _lister(self, path: str) -> Callable[[str], builtins.list[Entry]]:
        return (self._listed(path, _BELOW, path) if path else self._listed(path, "TRUE")).__getitem__

    def open_with_entry(self, path: str) -> tuple[Entry, BinaryIO]:
        path, query = self.normalize(path), self._database.query
        first = "(SELECT data FROM {chunks} WHERE content = f.content AND start = 0)"
        rows = query(f"SELECT {_ENTRY}, content, {first} FROM {{files}} f WHERE path = $1", path)
        if not rows:
            raise os_error(errno.ENOENT if path else errno.EISDIR)
        [(*fields, content, data)] = rows
        entry = require_kind(_entry(*fields), "file")

        def fetch(start: int, end: int) -> bytes:
            # A file that is replaced gets a new `content`, so its old chunks are gone, never mixed with new ones.
            chunks = query(
                "SELECT start, data FROM {chunks} WHERE content = $1 AND start < $3 AND start >= "
                "(SELECT max(start) FROM {chunks} WHERE content = $1 AND start <= $2) ORDER BY start",
                *(content, start, end),
            )
            return b"".join([chunk[max(0, start - at) :] for at, chunk in chunks])

        return entry, open_ranges(entry.size, data or b"", fetch)

    def open_read(self, path: str) -> BinaryIO:
        return self.open_with_entry(path)[1]

    @contextmanager
    def transaction(self) -> Iterator[Run]:
        if not self._database.writeable:
            raise self._refusal("be written through a read-only mount")
        with self._database.transaction() as run:
            yield run

    @contextmanager
    def open_write(
        self, path: str, *, append: bool = False, create_parents: bool = True, expected_version: str | None = None
    ) -> Iterator[BinaryIO]:
        path = self._below_root(path)
        version = os.urandom(12).hex()
        with staged_spool(lambda: version) as file:
            yield file
            file.seek(0)
            with self.transaction() as run:
                existing = _stat(run, path)
                check_version(existing and require_kind(existing, "file"), expected_version)
                if not create_parents:
                    require_kind(_stat(run, parent_of(path)), "directory")
                content, size = version, 0
                if existing and append:
                    [(content, size)] = run("DELETE FROM {files} WHERE path = $1 RETURNING content, size", path)
                elif existing:
                    _remove(run, path)
                else:
                    _make_folders(run, parent_of(path))
                while chunk := file.read(FIRST_BYTES):
                    run("INSERT INTO {chunks} VALUES ($1, $2, $3)", content, size, chunk)
                    size += len(chunk)
                row = (path, parent_of(path), size, time.time(), version, content)
                run("INSERT INTO {files} VALUES ($1, $2, 'file', $3, $4, $5, $6)", *row)

    def make_directory(self, path: str) -> None:
        with self.transaction() as run:
            _make_folders(run, self.normalize(path))

    def delete(self, path: str, *, recursive: bool = False) -> None:
        path = self._below_root(path)
        with self.transaction() as run:
            if (entry := _stat(run, path)) is None:
                raise os_error(errno.ENOENT)
            if entry.kind == "directory" and not recursive:
                _require_empty(run, path)
            _remove(run, path)

    def move(self, source: str, destination: str, *, replace_existing: bool = False) -> None:
        source, destination = self._below_root(source), self._below_root(destination)
        with self.transaction() as run:
            self._check_move(source, destination, replace_existing)
            if source == destination:
                return
            _remove(run, destination)
            _make_folders(run, parent_of(destination))
            run(
                "UPDATE {files} SET path = $2 || substr(path, length($1) + 1), "
                "parent = CASE WHEN path = $1 THEN $3 ELSE $2 || substr(parent, length($1) + 1) END "
                f"WHERE {_AT_OR_BELOW}",
                *(source, destination, parent_of(destination)),
            )

    def refresh(self) -> None:
        self._database.close()

    def close(self) -> None:
        self._database.close()
