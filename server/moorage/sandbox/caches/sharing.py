"""Shows the user's download caches to one session's commands.

A cache keeps its own path, since cargo and pnpm record that in the project and start afresh if it differs. Where the
back end can, an overlay makes it writable, and the session keeps what is written. Otherwise it is read-only, which does
for commands that can't download anything; those that can, fill caches in the session's home.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from glob import glob
from hashlib import sha256
from pathlib import Path

from moorage.mounts.table import MountManager
from moorage.paths import is_inside
from moorage.sandbox.backends.base import Backend
from moorage.sandbox.caches import pre_commit
from moorage.sandbox.caches.home_files import put_in_home
from moorage.sandbox.caches.places import PNPM_STORE, DownloadCache, cargo_home, download_caches, pre_commit_home
from moorage.sandbox.profile import Access, Layer
from moorage.settings import Deployment
from moorage.sources.local import LocalSource
from moorage.state.cache import Cache
from moorage.state.home import Runtime, private_folder
from moorage.state.keys import key_of

# Each mount slows the start, so none is made for one call of a program that has no use for a cache.
_NEEDS_NO_CACHE = re.compile(r"\s*(true|false|:|echo|pwd|cd|ls|cat|head|tail|wc|grep|mkdir)( [^;&|`$(~\n]*)?\s*")
_PNPM_SETTINGS = "Library/Preferences/pnpm/rc" if sys.platform == "darwin" else ".config/pnpm/rc"
_CARGO_FILES = ("config.toml", ".package-cache", ".package-cache-mutate", ".global-cache")
_CARGO_FOLDERS = ("registry", "git")


@dataclass
class SharedCaches:
    """What one command's profile gets."""

    layers: list[Layer] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)


class CacheSharing:
    def __init__(
        self, backend: Backend, mounts: MountManager, deployment: Deployment, runtime: Runtime, home: Path
    ) -> None:
        """`home` is the session's own."""
        self._backend, self._mounts, self._is_cloud, self._home = backend, mounts, deployment.cloud, home
        self._overlays = runtime.state.resolve() / "overlays"
        self._can_overlay: dict[str, bool] = {}
        self._has_go = shutil.which("go") is not None
        self._hooks: list[pre_commit.InstalledHooks] = []

    def share(self, command: str, wanted: str, root_folders: Sequence[str]) -> SharedCaches:
        """`command` is empty for other programs than a shell's. `wanted` names the folders that it may look at."""
        shared = SharedCaches()
        # Java takes its home from the user database, not from HOME. It also names a file in /tmp after its process
        # id, which two commands can share, and would then print a warning into its output.
        shared.variables["MAVEN_OPTS"] = f"-Duser.home={self._home} -XX:+PerfDisableSharedMem"
        if self._backend.shows_stand_ins:  # The cache is then on another mount, and uv would warn that it can't link.
            shared.variables["UV_LINK_MODE"] = "copy"
        if _NEEDS_NO_CACHE.fullmatch(command) and not any(
            os.path.dirname(one.folder) in wanted for one in download_caches()
        ):
            return shared
        table = self._mounts.table
        writable, taken = table.writable_folders, [*root_folders, *table.private]
        if not self._is_cloud:  # On a server, the account's caches are not the user's.
            for cache in download_caches():
                self._share_cache(cache, shared, root_folders)
            if table.workspace:
                self._share_hooks(table.workspace.folder or "/", taken, shared)
            if command:
                self._keep_builds(root_folders, shared)
        self._tell_cargo(shared, writable)
        self._tell_pnpm(shared)
        return shared

    def _share_cache(self, cache: DownloadCache, shared: SharedCaches, root_folders: Sequence[str]) -> None:
        """The usual place in the session's home becomes a link to the cache, or else is the session's own."""
        table, is_used_whole, stores_are_linked = self._mounts.table, False, False
        if os.path.isdir(cache.folder):
            real = os.path.realpath(cache.folder)
            if is_inside(real, root_folders):
                is_used_whole = is_inside(real, table.writable_folders)
            elif _is_apart(cache.folder, [*root_folders, *table.private]):
                layer = self._layer(cache.folder)
                shared.layers.append(layer)
                if layer.overlay:
                    is_used_whole = True
                elif not (table.settings.shell.network or table.settings.shell.hosts):
                    is_used_whole, stores_are_linked = not cache.stores, True
        put_in_home(self._home, cache.usual_place, link_to=cache.folder if is_used_whole else None)
        if is_used_whole:
            shared.variables.update(cache.variables)
            return
        for store in (store for pattern in cache.stores for store in glob(pattern, root_dir=cache.folder)):
            target = f"{cache.folder}/{store}" if stores_are_linked else None
            put_in_home(self._home, f"{cache.usual_place}/{store}", link_to=target)

    def _layer(self, folder: str) -> Layer:
        overlay = self._overlays / sha256(os.fsencode(folder)).hexdigest()[:16]
        layer = Layer(folder, Access.READ, system=True, overlay=str(private_folder(overlay)))
        if folder not in self._can_overlay:
            self._can_overlay[folder] = self._backend.can_overlay(layer)
        return layer if self._can_overlay[folder] else layer._replace(overlay=None)

    def _share_hooks(self, workspace: str, taken: Sequence[str], shared: SharedCaches) -> None:
        found = pre_commit.installed_hooks(pre_commit_home(), workspace)
        hooks = [one for one in found if _is_apart(one.folder, taken)]
        shared.layers += [self._layer(one.folder) for one in hooks]
        database = ".cache/pre-commit/db.db"
        if hooks and (hooks != self._hooks or not os.path.lexists(self._home / database)):
            put_in_home(self._home, database, content=pre_commit.database_of(hooks))
            self._hooks = hooks

    def _keep_builds(self, root_folders: Sequence[str], shared: SharedCaches) -> None:
        """Go and pre-commit build outside the project, and would take minutes to do it again in every session.

        The user's own folders for that hold code of their other projects. So sessions that see the same folders
        share one that only commands use.
        """
        names = {}
        if self._has_go:
            names["GOCACHE"] = "go"
        workspace = self._mounts.table.workspace_location
        if workspace and not self._hooks and os.path.lexists(f"{workspace}/{pre_commit.CONFIG}"):
            names["PRE_COMMIT_HOME"] = "pre-commit"
        if names:
            entry = Cache(self._mounts.home.cache).entry("builds", key_of(*sorted(root_folders)))
            folder = str(private_folder(entry.path / "files").resolve())
            entry.touch()
            shared.layers.append(Layer(folder, Access.WRITE))
            shared.variables.update({variable: f"{folder}/{name}" for variable, name in names.items()})

    def _tell_cargo(self, shared: SharedCaches, writable: Iterable[str]) -> None:
        """All of cargo's home but the shared caches is the session's own."""
        home = cargo_home()
        if "CARGO_HOME" not in shared.variables or is_inside(home, writable):
            return
        shared.variables["CARGO_INSTALL_ROOT"] = str(self._home / ".cargo")
        for name in (*_CARGO_FILES, *_CARGO_FOLDERS):
            shared.links[f"{home}/{name}"] = str(self._home / ".cargo" / name)
        for name in _CARGO_FOLDERS:
            if not os.path.lexists(self._home / ".cargo" / name):
                with suppress(OSError):
                    LocalSource(self._home).make_directory(f".cargo/{name}")

    def _tell_pnpm(self, shared: SharedCaches) -> None:
        """Left to itself, pnpm makes a store in the project, as it can't link files from one mount to another."""
        store = shared.variables.setdefault("pnpm_config_store_dir", str(self._home / PNPM_STORE))
        # Before version 11 it reads only npm's variables, and npm warns of this one.
        put_in_home(self._home, _PNPM_SETTINGS, content=os.fsencode(f"store-dir={store}\n"))


def _is_apart(folder: str, taken: Sequence[str]) -> bool:
    """Whether it lies in no folder that has rules of its own, and holds neither such a one nor the user's home."""
    spellings, home = (folder.rstrip("/"), os.path.realpath(folder).rstrip("/")), os.path.expanduser("~")
    return not any(is_inside(one, taken) for one in spellings) and not any(
        is_inside(other, spellings) for other in (*taken, home)
    )
