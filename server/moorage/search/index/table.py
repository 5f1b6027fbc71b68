"""The searchable files of one root, as a walk would find them, kept in memory and brought up to date by events."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from moorage.errors import LimitExceeded
from moorage.ignores.rules import BEAR_ON_RULES, GIT, IGNORE_FILES, Ignores
from moorage.matching.globs import matchable
from moorage.mounts.tree import Tree
from moorage.paths import ancestors, join, within
from moorage.quick_bytes import count_newlines
from moorage.search.pattern import Pattern
from moorage.search.walk import order, searchable
from moorage.sources.base import MountSource, Stamp
from moorage.sources.bulk import stamps_at_once, stamps_of
from moorage.sources.local import file_id_in, having_file_id
from moorage.state.workers import Workers
from moorage.watch import Event, Events, Filter, Selection, Subscription, TreeMirror
from moorage.watch.hard_links import HardLinkWatch

_BATCH = 50
_MOST_TO_INSERT = 1000  # Past so many, sorting all paths again is quicker.


class Listing:
    """Every path in order, at one moment."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    @cached_property
    def _lines(self) -> bytes:
        lines = "\n".join(self.paths).encode("utf-8", "replace")
        is_plain = lines.count(b"\n") < len(self.paths) and b"\r" not in lines
        return lines if is_plain else b"\n".join(map(matchable, self.paths))

    def after(self, changes: dict[str, Event]) -> "Listing":
        moves = {path: event for path, event in changes.items() if event in (Event.CREATED, Event.DELETED)}
        if not moves:
            return self
        paths = list(self.paths)  # A search may still be going through these.
        for path, event in moves.items():
            place = bisect_left(paths, order(path), key=order)
            if event is Event.CREATED:
                paths.insert(place, path)
            else:
                del paths[place]
        return Listing(paths)

    def below(self, folder: str) -> range:
        if not folder:
            return range(len(self.paths))
        return range(*(bisect_left(self.paths, order(folder) + edge, key=order) for edge in (b"\0", b"\1")))

    def matching(self, regex: str) -> Iterator[str]:
        """The paths that match as a whole, found by searching the list as if it were a file."""
        lines, position, number = self._lines, 0, 0
        for start, _, _ in Pattern(rf"^(?:{regex})$").lines(lines):
            number += count_newlines(lines, position, start)
            position = start
            yield self.paths[number]


@dataclass
class _Searchable(Filter[str]):
    """Keeps the version of each file that a search looks at."""

    table: "FileTable"
    ignores: Ignores | None = None
    """None for the filter that the root inherits."""
    is_repository_top: bool = False
    rule_files = IGNORE_FILES

    def entering(self, folder: str, entries: list[Stamp]) -> Filter[str]:
        table, tree = self.table, self.table.tree
        if self.ignores is None:
            table.root_ignores = Ignores.above(tree, "")
        shown = tree.shown(folder, [entry for entry in entries if entry[0] in BEAR_ON_RULES])
        inherited = self.ignores or table.root_ignores
        assert inherited is not None
        ignores = inherited.entering(tree, folder, shown, is_named=not folder)
        table.ignored.pop(folder, None)
        table.links.pop(folder, None)
        if ignores.keeps_only_tracked:
            table.ignored_folders.add(folder)
        else:
            table.ignored_folders.discard(folder)
        return _Searchable(table, ignores, any(entry[0] == GIT for entry in shown))

    def select(self, folder: str, entries: list[Stamp]) -> Selection[str]:
        assert self.ignores is not None
        table = self.table
        table.linked |= {join(folder, name): file_id_in(version) for name, _, version, linked in entries if linked}
        shown = table.tree.shown(folder, entries)
        items = searchable(shown)
        if len(items) < len(shown) and not self.is_repository_top and any(entry[0] == GIT for entry in shown):
            table.has_new_repository = True
        kept = self.ignores.keep(folder, items)
        selection = Selection[str](
            {name: version for name, kind, version, _ in kept if kind == "file"},
            {name: self for name, kind, _, _ in kept if kind == "directory"},
        )
        if len(kept) < len(items) or folder in table.ignored:
            ignored = table.ignored.setdefault(folder, set())
            ignored.update(entry[0] for entry in items)
            ignored.difference_update(entry[0] for entry in kept)
        if len(selection.values) + len(selection.folders) < len(kept):
            table.links.setdefault(folder, set()).update(name for name, kind, _, _ in kept if kind == "link")
        return selection


class FileTable:
    def __init__(self, tree: Tree, events: Events, workers: Callable[[], Workers], most_files: int) -> None:
        self.tree, self._workers, self._most_files = tree, workers, most_files
        self.mirror = TreeMirror(tree.root.source, events, _Searchable(self), list_folders=self._list_folders)
        self.files = self.mirror.values
        """The version of each."""
        self.linked: dict[str, int] = {}
        """The inode of each file that has several names. One of those may change it without an event here."""
        self.root_ignores: Ignores | None = None
        self.has_new_repository = False
        self.ignored_folders: set[str] = set()
        """Those of which the table holds only what git tracks."""
        self.ignored: dict[str, set[str]] = {}
        self.links: dict[str, set[str]] = {}
        """Like `ignored`, names by their folder. A name stays after it has gone, until its folder is read again."""
        self._new_links: HardLinkWatch | None = None
        self._fingerprint: str | None = None
        self._listing: Listing | None = None

    def refresh(self, tree: Tree, *, anew: bool = False) -> set[str]:
        """Bring the table up to date, and give the files that were made, removed or perhaps changed."""
        self.tree, self.mirror.source, events = tree, tree.root.source, self.mirror.events
        if anew or (self.root_ignores and not self.root_ignores.outside.are_current()):
            self.mirror.invalidate()
        if not tree.root.is_local:
            before, self._fingerprint = self._fingerprint, tree.root.source.fingerprint()
            if before == self._fingerprint and not anew:
                return set()
        linked, self.linked = self.linked, {}
        touched = self._update([*linked, *(self._new_links.changed(linked) if self._new_links else ())])
        if events.is_exact and (inodes := set(self.linked.values()).difference(linked.values())):
            # A file has a new name, and no event has told of that under its old one.
            others = having_file_id(self.files.items(), inodes)
            touched |= self._update([path for path in others if path not in self.linked])
        self.linked = {path: inode for path, inode in self.linked.items() if path in self.files}
        if isinstance(events, Subscription) and events.is_exact:
            self._new_links = self._new_links or HardLinkWatch(events, self.files)
            self._new_links.follow(touched)
        elif self._new_links:
            self.close()
        return touched

    def holds_all_of(self, folder: str) -> bool:
        """Whether it has what a walk of that folder would find, which is not so for an ignored one."""
        return self.mirror.has_entered(folder) and self.ignored_folders.isdisjoint([*ancestors(folder), folder])

    def paths_below(self, base: str, names: dict[str, set[str]]) -> Iterator[str]:
        """`names` is `ignored` or `links`."""
        for folder, some in names.items():
            if (not base or within(base, folder) is not None) and self.mirror.has_entered(folder):
                yield from (join(folder, name) for name in sorted(some))

    def listing(self) -> Listing:
        self._listing = self._listing or Listing(sorted(self.files, key=order))
        return self._listing

    def close(self) -> None:
        self.mirror.close()
        if self._new_links:
            self._new_links.close()
        self._new_links = None

    def _update(self, also: list[str]) -> set[str]:
        changes = self.mirror.changes(self._check_size, also=also)
        if self.has_new_repository:
            self.has_new_repository, self._listing = False, None
            self.mirror.invalidate()
            later = self.mirror.changes(self._check_size)
            changes = later | changes | {path: event for path, event in later.items() if event is not Event.TOUCHED}
        if self._listing:
            self._listing = self._listing.after(changes) if len(changes) <= _MOST_TO_INSERT else None
        self._check_size()
        # A file that was only touched counts: after a write through a mapping, its close may be all that tells.
        return {path for path, event in changes.items() if path in self.files or event is Event.DELETED}

    def _check_size(self) -> None:
        if len(self.files) > self._most_files:
            raise LimitExceeded("The number of files to index", "index_files", self._most_files)

    def _list_folders(self, source: MountSource, folders: list[str]) -> Iterable[list[Stamp] | OSError]:
        if len(folders) < 4 * _BATCH or not self.tree.root.is_local:
            return stamps_of(source, folders)
        batches = (folders[start : start + _BATCH] for start in range(0, len(folders), _BATCH))
        return chain.from_iterable(self._workers().map(partial(stamps_at_once, source), batches))
