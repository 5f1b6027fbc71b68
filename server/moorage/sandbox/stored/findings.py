"""The texts of the closed files that have been found under one policy."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import filterfalse

from moorage.sandbox.git.confined import ConfinedGit, GitFailed
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.stored.archives import HarmlessArchives, closed_files_in
from moorage.sandbox.stored.history import History, HistoryRecord
from moorage.sandbox.stored.records import Kept
from moorage.sandbox.stored.texts import MOST_BYTES, ClosedFile, texts_to_hide
from moorage.sandbox.stored.verdicts import Verdicts
from moorage.state.cache import Cache
from moorage.state.keys import key_of
from moorage.text.replacements import NO_REPLACEMENTS, Replacements


@dataclass
class SearchRecord:
    compared: str = ""
    """A key for the texts that were last looked for in the files that the agent may read."""
    commits: dict[str, str] = field(default_factory=dict)
    """By work tree, the latest commit in whose files they were looked for."""
    public: list[str] = field(default_factory=list)
    """Those that were found there, which are therefore no secret."""
    is_slow: bool = False
    """Whether output has waited for the search in vain, and it has not ended since."""


class Findings:
    """They only grow: a command may have copied a file that is no longer stored."""

    def __init__(self, cache: Cache, policy: str) -> None:
        self._cache, self.policy = cache, policy
        self._kept, self._harmless = Kept(cache, SearchRecord, policy), Kept(cache, HarmlessArchives, policy)
        self._histories: dict[tuple[str, str], History] = {}
        self._archives_read: dict[str, str] = {}
        self._shown_for: dict[bytes, bytes] = {}
        self._denied_lines: set[bytes] = set()
        self._committed: set[bytes] = set()
        self._compared_key = ""
        """For the texts that are to be looked for in readable files. Empty when those have changed."""
        self._room = {False: MOST_BYTES, True: MOST_BYTES}
        """By `is_denied`, so that a large denied folder crowds out no secret."""
        self.replacements = NO_REPLACEMENTS

    @property
    def is_full(self) -> bool:
        return min(self._room.values()) <= 0

    @property
    def is_slow(self) -> bool:
        return self._kept.record.is_slow

    def set_slow(self, is_slow: bool) -> None:
        if is_slow != self.is_slow:
            self._kept.record.is_slow = is_slow
            self._kept.save()

    def histories(self, repositories: Iterable[tuple[str, str]]) -> list[History]:
        """`repositories` are git folders, each with its work tree."""
        self._histories = {
            one: self._histories.get(one) or History(*one, Kept(self._cache, HistoryRecord, self.policy, one))
            for one in repositories
        }
        return list(self._histories.values())

    def add(self, files: Iterable[ClosedFile]) -> bool:
        """False if git failed to give them all."""
        before = len(self._shown_for)
        try:
            for file in files:
                for text, shown in texts_to_hide(self._without_known_lines(file)):
                    if self._room[file.is_denied] <= 0:
                        break
                    if text not in self._shown_for:
                        self._shown_for[text] = shown
                        self._room[file.is_denied] -= len(text)
        except GitFailed:
            return False
        finally:
            if len(self._shown_for) > before:
                self._compared_key = ""
                self._renew_replacements()
        return True

    def read_archives(
        self, versions: dict[str, str], plan: SandboxPlan, verdicts: Verdicts, checkpoint: Callable[[], None]
    ) -> None:
        known, harmless = self._harmless.record.versions, {}
        for path, version in versions.items():
            if self._archives_read.get(path) == version:
                continue
            checkpoint()
            if known.get(path) != version and (files := list(closed_files_in(path, plan, verdicts))):
                self.add(files)
                self._archives_read[path] = version
            else:
                harmless[path] = version
        if harmless != known:
            self._harmless.record.versions = harmless
            self._harmless.save()

    def leave_out_committed(self, secrets: Iterable[ClosedFile]) -> None:
        """A secret in the current commit is part of the project for all who clone it, so commands show it as it is."""
        if texts := {text for file in secrets for text, _ in texts_to_hide(file)} - self._committed:
            self._committed |= texts
            self._compared_key = ""
            self._renew_replacements()

    def leave_out_public(self, git: ConfinedGit, verdicts: Verdicts) -> None:
        """A line that a readable file has too, as `.env.example` has, is no secret, and must read as it is there."""
        from ahocorasick_rs import BytesAhoCorasick

        if not (texts := self._shown_for.keys() - self._committed):
            return
        record = self._kept.record
        self._compared_key = self._compared_key or key_of(sorted(texts))
        commits = {history.work_tree: history.current_commit(git) for history in self._histories.values()}
        has_same_texts = record.compared == self._compared_key
        if has_same_texts and record.commits == commits:
            return
        searched, public = (record.commits, set(record.public)) if has_same_texts else ({}, set())
        finder = BytesAhoCorasick(list(texts))
        for history in self._histories.values():
            commit, last_commit = commits[history.work_tree], searched.get(history.work_tree, "")
            for data in history.open_files(commit, git, verdicts, unless_in=last_commit):
                matches = finder.find_matches_as_indexes(data, overlapping=True)
                public.update(os.fsdecode(data[start:end]) for _, start, end in matches)
        has_changed = public != set(record.public)
        record.compared, record.commits, record.public = self._compared_key, commits, sorted(public)
        self._kept.save()
        if has_changed:
            self._renew_replacements()

    def _without_known_lines(self, file: ClosedFile) -> ClosedFile:
        """The many versions of a denied file share most lines. A secret must stay whole, to be understood."""
        if self._room[file.is_denied] <= 0:
            return file._replace(data=b"")
        if not file.is_denied:
            return file
        lines = list(filterfalse(self._denied_lines.__contains__, file.data.splitlines()))
        self._denied_lines.update(lines)
        return file._replace(data=b"\n".join(lines))

    def _renew_replacements(self) -> None:
        public = self._committed.union(map(os.fsencode, self._kept.record.public))
        self.replacements = Replacements({text: one for text, one in self._shown_for.items() if text not in public})
