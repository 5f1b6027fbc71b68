"""Passes the change of one path from a private copy to the host, or the other way."""

import os
from contextlib import suppress

from moorage.paths import ancestors, parent_of
from moorage.sandbox import files
from moorage.sandbox.files import DISK, FOLDER, Content, digest_of, version_at
from moorage.sandbox.git import layout
from moorage.sandbox.git.layout import Role
from moorage.sandbox.protected_paths import Rule
from moorage.sandbox.review.copies.git_settings import for_commands, merge_settings
from moorage.sandbox.review.copies.pair import FolderPair
from moorage.sandbox.review.judge import Judge
from moorage.sandbox.review.ledger import Ledger, Synced

_SAME_MOMENT_NS = 10**9
_CHANGED_MEANWHILE = "another program changed it at the same time"


class ChangeTransfer:
    def __init__(self, pair: FolderPair, ledger: Ledger) -> None:
        self._pair, self._ledger = pair, ledger

    def sync_lock(self, path: str, now: Synced, *, is_starting: bool, is_idle: bool) -> None:
        """A command sees the locks that the person's git holds. Its own stay in the copy, so none outlives it."""
        before, real, copy = self._pair.state.synced.get(path), self._pair.on_host(path), self._pair.in_copy(path)
        if before is None and now.copy and is_idle:
            now = now._replace(copy=files.put(copy, None, now.copy))
        if before is None:
            if now.host and not now.copy and is_starting:
                self._pair.record(path, now.host, files.put(copy, Content(b""), ""))
            return
        if now.copy == before.copy:
            files.put(copy, None, now.copy)
        elif now.host == before.host and not now.copy:
            files.put(real, None, now.host)  # The command has cleared a stale one.
        del self._pair.state.synced[path]

    def sync_path(self, path: str, now: Synced, judge: Judge, *, is_judged_again: bool) -> None:
        before, real = self._pair.state.synced.get(path, Synced()), self._pair.on_host(path)
        by_command = now.copy != before.copy or (is_judged_again and now.held == before.held)
        if FOLDER in (now.host, now.copy):
            self._sync_folder(path, now, judge, by_command=by_command)
            return
        if judge.role_of(real) is Role.SETTINGS:
            with suppress(ValueError):  # git can't edit it, so it is judged whole.
                if merge_settings(self._pair, self._ledger, path, now, judge, by_command=by_command):
                    return
        if by_command:
            self._to_host(path, now, judge, has_host_changed=now.host != before.host)
        else:
            self._to_copy(path, now, judge)

    def _sync_folder(self, path: str, now: Synced, judge: Judge, *, by_command: bool) -> None:
        """One side has a folder. The other has one too, or a file, or nothing."""
        real, copy = self._pair.on_host(path), self._pair.in_copy(path)
        wanted, present = (now.copy, now.host) if by_command else (now.host, now.copy)
        target = real if by_command else copy
        if wanted == FOLDER and present != FOLDER:
            if by_command and present and judge.objection(real, files.read(real), None):
                raise files.Changed
            files.put(target, None, present)
            DISK.make_directory(target[1:])
        elif wanted != FOLDER and present == FOLDER:
            try:
                DISK.delete(target[1:])
            except OSError:
                return  # Something in it was held back or is still to be removed, so the next look tries again.
        # What was seen is recorded, not what is there by now. A file in the folder's place is passed on next time.
        version = FOLDER if wanted == FOLDER else ""
        self._pair.record(path, version, version)

    def _to_copy(self, path: str, now: Synced, judge: Judge) -> None:
        real, copy, ledger = self._pair.on_host(path), self._pair.in_copy(path), self._ledger
        held = ledger.held_at(real)
        if held and not held.settings and held.base == digest_of(files.read(real)):
            version = files.put(copy, ledger.kept(held.wanted, held.mode), now.copy, locked=self._pair.is_git)
        else:
            ledger.records.latest_held.pop(real, None)
            if judge.role_of(real) is Role.SETTINGS and (content := files.read(real)):
                version = files.put(copy, content._replace(data=for_commands(content.data)), now.copy)
            elif now.host and not os.path.islink(real):
                version = files.copy(real, copy, now.copy, locked=self._pair.is_git)
            else:
                version = files.put(copy, files.read(real), now.copy)
        self._pair.record(path, now.host, version)

    def _to_host(self, path: str, now: Synced, judge: Judge, *, has_host_changed: bool) -> None:
        real, copy, ledger = self._pair.on_host(path), self._pair.in_copy(path), self._ledger
        protection = judge.plan.by_name(real, "link" if os.path.islink(copy) or os.path.islink(real) else "file")
        if protection.rule is Rule.OPEN and not has_host_changed and not os.path.islink(copy):
            if now.copy:
                self._pair.record(path, files.copy(copy, real, now.host, locked=self._pair.is_git), now.copy)
            else:
                self._pair.record(path, files.put(real, None, now.host), now.copy)
            return
        old, new = files.read(real), files.read(copy)
        if earlier := ledger.held_at(real):
            ledger.release(earlier)
        if has_host_changed and digest_of(old) != digest_of(new):
            # An editor's `git status` rewrites the index just when a command has changed files.
            overrules = self._pair.is_git and path.endswith("index") and _at_same_moment(old, new)
            ledger.hold(real, new if overrules else old, old if overrules else new, _CHANGED_MEANWHILE)
            del ledger.records.latest_held[real]
            if not overrules:
                self._to_copy(path, now, judge)
                return
        is_in_removed_folder = new is None and self._is_in_removed_git_folder(path)
        if not is_in_removed_folder and (objection := judge.objection(real, old, new)):
            ledger.hold(real, old, new, objection)
            self._pair.record(path, now.host, now.copy)
        else:
            self._pair.record(path, self._pair.put_on_host(real, old, new, now.host, judge), now.copy)
        if is_in_removed_folder:
            files.remove_empty_folders(parent_of(real), self._pair.folder)

    def _is_in_removed_git_folder(self, path: str) -> bool:
        """Whether the file goes with the whole of a worktree's or submodule's git folder."""
        removed = (above for above in ancestors(path) if not version_at(f"{self._pair.copy}/{above}"))
        return self._pair.is_git and any(layout.role_of(above, is_directory=True) is None for above in removed)


def _at_same_moment(one: Content | None, other: Content | None) -> bool:
    return bool(one and other and abs((one.time_ns or 0) - (other.time_ns or 0)) < _SAME_MOMENT_NS)
