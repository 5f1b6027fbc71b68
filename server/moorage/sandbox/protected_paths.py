"""Where in a root the policy differs from that of the folder above: what the sandbox has to protect."""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from moorage.matching.folding import fold
from moorage.mounts.guard import RUNS_CODE_REFUSAL, SECRET_REFUSAL, Guard
from moorage.mounts.policy import RUNS_CODE, NamePolicy
from moorage.mounts.roots import LocalRoot
from moorage.mounts.secrets.files import is_secret_file
from moorage.mounts.secrets.names import Format, is_installed, may_be_secret
from moorage.paths import ancestors, is_inside, name_of, parent_of, within
from moorage.sandbox.git import layout
from moorage.sandbox.profile import Access
from moorage.sandbox.seen_secrets import SeenSecrets
from moorage.sources.archive import ARCHIVE_SUFFIXES
from moorage.sources.base import Kind, MountSource, Stamp
from moorage.sources.bulk import bare_stamps, list_each
from moorage.watch import Filter, Selection, TreeMirror, Watcher

_UNREMARKABLE_NAME = "\x01"  # A folder name that no rule mentions.
_ARCHIVE_SUFFIXES = (*ARCHIVE_SUFFIXES, ".war", ".ear", ".tbz2", ".txz", ".crate", ".nupkg", ".vsix")
_HOLDS_CODE = {parent_of(path) for path in RUNS_CODE} - {""}


class Rule(Enum):
    """What holds for a change to a path."""

    OPEN = auto()
    RUNS_CODE = auto()
    READ_ONLY = auto()


class Hidden(Enum):
    """Why a path can't be read."""

    SECRET = auto()
    DENIED = auto()
    CLOSED = auto()
    """A socket, behind which is a program outside the sandbox, or a folder that can't be searched for secrets."""


class Protection(NamedTuple):
    kind: Kind
    rule: Rule
    hidden: Hidden | None = None
    pins: tuple[str, ...] = ()
    """The folders above it that must keep their names."""
    judged_as: Format | None = None
    """For a file that is hidden for what it holds, or a link whose name asks for a look at what it leads to."""
    in_git: str | None = None
    """The part of its path below the git folder that it is in, or is."""
    is_usable: bool = False
    """Whether it is a secret that `policy.use` lists."""

    @property
    def access(self) -> Access:
        """What a program gets whose changes nobody reviews."""
        if self.hidden:
            return Access.HIDDEN
        return Access.WRITE if self.rule is Rule.OPEN else Access.READ


class Protections(NamedTuple):
    by_path: dict[str, Protection]
    """The root itself is always among them, and so is each file that runs code."""
    archives: list[str]
    """The real paths of the zip and tar files."""
    revision: int


class _Below(Filter[Protection]):
    """The filter for the folders that have one kind of access."""

    rule_files = layout.MARKS

    def __init__(self, paths: "ProtectedPaths", access: Access) -> None:
        self._paths, self._access = paths, access

    def entering(self, folder: str, entries: list[Stamp]) -> Filter[Protection]:
        self._paths.enter(folder, entries)
        return self

    def select(self, folder: str, entries: list[Stamp]) -> Selection[Protection]:
        return self._paths.select(folder, entries, self._access)


class ProtectedPaths:
    def __init__(
        self,
        watcher: Watcher,
        root: LocalRoot,
        guard: Guard,
        policy: NamePolicy,
        hooks_folder: str | None,
        seen_secrets: SeenSecrets,
        *,
        is_git: bool,
    ) -> None:
        """`is_git` says that the root is itself a repository's `.git` folder."""
        self.root, self.is_git, self._guard, self._policy = root, is_git, guard, policy
        self._folder = root.folder
        self._hooks = within(root.folder, hooks_folder) if hooks_folder else None
        self._has_patterns = bool(policy.deny or policy.read_only)
        others = [within(self._folder, folder) for folder, _ in guard.local]
        self._private = {path for path in (within(fold(self._folder), p) for p in guard.private) if path}
        self._nested = set(filter(None, others))
        self._seen_secrets = seen_secrets
        self._bare: set[str] = set()
        self._archives: set[str] = set()
        self._revision = 0
        """Rises when a protected file is seen to appear or change."""
        self._lock = threading.Lock()
        self._filters = {access: _Below(self, access) for access in Access}
        self._own = self.by_name("", "directory")
        own_filter, events = (
            self._filters[self._own.access],
            watcher.subscribe(self._folder, may_use_stream=root.can_write),
        )
        self._mirror = TreeMirror(root.source, events, own_filter, list_folders=self._list_folders)

    def current(self, checkpoint: Callable[[], None]) -> Protections:
        """As things are now."""
        with self._lock:
            self._catch_up(checkpoint)
            self._bare = set(filter(self._mirror.has_entered, self._bare))
            bare = {path: self.by_name(path, "directory") for path in self._bare}
            # A command could open up a folder that can't be listed, and find secrets there.
            closed = dict.fromkeys(self._mirror.unreadable, Protection("directory", Rule.READ_ONLY, Hidden.CLOSED))
            self._archives = set(filter(os.path.isfile, self._archives))
            by_path = {"": self._own} | bare | self._mirror.values | closed
            return Protections(by_path, sorted(self._archives), self._revision)

    def has_changed_since(self, revision: int) -> bool | None:
        """None if it would take a walk through the root to tell."""
        with self._lock:
            if not (self._mirror.events.is_exact or self._own.hidden):
                return None
            self._catch_up(lambda: None)
            return self._revision != revision

    def _catch_up(self, checkpoint: Callable[[], None]) -> None:
        if not self._own.hidden:
            changed = self._mirror.changes(checkpoint)
            if "" in changed or not self._mirror.values.keys().isdisjoint(changed):
                self._revision += 1

    def judged_as(self, path: str) -> Format | None:
        return self._guard.judged_as(self.root, path)

    def close(self) -> None:
        with self._lock:
            self._mirror.close()

    def git_path(self, path: str) -> str | None:
        """The part of a path below the git folder that it is in, or is."""
        if (below := self._below_named_git(path)) is not None or not self._bare:
            return below
        folder = next((above for above in (path, *reversed(ancestors(path)), "") if above in self._bare), None)
        return None if folder is None else path.removeprefix(folder).lstrip("/")

    def holds_hooks(self, path: str) -> bool:
        return bool(self._hooks) and is_inside(path, [self._hooks or ""])

    def enter(self, folder: str, entries: list[Stamp]) -> None:
        """Notes whether a folder is a repository under another name than `.git`."""
        if layout.is_git_folder({name for name, _, _, _ in entries}) and self._below_named_git(folder) is None:
            self._bare.add(folder)
        else:
            self._bare.discard(folder)

    def select(self, folder: str, entries: list[Stamp], inherited: Access) -> Selection[Protection]:
        """The entries that need a protection of their own, and the folders that may hold more."""
        selection, prefix = Selection[Protection]({}, {}), f"{folder}/" if folder else ""
        if layout.is_bulk(in_git := self._below_named_git(folder) or ""):
            selection = self._select_in_history(folder, entries, inherited)
            if not layout.may_be_submodule(in_git):
                return selection
            entries = [entry for entry in entries if entry[1] == "link" or layout.role_of(f"{in_git}/{entry[0]}")]
        real_prefix, runs_code = f"{self._folder}/{prefix}", self._policy.runs_code
        looks_at_all = self._has_patterns or self.git_path(folder) is not None or self.holds_hooks(folder)
        for name, kind, _, _ in entries:
            if kind == "file" and name.lower().endswith(_ARCHIVE_SUFFIXES) and not is_installed(folder):
                self._archives.add(real_prefix + name)
            is_plain = kind == "file" and not looks_at_all
            if is_plain and not (may_be_secret(real_prefix + name) or runs_code(real_prefix + name)):
                continue
            path = prefix + name
            if path in self._nested or fold(path) in self._private:
                continue  # These get layers of their own.
            protection = self._with_content(path, self.by_name(path, kind))
            is_git_landmark = protection.in_git is not None and (protection.in_git == "" or name == "config")
            is_special = protection.rule is Rule.RUNS_CODE or protection.judged_as or is_git_landmark
            if is_special or protection.access is not inherited:
                selection.values[name] = protection._replace(pins=self._pins(path, protection))
            if kind == "directory" and not protection.hidden:
                selection.folders[name] = self._filters[protection.access]
        return selection

    def _select_in_history(self, folder: str, entries: list[Stamp], inherited: Access) -> Selection[Protection]:
        """As `select`, among a repository's objects and refs. A command can move any folder there."""
        selection = Selection[Protection]({}, {})
        for name, kind, _, _ in entries:
            path = f"{folder}/{name}"
            if kind == "directory":  # It may be part of a branch's name, so only its files are judged.
                if path not in self._nested and fold(path) not in self._private:
                    selection.folders[name] = self._filters[inherited]
            elif kind != "file" or self._has_patterns or may_be_secret(f"{self._folder}/{path}"):
                protection = self._with_content(path, self.by_name(path, kind))._replace(in_git=None)
                is_stricter = protection.access > inherited or protection.judged_as is not None
                if is_stricter and not (kind == "file" and layout.is_ref_or_reflog(self.root.source, path)):
                    selection.values[name] = protection._replace(pins=self._pins(path, protection))
        return selection

    def by_name(self, path: str, kind: Kind) -> Protection:
        """What holds for a path, whether it exists or not, and whatever it holds."""
        root, is_directory, in_git = self.root, kind == "directory", self.git_path(path)
        protection = Protection(kind, self._rule(path, kind, in_git), in_git=in_git)
        refusal = self._guard.read_refusal(root, path, is_directory=is_directory)
        if refusal is SECRET_REFUSAL and is_directory and (self._policy.allow or self._policy.use):
            return protection._replace(rule=Rule.READ_ONLY)  # Some of its files may be listed there.
        if refusal is SECRET_REFUSAL and kind != "other":
            return self._as_secret(path, protection)
        if refusal:
            return protection._replace(hidden=Hidden.DENIED)
        if kind == "other" and self._is_socket(path):
            return protection._replace(hidden=Hidden.CLOSED)
        return protection

    def as_hard_link(self, real_path: str, secret: Protection) -> Protection | None:
        """What holds for another name of that secret. None if its own name hides it, or `policy.allow` opens it."""
        path = real_path[len(self._folder) + 1 :]
        own = self.by_name(path, "file")
        if own.hidden or not self._guard.is_hard_link_to_secret(self.root, path):
            return None
        is_usable = secret.is_usable or self._guard.commands_may_use(self.root, path)
        return own._replace(hidden=Hidden.SECRET, is_usable=is_usable)

    def _below_named_git(self, path: str) -> str | None:
        return path if self.is_git else layout.below_git(path)

    def _list_folders(self, source: MountSource, folders: list[str]) -> Iterator[list[Stamp] | OSError]:
        def list_folder(folder: str) -> list[Stamp]:
            os.stat(f"{self._folder}/{folder}/.")  # A folder may be listable and yet not let anyone in.
            return bare_stamps(source, folder)

        return list_each(list_folder, folders)

    def _rule(self, path: str, kind: Kind, in_git: str | None) -> Rule:
        is_directory = kind == "directory"
        refusal = self._guard.write_refusal(self.root, path, is_directory=is_directory)
        if refusal and refusal is not RUNS_CODE_REFUSAL:
            return Rule.READ_ONLY
        is_in_dot_git = layout.below_git(path) is not None
        # Unlike a file tool, git must write to its folder. A link there could stand for a folder of settings.
        if in_git is not None and (refusal or not is_in_dot_git):
            is_link = kind == "link" and (layout.may_be_submodule(in_git) or not layout.is_bulk(in_git))
            if is_link or layout.role_of(in_git, is_directory=is_directory):
                return Rule.RUNS_CODE
        if is_in_dot_git or self.is_git:
            return Rule.OPEN
        if is_installed(path):  # Installers must be able to replace a package.
            return Rule.OPEN
        if refusal or (kind == "link" and fold(name_of(path)) in _HOLDS_CODE):
            return Rule.RUNS_CODE
        if self.holds_hooks(path) and not self._policy.allow.covers(path, is_directory=is_directory):
            return Rule.RUNS_CODE
        return Rule.OPEN

    def _as_secret(self, path: str, protection: Protection) -> Protection:
        return protection._replace(hidden=Hidden.SECRET, is_usable=self._guard.commands_may_use(self.root, path))

    def _with_content(self, path: str, protection: Protection) -> Protection:
        if protection.hidden or protection.kind == "directory":
            return protection
        if (judged_as := self._guard.judged_as(self.root, path)) is None:
            return protection
        if protection.kind == "link":
            if name_of(self._target(path)) == name_of(path):
                return protection  # The target is judged alike.
            return protection._replace(judged_as=judged_as, is_usable=self._guard.commands_may_use(self.root, path))
        if self._is_hidden_for_content(path, judged_as):
            return self._as_secret(path, protection._replace(judged_as=judged_as))
        return protection

    def _is_hidden_for_content(self, path: str, judged_as: Format) -> bool:
        if judged_as is Format.GIT_LOG:
            return False  # git must be able to write to it.
        try:
            status = os.lstat(f"{self._folder}/{path}")
        except OSError:
            return False
        # Packages ship keys for their tests, and installers must be able to replace them. One moved there stays hidden.
        if is_installed(path) and status not in self._seen_secrets:
            return False
        if is_secret := is_secret_file(self.root.source, path, [judged_as]):
            self._seen_secrets.add(status)
        return is_secret

    def _pins(self, path: str, protection: Protection) -> tuple[str, ...]:
        """The folders above a path whose renaming would take its protection away."""
        folders, kind, judged_as = ancestors(path), protection.kind, protection.judged_as
        if protection.in_git:
            return tuple(folder for folder in folders if self.git_path(folder) is not None)
        for index in reversed(range(len(folders))):
            renamed = _UNREMARKABLE_NAME + path.removeprefix(folders[index])
            is_judged_alike = judged_as is not None and self._guard.judged_as(self.root, renamed) is judged_as
            if is_judged_alike or self.by_name(renamed, kind).access >= protection.access or kind == "other":
                return tuple(folders[index + 1 :])
        return tuple(folders)

    def _is_socket(self, path: str) -> bool:
        try:
            return stat.S_ISSOCK(os.lstat(f"{self._folder}/{path}").st_mode)
        except OSError:
            return False

    def _target(self, path: str) -> str:
        try:
            return self.root.source.read_link(path)
        except OSError:
            return ""
