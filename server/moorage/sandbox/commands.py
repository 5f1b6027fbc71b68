"""Starts programs in a session's sandbox."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from moorage.errors import Unavailable
from moorage.mounts.table import MountManager
from moorage.sandbox.backends.base import Backend
from moorage.sandbox.caches.sharing import CacheSharing
from moorage.sandbox.crowding import coalesce_layers, crowding_note
from moorage.sandbox.git.config import ConfigEditor
from moorage.sandbox.git.confined import ConfinedGit, Spawn
from moorage.sandbox.home import SandboxHome
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.process import Command, Process
from moorage.sandbox.profile import Access, Layer, Off, Open, Profile, with_read_only
from moorage.sandbox.protected_paths import Hidden
from moorage.sandbox.review.command import CommandReview, Reviewer
from moorage.sandbox.review.ledger import Ledger
from moorage.sandbox.review.running import was_any_killed
from moorage.sandbox.toolchains import Toolchains
from moorage.state.home import Runtime

_PASSED = ("PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "JAVA_HOME", "GOROOT")
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "PYTHONUNBUFFERED": "1",
}


class Launch(NamedTuple):
    """The sandbox for one program, made for the files as they are now."""

    backend: Backend
    profile: Profile
    plan: SandboxPlan | None = None
    """None under `--shell unsandboxed`."""
    note: str | None = None
    """What whoever runs the program should be told of it."""
    review: CommandReview | None = None
    """For a shell's command, which must run within its `watching`."""
    git: ConfinedGit | None = None
    """Runs git in this sandbox."""

    def spawn(self, command: Command) -> Process:
        return self.backend.spawn(self.profile, command)


class CommandSandbox:
    def __init__(
        self,
        backend: Backend,
        toolchains: Toolchains,
        mounts: MountManager,
        runtime: Runtime,
        home: SandboxHome,
        caches: CacheSharing,
        plan: Callable[[Callable[[], None]], SandboxPlan],
        ledger: Callable[[], Ledger],
        was_written: Callable[[str], bool],
    ) -> None:
        """`was_written` says whether the session's file tools wrote the present version of a file."""
        self._ledger, self._was_written = ledger, was_written
        self._git_program = cache(partial(toolchains.trusted_program, "git"))
        self._backend, self._toolchains, self._mounts = backend, toolchains, mounts
        self._runtime, self._home, self._caches = runtime, home, caches
        self.plan = plan
        """Given a checkpoint, finds what a program that started now would be kept from."""
        self.confines = backend.confines

    def prepare(
        self,
        checkpoint: Callable[[], None] = lambda: None,
        *,
        readable: Iterable[str] = (),
        unwritable: Sequence[str] = (),
        read_only: bool = False,
        wanted: str = "",
        command: str | None = None,
        is_job: bool = False,
    ) -> Launch:
        """`readable` are more real paths, such as materialized copies. `unwritable` ones it must not change.

        With `read_only`, the program can write only to the session's own temporary folder and home.
        `wanted` is text that names the folders to keep open if some must be closed.
        `command` is the text of a shell's command. Its changes are reviewed, so it gets more than other programs do.
        """
        backend, workspace = self._backend, self._mounts.table.workspace
        if backend.fault:
            raise Unavailable(f"Nothing can be run: {backend.fault}")
        self._runtime.ensure()
        tmp = os.path.realpath(self._runtime.tmp)
        folder = (workspace.folder or "/") if workspace else tmp
        environment = self._inherited_variables() | _UNATTENDED | {"TMPDIR": tmp}
        if not backend.confines:
            return Launch(backend, Profile(folder, environment))
        home, plan = self._home, self.plan(checkpoint)
        home.ensure()
        caches = self._caches.share(command or "", wanted, plan.root_folders)
        environment = caches.variables | environment
        environment |= home.variables
        review = None
        if command is not None:
            reviewer = self._reviewer(Profile(folder, dict(environment), tmp=tmp, blank=str(home.blank)))
            review = CommandReview(reviewer, plan, command, is_job=is_job)
        instead = review.arrangement.instead if review else {}
        own = [*caches.layers, *(Layer(path, Access.READ) for path in readable)]
        own = [*review.persons_hooks(home.user_config().hooks), *own] if review else own
        layers, coalesced = self._layers(
            plan, own, read_only=read_only, instead=instead, wanted=wanted, unwritable=unwritable
        )
        environment["GIT_CONFIG_SYSTEM"] = home.git_config(plan, review.arrangement.hidden_from_git() if review else {})
        if programs := home.git_within_package():
            environment["PATH"] = f"{programs}:{environment.get('PATH', os.defpath)}"
        if command is not None:
            environment["PATH"] = os.pathsep.join([environment.get("PATH", os.defpath), *home.program_folders])
        network = Open() if self._mounts.table.settings.shell.network else Off()
        profile = Profile(folder, environment, layers, tmp, str(home.blank), network, caches.links)
        git = self._git(lambda command, _: backend.spawn(profile._replace(network=Off()), command))
        return Launch(backend, profile, plan, crowding_note(coalesced, folder) if coalesced else None, review, git)

    def layer_for(self, plan: SandboxPlan, path: str) -> Layer:
        """For a secret or a denied path that has appeared since a program started."""
        protection = plan.placed[path].protection
        if protection.is_usable:
            return Layer(path, Access.READ)
        has_stand_in = protection.hidden is Hidden.SECRET and protection.kind == "file"
        return Layer(path, Access.HIDDEN, stand_in=self._home.stand_in(path, protection) if has_stand_in else None)

    @property
    def local_index_ports(self) -> set[int]:
        return self._home.local_index_ports

    def settle_killed_commands(self) -> None:
        """Judges what the commands of a killed server left, as preparing any command does."""
        if self.confines and was_any_killed(self._ledger().running) and (review := self.prepare(command="").review):
            review.close()

    def _layers(
        self,
        plan: SandboxPlan,
        own: list[Layer],
        *,
        read_only: bool,
        instead: dict[str, Layer | None],
        wanted: str,
        unwritable: Sequence[str] = (),
    ) -> tuple[list[Layer], list[Layer]]:
        """All the layers, and those among them that stand for several."""
        backend, home = self._backend, self._home
        system = [*self._toolchains.system_layers(), *home.user_config().layers]
        stand_in = home.stand_in if backend.shows_stand_ins else None
        layers = plan.layers(system, [*home.layers, *own], stand_in, read_only=read_only, instead=instead)
        return coalesce_layers(with_read_only(layers, unwritable), backend.most_layers, plan.root_folders, wanted)

    def _reviewer(self, profile: Profile) -> Reviewer:
        """`profile` has no layers yet. To answer questions, git gets the roots read-only, and no network."""

        def ask_git(plan: SandboxPlan, command: Command, own: Sequence[Layer]) -> Process:
            layers, _ = self._layers(plan, list(own), read_only=True, instead={}, wanted="")
            environment = {**profile.environment, "GIT_CONFIG_SYSTEM": self._home.git_config(plan, {})}
            return self._backend.spawn(profile._replace(layers=layers, environment=environment), command)

        return Reviewer(
            self._ledger(),
            lambda: self.plan(lambda: None),
            lambda plan: self._git(partial(ask_git, plan)),
            ConfigEditor(self._git_program()),
            self._was_written,
            self._home.copy_of,
            self._backend.shows_stand_ins,
        )

    def _git(self, spawn: Spawn) -> ConfinedGit:
        return ConfinedGit(self._git_program(), self._backend.bash, spawn)

    def close(self) -> None:
        self._home.close()

    def _inherited_variables(self) -> dict[str, str]:
        settings = self._mounts.table.settings
        names = {*_PASSED, *settings.shell.env} if self.confines else set(os.environ)
        names -= {credential.token_env for credential in settings.git_credential}
        return {name: os.environ[name] for name in names if name in os.environ}
