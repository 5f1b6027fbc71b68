"""One private copy, as a command's review uses it: which paths have changed, and in what order they are passed on."""

import os
from collections.abc import Collection

from moorage.errors import Unavailable
from moorage.paths import is_inside, name_of, within
from moorage.sandbox import files
from moorage.sandbox.files import FOLDER, version_at
from moorage.sandbox.profile import Access, Layer
from moorage.sandbox.review.copies.contents import CopyContents
from moorage.sandbox.review.copies.pair import FolderPair, copy_id
from moorage.sandbox.review.copies.transfer import ChangeTransfer
from moorage.sandbox.review.judge import Judge
from moorage.sandbox.review.ledger import Ledger, Synced


class PrivateCopy:
    """Use it only while the ledger is open. Paths are relative to the folder."""

    def __init__(self, folder: str, ledger: Ledger, *, is_git: bool, covered: Collection[str]) -> None:
        """`covered` are the paths in it that get layers of their own, such as secrets. They are not copied."""
        self._pair = FolderPair(folder, ledger, is_git=is_git)
        self.id, self.is_git = self._pair.id, is_git
        self._ledger, self._covered = ledger, set(covered)
        self._contents = CopyContents(self._pair, ledger, self._covered)
        self._transfer = ChangeTransfer(self._pair, ledger)
        self._had_files = False
        self.failure: OSError | None = None
        """Why the last `sync` could not pass something on, if that will not mend by waiting."""
        self.passed_on = 0
        """How many changes it has dealt with."""

    @property
    def folder(self) -> str:
        return self._pair.folder

    def layers(self) -> list[Layer]:
        shared = [Layer(self._pair.on_host(path), Access.WRITE) for path in self._pair.state.shared]
        return [Layer(self.folder, Access.WRITE, stand_in=self._pair.copy), *shared]

    def prepare(self, judge: Judge, *, is_idle: bool) -> None:
        """Brings it up to date for a command that is about to start. `is_idle` says that no other is running."""
        state = self._pair.state
        state.folder = self.folder
        os.chmod(self._pair.copy, os.stat(self.folder).st_mode & 0o777 | 0o700)
        state.shared = [path for path in state.shared if version_at(self._pair.on_host(path)) == FOLDER]
        self.sync(judge, is_starting=True, is_idle=is_idle)
        if self.failure and not isinstance(self.failure, PermissionError):  # git must not work from an old index.
            raise Unavailable(
                f"Nothing was run, since {judge.plan.shown(self.folder)} could not be copied for the sandbox: "
                f"{self.failure.strerror}. Ask the user to run `moorage doctor`."
            )
        if is_idle:
            self._contents.share_what_commands_made()
        for path in (*state.shared, *self._covered):
            self._contents.make_mount_point(path)
        self._had_files = bool(state.synced)

    def sync(self, judge: Judge, *, is_starting: bool = False, is_idle: bool = False, is_last: bool = False) -> bool:
        """Passes changes both ways. False if some must wait, as for a lock that the person's git holds.

        With `is_last`, the command has ended, and what was held back while it was half done is judged again.
        """
        if copy_id(self.folder) != self.id:
            return True
        state, held_ids = self._pair.state, self._ledger.records.latest_held
        skipped = self._covered | set(state.shared)
        host = self._contents.scan(self.folder, skipped, is_host=True)
        copy = self._contents.scan(self._pair.copy, skipped, is_host=False)
        held = {path[len(self.folder) + 1 :]: id for path, id in held_ids.items() if is_inside(path, [self.folder])}
        again = self._ledger.records.unreported if is_last else ()
        due = {}
        for path in {*host, *copy, *state.synced, *held}:
            now = Synced(host.get(path, ""), copy.get(path, ""), held.get(path, ""))
            if (now != state.synced.get(path, Synced()) or now.held in again) and not is_inside(path, skipped):
                due[path] = now

        def is_removal(path: str) -> bool:
            before = state.synced.get(path, Synced())
            return bool((before.copy and not due[path].copy) or (before.host and not due[path].host))

        # Locks are in the way of the rest. HEAD makes a folder a repository. A folder goes after what it holds.
        locks = {path for path in due if self.is_git and path.endswith(".lock")}
        removals = set(filter(is_removal, due)) - locks
        additions = sorted(set(due) - locks - removals, key=lambda path: (name_of(path) == "HEAD", path))
        is_done, self.failure = True, None
        self.passed_on += len(due)
        for path in (*locks, *additions, *sorted(removals, reverse=True)):
            try:
                if path in locks:
                    self._transfer.sync_lock(path, due[path], is_starting=is_starting, is_idle=is_idle)
                else:
                    self._transfer.sync_path(path, due[path], judge, is_judged_again=due[path].held in again)
            except (files.Changed, FileNotFoundError):
                is_done = False
            except OSError as error:
                self.failure = error
        return is_done

    def covers(self, path: str) -> bool:
        """Whether commands reach a real path only through this copy."""
        return self._pair.state.covers(path)

    def keep_to_itself(self, real_paths: list[str]) -> None:
        """Takes the present state of these files in the copy for no change, so the real ones stay as they are."""
        for path in filter(None, (within(self.folder, real) for real in real_paths)):
            if synced := self._pair.state.synced.get(path):
                self._pair.record(path, synced.host, version_at(self._pair.in_copy(path)))

    def move_to(self, folder: str) -> None:
        self._pair.folder = self._pair.state.folder = folder

    def was_emptied(self) -> bool:
        return self._had_files and not self._pair.state.synced and not self._pair.state.shared
