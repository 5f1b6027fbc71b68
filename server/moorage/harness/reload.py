"""What a running server does between calls: it follows the config file and the catalogs, and sweeps once."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from moorage.errors import MoorageError
from moorage.harness.builtin import Config, user_skills_mounts
from moorage.harness.session import Session
from moorage.harness.workspace import Workspace
from moorage.mounts.real_paths import has_link_in, lies_in
from moorage.skills.links import USER_SKILLS
from moorage.sources.local import version_of
from moorage.sources.local.nofollow import real_path

log = logging.getLogger(__name__)
POLL_SECONDS = 0.2
_HANDSHAKE_SECONDS, _FIRST_CALL_SECONDS = 0.1, 0.3
_QUIET_START_SECONDS = 0.5
_REST_FACTOR = 30  # Where there are no change events, a look at the catalogs is a scan.
_MOST_REST_SECONDS = 5


def reconfigure(harness: Workspace, before: Config, after: Config) -> None:
    old, (settings, mounts) = {mount.alias: mount for mount in before.mounts}, after
    # In this order, no mount is ever served under a policy that was not written for it.
    for alias in old.keys() - {mount.alias for mount in mounts}:
        if harness.has_mount(alias):
            harness.remove_mount(alias)
    if settings != before.settings:
        harness.mounts.configure(settings)
    for mount in mounts:
        if mount != old.get(mount.alias):
            harness.add_mount(mount)


class ConfigFollower:
    def __init__(self, path: Path, load: Callable[[], Config]) -> None:
        """`load` reads the file at `path`, with whatever overrides it."""
        self._path, self._load = path, load
        self._applied = self._seen = self._version()
        self.config = load()
        self._was_writable = False

    def poll(self, harness: Workspace, apply: Callable[[Config], None] | None = None) -> None:
        """`apply` puts an edit into effect, where that takes more than reconfiguring the one harness."""
        # Once a tool could have written the file, it stays suspect, even if the workspace moves away from it.
        self._was_writable = self._was_writable or self._is_writable(harness)
        previous, self._seen = self._seen, self._version()
        if self._seen == self._applied or self._seen != previous:  # An editor may be half-way through saving.
            return
        self._applied = self._seen
        fault = self._apply(apply or partial(reconfigure, harness, self.config))
        harness.config_fault = fault and f"The config file has changed, but the earlier settings stay. {fault}"
        if harness.config_fault:
            log.warning("%s", harness.config_fault)

    def _apply(self, apply: Callable[[Config], None]) -> str | None:
        if self._was_writable:
            return "It lies where a tool or a command could write. Restart the server to use it."
        if self._seen is None:
            return "It is gone. Put it back, or restart the server."
        try:
            apply(config := self._load())
        except MoorageError as error:
            return str(error).replace(str(self._path), self._path.name)
        self.config = config
        return None

    def _version(self) -> str | None:
        try:
            return version_of(os.stat(self._path))
        except OSError:
            return None

    def _is_writable(self, harness: Workspace) -> bool:
        if harness.shell == "unsandboxed" and harness.offers("bash"):
            return True
        folders = harness.mounts.table.writable_folders
        steered = os.path.exists(self._path) and has_link_in(str(self._path), folders)
        return steered or lies_in(real_path(self._path), folders)


class Upkeep:
    """Runs on a thread of its own until `stop`. `announce` is told of each change, and whether tools may differ."""

    def __init__(self, session: Session, config: ConfigFollower | None, announce: Callable[[bool], None]) -> None:
        self._session, self._config, self._announce = session, config, announce
        self._harness = session.harness
        self._table, self._catalog_changes = self._harness.mounts.table, 0
        self._catalogs_due = time.monotonic() + _QUIET_START_SECONDS
        self._awaits_user_skills = not self._harness.has_mount(USER_SKILLS)
        self._stopped = threading.Event()
        self._preparing = threading.Thread(target=self._prepare_search, daemon=True)
        self._preparing.start()
        for work in (self._run, self._sweep):
            threading.Thread(target=work, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._preparing.join()  # A thread that is in the regex engine when Python exits aborts the process.

    def _run(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            try:
                self._look()
            except Exception:
                if not self._stopped.is_set():
                    log.exception("Following changes failed")
                self._stopped.wait(_MOST_REST_SECONDS)

    def _look(self) -> None:
        if self._config:
            self._config.poll(self._harness)
        if self._awaits_user_skills:
            self._mount_user_skills()
        old, new, changes = self._table, self._harness.mounts.table, self._catalog_changes
        if (start := time.monotonic()) >= self._catalogs_due:
            changes = self._session.skills.follow()
            self._catalogs_due = start + min(_MOST_REST_SECONDS, (time.monotonic() - start) * _REST_FACTOR)
        remounted = [root.mount for root in old.mounts.values()] != [root.mount for root in new.mounts.values()]
        reconfigured = old.settings != new.settings
        if (remounted or reconfigured or changes != self._catalog_changes) and not self._stopped.is_set():
            self._announce(reconfigured)
        self._table, self._catalog_changes = new, changes

    def _mount_user_skills(self) -> None:
        for mount in user_skills_mounts(self._harness.home):
            self._awaits_user_skills = False
            # A tool that can write there could have made it, as a link to anywhere.
            planted = has_link_in(str(mount.source), self._harness.mounts.table.writable_folders)
            if not (planted or self._harness.has_mount(mount.alias)):
                self._harness.add_mount(mount)

    def _prepare_search(self) -> None:
        """Loading its code takes longer than searching a small tree, so that is done while the model is thinking."""
        if not self._stopped.wait(_HANDSHAKE_SECONDS) and self._harness.offers("grep"):
            self._session.parts.search.prepare()
            if not self._stopped.wait(_FIRST_CALL_SECONDS):  # A search that comes at once is quicker without it.
                self._session.parts.search.load_index()

    def _sweep(self) -> None:
        if not self._stopped.wait(_QUIET_START_SECONDS):
            from moorage.state.gc import collect

            for removed in collect(self._harness.home, self._harness.settings.session_ttl_days):
                log.debug("Swept %s", removed)
