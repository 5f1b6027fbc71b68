"""Follows the protected files while a command runs, since its sandbox was made for those that were there at first."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from moorage.errors import MoorageError
from moorage.paths import parent_of
from moorage.sandbox import files
from moorage.sandbox.files import FOLDER, identity_at, version_at
from moorage.sandbox.pauses import Pauses
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.profile import Access, Layer
from moorage.sandbox.protected_paths import Hidden
from moorage.sandbox.stored.texts import MOST_BYTES, ClosedFile, texts_to_hide
from moorage.text.replacements import NO_REPLACEMENTS, Replacements

_PAUSE_PER_WALK = 10
_MOST_FILES_IN_FOLDER = 1000


class LivePlan:
    """The plan as it would be made now. It is the same object for as long as no protected file changes."""

    def __init__(self, plan: SandboxPlan, make: Callable[[], SandboxPlan]) -> None:
        self._plan, self._make, self._lock = plan, make, threading.Lock()
        self._next_walk = time.monotonic() + 1
        self.checked_ns = 0
        """When it was last known to be right."""

    def now(self) -> SandboxPlan:
        with self._lock, suppress(OSError, MoorageError):
            began, began_ns, is_outdated = time.monotonic(), time.time_ns(), self._plan.is_outdated()
            if is_outdated is None and began < self._next_walk:
                return self._plan
            if is_outdated is not False:
                self._plan = self._make()
                self._next_walk = time.monotonic() + max(1, _PAUSE_PER_WALK * (time.monotonic() - began))
            self.checked_ns = began_ns
        return self._plan


class NewSecrets:
    """What output must not show of the closed files that appear or change while a command runs.

    A file is there before the command can print it, and so is its event. Asked for each piece of output, this is
    never too late.
    """

    def __init__(self, live: LivePlan, plan: SandboxPlan, command: str, is_own: Callable[[str], bool]) -> None:
        """`is_own` says whether the command itself is taken to have written the file at a path."""
        self._live, self._plan, self._is_own = live, plan, is_own
        self._command = os.fsencode(command)
        self._versions = {path: version_at(path) for path in plan.closed_paths()}
        self._replacements, self._room = NO_REPLACEMENTS, MOST_BYTES

    def replacements(self) -> Replacements:
        if (plan := self._live.now()) is not self._plan:
            self._plan = plan
            found = {text: shown for file in self._changed_files(plan) for text, shown in texts_to_hide(file)}
            if new := {text: shown for text, shown in found.items() if text not in self._command}:
                self._replacements = Replacements({**new, **self._replacements.shown_for})
        return self._replacements

    def _changed_files(self, plan: SandboxPlan) -> Iterator[ClosedFile]:
        for top in plan.closed_paths():
            version, is_denied = version_at(top), plan.placed[top].protection.hidden is Hidden.DENIED
            if version == self._versions.get(top) or self._is_own(top):
                continue
            self._versions[top] = version
            inside = (f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names)
            for path in islice(inside, _MOST_FILES_IN_FOLDER) if version == FOLDER else [top]:
                with suppress(OSError):
                    if self._room and (content := files.read(path)):
                        yield ClosedFile(path, data := content.data[: self._room], is_denied)
                        self._room -= len(data)


def _mark(path: str) -> str:
    """Differs for a file that has taken another's place, even if it was given the same inode."""
    return identity_at(path) if (version := version_at(path)) == FOLDER else version


class _Covered(NamedTuple):
    layer: Layer
    mark: str
    folder_identity: str


class Covers:
    """Covers, in the running sandbox, the protected files that someone else has put in place.

    Linux drops a mount when a program outside the sandbox replaces its file, as editors do to save. The command can't
    have done that. A new file may be the command's own, such as a test's key or Terraform's state, which it must be
    able to go on using. So that is covered only if it came while none of the command's processes ran.
    """

    def __init__(
        self, live: LivePlan, plan: SandboxPlan, layers: Iterable[Layer], layer_for: Callable[[SandboxPlan, str], Layer]
    ) -> None:
        self._live, self._plan, self._layer_for = live, plan, layer_for
        self._covered: dict[str, _Covered] = {}
        for layer in layers:
            if layer.access is not Access.WRITE and layer.path in plan.placed:
                self._note(layer)
        self._known = set(plan.closed_paths())
        self._pauses: Pauses | None = None
        self._looked_ns = 0
        self._appeared: dict[str, tuple[int, int]] = {}
        """By path, the times between which a closed file came."""

    def due(self, pid: int) -> list[Layer]:
        """The layers to add now, outermost first. Call this often. `pid` is that of the command's first process."""
        self._pauses = self._pauses or Pauses(pid)
        self._pauses.look()
        # The plan may have been made anew in between, for the command's output.
        before_ns, self._looked_ns = self._looked_ns, self._live.checked_ns
        due: list[Layer] = []
        if (plan := self._live.now()) is not self._plan:
            self._plan, closed = plan, set(plan.closed_paths())
            self._appeared |= dict.fromkeys(closed - self._known - set(self._covered), (before_ns, time.time_ns()))
            self._known = closed
            due += self._uncovered()
        if self._appeared:
            due += self._came_in(self._pauses.so_far())
        for layer in due:
            self._note(layer)
        return sorted(due, key=lambda layer: layer.path)

    def _note(self, layer: Layer) -> None:
        self._covered[layer.path] = _Covered(layer, _mark(layer.path), identity_at(parent_of(layer.path)))

    def _uncovered(self) -> Iterator[Layer]:
        for path, (layer, mark, folder_identity) in self._covered.items():
            # In another folder of the same name, which the command may have made, it is another file.
            if _mark(path) not in ("", mark) and identity_at(parent_of(path)) == folder_identity:
                yield layer

    def _came_in(self, pauses: list[range]) -> Iterator[Layer]:
        for path, (start_ns, end_ns) in list(self._appeared.items()):
            if any(pause.stop > end_ns for pause in pauses):
                del self._appeared[path]
                if path in self._known and any(start_ns in pause and end_ns in pause for pause in pauses):
                    yield self._layer_for(self._plan, path)
