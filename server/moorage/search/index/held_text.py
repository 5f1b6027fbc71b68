"""The text of a tree that is small enough to keep in memory, joined into blocks, so that a search opens no file."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from moorage.documents.kinds import DOCUMENT_ENDINGS
from moorage.mounts.secrets.files import SecretContent
from moorage.mounts.tree import Tree
from moorage.mounts.tree_reader import TreeReader
from moorage.paths import name_of, parent_of
from moorage.search.block import Block, BlockMaker
from moorage.search.candidates import File, Matches, NotRead, whole_file
from moorage.search.content import cut_at_line_ends, plain_text
from moorage.search.pattern import Pattern
from moorage.search.skipped import FILE_FAULTS, why_skipped
from moorage.search.walk import merged, order
from moorage.settings import MB

MOST_FILES, MOST_BYTES = 20_000, 48 * MB
_LARGEST_FILE = 12 * MB
_PIECE_BYTES = 4096  # A line's number is found by counting from the start of its piece.
_FEW_FILES = 8  # Reading so few for each search costs less than making the blocks anew.


@dataclass
class Reading:
    """What `HeldText.read` found, for `HeldText.take_in`."""

    blocks: list[Block]
    changes: dict[str, int]
    not_held: dict[str, File]


class HeldText:
    """The caller holds one lock for every method but `read`."""

    def __init__(self, files: Mapping[str, str]) -> None:
        """`files` is kept up to date by the caller, who tells `follow` of each change."""
        self._files = files
        self._blocks: list[Block] | None = None
        self._changes: dict[str, int] = {}
        """The files that the blocks don't have as they now are, each with a number that every change renews."""
        self._numbers = count()
        self._not_held: dict[str, File] = {}
        """Secrets, and the files that a search has to open itself, such as documents and UTF-16 files."""
        self._others_in_order: list[str] | None = None
        self.is_given_up = False

    @property
    def is_ready(self) -> bool:
        return self._blocks is not None

    def follow(self, changed: Collection[str]) -> None:
        if len(self._files) > MOST_FILES:
            self.give_up()
        if changed and not self.is_given_up:
            self._changes.update(dict.fromkeys(changed, next(self._numbers)))
            for path in self._not_held.keys() & changed:
                del self._not_held[path]
            self._others_in_order = None

    def follow_new_policy(self) -> None:
        self.follow([*self._not_held, *self._changes])  # The latter may be being judged by the old one just now.

    def give_up(self) -> None:
        self.is_given_up = True
        self._blocks, self._changes, self._not_held = None, {}, {}

    def changes_worth_reading(self, left_out: Collection[str]) -> dict[str, int]:
        changes = {path: number for path, number in self._changes.items() if path not in left_out}
        return changes if len(changes) >= _FEW_FILES or not self.is_ready else {}

    def read(self, tree: Tree, changes: dict[str, int], is_closed: Callable[[], bool]) -> Reading | None:
        """New blocks, with these changes in them. None if they would be too large."""
        not_held: dict[str, File] = {}
        reader = tree.for_workers()  # It refuses every secret, so that no change of the policy can lay one open.

        def changed_texts() -> Iterator[tuple[str, bytes]]:
            for path in sorted(filter(self._files.__contains__, changes), key=order):
                read = whole_file(path) if is_closed() else _text_to_hold(tree, reader, path)
                if not isinstance(read, bytes):
                    not_held[path] = read
                elif read:
                    yield path, read

        kept = (
            (path, block.text(number))
            for block in self._blocks or ()
            for number, path in enumerate(block.paths)
            if path not in changes
        )
        blocks = _blocks_of(heapq.merge(kept, changed_texts(), key=lambda file: order(file[0])))
        return None if blocks is None else Reading(blocks, changes, not_held)

    def take_in(self, reading: Reading) -> None:
        if self.is_given_up:
            return
        for path, number in reading.changes.items():
            if self._changes.get(path) == number:  # Otherwise it changed again while it was being read.
                del self._changes[path]
                if path in reading.not_held:
                    self._not_held[path] = reading.not_held[path]
        self._blocks, self._others_in_order = reading.blocks, None

    def candidates(self, pattern: Pattern, low: bytes, high: bytes, checkpoint: Callable[[], None]) -> Iterator[File]:
        """The files between two places in path order that may match. Later changes do not disturb the iterator."""
        if self._others_in_order is None:
            self._others_in_order = sorted(
                filter(self._files.__contains__, [*self._changes, *self._not_held]), key=order
            )
        held = _held_matches(self._blocks or [], set(self._changes), pattern, low, high, checkpoint)
        others = map(self._others_in_order.__getitem__, _between(self._others_in_order, low, high))
        return merged(held, [self._not_held.get(path) or whole_file(path) for path in others])


def _between(paths: list[str], low: bytes, high: bytes) -> range:
    if paths and low < order(paths[0]) and order(paths[-1]) < high:
        return range(len(paths))
    return range(bisect_right(paths, low, key=order), bisect_left(paths, high, key=order))


def _held_matches(
    blocks: list[Block], outdated: set[str], pattern: Pattern, low: bytes, high: bytes, checkpoint: Callable[[], None]
) -> Iterator[Matches]:
    for block in blocks:
        if numbers := _between(block.paths, low, high):
            checkpoint()
            for matches in block.only(numbers).matches(pattern):
                if matches.path not in outdated:
                    yield matches


def _text_to_hold(tree: Tree, reader: TreeReader, path: str) -> bytes | File:
    """Empty for a binary file. For one that can't be held, what a search is to be given in its place."""
    if path.lower().endswith(DOCUMENT_ENDINGS):
        return whole_file(path)
    try:
        text = plain_text(reader.read_small(path, _LARGEST_FILE))
    except FILE_FAULTS as error:
        entry = tree.entry(parent_of(path), name_of(path))
        # The policy may allow it, and a file with several names may lose the secret one without any event.
        stays_secret = isinstance(error, SecretContent) and entry and not entry.hard_linked and tree.is_secret(path)
        return NotRead(path, why_skipped(error)) if stays_secret else whole_file(path)
    return whole_file(path) if text is None else text


def _blocks_of(files: Iterable[tuple[str, bytes]]) -> list[Block] | None:
    blocks, maker = [], BlockMaker()
    for path, data in files:
        if maker.size + len(data) > MOST_BYTES:
            return None
        blocks.append(maker.add(path, cut_at_line_ends((1, data), _PIECE_BYTES)))
    return list(filter(None, [*blocks, maker.finish()]))
