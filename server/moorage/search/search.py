"""What one session can search for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from moorage.call import Call
from moorage.documents.kinds import searched_endings
from moorage.errors import MoorageError, NotFound
from moorage.mounts.resolver import PathSandbox
from moorage.mounts.resource import NotFoundNoSuggestion
from moorage.mounts.secrets.files import load_rules_for_secrets
from moorage.search.files import FileFinder
from moorage.search.index.indexes import Indexes
from moorage.search.pattern import Pattern
from moorage.search.scan import Scan
from moorage.search.substitution import Substitution
from moorage.search.suggestions import with_suggestions
from moorage.search.targets import Target, find_targets

if TYPE_CHECKING:
    from moorage.documents.extract import DocumentTexts
    from moorage.mounts.tree import Tree
    from moorage.search.remote import CachingSource
    from moorage.state.workers import Workers


class Search:
    def __init__(
        self,
        sandbox: PathSandbox,
        indexes: Indexes,
        workers: Callable[[], Workers],
        documents: Callable[[], DocumentTexts],
        open_remote: Callable[[Call, Tree], CachingSource],
    ) -> None:
        self._sandbox, self._workers, self._documents = sandbox, workers, documents
        self._indexes, self._open_remote = indexes, open_remote

    def prepare(self) -> None:
        """Load what the first search would otherwise wait for. No file is read."""
        load_rules_for_secrets()
        self._workers()

    def load_index(self) -> None:
        """Begin to load the workspace's index, if it has one on disk."""
        with suppress(OSError, MoorageError):  # A search meets the same fault, and reports it.
            self._indexes.load_if_stored(self._sandbox.resolve_resource("").tree())

    def glob(self, call: Call, glob: str, path: str, *, include_ignored: bool, links: bool = False) -> FileFinder:
        notes: list[str] = []
        targets = find_targets(self._sandbox, call.limits, path, glob, notes)
        return replace(self._finder(call, targets, notes, include_ignored), lists_links=links)

    def grep(
        self, call: Call, pattern: Pattern, path: str, glob: str | None, *, include_ignored: bool, encoding: str | None
    ) -> Scan:
        notes: list[str] = []
        targets = find_targets(self._sandbox, call.limits, path, glob, notes, is_filter=True)
        finder = self._finder(call, targets, notes, include_ignored)
        return Scan(call, finder, self._workers, self._documents, pattern, encoding, searched_endings(glob))

    def files_with(self, call: Call, pattern: Pattern, target: Target) -> list[str]:
        """The logical paths of the files that hold a match, less those that are ignored."""
        scan = Scan(call, self._finder(call, [target], [], False), self._workers, self._documents, pattern)
        return list(scan.paths())

    def substitution(self, call: Call, pattern: str, template: str) -> Substitution:
        return Substitution(call, pattern, template)

    def with_suggestions(self, call: Call, error: NotFoundNoSuggestion) -> NotFound:
        return with_suggestions(call, self._indexes, error)

    def _finder(self, call: Call, targets: list[Target], notes: list[str], include_ignored: bool) -> FileFinder:
        return FileFinder(call, self._indexes, partial(self._open_remote, call), targets, notes, include_ignored)
