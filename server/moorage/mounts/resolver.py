"""One session's view of the file system: the resolver, and the grants that the OS sandbox is derived from."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

from moorage.errors import Denied, InvalidInput, LimitExceeded, MoorageError, NotFound, did_you_mean
from moorage.mounts import spelling
from moorage.mounts.archives import Archives, archive_splits, is_archive
from moorage.mounts.guard import Guard
from moorage.mounts.mount import EVERYTHING, SESSION, WORKSPACE
from moorage.mounts.policy import NamePolicy
from moorage.mounts.resource import ResolvedResource
from moorage.mounts.roots import LocalRoot, Place, Root
from moorage.paths import is_inside, join, name_of, parent_of, within
from moorage.settings import Settings
from moorage.sources.local import LocalSource, letter_case, nofollow, windows
from moorage.sources.locations import path_of_file_url
from moorage.state.home import Home, Runtime

NO_WORKSPACE = "There is no workspace, only mounts. To have one, start the server as `moorage serve /path/to/project`."


@dataclass(frozen=True, eq=False)
class Table:
    """Everything that a decision on a path depends on. It is replaced, never changed."""

    workspace: LocalRoot | None
    mounts: Mapping[str, Root]
    settings: Settings
    policy: NamePolicy
    home: Home
    private: tuple[str, ...]
    """Real paths that are always denied."""
    also_writable: frozenset[str] = frozenset()
    """Real paths of folders that can be written through roots other than these."""
    repository: str | None = None
    """The top of the git repository above the workspace, if the user has granted it to commands."""

    @cached_property
    def workspace_location(self) -> str | None:
        return self.workspace.source.location if self.workspace else None

    @cached_property
    def enabled_roots(self) -> list[Root]:
        mounts = [root for root in self.mounts.values() if root.mount and root.mount.enabled]
        return [self.workspace, *mounts] if self.workspace else mounts

    @cached_property
    def local_roots(self) -> list[LocalRoot]:
        return [root for root in self.enabled_roots if isinstance(root, LocalRoot)]

    @property
    def writable_folders(self) -> frozenset[str]:
        """The real paths of the folders in which a tool or a sandboxed command may write, in any session."""
        workspace = self.workspace_location or ""
        others = [os.path.join(workspace, os.path.expanduser(path)) for path in self.settings.shell.writable]
        others += [str(self.home.local_runtimes), str(self.home.cloud_runtimes)]
        folders = [root.folder for root in self.local_roots if root.writeable]
        return frozenset(path.rstrip("/") for path in [*folders, *map(nofollow.real_path, others), *self.also_writable])


class RootProvider(Protocol):
    """Gives read-only roots beyond those of a table. They follow from what is on the disk, so they can come and go."""

    def roots(self, table: Table) -> tuple[LocalRoot, ...]: ...

    def place_of(self, table: Table, real: str, via: Place | None) -> Place | None:
        """Where a real path lies in one of those roots. `via` is the path whose links led there, if any did."""


class Grants(NamedTuple):
    roots: list[LocalRoot]
    """Every enabled local root, outermost first. A later one overrides an earlier one."""
    private: tuple[str, ...]
    """Real paths that are out of reach, except for the roots in them that have `inside_private_dir` set."""
    guard: Guard
    """The verdict on any one path in those roots."""


class PathSandbox:
    def __init__(
        self,
        table: Callable[[], Table],
        provider: RootProvider,
        runtime: Runtime | None = None,
        on_writable: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`table` gives the current table. `on_writable` is told of each folder that is registered as writeable."""
        self.table, self._provider, self._runtime, self._on_writable = table, provider, runtime, on_writable
        self._registered: tuple[LocalRoot, ...] = ()
        self._private = table().private
        self.has_own_tmp = False
        """Whether `/tmp` means the session's temporary folder, as it does in a sandboxed command."""
        # Where a spelling leads follows from the roots alone, which the guard stands for. Links are another matter.
        self._located = lru_cache(256)(lambda _, written: self._locate(written))
        self._guard_of = lru_cache(2)(self._make_guard)
        if runtime:
            self._private += (nofollow.real_path(runtime.state),)
            self._registered = (
                LocalRoot(SESSION, LocalSource(runtime.folder), writeable=False, inside_private_dir=True),
                LocalRoot(f"{SESSION}/tmp", LocalSource(runtime.tmp), writeable=True, inside_private_dir=True),
            )

    def add_allowed_root(self, path: str | os.PathLike[str], writeable: bool = False) -> None:
        """Let this session reach a folder by its absolute path."""
        source = LocalSource(os.path.expanduser(path))
        label = spelling.escape(source.requested.rstrip("/"))
        others = (root for root in self._registered if root.label != label)
        self._registered = (*others, LocalRoot(label or "/", source, writeable))
        if writeable:
            self._on_writable(source.folder)

    @property
    def guard(self) -> Guard:
        return self._guard_of(self.table(), (), self._registered)

    def grants(self) -> Grants:
        table = self.table()
        guard = self._guard_of(table, self._provider.roots(table), self._registered)
        return Grants([root for _, root in reversed(guard.local)], self._private, guard)

    def _make_guard(self, table: Table, provided: tuple[Root, ...], registered: tuple[Root, ...]) -> Guard:
        return Guard([*table.enabled_roots, *provided, *registered], self._private, table.policy)

    @cached_property
    def _archives(self) -> Archives:
        return Archives()

    def visible_roots(self) -> list[Root]:
        """What `@` stands for: the workspace and the visible mounts."""
        table = self.table()
        mounts = [root for _, root in sorted(table.mounts.items()) if _is_listed(root)]
        return [*filter(None, [table.workspace]), *mounts]

    def resolve_resource(self, path: str, *, follow: bool = True) -> ResolvedResource:
        """The one way from a written path to its content. Without `follow`, a link at its end stands for itself."""
        guard = self.guard
        root, inner = self._located(guard, path)
        if root not in guard.roots:  # A provided root may have gone since.
            root, inner = self._locate(path)
        return self.resource_at(root, inner, follow=follow)

    def resource_in(self, location: str, path: str) -> ResolvedResource | None:
        """The resource at a path in the source of that location, if it is within reach. No link is followed."""
        guard = self.guard
        if os.path.isabs(location):
            found = guard.innermost(f"{location.rstrip('/')}/{path}")
        else:
            mounts = sorted(self.table().enabled_roots, key=lambda root: not root.writeable)
            found = next((Place(root, path) for root in mounts if root.source.location == location), None)
        return ResolvedResource(self.resource_at, guard, found, found) if found else None

    def resource_at(self, root: Root, path: str, *, follow: bool = True) -> ResolvedResource:
        """The resource at a normalised path in a root."""
        if "!" in path:
            for file, inner in archive_splits(path):
                if self._follow(root, f"{file}!", True).stat():  # A name that really ends so is taken as it is.
                    continue
                if is_archive(archive := self._follow(root, file, True)):
                    limits = self.table().settings.limits
                    return self.resource_at(self._archives.root(archive, limits), inner)
        return self._follow(root, path, follow)

    def _follow(self, root: Root, path: str, to_the_end: bool) -> ResolvedResource:
        guard = self.guard
        requested = Place(root, path)
        if root.inside_private_dir and self._runtime:
            self._runtime.ensure()
        if windows.has_unusable_name(path) and root.is_local:
            raise InvalidInput(
                f"{root.logical(path)} can't name a file on Windows. A name there has none of <>:\"|?*, does not end "
                "with a dot or a space, is not too long (255), and is not a device's, such as NUL or COM1. Use another."
            )
        real = f"{root.folder}/{path}".rstrip("/") or "/"
        if not root.is_local or not nofollow.has_link(real):
            return ResolvedResource(self.resource_at, guard, requested, _as_stored(requested, real))
        if path and not to_the_end:
            return self._follow(root, parent_of(path), True).below(name_of(path))
        real = nofollow.real_path(real)
        if nofollow.has_link(real):
            raise Denied(f"{root.logical(path)} goes through a loop of links. Name the file itself.")
        resolved = guard.innermost(real) or self._provider.place_of(self.table(), real, requested)
        if resolved is None:
            raise Denied(
                f"{root.logical(path)} goes through a link that leads outside the workspace and the mounts. "
                "Ask the user to mount the folder that it leads to."
            )
        return ResolvedResource(self.resource_at, guard, requested, resolved)

    def _locate(self, written: str) -> tuple[Root, str]:
        table = self.table()
        if len(written) > table.settings.limits.path_chars:
            raise LimitExceeded("The path's length", "path_chars", table.settings.limits.path_chars)
        path = path_of_file_url(written) if written[:6].lower() == "file:/" else spelling.unescape(written)
        path = path.replace(os.sep, "/")
        if "\0" in path or not _is_encodable(path):
            raise InvalidInput("The path holds a NUL or a lone surrogate. Pass it as ls or glob shows it.")
        names = path.split("/")
        if ".." in names:
            advice = self._advice_without_dots(path)
            raise InvalidInput(f"{spelling.escape(path)} has a '..' segment, which is never followed. {advice}")
        first, rest = names[0], "/".join([name for name in names[1:] if name and name != "."])
        if first == "~":
            if table.home.cloud or (self._runtime and not self._runtime.shown.startswith("~")):
                raise Denied(f"'~' means nothing on this server. Use a workspace path, or {SESSION} for your session.")
            return self._locate_absolute(join(os.path.expanduser("~").replace(os.sep, "/").rstrip("/"), rest), written)
        if sys.platform == "win32" and (path.startswith("/") or os.path.isabs(path)):
            return self._locate_absolute(self._as_its_root_spells_it(path), written)
        if os.path.isabs(path):
            return self._locate_absolute(f"{first}/{rest}", written)
        if first[:1] == "@" and first != WORKSPACE:
            return self._aliased(first, path), rest
        if table.workspace is None:
            raise NotFound(f"{NO_WORKSPACE} {self._choices()}")
        return table.workspace, rest if first in (".", WORKSPACE) else join(first, rest)

    def _as_its_root_spells_it(self, absolute: str) -> str:
        """On Windows a path can be a share's, have the prefix for long paths, and be in any letter case."""
        absolute = posixpath.normpath(windows.without_slash_before_drive(windows.without_prefix(absolute)))
        for _, root in self.guard.local:
            for folder in (root.folder, root.source.requested.rstrip("/")):
                if within(folder.lower(), absolute.lower()) is not None:
                    return "/".join([folder, *absolute.split("/")[folder.count("/") + 1 :]])
        return absolute

    def _aliased(self, alias: str, path: str) -> Root:
        if alias == SESSION and self._runtime:
            return self._registered[0]
        if alias == EVERYTHING:
            raise InvalidInput(f"'@' alone stands for every root, in ls, glob and grep. {self._choices()}")
        root = self.table().mounts.get(alias)
        if root is None:
            known = [other.label for other in self.visible_roots()]
            raise NotFound(
                f"There is no mount {spelling.escape(alias)}.{did_you_mean(alias, known)} {self._choices()} "
                f"For a workspace folder of that name, write {spelling.relative(path)}"
            )
        if root.mount and not root.mount.enabled:
            raise Denied(f"The mount {alias} is disabled. Ask the user to enable it in the config file.")
        return root

    def _locate_absolute(self, absolute: str, written: str) -> tuple[Root, str]:
        guard = self.guard
        if found := guard.innermost(absolute):
            return found
        # A root that is reached through a link is known by that spelling too.
        spellings = [(root.source.requested, root) for _, root in guard.local]
        if self._runtime:
            spellings.append((os.path.expanduser(self._runtime.shown).replace(os.sep, "/"), self._registered[0]))
        for spelled, root in spellings:
            if (path := within(spelled, absolute)) is not None:
                return guard.innermost(f"{root.folder}/{path}") or (root, path)
        if found := self._provider.place_of(self.table(), absolute, None):
            return found
        if (path := self._in_own_tmp(absolute, [spelled for spelled, _ in spellings])) is not None:
            return self._registered[1], path
        raise Denied(f"{spelling.escape(written)} is outside the workspace and the mounts. {self._choices()}")

    def _in_own_tmp(self, absolute: str, spellings: list[str]) -> str | None:
        """The path below `/tmp`, unless it is on the way to a root, where commands can't write either."""
        path = within("/tmp", absolute) if self.has_own_tmp and self._runtime else None
        if not path:
            return path
        top = f"/tmp/{path.partition('/')[0]}"
        folders = [*spellings, *self._private, *(folder for folder, _ in self.guard.local)]
        return None if any(is_inside(folder, [top]) for folder in folders) else path

    def _advice_without_dots(self, path: str) -> str:
        """Advice for a path with `..` in it: the spelling without, if that would be accepted."""
        workspace = self.table().workspace
        plain = posixpath.normpath(path)
        if plain.split("/")[0] == ".." and workspace:
            plain = posixpath.normpath(f"{workspace.folder}/{plain}")
        try:
            if ".." not in plain.split("/") and (path[0] not in "@~" or plain[0] == path[0]):
                root, inner = self._locate(spelling.escape(plain))
                return f"Write {root.logical(inner)}"
        except MoorageError:
            pass
        return f"It leads outside its root. {self._choices()}"

    def _choices(self) -> str:
        labels = [root.label for root in self.visible_roots()][:20]
        if self._runtime:
            labels.append(SESSION)
        return f"Paths begin in one of: {', '.join(labels)}."


def _as_stored(place: Place, real: str) -> Place:
    """Windows and macOS find a file in any letter case, but rename it if it is replaced or put back in another."""
    if letter_case.as_stored and isinstance(place.root, LocalRoot):
        if (whole := letter_case.as_stored(real)) == real:
            return place
        stored = within(letter_case.as_stored(place.root.folder), whole)
        if stored and stored != place.path:
            place = Place(place.root, stored)
    return place


def _is_listed(root: Root) -> bool:
    return root.mount is not None and root.mount.enabled and root.mount.visible and root.mount.type != "agents"


def _is_encodable(path: str) -> bool:
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        return False
    return True
