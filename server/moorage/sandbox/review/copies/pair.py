"""A real folder and its private copy, and the record of how they stood when they were last in step."""

import os
from pathlib import Path

from moorage.paths import name_of
from moorage.sandbox import files
from moorage.sandbox.files import Content, digest_of, identity_at
from moorage.sandbox.protected_paths import Rule
from moorage.sandbox.review.judge import Judge
from moorage.sandbox.review.ledger import CopyState, Ledger, Synced
from moorage.state.home import private_folder
from moorage.state.keys import key_of
from moorage.state.own_files import remove


def copy_id(folder: str) -> str:
    """It stays the same when a command moves a folder above this one."""
    return key_of(identity_at(folder), name_of(folder))


class FolderPair:
    """Use it only while the ledger is open. A `path` is relative to either folder, and a `real` one is absolute."""

    def __init__(self, folder: str, ledger: Ledger, *, is_git: bool) -> None:
        self.folder, self.id, self.is_git = folder, copy_id(folder), is_git
        self.copy = f"{ledger.folder}/copies/{self.id}"
        self._ledger = ledger

    @property
    def state(self) -> CopyState:
        copies = self._ledger.records.copies
        if self.id not in copies or not os.path.isdir(self.copy):
            remove(self.copy)  # Without its record, what it holds would pass for a command's changes.
            private_folder(Path(self.copy))
            copies[self.id] = CopyState(self.folder)
        return copies[self.id]

    def on_host(self, path: str) -> str:
        return f"{self.folder}/{path}"

    def in_copy(self, path: str) -> str:
        return f"{self.copy}/{path}"

    def record(self, path: str, host: str, copy: str) -> None:
        held = self._ledger.records.latest_held.get(self.on_host(path), "")
        self.state.synced[path] = Synced(host, copy, held)
        if not (host or copy or held):
            del self.state.synced[path]

    def put_on_host(self, real: str, old: Content | None, new: Content | None, version: str, judge: Judge) -> str:
        if digest_of(old) == digest_of(new):
            return version
        if old and judge.plan.by_name(real, "file").rule is Rule.RUNS_CODE:
            self._adopt(real, old, version)
        is_own = old is None or self._ledger.is_own(real)
        version = files.put(real, new, version, locked=self.is_git)
        self._ledger.know(real, version, new, is_own=is_own)
        return version

    def _adopt(self, real: str, content: Content, version: str) -> None:
        """Only the person can have changed the real file, so a command may later put that content back."""
        known = self._ledger.records.known.get(real)
        if known is None or known.version != version:
            self._ledger.know(real, version, content, is_own=False)
            self._ledger.trust(real, content)
