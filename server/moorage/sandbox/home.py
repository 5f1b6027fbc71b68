"""The files that a session's sandbox needs: a home of its own, stand-ins for secrets, and a git config."""

import os
import re
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from shlex import quote

from moorage.errors import MoorageError
from moorage.mounts.secrets.names import Format
from moorage.mounts.table import MountManager
from moorage.sandbox.files import DISK, read, version_at
from moorage.sandbox.git.command_config import command_config
from moorage.sandbox.git.user_config import UserConfig, read_user_config
from moorage.sandbox.network.hosts import Destination, granted_rules
from moorage.sandbox.network.package_settings import PackageSettings
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.profile import Access, Layer
from moorage.sandbox.protected_paths import Protection
from moorage.sandbox.stand_ins import stand_in
from moorage.sandbox.toolchains import Toolchains, toolchain_variables
from moorage.settings import MB, Deployment, Settings
from moorage.sources.local import LocalSource
from moorage.sources.local.nofollow import Folder
from moorage.state.grants import SANDBOX_HOME_VARIABLE
from moorage.state.home import Runtime, private_folder
from moorage.state.keys import key_of
from moorage.state.own_files import remove, store


def _link_in(home: Path, below: str, target: str | Path) -> None:
    """Makes a path that begins with `~/` work in a command too, where `~` is the private home."""
    parent, _, name = below.rpartition("/")
    source = LocalSource(home)  # Commands write there, so no link in it is followed.
    with suppress(OSError, MoorageError):
        source.make_directory(parent)
        with Folder(source.real(parent)) as folder:
            os.symlink(target, folder.at(name), dir_fd=folder.fd)


class SandboxHome:
    def __init__(
        self, toolchains: Toolchains, mounts: MountManager, deployment: Deployment, runtime: Runtime, user: str | None
    ) -> None:
        self._toolchains, self._mounts, self._deployment = toolchains, mounts, deployment
        self._runtime, self._user = runtime, user
        self._folder = folder = (runtime.state / "sandbox").resolve()
        self._home, self._files, self.blank = folder / "home", folder / "files", folder / "blank"
        self._stand_ins: dict[str, tuple[str, str]] = {}
        self._user_config: UserConfig | None = None
        self._work_tree: str | None = None
        self.layers = [Layer(str(self._home), Access.WRITE), Layer(str(self._files), Access.READ)]
        self._variables: dict[str, str] = {}
        self._made_for: Settings | None = None
        self.path = self._home
        """What HOME is for commands."""
        self.program_folders = [f"{self._home}/{folder}" for folder in (".local/bin", "go/bin", ".cargo/bin")]
        """Where `uv tool install`, `go install` and the like put a command's programs."""
        self.local_index_ports: set[int] = set()
        """The ports of the user's package indexes on this machine."""

    def ensure(self) -> None:
        """Makes the files at first, and again after a change of the settings or a clearing of Moorage's folder."""
        settings = self._mounts.table.settings
        if self._variables and self._made_for is settings and self.blank.exists():
            return
        rules = granted_rules(settings, self._user)

        def is_granted(destination: Destination) -> bool:
            return settings.shell.network or any(rule.covers(destination) for rule in rules)

        private_folder(self._files)
        private_folder(self._home)
        if self._runtime.shown.startswith("~/"):  # Results name the session's files so.
            _link_in(self._home, self._runtime.shown[2:], self._runtime.folder.resolve())
        variables = toolchain_variables() | {"HOME": str(self._home)}
        packages = PackageSettings(self._home, self._files, is_granted)
        variables |= packages.variables(settings.shell.env)
        variables[SANDBOX_HOME_VARIABLE] = str(self._home)
        if not self._deployment.cloud:
            packages.write_files()
        self.local_index_ports = packages.local_ports
        self._stand_ins.clear()
        with suppress(FileExistsError):
            self.blank.touch(0, exist_ok=False)
        self._variables, self._made_for = variables, settings

    @property
    def variables(self) -> dict[str, str]:
        return self._variables

    def stand_in(self, path: str, secret: Protection) -> str | None:
        """A harmless file to show in place of a secret. None if the secret can't be read."""
        version, known = version_at(path), self._stand_ins.get(path)
        if known is None or known[0] != version:
            try:
                data = DISK.read_small(path[1:], MB) or b""
            except OSError:
                return None
            content = stand_in(path, data, is_git_config=secret.judged_as is Format.GIT_CONFIG)
            known = self._stand_ins[path] = version, _keep(self._folder / "stand-ins", content)
        return known[1]

    def copy_of(self, path: str) -> str | None:
        """A copy of a secret that commands may use, which lasts until the session ends."""
        with suppress(OSError):
            if content := read(path):
                return _keep(self._folder / "used", content.data)
        return None

    def close(self) -> None:
        remove(self._folder / "used")

    def user_config(self) -> UserConfig:
        """The user's own git settings. On a server, those of its account are not the user's."""
        work_tree = self._mounts.table.repository or self._mounts.table.workspace_location
        if self._user_config is None or work_tree != self._work_tree or not self._user_config.is_current():
            self._work_tree, git = work_tree, self._toolchains.trusted_program("git")
            if self._deployment.cloud or git is None:
                self._user_config = UserConfig()
            else:
                self._user_config = read_user_config(git, work_tree)
            if hooks := self._user_config.hooks_in_home:
                _link_in(private_folder(self._home), hooks, os.path.expanduser(f"~/{hooks}"))
        return self._user_config

    def git_within_package(self) -> str | None:
        """A folder to put first on PATH, if the repository above the workspace is granted. See `within_package.sh`."""
        top, workspace = self._mounts.table.repository, self._mounts.table.workspace_location
        if not (top and workspace and (git := self._toolchains.trusted_program("git"))):
            return None
        script = (Path(__file__).parent / "git" / "within_package.sh").read_text()
        program = self._files / key_of(git, top, workspace, script) / "git"
        if not program.exists():
            values = {"GIT": git, "TOP": top, "PACKAGE": os.path.relpath(workspace, top)}
            store(program, os.fsencode(re.sub("@([A-Z]+)@", lambda name: quote(values[name[1]]), script)), 0o700)
        return str(program.parent)

    def git_config(self, plan: SandboxPlan, hidden: dict[str, str | None]) -> str:
        """The file for GIT_CONFIG_SYSTEM. `hidden` has the work tree of each path that git must not add."""
        name = [("user.name", self._user), ("user.email", f"{self._user}@localhost")] if self._user else []
        keep = partial(_keep, self._files)
        return keep(
            command_config([*name, *self.user_config().pairs], keep, hidden, plan.work_trees, plan.root_folders)
        )


def _keep(folder: Path, data: bytes) -> str:
    if not (path := folder / sha256(data).hexdigest()[:32]).exists():
        store(path, data)
    return str(path)
