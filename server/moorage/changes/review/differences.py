"""The content of each changed file, before and after."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.changes.git.layout import in_dot_git
from moorage.changes.naming import first_few
from moorage.changes.review.baseline import SessionBaseline, Version
from moorage.changes.review.run_by_others import is_run_by_others
from moorage.changes.steps import ref_of
from moorage.errors import Denied, MoorageError, reason_of
from moorage.mounts import spelling
from moorage.mounts.resource import ResolvedResource
from moorage.paths import is_inside, within

LINK_MODE = b"120000"
_NAMED_AS_RUN = 20


class Blob(NamedTuple):
    mode: bytes
    """As git writes it."""
    data: bytes


class FileDifference(NamedTuple):
    path: str
    new_path: str
    old: Blob | None
    new: Blob | None


class Differences:
    """Those below a folder, by their paths from it. Files that other programs run come first."""

    def __init__(self, baseline: SessionBaseline, folder: ResolvedResource, only: str, most_bytes: int) -> None:
        """`only` is a path from the folder, or "" for all of it."""
        self._baseline, self._folder, self._most_bytes = baseline, folder, most_bytes
        self._renames = renames = baseline.renames_below(folder)
        paths = {*baseline.paths_below(folder)} - {*renames.values()}
        if only:
            paths = {path for path in paths if is_inside(path, [only]) or is_inside(renames.get(path, ""), [only])}
        self._run = {path for path in paths if is_run_by_others(renames.get(path, path))}
        self._paths = sorted(paths, key=lambda path: (path not in self._run, path))
        top = folder.identity.rstrip("/")
        in_git = (within(top, ref.identity) for ref in baseline.git_files)
        self._in_git = sorted(path for path in in_git if path and (not only or is_inside(path, [only])))
        self.notes = [f"what the permanent {one.tool} of {one.summary} lost is not shown" for one in baseline.permanent]
        """What is left out. Whole once the differences have been gone through."""

    def warning(self) -> str | None:
        """Names the files that other programs run."""
        run = [self._renames.get(path, path) for path in self._paths if path in self._run]
        run += [path for path in self._in_git if _is_gits_setting(path)]
        names = first_few([spelling.escape(path) for path in run], _NAMED_AS_RUN)
        return f"other programs run these, so look at them first: {names}" if run else None

    def __iter__(self) -> Iterator[FileDifference]:
        protected = 0
        for path in self._paths:
            try:
                yield from self._of(path, self._renames.get(path, path))
            except Denied:
                protected += 1
            except (OSError, MoorageError) as error:
                reason = reason_of(error)
                self.notes.append(f"{spelling.escape(path)} is left out: {reason}")
        if protected:
            self.notes.append(
                f"{protected} file(s) are left out: the policy protects them, or their mount is not open here"
            )
        parts = ((path, in_dot_git(f"/{path}")) for path in self._in_git)
        if state := [
            spelling.escape(path) for path, in_git in parts if in_git and in_git.part not in ("object", "log")
        ]:
            self.notes.append(f"git's own state changed too, which a patch can't show: {first_few(state)}")

    def _of(self, path: str, new_path: str) -> list[FileDifference]:
        resource, new_resource = self._folder.below(path), self._folder.below(new_path)
        versions = self._baseline.then(resource), self._baseline.afterwards(ref_of(new_resource))
        if any(version and version.size > self._most_bytes for version in versions):
            self.notes.append(f"{resource.logical_path} is left out: it is larger than limits.edit_bytes")
            return []
        old, new = map(_blob, versions)
        for blob, place in ((old, resource), (new, new_resource)):
            if blob:
                place.require_readable_with(blob.data)
        if old and new and (old.mode == LINK_MODE) != (new.mode == LINK_MODE):  # git can't change a file's type.
            return [FileDifference(path, path, old, None), FileDifference(new_path, new_path, None, new)]
        return [FileDifference(path, new_path, old, new)] if old != new or path != new_path else []


def _is_gits_setting(path: str) -> bool:
    in_git = in_dot_git(f"/{path}")
    return in_git is not None and in_git.name.startswith(("config", "hooks/")) and not path.endswith(".sample")


def _blob(version: Version | None) -> Blob | None:
    if version is None:
        return None
    mode = LINK_MODE if version.kind == "link" else b"100755" if (version.mode or 0) & 0o100 else b"100644"
    return Blob(mode, version.read())
