"""The steps that would have made a folder's differences, in an order in which they can be made and taken back."""

from collections import defaultdict
from collections.abc import Iterator

from moorage.changes.git.layout import GitPath, git_path, in_dot_git
from moorage.changes.git.refs import loose_value, packed_values, repository_digest
from moorage.changes.snapshots.folder import Difference, FolderSnapshot
from moorage.changes.steps import Create, FileRef, FileState, MoveRef, Overwrite, Remove, Rename, SetAttributes, Step
from moorage.ignores.git_index import staged_digest
from moorage.paths import ancestors, is_inside, join, name_of, parent_of
from moorage.state.snapshot_store import KnownFile

_OWNER_CAN_FILL = 0o700


class CommandSteps:
    def __init__(self, snapshot: FolderSnapshot, differences: list[Difference]) -> None:
        self._snapshot, self._folder = snapshot, snapshot.root.folder
        self._location = snapshot.root.source.location
        self.removed_rebuildable: list[str] = []
        """The folders that were removed and were not kept, being rebuildable."""
        differences = self._real_changes(differences)
        renames, differences = _renames_among(differences)
        repositories, differences = self._new_repositories(differences)
        moved_refs, differences = self._in_terms_of_git(differences)
        self.steps: list[Step] = [*self._file_steps(differences, renames), *repositories, *moved_refs]

    def _real_changes(self, differences: list[Difference]) -> list[Difference]:
        """Less what has only come into view or left it, and what is no more than a new version."""
        # Such a folder was or is left out, and is still there.
        unseen = {
            path
            for path, before, after in differences
            if before and after and before.kind == after.kind == "directory" and before.omitted != after.omitted
        }
        return [
            difference
            for difference in differences
            if differ(difference.before, difference.after) and not (unseen and unseen & {*ancestors(difference.path)})
        ]

    def _new_repositories(self, differences: list[Difference]) -> tuple[list[Step], list[Difference]]:
        """One step for each new git folder, a submodule's or a bare one too, and the differences that remain."""
        new = {path: after for path, before, after in differences if after and not before}
        steps: list[Step] = []
        tops: list[str] = []
        for top in sorted((parent_of(path) for path in new if name_of(path) == "HEAD"), key=len):
            is_repository = top in new and join(top, "objects") in new and git_path(f"{self._folder}/{top}")
            if is_repository and not is_inside(top, tops):
                refs = repository_digest(self._snapshot.root.source, top)
                steps.append(Create(self._ref(top), self._state(top, new[top])._replace(git_state=refs)))
                tops.append(top)
        return steps, [difference for difference in differences if not (tops and is_inside(difference.path, tops))]

    def _in_terms_of_git(self, differences: list[Difference]) -> tuple[list[Step], list[Difference]]:
        """Steps for the refs that have moved, and the differences that remain."""
        by_top: dict[str, list[tuple[Difference, GitPath]]] = defaultdict(list)
        rest = []
        for difference in differences:
            if in_git := in_dot_git(f"{self._folder}/{difference.path}"):
                by_top[in_git.top].append((difference, in_git))
            else:
                rest.append(difference)
        steps: list[Step] = []
        for changes in by_top.values():
            whole = next((difference for difference, in_git in changes if in_git.part == "folder"), None)
            if whole is None or (whole.before and whole.after):
                steps += self._moved_refs(changes)
                rest += [difference for difference, in_git in changes if self._matters_to_git(difference, in_git)]
            else:
                rest += [difference for difference, _ in changes]
        return steps, rest

    def _matters_to_git(self, difference: Difference, in_git: GitPath) -> bool:
        path, before, after = difference
        if in_git.part in ("ref", "packed-refs") and all(file.kind == "file" for file in (before, after) if file):
            return False  # `_moved_refs` has these.
        if in_git.part in ("object", "derived"):
            # A new object harms nothing, and later commits may rely on it.
            return in_git.part == "object" and before is not None and (after is None or after.digest != before.digest)
        if before and after and before.kind == after.kind == "file":
            if in_git.part == "index":
                return self._state(path, before).git_state != self._state(path, after).git_state
            return (before.digest, before.mode) != (after.digest, after.mode)
        return True

    def _moved_refs(self, changes: list[tuple[Difference, GitPath]]) -> Iterator[MoveRef]:
        by_git_folder: dict[str, dict[str, Difference]] = defaultdict(dict)
        for difference, in_git in changes:
            if in_git.part in ("ref", "packed-refs"):
                by_git_folder[in_git.git_folder[len(self._folder) + 1 :]][in_git.name] = difference
        for git_folder, changed in by_git_folder.items():

            def contents(name: str) -> list[bytes]:
                """Before and after."""
                if name in changed:  # noqa: B023
                    return [self._content(file) for file in changed[name][1:]]  # noqa: B023
                return [self._content(self._snapshot.store.known(join(git_folder, name)))] * 2  # noqa: B023

            old_packed, new_packed = map(packed_values, contents("packed-refs"))
            repacked = {name for name, _ in old_packed.items() ^ new_packed.items()}
            # Where the branch a has given way to a/b, or the other way round, the file's own steps say all.
            replaced = {name for name, (_, old, new) in changed.items() if old and new and old.kind != new.kind}
            for name in sorted((changed.keys() | repacked) - replaced - {"packed-refs"}):
                old_loose, new_loose = map(loose_value, contents(name))
                old, new = old_loose or old_packed.get(name, ""), new_loose or new_packed.get(name, "")
                if old != new:
                    yield MoveRef(self._ref(join(git_folder, name)), name, old, new)

    def _file_steps(self, differences: list[Difference], renames: list[tuple[str, Difference]]) -> list[Step]:
        # A folder is opened before anything in it changes, and closed afterwards.
        opening: list[Step] = []
        closing: list[Step] = []
        removed: dict[bool, list[Step]] = {False: [], True: []}
        created: dict[bool, list[Step]] = {False: [], True: []}
        changed: list[Step] = []
        for path, before, after in sorted(differences, key=lambda difference: difference.path):
            ref, old, new = self._ref(path), before and self._state(path, before), after and self._state(path, after)
            if (
                before
                and after
                and old
                and new
                and old.kind == new.kind
                and (old.kind != "link" or old.digest == new.digest)
            ):
                if old.kind == "directory":
                    is_open = (old.mode or 0) & _OWNER_CAN_FILL == _OWNER_CAN_FILL
                    attributes = SetAttributes(ref, old._replace(time_ns=None), new._replace(time_ns=None))
                    (closing if is_open else opening).append(attributes)
                else:
                    is_same = (
                        old.write_id == new.write_id if before.omitted or after.omitted else old.digest == new.digest
                    )
                    changed.append(SetAttributes(ref, old, new) if is_same else Overwrite(ref, old, new))
                continue
            if before and before.omitted == "rebuildable":
                self.removed_rebuildable.append(path)
            elif old:
                removed[old.kind == "directory"].append(Remove(ref, old))
            if after and new and after.omitted != "rebuildable":
                if new.kind == "directory" and (new.mode or 0) & _OWNER_CAN_FILL != _OWNER_CAN_FILL:
                    opened = new._replace(mode=(new.mode or 0) | _OWNER_CAN_FILL, time_ns=None)
                    closing.append(SetAttributes(ref, opened, new._replace(time_ns=None)))
                created[new.kind == "directory"].append(Create(ref, new))
        moves = [
            Rename(self._ref(to), self._ref(path), self._state(path, before))
            for to, (path, before, _) in renames
            if before
        ]
        steps = [*opening, *removed[False], *created[True], *moves, *reversed(removed[True]), *created[False], *changed]
        return [*steps, *reversed(closing)]

    def _ref(self, path: str) -> FileRef:
        return FileRef(self._location, path)

    def _state(self, path: str, file: KnownFile) -> FileState:
        state = FileState(file.kind, file.mode, file.size, file.digest, file.time_ns, file.write_id, file.file_id)
        state = state._replace(hard_linked=bool(file.hard_linked), metadata=file.metadata)
        if file.omitted:
            is_kept = file.kind == "file" and file.digest
            return state._replace(omitted=file.omitted, stored_for=self._location if is_kept else "")
        if file.kind != "file":
            return state
        in_git = in_dot_git(f"{self._folder}/{path}") if path.endswith("index") else None
        staged = staged_digest(self._content(file)) if in_git and in_git.part == "index" else ""
        return state._replace(stored_for=self._location, git_state=staged)

    def _content(self, file: KnownFile | None) -> bytes:
        is_kept = file is not None and file.kind == "file" and not file.omitted
        return b"".join(self._snapshot.store.read(file.digest)) if file and is_kept else b""


def differ(before: KnownFile | None, after: KnownFile | None) -> bool:
    """Whether there is more between them than a new version."""
    if before is None or after is None or (before.kind, before.mode) != (after.kind, after.mode):
        return before != after
    if before.metadata and after.metadata and before.metadata != after.metadata:
        return True
    if before.kind == "directory":
        return False
    if before.omitted or after.omitted:
        return before.write_id != after.write_id
    return (before.digest, before.time_ns) != (after.digest, after.time_ns)


def _renames_among(differences: list[Difference]) -> tuple[list[tuple[str, Difference]], list[Difference]]:
    """Each new path of what has only been moved, with its removal; and the other differences.

    This is how a secret, or a folder that is left out, comes back when the folder round it has been renamed.
    """

    def key(file: KnownFile) -> tuple[object, ...] | None:
        if file.omitted:
            return file.write_id, file.mode, file.omitted if file.kind == "directory" else ""
        return None if file.kind == "directory" else (file.write_id, file.mode, file.metadata, file.digest)

    gone = {key(one.before): one for one in differences if one.before and one.after is None}
    gone.pop(None, None)
    renames = []
    for path, before, after in differences if gone else ():
        if before is None and after and (removal := gone.pop(key(after), None)):
            renames.append((path, removal))
    moved = {path for to, removal in renames for path in (to, removal.path)}
    return renames, [difference for difference in differences if difference.path not in moved]
