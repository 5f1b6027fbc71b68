"""Telling which of the differences that are found after a command were not its work."""

import os
from collections.abc import Callable, Collection, Sequence

from moorage.changes.git.layout import in_dot_git
from moorage.changes.snapshots.as_steps import differ
from moorage.changes.snapshots.closed_folders import Found
from moorage.changes.snapshots.folder import Difference, FolderSnapshot
from moorage.paths import ancestors

OthersPaths = Callable[[FolderSnapshot, list[Difference]], Collection[str]]
_CLOCK_SLACK_NS = 5_000_000


def split(found: Found, others_paths: OthersPaths) -> tuple[Found, Found]:
    """The command's own differences, and the rest."""
    own, rest = [], []
    for snapshot, differences in found:
        paths = others_paths(snapshot, differences)
        own.append((snapshot, [one for one in differences if one.path not in paths]))
        rest.append((snapshot, [one for one in differences if one.path in paths]))
    return own, rest


def changed_in_pauses(pauses: Sequence[range], snapshot: FolderSnapshot, differences: list[Difference]) -> set[str]:
    """What was last changed while none of the command's processes ran. A deletion leaves no time to go by."""
    if not (pauses and snapshot.is_on_local_disk):  # Another machine's clock may differ.
        return set()
    paths = set()
    for path, before, after in differences:
        if after and (after.kind != "directory" or before is None):
            changed_ns = _changed_ns(snapshot, path)
            if changed_ns is not None and any(changed_ns in pause for pause in pauses):
                paths.add(path)
    if not paths:
        return paths
    own = [path for path, before, after in differences if path not in paths and differ(before, after)]
    # A folder's time changes with what it holds, so a new one is the command's if anything in it is.
    paths -= {folder for path in own for folder in ancestors(path)}
    # A repository's files go together, and an editor refreshes the index as soon as a command has changed it.
    own_repositories = {_repository_of(snapshot, path) for path in own} - {None}
    return {path for path in paths if _repository_of(snapshot, path) not in own_repositories}


def changed_after(
    ended_ns: int, survivors: set[str], snapshot: FolderSnapshot, differences: list[Difference]
) -> set[str]:
    """What is known to have been changed after that time, at which the `survivors` still existed."""

    def came_later(difference: Difference) -> bool:
        if difference.after is None:
            return f"{snapshot.root.folder}/{difference.path}" in survivors
        if difference.after.kind == "directory":  # Its time changes with what it holds, and so tells nothing.
            return False
        changed_ns = _changed_ns(snapshot, difference.path)
        return changed_ns is None or changed_ns > ended_ns + _CLOCK_SLACK_NS

    return {one.path for one in differences if came_later(one)}


def _repository_of(snapshot: FolderSnapshot, path: str) -> str | None:
    in_git = in_dot_git(f"{snapshot.root.folder}/{path}")
    return in_git.top if in_git else None


def _changed_ns(snapshot: FolderSnapshot, path: str) -> int | None:
    try:
        return os.lstat(f"{snapshot.root.folder}/{path}").st_ctime_ns
    except OSError:
        return None
