"""What Moorage remembers of a workspace's protected files. All of the workspace's sessions and processes share it."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from moorage.paths import is_inside, name_of, parent_of, within
from moorage.sandbox.files import Content, digest_of, version_at
from moorage.sandbox.git.config import Values
from moorage.state.file_lock import FileLock
from moorage.state.home import Home, private_folder
from moorage.state.keys import key_of
from moorage.state.own_files import children, remove, store, subfolders

_KEPT_SECONDS = 30 * 86_400


class Known(NamedTuple):
    """A file that other programs run, as the host last had it."""

    version: str
    digest: str
    mode: int
    is_own: bool
    """Whether a command made it, and nobody else has changed it."""
    time_ns: int | None = None


class Held(NamedTuple):
    """A change that was kept from the host."""

    path: str
    base: str
    """The digest of what the host had. Like the next, it is empty for no file."""
    wanted: str
    mode: int
    settings: Values
    """For a git config, the keys that were held back. They stand in for `wanted`."""
    reason: str
    time: float
    command_id: str = ""
    """The step of the command whose result reported it."""
    is_undone: bool = False
    """Whether that command has been taken back, so that the change is no longer wanted."""
    is_key: bool = False
    """Whether it replaces a private key."""

    @property
    def id(self) -> str:
        """It covers the content, so that what a person accepts is what they have looked at."""
        return key_of(self.path, self.wanted, self.settings)[:10]


class Synced(NamedTuple):
    """A path's versions when its private copy and the host were last brought in step."""

    host: str = ""
    copy: str = ""
    held: str = ""
    """The id of the held change that the copy shows."""


@dataclass
class CopyState:
    folder: str
    synced: dict[str, Synced] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    """The folders in it that are not copied: commands get the real ones."""
    shown_settings: dict[str, Values] = field(default_factory=dict)
    """What each git config in the copy held."""

    def covers(self, path: str) -> bool:
        below = within(self.folder, path)
        return below is not None and not is_inside(below, self.shared)


@dataclass
class Lookup:
    """What a repository's index said of some files. `key` covers the versions of both."""

    key: str
    tracked: dict[str, str]
    """By path: a file or folder with the tracked content, or "" if the host has just that."""


class OwnSecret(NamedTuple):
    version: str
    is_certain: bool
    """If not, it appeared during a command that did not name it, and may be the person's."""


@dataclass
class Records:
    version: Literal[1] = 1
    known: dict[str, Known] = field(default_factory=dict)
    trusted: set[str] = field(default_factory=set)
    """The names and digests of the files that the person had."""
    held: dict[str, Held] = field(default_factory=dict)
    latest_held: dict[str, str] = field(default_factory=dict)
    """By path: the id of the change that commands still see there."""
    unreported: list[str] = field(default_factory=list)
    """Ids of held changes."""
    appeared: list[str] = field(default_factory=list)
    """The paths that changed while only jobs ran, and that no note has named yet."""
    perhaps_by_jobs: set[str] = field(default_factory=set)
    """The paths that last changed while only jobs ran."""
    own_secrets: dict[str, OwnSecret] = field(default_factory=dict)
    copies: dict[str, CopyState] = field(default_factory=dict)
    keys: dict[str, Synced] = field(default_factory=dict)
    """By path: the private keys that have a writable stand-in."""
    refs: dict[str, str] = field(default_factory=dict)
    """By git folder: the version of its refs."""
    lookups: dict[str, Lookup] = field(default_factory=dict)
    mount_points: dict[str, str] = field(default_factory=dict)
    """Empty files that were made for running commands, each with the nearest folder that was there before."""
    swept: float = 0


_FORMAT = TypeAdapter(Records)


def ledger_of(home: Home, workspace: str | None) -> "Ledger":
    return Ledger((home.ledgers / key_of(workspace)).resolve(), workspace)


def all_ledgers(home: Home) -> list["Ledger"]:
    return [Ledger(folder) for folder in subfolders(home.ledgers)]


class Ledger:
    """Use it only within `opened`, except for `mark_command`."""

    def __init__(self, folder: Path, workspace: str | None = None) -> None:
        self.folder, self._file, self._workspace = folder, folder / "records.json", workspace
        self.running = folder / "running"
        """Holds a mark for each command that is running."""
        self.records = Records()
        self._saved, self._version = "", ""
        self._thread_lock = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._thread_lock, FileLock(private_folder(self.folder) / "lock").held():
            if (version := version_at(str(self._file))) != self._version or not version:
                self._load()
            try:
                yield
            finally:
                self.save()

    def save(self) -> None:
        if (text := json.dumps(self.records, default=_plain)) != self._saved:
            store(self._file, text.encode())
            self._saved, self._version = text, version_at(str(self._file))

    def _load(self) -> None:
        try:
            self._version, self._saved = version_at(str(self._file)), self._file.read_text()
            self.records = _FORMAT.validate_python(json.loads(self._saved))
        except (FileNotFoundError, ValueError):
            self.records, self._saved = Records(), ""  # Whatever the host has now counts as the person's.
            if self._workspace:  # By this, gc knows when the ledger is of no more use.
                store(self.folder / "workspace", os.fsencode(self._workspace))

    def know(self, path: str, version: str, content: Content | None, *, is_own: bool) -> None:
        if content:
            self.records.known[path] = Known(version, content.digest, content.mode, is_own, content.time_ns)
        else:
            self.records.known.pop(path, None)

    def is_own(self, path: str) -> bool:
        known = self.records.known.get(path)
        return known is not None and known.is_own

    def is_persons(self, path: str) -> bool:
        known = self.records.known.get(path)
        is_as_known = known is not None and known.version == version_at(path)
        return is_as_known and not self.is_own(path) and path not in self.records.perhaps_by_jobs

    def trust(self, path: str, content: Content, *, only_there: bool = False) -> None:
        places = [path] if only_there else _places_like(path)
        self.records.trusted.update(key_of(place, content.digest) for place in places)

    def trusts(self, path: str, content: Content) -> bool:
        keys = {key_of(place, content.digest) for place in _places_like(path)}
        return content.is_whole and not keys.isdisjoint(self.records.trusted)

    def keep(self, content: Content) -> None:
        if not self.has_kept(content.digest):
            store(self.folder / "content" / content.digest, content.data)

    def has_kept(self, digest: str) -> bool:
        return os.path.exists(f"{self.folder}/content/{digest}")

    def kept(self, digest: str, mode: int) -> Content | None:
        return Content((self.folder / "content" / digest).read_bytes(), mode) if digest else None

    def held_at(self, path: str) -> Held | None:
        return self.records.held.get(self.records.latest_held.get(path, ""))

    def hold(
        self,
        path: str,
        base: Content | None,
        wanted: Content | None,
        reason: str,
        settings: Values | None = None,
        *,
        is_key: bool = False,
    ) -> Held:
        if wanted:
            self.keep(wanted)
        mode = wanted.mode if wanted else 0
        held = Held(path, digest_of(base), digest_of(wanted), mode, settings or {}, reason, time.time(), is_key=is_key)
        if held.id not in self.records.unreported:
            self.records.unreported.append(held.id)
        self.records.held[held.id] = held
        self.records.latest_held[path] = held.id
        return held

    def release(self, held: Held) -> None:
        self.records.held.pop(held.id, None)
        if self.records.latest_held.get(held.path) == held.id:
            del self.records.latest_held[held.path]

    def mark_command(self, command_id: str, *, is_undone: bool) -> None:
        """What a command tried to change is taken back, and redone, with what it did change."""
        with self.opened():
            records = self.records
            for id, held in records.held.items():
                if held.command_id == command_id:
                    records.held[id] = held._replace(is_undone=is_undone)
                    if records.latest_held.get(held.path) == id:
                        del records.latest_held[held.path]

    def sweep(self) -> None:
        """Forgets old changes that a later one has replaced, and removes the files that no record needs."""
        records = self.records
        for held in list(records.held.values()):
            if held.time < time.time() - _KEPT_SECONDS and records.latest_held.get(held.path) != held.id:
                self.release(held)
        records.keys = {path: synced for path, synced in records.keys.items() if version_at(path)}
        needed = {*records.copies, *map(key_of, records.keys), *(known.digest for known in records.known.values())}
        needed.update(held.wanted for held in records.held.values())
        needed.update(name_of(path) for lookup in records.lookups.values() for path in lookup.tracked.values())
        self.save()
        for kind in ("content", "copies", "keys", "tracked"):
            for path in children(self.folder / kind):
                if path.name not in needed:
                    remove(path)


def _places_like(path: str) -> list[str]:
    """A file may be moved to another folder, or renamed within an editor's, but not put to another use."""
    is_editors = name_of(parent_of(path)) in (".vscode", ".idea")
    return [path, name_of(path), f"{parent_of(path)}/"] if is_editors else [path, name_of(path)]


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, set) else vars(value)
