"""PostgreSQL's side of a SQL source, through psycopg."""

import errno
import os
import re
import select
import threading
import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from moorage.errors import InvalidInput, MoorageError, Unavailable
from moorage.sources.base import os_error
from moorage.sources.sql.database import Database, Run
from moorage.sources.stores import failed, refused, too_slow, unreachable, without_password
from moorage.state.keys import key_of

_TITLE = "The PostgreSQL server"
_CONNECTIONS = 8


@cache
def _connection_class() -> Any:
    import psycopg

    class Impatient(psycopg.Connection[Any]):
        """Gives up on a server that has stopped answering, which no setting of libpq or the server can do."""

        seconds = 30.0

        def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
            return super().wait(_until(time.monotonic() + self.seconds, gen), *args, **kwargs)

    return Impatient


def _until(deadline: float, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """psycopg resumes `steps` several times a second, whether or not the socket is ready."""
    try:
        wanted = next(steps)
        while time.monotonic() < deadline:
            wanted = steps.send((yield wanted))
    except StopIteration as end:
        return end.value
    raise TimeoutError


def _was_ended(connection: Any) -> bool:
    """An idle connection has something to read only when the server has said goodbye."""
    if not hasattr(select, "poll"):
        return bool(select.select([connection], [], [], 0)[0])
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))


class _Pool:
    """psycopg's pool would hide why it can't connect, and keep trying in the background."""

    def __init__(self) -> None:
        self.idle: list[Any] = []
        self.slots = threading.BoundedSemaphore(_CONNECTIONS)


# The tables of one database, such as those of many users, share their connections.
_pools: WeakValueDictionary[str, _Pool] = WeakValueDictionary()


class Postgres(Database):
    scheme, remote = "postgresql", True
    _types = {"text": 'TEXT COLLATE "C"', "bytes": "BYTEA"}  # noqa: RUF012
    _table_exists = "SELECT 1 FROM pg_class WHERE relname = $1 AND pg_table_is_visible(oid)"

    def __init__(self, url: str, password: str | None, table: str, writeable: bool, seconds: int) -> None:
        super().__init__(table, writeable, seconds)
        self._url, self._password = url, password
        defaults = [os.environ.get(f"PG{name}") for name in ("HOST", "PORT", "DATABASE", "USER", "SERVICE")]
        self.location = f"postgresql://{key_of(without_password(url), table, *defaults)}"
        self._pool = _pools.setdefault(key_of(url, password, seconds, *defaults), _Pool())
        self._idle, self._slots = self._pool.idle, self._pool.slots
        self._prepared: WeakSet[Any] = WeakSet()
        self._local = threading.local()

    def _begin(self, run: Run) -> None:
        run("BEGIN ISOLATION LEVEL READ COMMITTED")
        # The timeout frees the lock if this process hangs or its machine vanishes.
        [(self._local.number, *_)] = run(
            "SELECT txid_current(), set_config('idle_in_transaction_session_timeout', $1, true), "
            "pg_advisory_xact_lock($2)",
            *(f"{self._seconds}s", zlib.crc32(f"moorage:{self._table}".encode())),
        )

    @contextmanager
    def _new_transaction(self) -> Iterator[Run]:
        """If the connection is lost at the commit, the server is asked whether that went through."""
        is_committing = False
        try:
            with super()._new_transaction() as run:
                yield run
                is_committing = True
        except Unavailable:
            if not (is_committing and self._has_committed(self._local.number)):
                raise

    def _has_committed(self, number: int) -> bool:
        deadline = time.monotonic() + self._seconds + 1  # By then the server has ended it.
        while (status := self.query("SELECT txid_status($1)", number)[0][0]) == "in progress":
            if time.monotonic() > deadline:
                raise too_slow(_TITLE, self._seconds)
            time.sleep(0.05)
        return bool(status == "committed")

    def _run(self, connection: Any, statement: str, *values: object) -> list[Any]:
        cursor = connection.execute(statement.format_map(self._words), values, binary=True)
        return list(cursor.fetchall()) if cursor.rownumber is not None else []

    def _take(self) -> Any:
        import psycopg

        while connection := self._pop():
            if not _was_ended(connection):
                return connection
            connection.close()
        connection = _connection_class().connect(
            self._url,
            password=self._password,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            connect_timeout=self._seconds,
            client_encoding="utf8",
            fallback_application_name="moorage",
        )
        connection.seconds = self._seconds
        return connection

    def _pop(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @contextmanager
    def _connected(self) -> Iterator[Run]:
        import psycopg

        if not self._slots.acquire(timeout=self._seconds):
            raise too_slow(_TITLE, self._seconds)
        connection, ready = None, False
        try:
            with self._translating_errors(connected=False):
                connection = self._take()
            with self._translating_errors():
                run = partial(self._run, connection)
                if connection not in self._prepared:
                    self._prepare(run)
                    self._prepared.add(connection)
                ready = True
                yield run
        finally:
            if ready and connection and connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                self._idle.append(connection)
            elif connection:
                connection.close()
            self._slots.release()

    @contextmanager
    def _translating_errors(self, *, connected: bool = True) -> Iterator[None]:
        import psycopg

        try:
            yield
        except UnicodeEncodeError:
            raise os_error(errno.EILSEQ) from None
        except (TimeoutError, psycopg.errors.ConnectionTimeout):
            raise too_slow(_TITLE, self._seconds) from None
        except psycopg.Error as error:
            raise _refusal(error, connected=connected) from None

    def close(self) -> None:
        self._prepared.clear()
        while connection := self._pop():
            connection.close()


def _refusal(error: Any, *, connected: bool) -> MoorageError | OSError:
    import psycopg

    if error.sqlstate == "54000":  # The path does not fit in the index.
        return os_error(errno.ENAMETOOLONG)
    if error.sqlstate == "42501" or re.search(r"authentication|password supplied|pg_hba|role \"", str(error)):
        return refused(_TITLE)
    if error.sqlstate:
        return failed(_TITLE, f"{type(error).__name__}, SQLSTATE {error.sqlstate}")
    if not connected and isinstance(error, psycopg.ProgrammingError):
        return InvalidInput("The location is not a valid postgresql:// URL. Percent-encode signs in the password.")
    if re.search(r'database ".*" does not exist', str(error)):
        return Unavailable(f"{_TITLE} has no database of that name. Ask the user to create it or check the location.")
    return unreachable(_TITLE)
