"""The table and the segments of one root, and the work of keeping them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from moorage.documents.kinds import DOCUMENT_ENDINGS
from moorage.errors import MoorageError
from moorage.mounts.table import MountManager
from moorage.mounts.tree import Tree
from moorage.paths import ancestors, name_of, parent_of, within
from moorage.search.candidates import File
from moorage.search.index.builder import batches, build_segment, mean_chunk_size
from moorage.search.index.coverage import Coverage
from moorage.search.index.held_text import HeldText
from moorage.search.index.planner import plan
from moorage.search.index.segment import Segment
from moorage.search.index.sizes import LARGE
from moorage.search.index.stored import SegmentFiles
from moorage.search.index.table import FileTable, Listing
from moorage.search.pattern import Pattern
from moorage.search.walk import order
from moorage.settings import MB
from moorage.sources.base import Entry
from moorage.state.cache import CacheEntry
from moorage.state.keys import key_of
from moorage.state.own_files import remove
from moorage.state.workers import Workers
from moorage.watch import Events, Watcher
from moorage.watch.mappings import MappedFiles

log = logging.getLogger(__name__)
_FEW_FILES, _FEW_BYTES = 100, 8 * MB  # Scanning so little costs less than indexing it.
_MOST_SMALL_SEGMENTS = 8
_TOUCH_SECONDS = 3600


class RootIndex:
    def __init__(
        self,
        tree: Tree,
        stored: CacheEntry,
        segments: SegmentFiles,
        mounts: MountManager,
        watcher: Watcher,
        workers: Callable[[], Workers],
    ) -> None:
        self._stored, self._folder, self._mounts = stored, stored.path, mounts
        local = tree.root.folder
        self._events = Events() if local is None else watcher.subscribe(local, may_use_stream=tree.root.can_write)
        self._table = FileTable(tree, self._events, workers, mounts.table.settings.limits.index_files)
        self._coverage = Coverage(segments, self._table.files)
        self._held = HeldText(self._table.files)
        self._mappings = None if local is None else MappedFiles(self._table.files)
        self._mapped: set[str] = set()
        self._lock = threading.RLock()
        self._rules: object = None
        self._unindexable: set[tuple[str, str]] = set()
        self._last_touched = 0.0
        self._workers: Workers | None = None
        self.tree = tree
        self.is_ready = False
        self.needs_upkeep = False
        self.closed = False

    @property
    def file_count(self) -> int:
        return len(self._table.files)

    @property
    def is_cheap_to_refresh(self) -> bool:
        return self.is_ready and (self._is_told_of_changes or self._events.is_quick or self.file_count < LARGE)

    @property
    def _is_told_of_changes(self) -> bool:
        """By events, or by the fingerprint of a source that has no folder."""
        return not self.tree.root.is_local or self._events.is_exact

    @property
    def _is_kept_on_disk(self) -> bool:
        return self.file_count >= LARGE or self._held.is_given_up or bool(self._coverage.segments)

    def refresh(self, tree: Tree) -> None:
        """After this, what is in memory tells of every change that had finished before it. `tree` is the whole root."""
        with self._lock:
            rules = tree.rules
            anew = rules != self._rules
            self._rules, self.tree = None, tree  # If this fails, the next one starts anew.
            touched = self._table.refresh(tree, anew=anew)
            self._coverage.follow(touched)
            self._held.follow(touched)
            if anew:
                self._held.follow_new_policy()
            if not self.is_ready:
                self._coverage.load()
            if self._mappings:  # A mapped file can change at any time without a trace, so it is always scanned.
                self._mapped = self._mappings.find(touched)
                self._coverage.follow(self._mapped - self._coverage.uncovered)
                self._held.follow(self._mapped)
            damaged = any(segment.damaged for segment in self._coverage.segments.values())
            self.needs_upkeep |= anew or damaged or bool(touched)
            self._rules, self.is_ready = rules, True
            if time.monotonic() - self._last_touched > _TOUCH_SECONDS and self._is_kept_on_disk:
                self._last_touched = time.monotonic()
                self._stored.touch()

    def unreadable_below(self, base: str) -> int | None:
        """How many folders there can't be listed. None if the table lacks that folder, which is then an ignored one."""
        with self._lock:
            if not self._table.holds_all_of(base):
                return None
            return sum(not base or within(base, path) is not None for path in self._table.mirror.unreadable)

    def ignored_below(self, base: str, most: int) -> list[str]:
        with self._lock:
            return list(islice(self._table.paths_below(base, self._table.ignored), most))

    def links_below(self, base: str) -> list[str]:
        """Some of them may have gone since."""
        with self._lock:
            return list(self._table.paths_below(base, self._table.links))

    def listing(self) -> Listing:
        with self._lock:
            return self._table.listing()

    def candidates(self, pattern: Pattern, base: str, checkpoint: Callable[[], None]) -> Iterator[File] | None:
        """The files below `base` that may match. None if the pattern rules out no file."""
        # `order` puts a zero byte for each slash, so all that is below a folder sorts before its name and a byte of 1.
        low, high = (order(base), order(base) + b"\1") if base else (b"", b"\xff" * 8)
        with self._lock:
            if self._held.is_ready:
                return self._held.candidates(pattern, low, high, checkpoint)
            query = plan(pattern.tree)
            return self._coverage.candidates(query, low, high, across_chunks=pattern.multiline) if query else None

    def upkeep(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Index what is not yet indexed. With `progress`, someone is waiting: do all of it, at full priority."""
        with self._lock:
            self.refresh(self.tree)
            self.needs_upkeep = False
        if not progress and self.is_cheap_to_refresh:
            self._hold_text()
        if not progress and not self._is_kept_on_disk:
            return
        with self._stored.locked():
            has_removed = self._remove_useless_segments()
            files = self._files_to_index()
            is_worth_it = len(files) >= _FEW_FILES or sum(entry.size for _, entry in files) > _FEW_BYTES
            if files and (progress or has_removed or is_worth_it):
                self._build(files, progress)

    def _hold_text(self) -> None:
        with self._lock:
            tree, changes = self.tree, self._held.changes_worth_reading(left_out=self._mapped)
        if not changes:
            return
        path = next(iter(changes))
        self._let_clock_tick(tree.entry(parent_of(path), name_of(path)))
        reading = self._held.read(tree, changes, lambda: self.closed)
        with self._lock:
            if reading:
                self._held.take_in(reading)
            else:
                self._held.give_up()

    def _let_clock_tick(self, sample: Entry | None) -> None:
        """A change within one tick of the file system's clock would keep the version, so that tick has to pass."""
        is_coarse = not self._is_told_of_changes and (sample is None or sample.time % 1 == 0)
        time.sleep(2 if is_coarse else 0.02)

    def _remove_useless_segments(self) -> bool:
        """Those that are damaged, half written or mostly outdated, or that hold a forbidden file. True if any were."""
        with self._lock:
            useless = [*self._coverage.load(), *self._folder.glob("*.tmp")]
            segments = list(self._coverage.segments.values())
        dropped = set(_worn_out(segments))
        # Looking for forbidden files is slow, so it is done only when the policy is another than last time.
        checked, policy = self._folder / "policy", key_of(self.tree.rules, self._mounts.private).encode()
        if not (checked.exists() and checked.read_bytes() == policy):
            dropped.update(segment for segment in segments if any(map(self._is_forbidden, segment.paths)))
        with self._lock:
            for segment in dropped:
                self._coverage.drop(segment)
                useless.append(segment.path)
        for path in useless:
            with suppress(OSError):  # Renamed first, since on Windows a name can stay until no server has it open.
                remove(path.replace(path.with_suffix(".tmp")))
        checked.write_bytes(policy)
        return bool(useless)

    def _files_to_index(self) -> list[tuple[str, Entry]]:
        """In path order."""
        with self._lock:
            waiting = {(path, self._table.files[path]) for path in self._coverage.uncovered - self._mapped}
        self._unindexable &= waiting
        tree, largest = self.tree, self._mounts.table.settings.limits.edit_bytes
        # A document's bytes say nothing of its text, so it stays out, and is a candidate in every search.
        plain = (path for path, _ in waiting - self._unindexable if not path.lower().endswith(DOCUMENT_ENDINGS))
        paths = sorted((path for path in plain if not tree.is_secret_by_name(path)), key=order)
        found = [(path, tree.entry(parent_of(path), name_of(path))) for path in paths]
        return [(path, entry) for path, entry in found if entry and entry.size <= largest]

    def _is_forbidden(self, path: str) -> bool:
        hides = self.tree.hides
        if hides and path not in self._table.files:
            return hides(path, False) or any(hides(folder, True) for folder in ancestors(path))
        return self.tree.is_secret(path)

    def _build(self, files: list[tuple[str, Entry]], progress: Callable[[int, int], None] | None) -> None:
        self._let_clock_tick(files[0][1])
        limits, work, done = self._mounts.table.settings.limits, list(batches(files)), 0
        build = partial(build_segment, self.tree.for_workers(), mean_chunk_size(files), limits, self._folder)
        with Workers(background=progress is None) as self._workers:
            built = self._workers.map(build, work) if self.tree.root.is_local else map(build, work)
            for batch, _ in zip(work, built, strict=True):
                with self._lock:
                    if self.closed:
                        return
                    self.refresh(self.tree)
                    self._coverage.load()
                    uncovered = self._coverage.uncovered
                    self._unindexable.update((path, version) for path, version in batch if path in uncovered)
                done += len(batch)
                if progress:
                    progress(done, len(files))

    def quiet_upkeep(self) -> None:
        try:
            self.upkeep()
        except (OSError, MoorageError, RuntimeError) as error:  # The last is what threads get once Python is exiting.
            if not self.closed and threading.main_thread().is_alive():
                log.warning("The search index could not be updated, so searches scan instead: %s", error)

    def close(self) -> None:
        self.closed = True
        if self._workers:
            self._workers.close()
        with self._lock:
            self._table.close()


def _worn_out(segments: list[Segment]) -> list[Segment]:
    small = [segment for segment in segments if segment.text_bytes < _FEW_BYTES]
    return [
        segment
        for segment in segments
        if segment.damaged
        or not segment.path.exists()
        or 2 * segment.alive.count(1) <= len(segment.alive)
        or (segment in small and len(small) > _MOST_SMALL_SEGMENTS)
    ]
