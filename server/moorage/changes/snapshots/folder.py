"""Keeping one folder's snapshot up to date, and telling what has changed since it last was."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from moorage.call import Call
from moorage.changes.git.layout import git_path, in_dot_git
from moorage.changes.git.staged import StagedContent
from moorage.changes.snapshots.coverage import Coverage
from moorage.mounts.guard import Guard
from moorage.mounts.roots import LocalRoot
from moorage.mounts.secrets.files import is_secret_content, is_secret_file
from moorage.mounts.secrets.names import possible_secrets
from moorage.paths import ancestors, is_inside, join, name_of, parent_of
from moorage.settings import MB
from moorage.sources.base import Entry, MountSource, Stamp
from moorage.sources.bulk import list_each
from moorage.sources.listing import stamp_row
from moorage.state.cache import CacheEntry
from moorage.state.memory import release_free_memory
from moorage.state.snapshot_store import FRAME_BYTES, KnownFile, Omission, PrunedObject, SnapshotStore
from moorage.watch import Subscription, TreeMirror, Watcher
from moorage.watch.hard_links import HardLinkWatch, outdated_paths

_CLOCK_TICK_NS = 20_000_000
_LEAST_FILE_BYTES = 16 * 1024
"""What even a tiny file counts against the limit, which thus bounds the number of files too."""
_BATCH_BYTES = 64 * MB


class Difference(NamedTuple):
    path: str
    before: KnownFile | None
    after: KnownFile | None


class FolderSnapshot:
    """For one thread at a time."""

    def __init__(
        self, root: LocalRoot, guard: Guard, place: CacheEntry, store: SnapshotStore, watcher: Watcher
    ) -> None:
        self.root, self.guard, self.store = root, guard, store
        self._place, self._source = place, root.source
        self._coverage = Coverage(root, guard, self._earlier_verdict)
        events = watcher.subscribe(root.folder)
        self._mirror = TreeMirror(root.source, events, self._coverage, list_folders=self._list_folders)
        self._links: HardLinkWatch | None = None
        self._listed: dict[str, Entry] = {}
        """What the mirror's listings have just shown, which spares a second look at each file."""
        self._touched: set[str] = set()
        self._too_new: set[str] = set()
        self._possible_secrets: set[str] = set()
        """Among the files that are being looked at."""
        self._staged = StagedContent()
        self._must_compare_all, self._may_judge_afresh = True, False
        self._kept_bytes = self._sweep_at_bytes = 0

    @property
    def is_on_local_disk(self) -> bool:
        """As far as is known since the last update."""
        return self._mirror.events.is_exact

    def close(self) -> None:
        self._mirror.close()
        if self._links:
            self._links.close()

    @contextmanager
    def updating(
        self, call: Call, *, by_command: bool, only: Collection[str] | None = None
    ) -> Iterator[list[Difference]]:
        """Gives what has changed. That becomes the snapshot when the block ends well.

        `by_command`: whether the changes will be a step. `only` are the paths to look at, with all above and below.
        """
        with self._place.locked(call.checkpoint):
            self._must_compare_all |= self.store.open()
            is_first = self._must_compare_all
            try:
                if not (paths := self._paths_to_look_at(call, by_command, only)):
                    yield []
                    return
                with self.store.changing():
                    yield self._take_in(call, paths, may_commit_early=not by_command)
            except BaseException:
                self._must_compare_all = True
                raise
            finally:
                self._listed.clear()
                self._staged = StagedContent()
            self._after_update(call, is_first)

    def _paths_to_look_at(self, call: Call, by_command: bool, only: Collection[str] | None) -> list[str]:
        self._may_judge_afresh = self._must_compare_all and not by_command
        if self._must_compare_all:
            self._mirror.invalidate()
        touched = self._mirror.changes(call.checkpoint)
        outdated = self._written_from_left_out_folders(touched)
        if self._may_have_missed_a_write():
            outdated = outdated_paths(self.root.folder, self._mirror.values, self._mirror.values)
        if outdated:
            touched |= self._mirror.changes(call.checkpoint, also=outdated)
        if self._must_compare_all:
            known, now = self.store.versions(), self._mirror.values
            self._touched = {"", *(path for path in now if known.get(path) != now[path]), *(known.keys() - now.keys())}
            self._touched |= self._coverage.rebuildable
            count, size = self.store.kept_totals()
            self._kept_bytes, self._must_compare_all = size + count * _LEAST_FILE_BYTES, False
        else:
            self._touched.update(touched, () if self._mirror.events.is_exact else self._too_new)
        paths = self._touched
        if only is not None:
            above = {folder for path in only for folder in ancestors(path)}
            paths = {path for path in paths if path in above or "" in only or is_inside(path, only)}
        self._touched = self._touched - paths
        self._too_new -= paths
        return sorted(paths)

    def _written_from_left_out_folders(self, touched: Collection[str]) -> list[str]:
        """No one watches those folders, and an installer may have put a hard link to any file there."""
        events, versions = self._mirror.events, self._mirror.values
        if not (isinstance(events, Subscription) and events.is_exact and (self._links or self._coverage.rebuildable)):
            return []
        if self._links is None:
            self._links, touched = HardLinkWatch(events, versions), versions
        self._links.follow(path for path in touched if not self._mirror.has_entered(path))
        return self._links.changed(linked=())

    def _may_have_missed_a_write(self) -> bool:
        """A name that has come and gone may have been a hard link to any file, and no event tells to which."""
        return any(not in_dot_git(f"{self.root.folder}/{path}") for path in self._mirror.events.short_lived)

    def _list_folders(self, source: MountSource, folders: list[str]) -> Iterator[list[Stamp] | OSError]:
        def list_folder(folder: str) -> list[Stamp]:
            entries = source.list(folder)
            self._listed.update({join(folder, entry.name): entry for entry in entries})
            return [*map(stamp_row, entries)]

        return list_each(list_folder, folders)

    def _earlier_verdict(self, folder: str) -> bool | None:
        """A command must not be able to put a folder beyond undo, nor seem to have made one that was left out."""
        if self._may_judge_afresh or (known := self.store.known(folder)) is None:
            return None
        if known.omitted == "rebuildable":
            return True
        return False if self.store.has_any_below(folder) else None

    def _take_in(self, call: Call, paths: list[str], *, may_commit_early: bool) -> list[Difference]:
        is_empty = self.store.known("") is None
        entries = self._entries_at(paths)
        known = dict.fromkeys(entries) if is_empty else {path: self.store.known(path) for path in entries}
        if not is_empty:
            # Neither a write through another of a file's names, nor a change in a folder, is told of the one here.
            related = {*self.store.names_of(_files_with_other_names(known, entries)), *map(parent_of, paths)}
            related_entries = self._entries_at(list(related - {*paths}))
            entries |= related_entries
            known |= {path: self.store.known(path) for path in related_entries}
        outdated = {path: entry for path, entry in entries.items() if self._is_outdated(path, known[path], entry)}
        if any(name_of(path) == "index" and in_dot_git(f"{self.root.folder}/{path}") for path in outdated):
            newly_staged = [path for path in self.store.unkept_secrets() if self._staged_content(path) is not None]
            outdated |= self._entries_at(newly_staged)
            known |= {path: self.store.known(path) for path in newly_staged}
        self._kept_bytes -= sum(_bytes_against_limit(known[path]) for path in outdated)
        too_large = self._too_large(call, outdated)
        self._possible_secrets = possible_secrets(self.root.folder, outdated)
        moved = {old.write_id: old for path, old in known.items() if old and path in entries and entries[path] is None}
        updates: dict[str, KnownFile | None] = {}
        differences, batch_bytes = [], 0
        for done, (path, entry) in enumerate(outdated.items()):
            call.checkpoint(done or None, len(outdated), "files saved for undo")
            earlier = known[path] or (moved.get(entry.write_id) if entry else None)
            new = updates[path] = self._look_at(path, entry, earlier, path in too_large) if entry else None
            self._kept_bytes += _bytes_against_limit(new)
            if not is_empty:
                differences.append(Difference(path, known[path], new))
            batch_bytes += _bytes_against_limit(new)
            if may_commit_early and batch_bytes > _BATCH_BYTES:  # So that a cancelled call's work is not lost.
                self.store.update(updates)
                self.store.commit_so_far()
                updates, batch_bytes = {}, 0
        self.store.update(updates)
        self._note_pruned(differences)
        return differences

    def _entries_at(self, paths: list[str]) -> dict[str, Entry | None]:
        """Without the paths of which nothing can be told, as they lie in a folder that can't be read."""
        entries: dict[str, Entry | None] = {}
        unreadable = list(self._mirror.unreadable)
        for path in paths:
            if path in self._mirror.values or not path:
                try:
                    entries[path] = self._listed.get(path) or self._source.stat(path)
                except OSError:
                    continue
            elif not (unreadable and ("" in unreadable or is_inside(parent_of(path), unreadable))):
                entries[path] = None
        return entries

    def _is_outdated(self, path: str, known: KnownFile | None, entry: Entry | None) -> bool:
        if known is None or entry is None:
            return known is not None or entry is not None
        if entry.kind == "directory" and known.omitted != self._why_folder_is_omitted(path):
            return True
        if self._may_judge_afresh and known.omitted in ("secret", "denied"):
            return True  # The policy may have opened it since.
        return known.version != entry.version or known.omitted == "large"

    def _too_large(self, call: Call, entries: dict[str, Entry | None]) -> set[str]:
        """Past the limit, files are left out from the largest top folder first, and there the largest first."""
        sizes = {path: entry.size for path, entry in entries.items() if entry and entry.kind == "file"}
        too_large = {path for path, size in sizes.items() if size > call.limits.journal_bytes}
        costs = {path: size + _LEAST_FILE_BYTES for path, size in sizes.items() if path not in too_large}
        excess = self._kept_bytes + sum(costs.values()) - call.limits.snapshot_bytes
        if excess > 0:
            by_top = Counter[str]()
            for path, cost in costs.items():
                by_top[path.partition("/")[0]] += cost
            for path in sorted(costs, key=lambda path: (-by_top[path.partition("/")[0]], -costs[path])):
                too_large.add(path)
                if (excess := excess - costs[path]) <= 0:
                    break
        return too_large

    def _look_at(self, path: str, entry: Entry, earlier: KnownFile | None, is_too_large: bool) -> KnownFile | None:
        """`earlier` is what was known at this path, or of this very file at another."""
        version, size, digest, omitted = entry.version, 0, "", self._why_omitted(path, entry)
        if entry.kind == "file":
            size = entry.size
            omitted = omitted or ("large" if is_too_large else "")
            if abs(time.time_ns() - (entry.time_ns or 0)) < _CLOCK_TICK_NS:
                version = ""
                self._too_new.add(path)
        try:
            if entry.kind == "link":
                digest = self._source.read_link(path)
            elif entry.kind == "file" and not omitted:
                digest, size, omitted = self._store_content(path, entry)
        except PermissionError:
            if earlier and earlier.write_id == entry.write_id and not earlier.omitted:
                digest = earlier.digest  # Only its mode has changed.
            else:
                omitted = "unreadable"
        except OSError:
            self._touched.add(path)  # It has just been removed or replaced.
            return self.store.known(path)
        if omitted == "secret" and entry.kind == "file" and (content := self._staged_content(path)) is not None:
            digest, size = self.store.add(content), len(content)
        metadata = "" if omitted and not digest else self._source.read_metadata(path)
        identity = entry.time_ns, entry.write_id, entry.file_id, version
        return KnownFile(entry.kind, entry.mode, size, digest, *identity, omitted, entry.hard_linked, metadata)

    def _staged_content(self, path: str) -> bytes | None:
        """A secret's content, if git holds that too. Keeping it spreads nothing, and `git switch` can replace it."""
        with suppress(OSError):
            content = self._source.read_small(path, FRAME_BYTES)
            if content is not None and self._staged.has(f"{self.root.folder}/{path}", content):
                return content
        return None

    def _why_omitted(self, path: str, entry: Entry) -> Omission:
        """As far as its names tell."""
        if entry.kind == "directory":
            return self._why_folder_is_omitted(path)
        if self._coverage.is_denied(path, False):
            return "denied"
        if entry.hard_linked and self.guard.is_hard_link_to_secret(self.root, path):
            return "secret"
        is_secret = entry.kind == "file" and path in self._possible_secrets
        return "secret" if is_secret and self.guard.read_refusal(self.root, path) else ""

    def _why_folder_is_omitted(self, path: str) -> Omission:
        if path and self._coverage.is_denied(path, True):
            return "denied"
        return "rebuildable" if path in self._coverage.rebuildable else ""

    def _store_content(self, path: str, entry: Entry) -> tuple[str, int, Omission]:
        """Gives the digest and size, or else the reason why it is not stored."""
        judged_as = self.guard.judged_as(self.root, path) if path in self._possible_secrets else None
        data = self._source.read_small(path, FRAME_BYTES) if entry.size <= FRAME_BYTES else None
        if data is not None:
            if judged_as and is_secret_content(data, judged_as):
                return "", len(data), "secret"
            return self.store.add(data), len(data), ""
        if judged_as and is_secret_file(self._source, path, [judged_as]):
            return "", entry.size, "secret"
        with self._source.open_read(path) as file:
            # No further than its size, as a program may be writing faster than this reads.
            parts = (
                part
                for _, part in zip(
                    range(0, entry.size, FRAME_BYTES), iter(partial(file.read, FRAME_BYTES), b""), strict=False
                )
            )
            return *self.store.add_parts(parts), ""

    def _note_pruned(self, differences: list[Difference]) -> None:
        pruned = []
        for path, before, after in differences:
            if before and before.kind == "file" and not (after or before.omitted):
                in_git = git_path(f"{self.root.folder}/{path}")
                if in_git and in_git.part == "object":
                    pruned.append(PrunedObject(path, before.mode, before.size, before.digest))
        if pruned:
            self.store.note_pruned(pruned)

    def _after_update(self, call: Call, is_first: bool) -> None:
        self._place.touch()
        disk_bytes = self.store.disk_bytes()
        if is_first:
            self.store.make_durable()
            release_free_memory()
            self._sweep_at_bytes = disk_bytes + _BATCH_BYTES
        # What the files hold now is never given up, so the limit on the rest is that of a journal.
        most_bytes = call.limits.snapshot_bytes + call.limits.journal_bytes
        if disk_bytes > min(self._sweep_at_bytes, most_bytes):
            self.store.shrink_to(min(most_bytes, self._kept_bytes + call.limits.journal_bytes))
            self._sweep_at_bytes = self.store.disk_bytes() * 5 // 4 + _BATCH_BYTES


def _files_with_other_names(known: dict[str, KnownFile | None], entries: dict[str, Entry | None]) -> Iterator[int]:
    """Their ids. A file that has lost its name here may have had others, and may have been written to first."""
    for path, entry in entries.items():
        if entry and entry.hard_linked:
            yield entry.file_id
        if (old := known[path]) and old.kind == "file" and not (entry and entry.file_id == old.file_id):
            yield old.file_id


def _bytes_against_limit(file: KnownFile | None) -> int:
    return file.size + _LEAST_FILE_BYTES if file and file.kind == "file" and not file.omitted else 0
