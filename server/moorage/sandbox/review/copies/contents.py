"""What a private copy holds: the entries that are copied, the folders that are shared instead, and mount points."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress

from moorage.paths import ancestors, is_inside, join, name_of, parent_of
from moorage.sandbox import files
from moorage.sandbox.files import DISK, FOLDER, Content, version_at
from moorage.sandbox.git import layout
from moorage.sandbox.review.copies.pair import FolderPair
from moorage.sandbox.review.ledger import Ledger, Synced
from moorage.settings import MB
from moorage.sources.local.nofollow import Folder

_MOST_ENTRIES = 2000
_MOST_BYTES = 64 * MB


def is_small_enough(folder: str) -> bool:
    """Whether an editor's or a client's folder is worth copying. Some keep caches or extensions there."""
    entries = size = 0
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and (above, name) != (folder, "worktrees")]
        entries += len(folders) + len(names)
        with suppress(OSError):
            size += sum(os.lstat(f"{above}/{name}").st_size for name in names)
        if entries > _MOST_ENTRIES or size > _MOST_BYTES:
            return False
    return True


class CopyContents:
    def __init__(self, pair: FolderPair, ledger: Ledger, covered: Collection[str]) -> None:
        self._pair, self._ledger, self._covered = pair, ledger, covered

    def scan(self, top: str, skipped: set[str], *, is_host: bool) -> dict[str, str]:
        """The version of each entry. Folders to share that are found on the way are added to `skipped`."""
        state, versions, pending = self._pair.state, {}, [""]
        while pending:
            above = pending.pop()
            try:
                with Folder(join(top, above), to_list=True) as folder:
                    entries = [(join(above, item.name), _status(item)) for item in folder.scan()]
            except OSError:
                if not above:
                    raise
                skipped.add(above)
                continue
            for path, status in entries:
                if (
                    status is None
                    or path in skipped
                    or (is_host and f"{top}/{path}" in self._ledger.records.mount_points)
                ):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    if is_host and path not in state.synced and self._is_for_sharing(path):
                        state.shared.append(path)
                        skipped.add(path)
                        self.make_mount_point(path)
                        continue
                    pending.append(path)
                elif not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                    continue
                versions[path] = files.version_in(status)
        return versions

    def _is_for_sharing(self, path: str) -> bool:
        """A shared folder can't be removed, so those of a worktree, or of a submodule that a command added, are not."""
        if not self._pair.is_git:
            return path == "worktrees"
        above = parent_of(path)
        if not layout.is_bulk(path) or layout.is_bulk(above) or name_of(parent_of(above)) == "worktrees":
            return False
        if above and any(is_inside(known, [self._pair.on_host(path)]) for known in self._ledger.records.known):
            return False  # It holds settings or hooks, so it is on the way to a submodule's git folder.
        return not above or not self._ledger.is_own(f"{self._pair.folder}/{above}/config")

    def share_what_commands_made(self) -> None:
        state = self._pair.state
        for path in [path for path, synced in state.synced.items() if synced.host == FOLDER]:
            if self._is_for_sharing(path) and not is_inside(path, state.shared):
                state.shared.append(path)
                state.synced = {other: one for other, one in state.synced.items() if not is_inside(other, [path])}
                self._ledger.save()  # Before the copy goes, lest that be taken for a command's doing.
                DISK.delete(self._pair.in_copy(path)[1:], recursive=True)

    def make_mount_point(self, path: str) -> None:
        """Whatever a command has left in the way goes, since a mount would follow a link."""
        is_folder = version_at(self._pair.on_host(path)) == FOLDER
        for step in (*ancestors(path), path):
            real, wants_folder = f"{self._pair.copy}/{step}", is_folder or step != path
            version = version_at(real)
            if version and ((version == FOLDER) != wants_folder or os.path.islink(real)):
                DISK.delete(real[1:], recursive=True)
                version = ""
            if not version and wants_folder:
                DISK.make_directory(real[1:])
            elif not version:
                files.put(real, Content(b""), "")
        # If it stops being covered, the host's file then counts as the newer one.
        if path in self._covered:
            self._pair.state.synced[path] = Synced("", version_at(self._pair.in_copy(path)))


def _status(item: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return item.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
