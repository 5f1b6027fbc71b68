"""Writable stand-ins for the person's private keys, since test suites generate theirs anew on each run.

What a command writes there is held back. Later commands see it, and the real key is neither read nor changed.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from moorage.mounts.secrets.files import is_secret_content
from moorage.mounts.secrets.names import Format
from moorage.sandbox import files
from moorage.sandbox.files import Content, version_at
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.profile import Access, Layer
from moorage.sandbox.protected_paths import Hidden, Protection, Rule
from moorage.sandbox.review.ledger import Ledger, Synced
from moorage.sandbox.stand_ins import NOTICE
from moorage.settings import MB
from moorage.state.home import private_folder
from moorage.state.keys import key_of

_MOST_KEYS = 12  # A writable mount takes longer to make than a read-only one.
_LARGEST_KEY = MB
_TO_RENEW = "discarded"  # No held change has this id, so the next command gets the stand-in anew.


class KeyStandIns:
    """All of a workspace's commands share one file for each key. Use it only while the ledger is open."""

    def __init__(self, plan: SandboxPlan, ledger: Ledger) -> None:
        self._plan, self._ledger = plan, ledger
        self._paths: list[str] = []
        self.discarded: list[str] = []
        """The keys in whose place a command wrote something that was not kept."""

    def prepare(self, arranged: Collection[str]) -> list[Layer]:
        """The layers for a command that is about to start. The paths in `arranged` are shown in some other way."""
        paths = [path for path, (_, one) in self._plan.placed.items() if _is_open_key(one) and path not in arranged]
        paths = [path for path in paths if os.access(path, os.R_OK | os.W_OK)]
        if len(paths) > _MOST_KEYS:
            paths = sorted(paths, key=_time_of_change)[-_MOST_KEYS:]  # A key that tests generate is a recent one.
        for path in paths:
            with suppress(OSError):  # It then gets the read-only stand-in.
                self._hold_if_written(path)
                self._renew(path)
                self._paths.append(path)
        return [
            Layer(path, Access.HIDDEN, stand_in=self._file(path), is_stand_in_writable=True) for path in self._paths
        ]

    def hold_what_was_written(self) -> None:
        for path in self._paths:
            try:
                self._hold_if_written(path)
            except OSError:
                self.discarded.append(path)

    def was_written(self, path: str) -> bool:
        """Whether commands now read there what one of them wrote. This needs no open ledger."""
        with suppress(OSError):
            return path in self._paths and os.path.getsize(self._file(path)) != len(NOTICE)
        return False

    def _file(self, path: str) -> str:
        return f"{self._ledger.folder}/keys/{key_of(path)}"

    def _hold_if_written(self, path: str) -> None:
        ledger, file = self._ledger, self._file(path)
        before = ledger.records.keys.get(path)
        if before is None or version_at(file) in ("", before.copy):
            return
        if not os.access(file, os.R_OK):
            os.chmod(file, 0o600)
        version, written = version_at(file), files.read(file)
        if not (written and _is_whole_key(written)):
            self.discarded.append(path)
            ledger.records.keys[path] = Synced(before.host, version, _TO_RENEW)
            return
        if earlier := ledger.held_at(path):
            ledger.release(earlier)
        held = ledger.hold(path, files.read(path), written, "it would replace a private key", is_key=True)
        ledger.records.keys[path] = Synced(version_at(path), version, held.id)

    def _renew(self, path: str) -> None:
        """Follows what the person has done since: replaced the key, or accepted, discarded or undone the change."""
        ledger, file = self._ledger, self._file(path)
        before, on_host, held = ledger.records.keys.get(path, Synced()), version_at(path), ledger.held_at(path)
        if before == Synced(on_host, version_at(file), held.id if held else ""):
            return
        if held and before.host != on_host:
            ledger.release(held)
            held = None
        content = ledger.kept(held.wanted, held.mode) if held else None
        content = content or Content(NOTICE, os.stat(path).st_mode)
        private_folder(Path(file).parent)
        with suppress(FileNotFoundError):
            os.chmod(file, 0o600)
        Path(file).write_bytes(content.data)  # In place, since a job may have it mounted.
        os.chmod(file, content.mode & 0o777)
        ledger.records.keys[path] = Synced(on_host, version_at(file), held.id if held else "")


def _is_open_key(one: Protection) -> bool:
    """Whether a file is hidden for the key that it holds, and no other rule keeps commands from changing it."""
    is_key = one.hidden is Hidden.SECRET and one.judged_as in (Format.KEY, Format.CERTIFICATE_OR_KEY)
    return is_key and one.kind == "file" and one.rule is Rule.OPEN and one.in_git is None


def _is_whole_key(written: Content) -> bool:
    """What was added to the stand-in was meant to be added to the real file, and can't take its place."""
    data = written.data
    return len(data) <= _LARGEST_KEY and NOTICE not in data and is_secret_content(data, Format.KEY)


def _time_of_change(path: str) -> float:
    with suppress(OSError):
        return os.lstat(path).st_mtime
    return 0
