"""The closed files in a repository: in each commit that a ref or a reflog leads to, and in the index."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from glob import escape, glob
from itertools import filterfalse
from typing import IO, NamedTuple

from moorage.sandbox.files import version_at
from moorage.sandbox.git.authorship import refs_version
from moorage.sandbox.git.confined import ConfinedGit
from moorage.sandbox.stored.records import Kept
from moorage.sandbox.stored.texts import MOST_BYTES, ClosedFile
from moorage.sandbox.stored.verdicts import Verdicts
from moorage.settings import MB
from moorage.state.keys import key_of

_IN_FOLDER = "set -o pipefail; export GIT_DIR=$1; "
_RAW = "-z --raw --no-renames --no-abbrev --ignore-submodules"
_TIPS_AND_STAGED = _IN_FOLDER + (
    "git rev-list --no-walk --ignore-missing --all --reflog || exit; printf '\\0'; "
    'for GIT_DIR in "$1" "$1"/worktrees/*; do '
    f"git diff-index --cached {_RAW} $(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null); done; true"
)
_CHANGES = _IN_FOLDER + (
    'commits=$(git rev-list --ignore-missing --skip="$2" --max-count="$3" --stdin) || exit; '
    "printf '%s\\0' $(wc -w <<<\"$commits\"); "
    f'git diff-tree --stdin -r -c --root --no-commit-id {_RAW} <<<"$commits"'
)
# rev-list leaves out what a partial clone lacks, which cat-file would try to fetch.
_BLOBS = _IN_FOLDER + (
    "git rev-list --objects --no-object-names --missing=allow-any --ignore-missing --stdin | git cat-file --batch"
)
# A repository may be bare, or have no commit.
_HEAD = 'cd "$1" && git rev-parse -q --verify HEAD; true'
_FILES = 'cd "$1" && git ls-tree -r -z "$2" -- "${@:3}"; true'
_MOST_PATHS = 2000  # They must fit on a command line.
_FIRST_COMMITS = 4000


class Blob(NamedTuple):
    id: str
    path: str
    """Real, as if it were checked out."""


class Stretch(NamedTuple):
    """Commits that are still to be read, newest first."""

    revisions: list[str]
    already_read: int = 0


@dataclass
class HistoryRecord:
    version: str = ""
    """Of the refs and indexes when `tips` were taken."""
    tips: list[str] = field(default_factory=list)
    unread: list[Stretch] = field(default_factory=list)
    closed: list[Blob] = field(default_factory=list)


def history_version(git_folder: str) -> str:
    indexes = [f"{git_folder}/index", *glob(f"{escape(git_folder)}/worktrees/*/index")]
    return key_of(refs_version(git_folder), *map(version_at, indexes))


class History:
    """Its methods raise `GitFailed` if git does. What is left unread is then tried again the next time."""

    def __init__(self, git_folder: str, work_tree: str, kept: Kept[HistoryRecord]) -> None:
        self._folder, self.work_tree, self._kept, self._record = git_folder, work_tree, kept, kept.record
        self._not_yet_given = list(self._record.closed)

    @property
    def has_unread(self) -> bool:
        return bool(self._record.unread)

    def read_newest(self, git: ConfinedGit, verdicts: Verdicts) -> Iterator[ClosedFile]:
        """Those that an earlier process found, those that are staged, and those of the latest new commits."""
        record, version = self._record, history_version(self._folder)
        yield from self._closed_among(self._not_yet_given, git, verdicts)
        self._not_yet_given = []
        if version == record.version:
            return
        with git.stream(_TIPS_AND_STAGED, self._folder) as output:
            fields = _fields(output)
            tips, staged = next(fields, "").split(), self._candidates(fields, verdicts)
        yield from self._closed_among(staged, git, verdicts)
        if new := set(tips) - set(record.tips):
            record.unread.append(Stretch([*new, *(f"^{tip}" for tip in record.tips)]))
        record.version, record.tips = version, tips
        if new:
            yield from self.read_on(git, verdicts)
        self._kept.save()

    def read_on(self, git: ConfinedGit, verdicts: Verdicts) -> Iterator[ClosedFile]:
        """Those of some more commits. git has to walk past those that were read, so each step is twice as long."""
        revisions, skipped = self._record.unread[-1]
        most, lines = max(skipped, _FIRST_COMMITS), (f"{revision}\n" for revision in revisions)
        with git.stream(_CHANGES, self._folder, str(skipped), str(most), input=lines) as output:
            fields = _fields(output)
            count, candidates = int(next(fields, "0")), self._candidates(fields, verdicts)
        yield from self._closed_among(candidates, git, verdicts)
        self._record.unread[-1:] = [Stretch(revisions, skipped + count)] if count == most else []
        self._kept.save()

    def committed_secrets(self, git: ConfinedGit, verdicts: Verdicts) -> Iterator[ClosedFile]:
        """Those of the secrets found so far that the current commit has."""
        secrets = filterfalse(verdicts.is_denied, {blob.path for blob in self._record.closed})
        paths = sorted(f".{path.removeprefix(self.work_tree)}" for path in secrets)[:_MOST_PATHS]
        if paths:
            contents = self._contents(self._files_of("HEAD", git, *paths), git)
            yield from filter(None, (verdicts.closed(blob.path, data) for blob, data in contents))

    def current_commit(self, git: ConfinedGit) -> str:
        """Empty if there is none."""
        with git.stream(_HEAD, self.work_tree) as output:
            return output.read().decode().strip()

    def open_files(self, commit: str, git: ConfinedGit, verdicts: Verdicts, *, unless_in: str) -> Iterator[bytes]:
        """The content of each file of a commit that the agent may read, unless another commit has the same file."""
        blobs = self._files_of(commit, git) - self._files_of(unless_in, git)
        return (data for blob, data in self._contents(blobs, git) if not verdicts.closed(blob.path, data))

    def _files_of(self, commit: str, git: ConfinedGit, *paths: str) -> set[Blob]:
        """Those at `paths`, or all of them."""
        if not commit:
            return set()
        with git.stream(_FILES, self.work_tree, commit, *paths) as output:
            entries = (entry.split(None, 2)[1:] for entry in _fields(output))
            files = [rest.split("\t", 1) for kind, rest in entries if kind == "blob"]
        return {Blob(id, f"{self.work_tree}/{path}") for id, path in files}

    def _candidates(self, fields: Iterator[str], verdicts: Verdicts) -> set[Blob]:
        """`fields` are git's raw diff: modes, ids and a status, and then a path. The last mode and id are the new."""
        found = set()
        for change, name in zip(fields, fields, strict=False):
            if verdicts.may_be_closed(path := f"{self.work_tree}/{name}"):
                words = change.split()
                if words[len(words) // 2 - 1].startswith("100"):  # A regular file.
                    found.add(Blob(words[-2], path))
        return found.difference(self._record.closed)

    def _closed_among(self, blobs: Iterable[Blob], git: ConfinedGit, verdicts: Verdicts) -> Iterator[ClosedFile]:
        known = set(self._record.closed)
        for blob, data in self._contents(blobs, git):
            if closed := verdicts.closed(blob.path, data):
                yield closed
                if blob not in known:
                    self._record.closed.append(blob)

    def _contents(self, blobs: Iterable[Blob], git: ConfinedGit) -> Iterator[tuple[Blob, bytes]]:
        """Of a very large one, the start."""
        by_id: dict[str, list[Blob]] = {}
        for blob in blobs:
            by_id.setdefault(blob.id, []).append(blob)
        if not by_id:
            return
        with git.stream(_BLOBS, self._folder, input=(f"{id}\n" for id in by_id)) as output:
            while header := output.readline().decode().split():
                if len(header) < 3:  # It is missing.
                    continue
                data = output.read(min(size := int(header[2]), MOST_BYTES))
                for start in range(len(data), size + 1, MB):  # The rest, and a line end.
                    output.read(min(MB, size + 1 - start))
                yield from ((blob, data) for blob in by_id.get(header[0], ()))


def _fields(output: IO[bytes]) -> Iterator[str]:
    """Each ends in a NUL."""
    rest = b""
    while block := output.read(MB):
        *whole, rest = (rest + block).split(b"\0")
        yield from map(os.fsdecode, whole)
