"""Finds the stored secrets of a session's roots, on a thread beside its commands, and says what to replace."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from moorage.errors import Cancelled, Conflict, MoorageError
from moorage.sandbox.files import version_at
from moorage.sandbox.git.confined import ConfinedGit
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.stored.findings import Findings
from moorage.sandbox.stored.history import history_version
from moorage.sandbox.stored.texts import has_marker
from moorage.sandbox.stored.verdicts import Verdicts
from moorage.state.cache import Cache
from moorage.state.keys import key_of
from moorage.text.own_text import OwnText
from moorage.text.replacements import NO_REPLACEMENTS, Replacements
from moorage.text.terminal import without_escapes

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 15
REPLACED = "[secret:…] and [denied] stand for text of a file that you may not read. Programs get the real text"


class _Places(NamedTuple):
    """All that a search depends on."""

    policy: str
    repositories: dict[tuple[str, str], str]
    """The version of each git folder, with its work tree."""
    archives: dict[str, str]


class StoredSecrets:
    def __init__(self, cache: Cache, own_text: OwnText) -> None:
        self._cache, self._own_text, self._changed = cache, own_text, threading.Condition()
        self._wanted: _Places | None = None
        """What the latest search was begun for."""
        self._next: tuple[_Places, SandboxPlan, ConfinedGit] | None = None
        self._thread: threading.Thread | None = None
        self._git: ConfinedGit | None = None
        self._findings: Findings | None = None
        self._deadline, self._is_closed = 0.0, False
        self._has_newest = False
        """Whether all but the older commits have been read."""
        self._gaps_given: set[str] = set()

    def take_gap(self) -> str | None:
        """Why some may be missing from the replacements. Each reason is given once."""
        gap = None
        if self._findings and self._findings.is_full:
            gap = "git's history and the archives hold more secret or denied text than can be looked for"
        elif self._findings and self._findings.is_slow and self._thread:
            gap = "git's history and the archives are still being searched for secrets"
        if gap is None or gap in self._gaps_given:
            return None
        self._gaps_given.add(gap)
        return gap

    def hide_in(self, text: str) -> str:
        """For the result of another tool, since a command may have written such text to a file."""
        if not (replacements := self.wait()).shown_for:
            return text
        shown = replacements.in_text(text)
        # A command's output file keeps its colour codes, and one may stand in the middle of a secret.
        if (plain := without_escapes(shown)) != shown and (hidden := replacements.in_text(plain)) != plain:
            shown = hidden
        return text if shown == text else f"{shown}\nnote: {REPLACED}"

    def refuse_saving_markers(self, path: str, read_old: Callable[[], bytes], content: str) -> None:
        """A file that is written back as `read` showed it would lose the text that was hidden."""
        if not has_marker(content):
            return
        replacements, old, new = self.wait(), read_old(), content.encode("utf-8", "backslashreplace")
        markers = {replacements.shown_for[text] for text in replacements.found_in(old)}
        if saved := sorted(marker for marker in markers if new.count(marker) > old.count(marker)):
            raise Conflict(
                f"{path} was not changed: {saved[0].decode('utf-8', 'replace')} only stands for text of that file "
                "which is hidden from you, and would be saved in its place. Use edit on the other lines."
            )

    def follow(self, plan: SandboxPlan, git: ConfinedGit) -> None:
        """Begins a search, if there is anything new to read. `git` must outlast the command."""
        repositories = {(folder, tree): history_version(folder) for folder, tree in plan.repositories()}
        archives = {path: version_at(path) for path in plan.archives}
        places = _Places(key_of(plan.policy.deny, plan.policy.allow, plan.root_folders), repositories, archives)
        with self._changed:
            if places == self._wanted or self._is_closed or not (repositories or archives or self._wanted):
                return
            self._wanted, self._next, self._has_newest = places, (places, plan, git), False
            if self._thread is None:
                self._deadline = time.monotonic() + _PATIENCE_SECONDS
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def wait(self) -> Replacements:
        """Until the search has ended. In a vast history that takes minutes, so output waits only for a while, once."""

        def may_go_on() -> bool:
            return self._thread is None or bool(self._has_newest and self._findings and self._findings.is_slow)

        with self._changed:
            if not self._changed.wait_for(may_go_on, self._deadline - time.monotonic()) and self._findings:
                self._findings.set_slow(True)
        return self._own_text.left_out_of(self._findings.replacements) if self._findings else NO_REPLACEMENTS

    def close(self) -> None:
        with self._changed:
            self._is_closed, self._next, thread = True, None, self._thread
            if self._git:
                self._git.close()
        if thread:
            thread.join()

    def _checkpoint(self) -> None:
        if self._is_closed:
            raise Cancelled("The session has ended.")

    def _run(self) -> None:
        while True:
            with self._changed:
                if self._next is None:
                    self._thread = None
                    self._changed.notify_all()
                    return
                (places, plan, self._git), self._next = self._next, None
                git = self._git
            try:
                self._search(places, plan, git)
            except (OSError, MoorageError, ValueError) as error:
                log.info("The search for stored secrets has stopped: %s", error)
                self._wanted = None

    def _search(self, places: _Places, plan: SandboxPlan, git: ConfinedGit) -> None:
        if self._findings is None or self._findings.policy != places.policy:
            self._findings = Findings(self._cache, places.policy)
        findings, verdicts = self._findings, Verdicts(plan)
        histories = findings.histories(places.repositories)
        failed = [history for history in histories if not findings.add(history.read_newest(git, verdicts))]
        findings.read_archives(places.archives, plan, verdicts, self._checkpoint)
        with self._changed:
            self._has_newest = self._next is None
            self._changed.notify_all()
        for history in histories:
            while history.has_unread and self._next is None and history not in failed:
                if not findings.add(history.read_on(git, verdicts)):
                    failed.append(history)
        if failed:
            self._wanted = None  # The next command tries again.
        if self._next is None:
            findings.leave_out_committed(file for one in histories for file in one.committed_secrets(git, verdicts))
            findings.leave_out_public(git, verdicts)
            findings.set_slow(False)
