"""The schema of a SQL source, the connection to it, and SQLite's side of both."""

import errno
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from moorage.errors import Unavailable
from moorage.sources.base import os_error
from moorage.sources.local import version_of
from moorage.sources.local.nofollow import real_path
from moorage.sources.stores import failed, too_slow

Run = Callable[..., list[Any]]
"""Runs a statement with `$1`… for its values and `{files}`… for the tables, and gives its rows."""

SCHEMA_VERSION = 1
_SCHEMA = (
    "CREATE TABLE {files} (path {text} PRIMARY KEY, parent {text} NOT NULL, kind TEXT NOT NULL, size BIGINT NOT NULL, "
    "modified DOUBLE PRECISION NOT NULL, version TEXT NOT NULL, content TEXT NOT NULL)",
    "CREATE INDEX {parents} ON {files} (parent)",
    "CREATE TABLE {chunks} (content TEXT, start BIGINT, data {bytes} NOT NULL, PRIMARY KEY (content, start))",
    "CREATE TABLE {schema} (version INTEGER NOT NULL)",
    f"INSERT INTO {{schema}} VALUES ({SCHEMA_VERSION})",
)


class _OpenTransactions(threading.local):
    """By location, since two mounts of one table would otherwise wait for each other."""

    def __init__(self) -> None:
        self.by_location: dict[str, Run] = {}


_open = _OpenTransactions()


class Database(ABC):
    scheme: str
    remote: bool
    location: str
    _types: dict[str, str]
    _table_exists: str

    def __init__(self, table: str, writeable: bool, seconds: int) -> None:
        self.writeable, self._table, self._seconds = writeable, table, seconds
        names = {"files": table} | {part: f"{table}:{part}" for part in ("chunks", "parents", "schema")}
        self._words = self._types | {part: '"' + name.replace('"', '""') + '"' for part, name in names.items()}

    @abstractmethod
    def _connected(self) -> AbstractContextManager[Run]:
        """A prepared connection for one thread. A transaction that is left open is rolled back."""

    @abstractmethod
    def _translating_errors(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ours."""

    @abstractmethod
    def _begin(self, run: Run) -> None:
        """Start a transaction, once no other is changing this table."""

    def close(self) -> None:  # noqa: B027
        """End the idle connections."""

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._joined() if self.location in _open.by_location else self._connected() as run:
            return run(statement, *values)

    def transaction(self) -> AbstractContextManager[Run]:
        """This thread's queries and transactions join it."""
        return self._joined() if self.location in _open.by_location else self._new_transaction()

    @contextmanager
    def _joined(self) -> Iterator[Run]:
        with self._translating_errors():
            yield _open.by_location[self.location]

    @contextmanager
    def _new_transaction(self) -> Iterator[Run]:
        with self._connected() as run:
            self._begin(run)
            _open.by_location[self.location] = run
            try:
                yield run
            finally:
                del _open.by_location[self.location]
            run("COMMIT")

    def _prepare(self, run: Run) -> None:
        """Check the schema's version, after making the tables if they are missing and the mount is writeable."""
        table, marker = self._table, f"{self._table}:schema"
        if not run(self._table_exists, marker):
            if not self.writeable:
                raise Unavailable(
                    f"The database has no table {table} of Moorage's. Check its name, or mount it writeable to make it."
                )
            self._begin(run)
            if not run(self._table_exists, marker):  # Another process may have been first.
                if run(self._table_exists, table):
                    raise Unavailable(
                        f"The table {table} exists and is not Moorage's. Choose another with ?table=NAME."
                    )
                for statement in _SCHEMA:
                    run(statement)
            run("COMMIT")
        [(version,)] = run("SELECT max(version) FROM {schema}")
        if version != SCHEMA_VERSION:
            raise Unavailable(
                f"The table {table} has schema version {version}, and this Moorage knows version {SCHEMA_VERSION}. "
                "Upgrade Moorage."
            )


class _Idle(NamedTuple):
    file_version: str
    connection: Any


class Sqlite(Database):
    scheme, remote = "sqlite", False
    _types = {"text": "TEXT", "bytes": "BLOB"}  # noqa: RUF012
    _table_exists = "SELECT 1 FROM sqlite_master WHERE name = $1"

    def __init__(self, path: str, table: str, writeable: bool, seconds: int) -> None:
        super().__init__(table, writeable, seconds)
        self._path = real_path(path)
        self.location = f"sqlite:{self._path}?table={table}"
        self._uri = f"{Path(self._path).as_uri()}?mode={'rwc' if writeable else 'ro'}"
        self._idle: _Idle | None = None
        self._lock = threading.Lock()

    def _begin(self, run: Run) -> None:
        run("BEGIN IMMEDIATE")

    def _run(self, connection: Any, statement: str, *values: object) -> list[Any]:
        return list(connection.execute(statement.replace("$", "?").format_map(self._words), values))

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        """The last connection serves again only while the file is untouched, so a replaced file is followed."""
        import sqlite3

        try:
            version = version_of(os.stat(self._path))
        except OSError:
            version = None
        with self._lock:
            idle, self._idle = self._idle, None
        if idle and idle.file_version != version:
            idle.connection.close()
            idle = None
        options = {"timeout": self._seconds, "isolation_level": None, "uri": True, "check_same_thread": False}
        connection = idle.connection if idle else sqlite3.connect(self._uri, **options)  # type: ignore[call-overload]
        try:
            if not idle:
                self._prepare(partial(self._run, connection))
            yield connection
            with self._lock:
                if version and not (self._idle or connection.in_transaction):
                    self._idle, connection = _Idle(version, connection), None
        finally:
            if connection:
                connection.close()

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, None
        if idle:
            idle.connection.close()

    @contextmanager
    def _connected(self) -> Iterator[Run]:
        with self._translating_errors(), self._borrowed() as connection:
            yield partial(self._run, connection)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        import sqlite3

        try:
            yield
        except UnicodeEncodeError:
            raise os_error(errno.EILSEQ) from None
        except sqlite3.Error as error:
            title = f"The database {os.path.basename(self._path)}"
            match getattr(error, "sqlite_errorname", None):
                case "SQLITE_BUSY":
                    raise too_slow(f"{title}, which another program has locked,", self._seconds) from None
                case "SQLITE_CANTOPEN":
                    raise Unavailable(
                        f"{title} or its folder does not exist, or can't be opened. Check the location: "
                        "it is sqlite:///relative.db or sqlite:////absolute.db."
                    ) from None
            raise failed(title, str(error)) from None
