"""The files that a session changed, as they were before it, or before and after one of its steps."""

import errno
import os
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from moorage.changes.git.layout import in_dot_git
from moorage.changes.journal import steps_in
from moorage.changes.record import RecordHeader
from moorage.changes.recorded_files import RecordedFiles, StoredContent, sources_of
from moorage.changes.review.log import log_of
from moorage.changes.steps import (
    Append,
    Create,
    FileRef,
    FileState,
    Overwrite,
    PutBack,
    Remove,
    Rename,
    SetAside,
    SetAttributes,
    Step,
    emptied_by,
)
from moorage.errors import Denied
from moorage.mounts.resolver import PathSandbox
from moorage.mounts.resource import ResolvedResource
from moorage.mounts.table import MountManager
from moorage.paths import join, within
from moorage.sources.base import Entry, Kind
from moorage.sources.streams import blocks_of
from moorage.sources.unchecked import UncheckedFile


class Version(NamedTuple):
    """A file or link at one time. Its content is read only if it is to be shown."""

    kind: Kind
    mode: int | None
    size: int
    read: Callable[[], bytes]
    now_at: str = ""
    """The identity of the file that it has become, if it still exists."""


class SessionBaseline:
    """It starts from today's files and goes back through the session's steps."""

    def __init__(
        self, journal: Path, mounts: MountManager, sandbox: PathSandbox, stored: StoredContent, step_id: str = ""
    ) -> None:
        self._sandbox = sandbox
        self._earlier: MutableMapping[str, Version | None] = {}
        """By identity: the files at the point which has been reached."""
        self._before: dict[str, Version | None] = {}
        self._after: dict[str, Version | None] = {}
        """Where that differs from today."""
        self._emptied: set[FileRef] = set()
        self.permanent: list[RecordHeader] = []
        self.locations: set[str] = set()
        self.git_files: dict[FileRef, None] = {}
        """What commands changed in git's own folders, which no patch can hold."""
        entries = list(log_of(journal, "change", "background"))
        while step_id and entries and entries[-1].record.step_id != step_id:
            entries.pop()
        for record, header in entries:
            files = RecordedFiles(record.path, sources_of(mounts, header.refs), stored)
            steps = steps_in(record)
            in_git = {step.ref: None for step in steps if header.by_command and in_dot_git(step.ref.identity)}
            steps = [step for step in steps if step.ref not in in_git]
            self._emptied.update(filter(None, map(emptied_by, steps)))
            later, changed = self._earlier, dict[str, Version | None]()
            self._earlier = ChainMap(changed, later)
            for step in reversed(steps):
                self._go_back_over(step, files)
            if step_id in ("", record.step_id):
                self._before |= changed
                self.git_files |= in_git
                self.locations.update(step.ref.location for step in steps)
                if header.permanent:
                    self.permanent.append(header)
            if step_id == record.step_id:
                after = {identity: later[identity] for identity in changed if identity in later}
                self._after = after | dict(_left_by(steps, files)) | self._after
            self._earlier = later
            later.update(changed)

    def paths_below(self, folder: ResolvedResource) -> list[str]:
        return sorted(filter(None, (within(folder.identity.rstrip("/"), identity) for identity in self._before)))

    def renames_below(self, folder: ResolvedResource) -> dict[str, str]:
        """The new path of each file that has left its old path empty, and has taken one that was."""
        top, renames = folder.identity.rstrip("/"), {}
        for identity, version in self._before.items():
            if version and version.now_at in self._before and self._before[version.now_at] is None:
                old, new = within(top, identity), within(top, version.now_at)
                if old and new and not self._was_left(FileRef(folder.source.location, join(folder.source_path, old))):
                    renames[old] = new
        return renames

    def then(self, resource: ResolvedResource) -> Version | None:
        resource.require_readable()
        return self._before[resource.identity]

    def afterwards(self, ref: FileRef) -> Version | None:
        """Raises `Denied`, here or on reading, for what the policy protects."""
        if ref.identity in self._after:
            self._require_readable(ref, "")
            return self._after[ref.identity]
        return self._now(ref)

    def _was_left(self, ref: FileRef) -> bool:
        return bool(self._after[ref.identity] if ref.identity in self._after else self._at_present(ref))

    def _now(self, ref: FileRef) -> Version | None:
        resource = self._sandbox.resource_in(*ref)
        if resource is None:
            return Version("file", None, 0, _out_of_reach)
        try:
            entry = resource.source.stat(resource.source_path)
        except OSError as error:
            if error.errno != errno.ELOOP:  # One of its folders is a link now.
                raise
            return None
        file = UncheckedFile(resource.source, resource.source_path)
        if entry and ref in self._emptied and not file.has_exact_name():
            return None  # The file system ignores letter case, and has found the file that took this one's place.
        version = _version(file, entry, resource.require_readable)
        return version and version._replace(now_at=ref.identity)

    def _at(self, ref: FileRef) -> Version | None:
        return self._earlier[ref.identity] if ref.identity in self._earlier else self._at_present(ref)

    def _at_present(self, ref: FileRef) -> Version | None:
        try:
            return self._now(ref)
        except Denied:
            return Version("file", None, 0, _out_of_reach)

    def _go_back_over(self, step: Step, files: RecordedFiles) -> None:
        identity = step.ref.identity
        match step:
            case Create():
                self._earlier[identity] = None
            case Append(ref, size, _) if later := self._at(ref):
                read = later.read
                self._earlier[identity] = later._replace(size=size, read=lambda: read()[:size])
            case Remove(_, before) if before.twin:
                self._earlier[identity] = self._at(before.twin.ref)
            case Remove(_, before) if _can_be_shown(before):
                self._earlier[identity] = _saved(before, files)
            case Overwrite(ref, before, _) if _can_be_shown(before):
                version, later = _saved(before, files), self._at(ref)
                self._earlier[identity] = version and version._replace(now_at=later.now_at if later else "")
            case SetAttributes(ref, before, _) if before.kind == "file" and (later := self._at(ref)):
                self._earlier[identity] = later._replace(mode=before.mode)
            case SetAside(ref, before):
                source, top = kept = files.in_journal(before.kept_as)
                for path, entry in _at_and_below(kept).items():
                    # The policy on what was deleted is that of the place it was deleted from.
                    check = partial(self._require_readable, ref, path)
                    self._earlier[join(identity, path)] = _version(UncheckedFile(source, join(top, path)), entry, check)
            case PutBack(ref, after):
                self._earlier.update(dict.fromkeys(join(identity, path) for path in self._paths_in(ref, after, files)))
            case Rename(ref, origin, state):
                moved = {path: self._at(ref.below(path)) for path in self._paths_in(ref, state, files)}
                self._earlier.update(dict.fromkeys(join(identity, path) for path in moved))
                self._earlier.update({join(origin.identity, path): version for path, version in moved.items()})

    def _paths_in(self, top: FileRef, state: FileState, files: RecordedFiles) -> set[str]:
        """All that a rename may have brought to `top`, which is "" itself."""
        paths = {"", *(_at_and_below(files.at(top)) if files.is_open(top) else ())}
        if state.kind == "directory":
            paths.update(filter(None, (within(top.identity, identity) for identity in self._earlier)))
        return paths

    def _require_readable(self, top: FileRef, path: str) -> None:
        resource = self._sandbox.resource_in(top.location, join(top.path, path))
        if resource is None:
            _out_of_reach()
        else:
            resource.require_readable()


def _left_by(steps: list[Step], files: RecordedFiles) -> Iterator[tuple[str, Version | None]]:
    """By identity, what steps are known to have left, whatever has become of it since."""
    for step in steps:
        if emptied := emptied_by(step):
            yield emptied.identity, None
        if isinstance(step, Create | Overwrite | SetAttributes) and _can_be_shown(step.after):
            yield step.ref.identity, _saved(step.after, files)


def _can_be_shown(state: FileState) -> bool:
    """A secret may be kept for undo, and once it is gone, its path alone may not tell that it was one."""
    return state.can_be_restored and state.omitted != "secret"


def _out_of_reach() -> bytes:
    raise Denied("It is denied, or lies in a mount that is not open here.")


def _at_and_below(top: UncheckedFile) -> dict[str, Entry | None]:
    """By their paths from the top, which is "" itself."""
    found: dict[str, Entry | None] = {"": None}
    with suppress(OSError):  # It is no folder, or has gone since.
        found[""] = top.stat()
        found |= {path[len(top.path) + 1 :]: entry for path, entry in top.source.find(top.path)}
    return found


def _saved(state: FileState, files: RecordedFiles) -> Version | None:
    if state.kind == "link":
        return Version("link", None, 0, partial(os.fsencode, state.digest))
    if state.kind == "file":
        return Version("file", state.mode, state.size, lambda: b"".join(files.content(state)))
    return None


def _version(file: UncheckedFile, entry: Entry | None, check: Callable[[], None]) -> Version | None:
    if entry is None or entry.kind not in ("file", "link"):
        return None
    kind = entry.kind

    def read() -> bytes:
        check()
        return os.fsencode(file.read_link()) if kind == "link" else b"".join(blocks_of(file.open_read()))

    return Version(kind, entry.mode, entry.size, read)
