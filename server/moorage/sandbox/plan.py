"""From a session's grants to the layers of its sandbox."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from moorage.mounts.guard import Guard
from moorage.mounts.resolver import Grants
from moorage.mounts.roots import LocalRoot
from moorage.mounts.secrets.files import is_secret_file
from moorage.mounts.secrets.hard_links import other_names_of
from moorage.mounts.secrets.names import Format, has_secret_name
from moorage.mounts.table import MountManager
from moorage.paths import ancestors, is_inside, name_of, parent_of, within
from moorage.sandbox.git.layout import git_folder_of, granted_git_folder, linked_git_folder
from moorage.sandbox.profile import Access, Layer, stacked
from moorage.sandbox.protected_paths import Hidden, ProtectedPaths, Protection, Protections, Rule
from moorage.sandbox.seen_secrets import SeenSecrets
from moorage.settings import Settings
from moorage.sources.base import Kind
from moorage.sources.local import LocalSource
from moorage.state.cache import Cache
from moorage.state.keys import key_of
from moorage.watch import Watcher

_MOST_ROOT_SETS = 16


class _Roots(NamedTuple):
    guard: Guard
    git: list[LocalRoot]
    """Those among them that are git folders outside the grant."""


class Planner:
    """Makes plans for the sessions of a workspace. Those with the same roots share what is known of them."""

    def __init__(self, mounts: MountManager, watcher: Watcher, stored: Cache) -> None:
        self._stored = stored
        self._mounts, self._watcher, self._lock = mounts, watcher, threading.Lock()
        self._policy = mounts.table.policy
        self._listed = cache(_folder)  # A link in a configured path is followed once.
        self._by_roots: dict[object, list[ProtectedPaths]] = {}
        self._roots: dict[object, _Roots] = {}

    def plan(self, grants: Grants, checkpoint: Callable[[], None], hooks_folder: str | None) -> "SandboxPlan":
        """`hooks_folder` is where git's config has it look for hooks, which may be any folder."""
        per_root = self._protected_paths(self._roots_of(grants), hooks_folder)
        protections = {paths: paths.current(checkpoint) for paths in per_root}
        return SandboxPlan(grants, self._mounts.table.settings, protections)

    def guard(self, grants: Grants) -> Guard:
        """Has the roots that commands get, which may be more than the file tools do. One object while they last."""
        return self._roots_of(grants).guard

    def _roots_of(self, grants: Grants) -> _Roots:
        roots = [root for root in grants.roots if not root.inside_private_dir]
        mounts, shell = self._mounts, self._mounts.table.settings.shell
        policy = mounts.table.policy
        roots = [*roots, *(self._listed(path, False) for path in shell.readable)]
        roots += [self._listed(path, True) for path in shell.writable]
        # Where a command can write, it could lay out a git folder and then swap it for a link.
        held = [*mounts.private, *(root.folder for root in roots)]
        linked = {linked_git_folder(root.folder) for root in roots if root.can_write}
        git = [_folder(path, True) for path in sorted(filter(None, linked)) if not is_inside(path, held)]
        if mounts.table.repository and (granted := granted_git_folder(mounts.table.repository)):
            git.append(_folder(granted, True))
        key = tuple((root.label, root.folder, root.can_write, _is_offered(root)) for root in roots + git)
        with self._lock:
            if policy is not self._policy or max(len(self._roots), len(self._by_roots)) > _MOST_ROOT_SETS:
                self.close()
                self._policy = policy
            if key not in self._roots:
                self._roots[key] = _Roots(Guard(roots + git, mounts.private, policy), git)
            return self._roots[key]

    def _protected_paths(self, roots: _Roots, hooks_folder: str | None) -> list[ProtectedPaths]:
        (guard, git), key = roots, (roots.guard, hooks_folder)
        with self._lock:
            if key not in self._by_roots:
                # An agents mount is not offered, but one inside another root must stay read-only.
                offered = [folder for folder, root in guard.local if _is_offered(root)]
                shown = {folder: root for folder, root in reversed(guard.local) if is_inside(folder, offered)}
                self._by_roots[key] = [
                    ProtectedPaths(
                        self._watcher, root, guard, self._policy, hooks_folder, self._seen_in(root), is_git=root in git
                    )
                    for root in shown.values()
                ]
            return self._by_roots[key]

    def _seen_in(self, root: LocalRoot) -> SeenSecrets:
        return SeenSecrets(self._stored.entry("seen-secrets", key_of(root.folder)))

    def close(self) -> None:
        self._roots.clear()
        while self._by_roots:
            _, per_root = self._by_roots.popitem()
            for paths in per_root:
                paths.close()


def _folder(path: str, writeable: bool) -> LocalRoot:
    source = LocalSource(os.path.expanduser(path))
    return LocalRoot(source.folder, source, writeable)


def _is_offered(root: LocalRoot) -> bool:
    return root.mount is None or root.mount.type != "agents"


class Placed(NamedTuple):
    root: LocalRoot
    protection: Protection


class SandboxPlan:
    """What one program will see, as things stand when it starts. All paths are real ones."""

    def __init__(self, grants: Grants, settings: Settings, protections: dict[ProtectedPaths, Protections]) -> None:
        self._grants, self._settings = grants, settings
        self.policy, self.limits = settings.policy, settings.limits
        self.archives = [path for found in protections.values() for path in found.archives]
        self._revisions = {paths: found.revision for paths, found in protections.items()}
        self._innermost_first = sorted(protections, key=lambda paths: -len(paths.root.folder))
        self.root_folders = [paths.root.folder for paths in protections]
        self.placed = {
            f"{paths.root.folder}/{path}".rstrip("/"): Placed(paths.root, protection)
            for paths, found in protections.items()
            for path, protection in found.by_path.items()
        }
        self.placed.update(list(self._linked_secrets()))
        self.placed.update(list(self._hard_links_to_secrets()))
        self.work_trees = {parent_of(path) for path in self.placed if name_of(path) == ".git"}
        self.git_folders = [
            parent_of(path)
            for path, (_, protection) in self.placed.items()
            if protection.in_git and name_of(path) == "config" and protection.hidden is not Hidden.DENIED
        ]

    def _linked_secrets(self) -> Iterator[tuple[str, Placed]]:
        """A secret that is a link can't be covered, so the file that it leads to is, unless that is a template."""
        for path, (_, link) in self.placed.items():
            if link.kind != "link" or not (link.hidden or link.judged_as):
                continue
            real = os.path.realpath(path)
            if not (paths := self._holder(real)) or not os.path.isfile(real) or has_secret_name(real):
                continue
            below = real[len(paths.root.folder) + 1 :]
            if link.judged_as is None or is_secret_file(paths.root.source, below, [link.judged_as]):
                target = paths.by_name(below, "file")._replace(pins=tuple(ancestors(below)), judged_as=link.judged_as)
                hidden = target.hidden or link.hidden or Hidden.SECRET
                yield real, Placed(paths.root, target._replace(hidden=hidden, is_usable=link.is_usable))

    def _hard_links_to_secrets(self) -> Iterator[tuple[str, Placed]]:
        for path, (_, secret) in self.placed.items():
            if secret.hidden is not Hidden.SECRET or secret.kind == "link":
                continue
            below = os.walk(path) if secret.kind == "directory" else ()
            inside = [f"{folder}/{name}" for folder, _, names in below for name in names]
            for real in (name for file in (path, *inside) for name in other_names_of(file, self.root_folders)):
                if (paths := self._holder(real)) and (protection := paths.as_hard_link(real, secret)):
                    is_hidden_already = real in self.placed and self.placed[real].protection.hidden
                    if not is_hidden_already:
                        yield real, Placed(paths.root, protection)

    def _holder(self, path: str) -> ProtectedPaths | None:
        return next((paths for paths in self._innermost_first if within(paths.root.folder, path) is not None), None)

    def by_name(self, path: str, kind: Kind) -> Protection:
        """What holds for a path, whether it exists or not, and whatever it holds."""
        if paths := self._holder(path):
            return paths.by_name(path[len(paths.root.folder) + 1 :], kind)
        return Protection(kind, Rule.READ_ONLY, Hidden.DENIED)

    def judged_as(self, path: str) -> Format | None:
        """For a path at which a file is a secret or not by its content."""
        paths = self._holder(path)
        return paths.judged_as(path[len(paths.root.folder) + 1 :]) if paths else None

    def root_folder_of(self, path: str) -> str:
        return next(paths.root.folder for paths in self._innermost_first if is_inside(path, [paths.root.folder]))

    def is_outdated(self) -> bool | None:
        """Whether a protected file has appeared or changed since. None if it would take a walk to tell."""
        answers = {paths.has_changed_since(revision) for paths, revision in self._revisions.items()}
        return True if True in answers else None if None in answers else False

    def closed_paths(self) -> list[str]:
        """The secrets and denied paths that can be covered, outside of git's folders."""
        return [
            path
            for path, (_, one) in self.placed.items()
            if one.hidden in (Hidden.SECRET, Hidden.DENIED) and one.kind != "link" and one.in_git is None
        ]

    def repositories(self) -> list[tuple[str, str]]:
        """Each git folder with each of its work trees. The files of one that has none count as lying in its root."""
        trees = defaultdict(list)
        for tree in sorted(self.work_trees):
            own = git_folder_of(tree)
            trees[parent_of(parent_of(own)) if name_of(parent_of(own)) == "worktrees" else own].append(tree)
        folders = [folder for folder in self.git_folders if os.path.isdir(f"{folder}/objects")]
        return [(folder, tree) for folder in folders for tree in trees[folder] or [self.root_folder_of(folder)]]

    def holds_hooks(self, path: str) -> bool:
        """Whether a path is, or lies in, the folder that `core.hooksPath` names."""
        paths = self._holder(path)
        return paths is not None and paths.holds_hooks(path[len(paths.root.folder) + 1 :])

    def shown(self, path: str) -> str:
        """A path as results spell it."""
        paths = self._holder(path)
        return paths.root.logical(path[len(paths.root.folder) + 1 :]) if paths else path

    def work_tree_of(self, path: str) -> str | None:
        """The top folder of the repository that a path lies in."""
        while path := parent_of(path):
            if path in self.work_trees:
                return path
        return None

    def private_paths(self) -> list[str]:
        """Moorage's own files and folders, as far as they lie in a root."""
        return [path for path in self._grants.private if is_inside(path, self.root_folders)]

    def hidden_paths(self) -> list[str]:
        return [*self.private_paths(), *(path for path, (_, one) in self.placed.items() if one.hidden)]

    def layers(
        self,
        system: list[Layer],
        own: list[Layer],
        stand_in: Callable[[str, Protection], str | None] | None,
        *,
        read_only: bool,
        instead: Mapping[str, Layer | None] = {},
    ) -> list[Layer]:
        """`own` are parts of Moorage's folder that this program gets.

        `stand_in` makes a file to show in place of a secret. It is None if the back end can't show one.
        `instead` has other layers, or none, for paths whose changes are reviewed and for secrets that may be read.
        """
        private, roots = self._grants.private, self.root_folders
        # Hidden even where they lie in a system folder: home, and on a server the folders of all users.
        templates = (self._settings.http.workspace, self._settings.user_skills_dir)
        personal = ["~", *(os.path.dirname(t.partition("{user}")[0]) for t in templates if t and "{user}" in t)]
        closed = {os.path.realpath(os.path.expanduser(path)) for path in personal} - {"/"}
        layers = [Layer(path, Access.HIDDEN) for path in closed if not is_inside(path, roots)]
        layers += [layer for layer in system if not (layer.system and is_inside(layer.path, (*roots, *private)))]
        pins = {f"/{above}" for path in (*roots, *private) for above in ancestors(path[1:])}
        for path, (root, protection) in self.placed.items():
            if protection.kind == "link" or (path in instead and instead[path] is None):
                continue  # Nothing can be mounted on a link.
            pins.update(f"{root.folder}/{pin}" for pin in protection.pins)
            if path in instead:
                continue
            if protection.hidden is Hidden.SECRET and protection.kind == "file":
                layers.append(_hiding_layer(path, protection, stand_in))
            else:
                layers.append(Layer(path, max(protection.access, Access.READ) if read_only else protection.access))
        layers += filter(None, instead.values())
        layers += [Layer(path, Access.HIDDEN) for path in private]
        for root in self._grants.roots:
            if root.inside_private_dir:
                layers.append(Layer(root.folder, Access.WRITE if root.can_write else Access.READ))
        return stacked([*layers, *own], pins)


def _hiding_layer(path: str, secret: Protection, stand_in: Callable[[str, Protection], str | None] | None) -> Layer:
    if stand_in is None:  # git stops at a config that it can't read.
        return Layer(path, Access.READ if secret.judged_as is Format.GIT_CONFIG else Access.HIDDEN)
    return Layer(path, Access.HIDDEN, stand_in=stand_in(path, secret))
