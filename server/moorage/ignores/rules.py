"""The ignore rules in force in a folder: git's, from every place where git looks, and those of `.ignore` files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from moorage.ignores.host_files import LARGEST_RULE_FILE, HostFiles
from moorage.ignores.repository import Repository, read_repository
from moorage.matching.gitignore import Rules
from moorage.matching.globs import matchable
from moorage.mounts.tree import Item, Tree
from moorage.paths import ancestors, join

GIT, GITIGNORE, DOT_IGNORE = ".git", ".gitignore", ".ignore"
IGNORE_FILES = (DOT_IGNORE, GITIGNORE)
BEAR_ON_RULES = frozenset([GIT, *IGNORE_FILES])
_ANY_NAME = "any name"


class _Layer(NamedTuple):
    prefix_bytes: int
    """The length of its folder's path, which its rules don't see."""
    rules: Rules

    def verdict(self, path: str, is_directory: bool) -> bool | None:
        return self.rules.verdict(matchable(f"{path}/" if is_directory else path)[self.prefix_bytes :])


@dataclass
class OutsideInputs:
    """All that rules were made from, other than the ignore files in a tree. No change event tells of these."""

    files: HostFiles = field(default_factory=HostFiles)
    repositories: dict[str, Repository] = field(default_factory=dict)

    def repository(self, top: str) -> Repository:
        if top not in self.repositories:
            self.repositories[top] = read_repository(top, self.files)
        return self.repositories[top]

    def are_current(self) -> bool:
        tracked = (repository.tracked for repository in self.repositories.values())
        return self.files.are_current() and all(paths.are_answers_current() for paths in tracked)


@dataclass(frozen=True)
class Ignores:
    """Its public methods take a tree's paths. The others take whole paths, which begin with `root_folder`."""

    outside: OutsideInputs
    root_folder: str | None
    """The real path of the tree's root, if it has one."""
    dot_ignores: tuple[_Layer, ...] = ()
    """Innermost first, as are `git_rules`, which any of these overrules."""
    git_rules: tuple[_Layer, ...] = ()
    repository: Repository | None = None
    keeps_only_tracked: bool = False
    """Whether the folder is an ignored one, entered for the sake of the tracked files in it."""

    @classmethod
    def above(cls, tree: Tree, folder: str) -> Ignores:
        """The rules that `folder` inherits. It was asked for by name, so it is searched even if they list it."""
        ignores, top = cls(OutsideInputs(), tree.root.folder), tree.root.folder
        if top is not None:
            for parent in _folders_above(top, ignores.outside.files) or []:
                ignores = ignores._opening(parent)._with_host_rules(parent, BEAR_ON_RULES)
        for parent in ["", *ancestors(folder)] if folder else []:
            names = [*IGNORE_FILES, GIT] if not tree.is_remote and tree.entry(parent, GIT) else [*IGNORE_FILES]
            ignores = ignores._opening(ignores._whole(parent))._with_tree_rules(tree, parent, names)
        return ignores._opening(ignores._whole(folder))

    def entering(self, tree: Tree, folder: str, items: list[Item], *, is_named: bool) -> Ignores:
        """The rules in `folder`, which holds `items`. It `is_named` if these are the rules that `above` gave for it."""
        ignores = self
        if self.repository and not is_named and self._lists(self._whole(folder), is_directory=True):
            ignores = replace(self, keeps_only_tracked=True)
        names = [item[0] for item in items if item[0] in BEAR_ON_RULES]
        if tree.is_remote and GIT in names:
            names.remove(GIT)
        return ignores._with_tree_rules(tree, folder, names) if names else ignores

    def keep(self, folder: str, items: list[Item]) -> list[Item]:
        """The entries of `folder` that are not ignored."""
        if not (self.dot_ignores or self.git_rules):
            return items
        whole = self._whole(folder)
        joined = matchable("\0".join([item[0] + "/" if item[1] == "directory" else item[0] for item in items]))
        whole_prefix = matchable(f"{whole}/")

        def speaks_of_any(layer: _Layer) -> bool:
            prefix = whole_prefix[layer.prefix_bytes :]
            return layer.rules.speaks_of_any(prefix + joined.replace(b"\0", b"\n" + prefix))

        # One search of all the names rules out most layers, and in most folders all of them.
        dot_ignores = tuple(filter(speaks_of_any, self.dot_ignores))
        git_rules = tuple(filter(speaks_of_any, self.git_rules))
        if not (dot_ignores or git_rules or self.keeps_only_tracked):
            return items
        is_ignored = replace(self, dot_ignores=dot_ignores, git_rules=git_rules)._is_ignored
        return [item for item in items if not is_ignored(f"{whole}/{item[0]}", item[1] == "directory")]

    def _whole(self, path: str) -> str:
        top = self.root_folder or ""
        return f"{top}/{path}" if path else top

    def _lists(self, path: str, is_directory: bool) -> bool:
        """What the rules say, whether or not git tracks the path."""
        verdict = _verdict(self.dot_ignores, path, is_directory)
        if verdict is not None:
            return verdict
        return self.keeps_only_tracked or bool(_verdict(self.git_rules, path, is_directory))

    def _is_ignored(self, path: str, is_directory: bool) -> bool:
        if not self._lists(path, is_directory):
            return False
        if self.repository is None or _verdict(self.dot_ignores, path, is_directory):
            return True
        return not self.repository.tracked.has(path[len(self.repository.top) + 1 :], is_directory=is_directory)

    def _opening(self, folder: str) -> Ignores:
        """If `folder` is listed, without the files whose rules list all that it holds, as `*` does."""
        if not self._lists(folder, is_directory=True):
            return self

        def selective(layers: tuple[_Layer, ...]) -> tuple[_Layer, ...]:
            return tuple(layer for layer in layers if not layer.verdict(f"{folder}/{_ANY_NAME}", is_directory=False))

        return replace(self, dot_ignores=selective(self.dot_ignores), git_rules=selective(self.git_rules))

    def _with_tree_rules(self, tree: Tree, folder: str, names: list[str]) -> Ignores:
        def read(name: str) -> bytes:
            try:
                return tree.read_small(join(folder, name), LARGEST_RULE_FILE) or b""
            except OSError:
                return b""

        return self._with_rules(self._whole(folder), names, read)

    def _with_host_rules(self, folder: str, wanted: Iterable[str]) -> Ignores:
        files = self.outside.files

        def read(name: str) -> bytes:
            path = f"{folder}/{name}"
            return b"" if os.path.islink(path) else files.read(path)  # As in git.

        return self._with_rules(folder, [name for name in wanted if files.exists(f"{folder}/{name}")], read)

    def _with_rules(self, folder: str, names: list[str], read: Callable[[str], bytes]) -> Ignores:
        """`names` are those of `.git`, `.gitignore` and `.ignore` that the folder may hold."""
        ignores = self
        if GIT in names:  # Git's rules stop at a repository within.
            repository = None if self.root_folder is None else self.outside.repository(folder)
            excludes = _layers(folder, repository.excludes, repository) if repository else ()
            ignores = replace(self, git_rules=excludes, repository=repository, keeps_only_tracked=False)
        if GITIGNORE in names:
            added = _layers(folder, [read(GITIGNORE)], ignores.repository)
            ignores = replace(ignores, git_rules=added + ignores.git_rules)
        if DOT_IGNORE in names:
            content = re.sub(rb"(?m)\\/(?=\s*$)", b"/", read(DOT_IGNORE))  # Unlike git, ripgrep reads `a\/` as `a/`.
            ignores = replace(ignores, dot_ignores=_layers(folder, [content], None) + ignores.dot_ignores)
        return ignores


def is_ignored_by_git(real_path: str, *, is_directory: bool, suffix: str = "") -> bool:
    """A folder also counts if its own `.gitignore` lists all that it holds, as that of a virtual environment does.

    Give a `suffix` for a folder that holds only such files. It then counts if those are ignored.
    """
    ignores = Ignores(OutsideInputs(), root_folder="")
    path = f"{real_path}/{_ANY_NAME}{suffix}" if is_directory else real_path
    for folder in _folders_above(path, ignores.outside.files) or ancestors(path):
        if ignores._is_ignored(folder, is_directory=True):
            return True
        ignores = replace(ignores, keeps_only_tracked=ignores._lists(folder, is_directory=True))
        ignores = ignores._with_host_rules(folder, [GIT, GITIGNORE])
    if is_directory and ignores.repository:
        inner = real_path[len(ignores.repository.top) + 1 :]
        if not inner or ignores.repository.tracked.has(inner, is_directory=True):
            return False
    return ignores._is_ignored(path, is_directory=False)


def _folders_above(path: str, files: HostFiles) -> list[str] | None:
    """From the top of the repository that holds `path` down to its parent. None if it is in no repository."""
    folders = [*ancestors(path), path]
    for depth in reversed(range(len(folders))):
        if files.exists(f"{folders[depth]}/{GIT}"):
            return folders[depth:-1]
    return None


def _verdict(layers: tuple[_Layer, ...], path: str, is_directory: bool) -> bool | None:
    for layer in layers:
        if (verdict := layer.verdict(path, is_directory)) is not None:
            return verdict
    return None


def _layers(folder: str, contents: Iterable[bytes], repository: Repository | None) -> tuple[_Layer, ...]:
    ignores_case = repository is not None and repository.ignores_case
    every = (_rules(content, ignores_case) for content in contents)
    return tuple(_Layer(len(matchable(f"{folder}/")), rules) for rules in every if rules)


@lru_cache(maxsize=2048)
def _rules(content: bytes, ignores_case: bool) -> Rules:
    return Rules(content.decode("utf-8-sig", "replace").split("\n"), ignore_case=ignores_case)
