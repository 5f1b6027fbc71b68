"""The last known state of one folder, and the content of its files now and before each command, in one SQLite file.

Content is addressed by its SHA-256, so it is stored once. Small files are compressed together, in frames. A file that
is larger than a frame is stored as a list of parts, so that a log which grows does not store its beginning again.
"""

import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

import zstandard

from moorage.errors import Unavailable
from moorage.state.home import private_folder

FORMAT = 2
FRAME_BYTES = 256 * 1024
FILE_NAME = "store.sqlite"
_DIGEST_BYTES = 32
_FRAMES_AHEAD = 16
_SCHEMA = f"""
PRAGMA page_size = 4096;
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE files (
    path BLOB PRIMARY KEY, kind, mode, size, digest, time_ns, write_id, file_id, version, omitted, hard_linked, metadata
) WITHOUT ROWID;
CREATE INDEX names ON files (file_id);
CREATE INDEX omissions ON files (omitted) WHERE omitted != '';
CREATE TABLE pruned (path BLOB PRIMARY KEY, mode, size, digest, at_ns) WITHOUT ROWID;
CREATE TABLE blobs (digest BLOB PRIMARY KEY, frame, start, size, parts, needed_ns) WITHOUT ROWID;
CREATE TABLE frames (id INTEGER PRIMARY KEY, data);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Without a version, each file is looked at again.
_FROM_FORMAT_1 = f"""
BEGIN;
ALTER TABLE files ADD hard_linked DEFAULT 0;
ALTER TABLE files ADD metadata DEFAULT '';
UPDATE files SET version = '';
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Omission = Literal["", "secret", "denied", "rebuildable", "large", "unreadable"]
"""Why the content of a file or folder is not kept. A secret that git holds is kept after all, but is never shown."""


class KnownFile(NamedTuple):
    """A file, link or folder, as it was last seen."""

    kind: Literal["file", "directory", "link", "other"]
    mode: int | None
    size: int
    digest: str
    """A kept file's SHA-256, or a link's target."""
    time_ns: int | None
    write_id: str
    file_id: int
    version: str
    """Empty if the file was so new that another write could have left its version as it was."""
    omitted: Omission = ""
    hard_linked: bool = False
    metadata: str = ""
    """Its owner and extended attributes, unless it is omitted."""


class PrunedObject(NamedTuple):
    """A file that has gone from git's objects. An undo that brings back an older ref may need it."""

    path: str
    mode: int | None
    size: int
    digest: str


class SnapshotStore:
    """Threads may share it. Processes take turns at changing it by a lock of the caller's."""

    def __init__(self, folder: Path, *, is_shared_by_machines: bool = False) -> None:
        self._path, self._is_shared_by_machines = folder / FILE_NAME, is_shared_by_machines
        self._lock = threading.RLock()
        self._opened: tuple[int, sqlite3.Connection] | None = None
        self._frame = lru_cache(4)(self._read_frame)
        self._writer: _FrameWriter | None = None

    def open(self) -> bool:
        """Connect, making the file if need be. True if the last connection, if any, was to another file."""
        with self._lock:
            if self._opened and self._path.exists() and self._path.stat().st_ino == self._opened[0]:
                return False
            self.close()
            private_folder(self._path.parent)
            self._path.touch(0o600)
            database = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
            self._opened = self._path.stat().st_ino, database
            try:
                [(version,)] = database.execute("PRAGMA user_version")
                if version > FORMAT:
                    raise Unavailable("The snapshots here were made by a later version of Moorage. Use that version.")
                if version == 1:
                    database.executescript(_FROM_FORMAT_1)
                if not version:
                    # The first snapshot is large and replaces nothing, so it is written once and not synced.
                    database.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
            except BaseException:
                self.close()  # As on a full disk. The next call begins again.
                raise
            return True

    def close(self) -> None:
        with self._lock:
            if self._opened:
                self._opened[1].close()
            self._opened = None
            self._frame.cache_clear()

    def discard(self) -> None:
        """Start afresh, after the file has proved damaged."""
        self.close()
        for path in self._path.parent.glob(f"{FILE_NAME}*"):
            path.unlink()

    def make_durable(self) -> None:
        """From here on, a power cut can lose the latest changes but not damage the file."""
        # A write-ahead log needs memory that its users share.
        mode = "TRUNCATE" if self._is_shared_by_machines else "WAL"
        self._database.executescript(f"PRAGMA journal_mode = {mode}; PRAGMA synchronous = NORMAL;")

    @property
    def _database(self) -> sqlite3.Connection:
        if self._opened is None:
            self.open()
        assert self._opened
        return self._opened[1]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One transaction."""
        with self._lock:
            self._database.execute("BEGIN IMMEDIATE")
            self._writer = _FrameWriter(self._database)
            try:
                yield
                self._writer.flush()
                self._database.execute("COMMIT")
            except BaseException:
                self._database.rollback()
                self._frame.cache_clear()
                raise
            finally:
                self._writer.close()
                self._writer = None

    def commit_so_far(self) -> None:
        assert self._writer
        self._writer.flush()
        self._database.execute("COMMIT")
        self._database.execute("BEGIN IMMEDIATE")

    # The files

    def known(self, path: str) -> KnownFile | None:
        with self._lock:
            row = self._database.execute("SELECT * FROM files WHERE path = ?", [os.fsencode(path)]).fetchone()
        return KnownFile(*row[1:])._replace(digest=os.fsdecode(row[4])) if row else None

    def versions(self) -> dict[str, str]:
        """By path. That of a file which the limits or the policy left out is empty, so that it is tried again."""
        query = "SELECT path, iif(omitted IN ('large', 'secret', 'denied'), '', version) FROM files"
        rows = self._database.execute(query)
        return {os.fsdecode(path): version for path, version in rows}

    def has_any_below(self, folder: str) -> bool:
        # "0" follows "/".
        bounds = [os.fsencode(f"{folder}/"), os.fsencode(f"{folder}0")]
        return bool(self._database.execute("SELECT 1 FROM files WHERE path > ? AND path < ?", bounds).fetchone())

    def names_of(self, file_ids: Iterable[int]) -> list[str]:
        """Every path of those files, which may be hard-linked."""
        query = "SELECT path FROM files WHERE kind = 'file' AND file_id = ?"
        return [os.fsdecode(path) for id in set(file_ids) for (path,) in self._database.execute(query, (id,))]

    def unkept_files(self) -> list[str]:
        """Those that a command could destroy although their content is not kept."""
        query = "SELECT path FROM files WHERE omitted != '' AND omitted IN ('large', 'unreadable')"
        with self._lock:
            return [os.fsdecode(path) for (path,) in self._database.execute(query)]

    def unkept_secrets(self) -> list[str]:
        query = "SELECT path FROM files WHERE omitted != '' AND omitted = 'secret' AND length(digest) = 0"
        return [os.fsdecode(path) for (path,) in self._database.execute(query)]

    def kept_totals(self) -> tuple[int, int]:
        """The number and the bytes of the kept files."""
        query = "SELECT count(*), total(size) FROM files WHERE kind = 'file' AND omitted = ''"
        count, size = self._database.execute(query).fetchone()
        return count, int(size)

    def update(self, files: dict[str, KnownFile | None]) -> None:
        gone = ([os.fsencode(path)] for path, file in files.items() if file is None)
        self._database.executemany("DELETE FROM files WHERE path = ?", gone)
        rows = (
            (os.fsencode(path), *file[:3], os.fsencode(file.digest), *file[4:]) for path, file in files.items() if file
        )
        self._database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def note_pruned(self, objects: list[PrunedObject]) -> None:
        rows = ((os.fsencode(one.path), *one[1:], time.time_ns()) for one in objects)
        self._database.executemany("REPLACE INTO pruned VALUES (?, ?, ?, ?, ?)", rows)
        self.keep_for_undo(one.digest for one in objects)

    def pruned_since(self, time_ns: int) -> list[PrunedObject]:
        with self._lock:
            rows = self._database.execute("SELECT path, mode, size, digest FROM pruned WHERE at_ns >= ?", [time_ns])
            return [PrunedObject(os.fsdecode(path), *rest) for path, *rest in rows]

    # Their content

    def add(self, data: bytes) -> str:
        """Store content of up to a frame's size. Gives its digest."""
        assert self._writer
        return self._writer.add(data).hex()

    def add_parts(self, parts: Iterable[bytes]) -> tuple[str, int]:
        """Store larger content. Gives its digest and size."""
        assert self._writer
        whole, size, digests = sha256(), 0, []
        for part in parts:
            whole.update(part)
            size += len(part)
            digests.append(self._writer.add(part))
        if len(digests) != 1:
            row = [whole.digest(), size, b"".join(digests)]
            self._database.execute("INSERT OR IGNORE INTO blobs VALUES (?, NULL, 0, ?, ?, 0)", row)
        return whole.hexdigest(), size

    def keep_for_undo(self, digests: Iterable[str]) -> None:
        """Keep content that a step refers to, also once no file has it."""
        assert self._writer
        self._writer.flush()
        rows = ((now, bytes.fromhex(digest)) for now in [time.time_ns()] for digest in digests)
        self._database.executemany("UPDATE blobs SET needed_ns = ? WHERE digest = ?", rows)

    def read(self, digest: str) -> Iterator[bytes]:
        """Raises `KeyError` if the content is no longer kept, or is damaged."""
        try:
            with self._lock:
                if self._writer:
                    self._writer.flush()
                query = "SELECT frame, start, size, parts FROM blobs WHERE digest = ?"
                row = self._database.execute(query, [bytes.fromhex(digest)]).fetchone()
                if row is None:
                    raise KeyError(digest)
                frame, start, size, parts = row
                data = b"" if frame is None else self._frame(frame)[start : start + size]
        except (sqlite3.DatabaseError, zstandard.ZstdError):
            raise KeyError(digest) from None
        yield data
        for part in _digests_in(parts):
            yield from self.read(part.hex())

    def _read_frame(self, id: int) -> bytes:
        row = self._database.execute("SELECT data FROM frames WHERE id = ?", [id]).fetchone()
        return zstandard.decompress(row[0] if row else b"")

    # Making room

    def disk_bytes(self) -> int:
        [(pages,)], [(free,)] = (self._database.execute(f"PRAGMA {name}") for name in ("page_count", "freelist_count"))
        return int(pages - free) * 4096

    def sweep(self, needed_since_ns: int = 1) -> None:
        """Remove the content that no file has, unless a step since that time refers to it."""
        with self.changing():
            database = self._database
            database.execute("DELETE FROM pruned WHERE at_ns < ?", [needed_since_ns])
            files = database.execute("SELECT digest FROM files WHERE kind = 'file' AND length(digest) > 0")
            wanted = {bytes.fromhex(digest.decode()) for (digest,) in files}
            blobs = database.execute("SELECT digest, parts, needed_ns FROM blobs").fetchall()
            wanted.update(digest for digest, _, needed_ns in blobs if needed_ns >= needed_since_ns)
            wanted.update([part for digest, parts, _ in blobs if digest in wanted for part in _digests_in(parts)])
            database.executemany(
                "DELETE FROM blobs WHERE digest = ?", (row[:1] for row in blobs if row[0] not in wanted)
            )
            # The last frame stays, so that no id is used twice: other processes remember frames by their ids.
            database.execute(
                "DELETE FROM frames WHERE id NOT IN (SELECT frame FROM blobs WHERE frame NOT NULL) "
                "AND id < (SELECT max(id) FROM frames)"
            )
        self._database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")

    def shrink_to(self, most_bytes: int) -> None:
        """Sweep, and give up the older half of what undo could use until the rest fits. The latest step's stays."""
        self.sweep()
        query = "SELECT DISTINCT needed_ns FROM blobs WHERE needed_ns > 0 ORDER BY needed_ns"
        times = [time_ns for (time_ns,) in self._database.execute(query)]
        while self.disk_bytes() > most_bytes and len(times) > 1:
            times = times[len(times) // 2 :]
            self.sweep(times[0])


def _digests_in(parts: bytes | None) -> list[bytes]:
    return [parts[start : start + _DIGEST_BYTES] for start in range(0, len(parts), _DIGEST_BYTES)] if parts else []


class _FrameWriter:
    """Gathers new content into frames. Full ones are compressed on another core while the next files are read."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._added: set[bytes] = set()
        self._frame = bytearray()
        self._places: list[tuple[bytes, int, int]] = []
        self._compressing: deque[tuple[Future[bytes], list[tuple[bytes, int, int]]]] = deque()
        self._thread = ThreadPoolExecutor(1, "moorage-compress")
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._was_empty = database.execute("SELECT 1 FROM blobs").fetchone() is None

    def add(self, data: bytes) -> bytes:
        digest = sha256(data).digest()
        if digest in self._added or (not self._was_empty and self._is_stored(digest)):
            return digest
        self._added.add(digest)
        self._places.append((digest, len(self._frame), len(data)))
        self._frame += data
        if len(self._frame) >= FRAME_BYTES:
            self._compressing.append((self._thread.submit(self._compressor.compress, self._frame), self._places))
            self._frame, self._places = bytearray(), []
            self._store_compressed(leave=_FRAMES_AHEAD)
        return digest

    def flush(self) -> None:
        self._store_compressed(leave=0)
        if self._places:
            self._store(self._compressor.compress(self._frame), self._places)
            self._frame, self._places = bytearray(), []

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _is_stored(self, digest: bytes) -> bool:
        return self._database.execute("SELECT 1 FROM blobs WHERE digest = ?", [digest]).fetchone() is not None

    def _store_compressed(self, *, leave: int) -> None:
        while len(self._compressing) > leave:
            compressed, places = self._compressing.popleft()
            self._store(compressed.result(), places)

    def _store(self, compressed: bytes, places: list[tuple[bytes, int, int]]) -> None:
        frame = self._database.execute("INSERT INTO frames (data) VALUES (?)", [compressed]).lastrowid
        rows = ((digest, frame, start, size) for digest, start, size in places)
        self._database.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?, ?, NULL, 0)", rows)
