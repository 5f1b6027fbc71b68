"""Linux: a profile as a bubblewrap command line."""

import errno
import os
import socket
import stat
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from moorage.errors import Unavailable
from moorage.paths import is_inside, within
from moorage.sandbox.backends.base import Backend
from moorage.sandbox.backends.namespace import NetworkNamespace
from moorage.sandbox.process import Command, Process
from moorage.sandbox.profile import Access, Layer, Loopback, Open, Profile
from moorage.sandbox.toolchains import Toolchains
from moorage.sources.local import nofollow
from moorage.state.own_files import remove

_MOST_LAYERS = 900  # Each may take a descriptor, of which a process often has 1,024.
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_COVER = (os.path.realpath(sys.executable), "-I", "-S", "-c", Path(__file__).with_name("cover.py").read_text())
# bubblewrap reads the whole table of mounts for each one that it makes, so 800 cost it a second.
_WORTH_COVERING_LATER = 80
_ALL_FILES = ("--ro-bind", "/", "/", "--chdir", "/")
APPARMOR_LIMIT = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_ADVICE = (
    "AppArmor keeps programs from making user namespaces. To let bubblewrap alone make them, run `"
    "sudo apt install apparmor-profiles && "
    "sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
)
# What --bind-fd does, for a bubblewrap without it: check that each mount is the file that was opened, and close that
# descriptor, which leads out of the sandbox. The namespace's first process closes its own copies at about this time.
_CHECK_BINDS = """
while [[ $1 != -- ]]; do
  [[ /proc/self/fd/$1 -ef $2 ]] || { echo "$2 was replaced while the sandbox was made. Try again." >&2; exit 1; }
  descriptor=$1
  exec {descriptor}<&-
  while [[ /proc/1/fd/$1 -ef $2 ]]; do :; done
  shift 2
done
shift
exec "$@"
"""
# Says on a socket that the sandbox is made, and goes on only if it is answered.
_AWAIT_COVERS = 'gate=$1; shift; echo >&"$gate" && read -r -u "$gate" || exit; exec {gate}<&-; exec "$@"'


class Bubblewrap(Backend):
    program_name = "bwrap"
    most_layers = _MOST_LAYERS
    shows_stand_ins = True
    advice_if_missing = "On Linux, install the package bubblewrap."

    def __init__(self, toolchains: Toolchains) -> None:
        super().__init__(toolchains)
        self._nsenter = toolchains.trusted_program("nsenter") or ""
        self._can_enter = False

    def advice_if_failing(self) -> str:
        with suppress(OSError):
            if APPARMOR_LIMIT.read_text().strip() == "1":
                return _APPARMOR_ADVICE
        return "It needs bubblewrap 0.5 or later, and user namespaces, which a container's seccomp profile may forbid."

    @cached_property
    def _has_bind_fd(self) -> bool:
        """It came in 0.10, and some distributions have added it to older versions."""
        usage = subprocess.run([self._program, "--help"], input=b"", capture_output=True, env={}, timeout=20)
        return b"--bind-fd" in usage.stdout

    def spawn(self, profile: Profile, command: Command) -> Process:
        hidden = [layer for layer in _hidden_in_real_folders(profile.layers) if not layer.is_stand_in_writable]
        if len(hidden) < _WORTH_COVERING_LATER or not self._can_cover:
            return self._spawn(profile, command)
        return self._spawn_and_cover(profile, command, [one for one in hidden if stat.S_ISREG(_mode(one.path))])

    def _spawn_and_cover(self, profile: Profile, command: Command, later: list[Layer]) -> Process:
        """Those layers are added once bubblewrap has made the rest, and before the command starts."""
        paths = {layer.path for layer in later}
        rest = profile._replace(layers=[layer for layer in profile.layers if layer.path not in paths])
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                gate = [self.bash, "-p", "-c", _AWAIT_COVERS, "bash", str(theirs.fileno())]
                command = command._replace(descriptors=[*command.descriptors, theirs.fileno()])
                process = self._spawn(rest, command, gate)
            if ours.recv(1):  # Otherwise bubblewrap has failed, and its output says why.
                if not self.cover(process, profile, later):
                    with process.popen:
                        process.kill()
                    raise Unavailable("A hidden file was moved while the sandbox was made. Try again.")
                ours.sendall(b"\n")
        return process

    @cached_property
    def _can_cover(self) -> bool:
        """It takes Linux 5.2, and AppArmor may let bubblewrap alone use namespaces."""
        profile = Profile("/", {}, [Layer("", Access.READ, system=True)])
        try:
            later = [Layer(os.path.realpath(self._program), Access.HIDDEN, stand_in=self.bash)]
            return self._spawn_and_cover(profile, Command(script="echo yes"), later).output(20) == b"yes\n"
        except (OSError, Unavailable, subprocess.SubprocessError):
            return False

    def _spawn(self, profile: Profile, command: Command, gate: Sequence[str] = ()) -> Process:
        opened: list[int] = []
        work = _work_folders(profile.layers)
        try:
            binds = _Binds(opened, self._has_bind_fd)
            wrapper = [self._program, *_arguments(profile, binds, work)]
            if binds.to_check:
                wrapper += [self.bash, "-p", "-c", _CHECK_BINDS, "bash", *binds.to_check, "--"]
            wrapper += gate
            inherited = [*command.descriptors, *opened]
            if isinstance(profile.network, Loopback):
                wrapper = profile.network.entering + wrapper
                inherited += profile.network.descriptors
            command = command._replace(descriptors=inherited)
            process = Process(wrapper, self.bash, profile, command, has_pid_namespace=True)
            process.exited.add_done_callback(lambda _: _remove_all(work))
            return process
        except BaseException:
            _remove_all(work)
            raise
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def cover(self, process: Process, profile: Profile, layers: list[Layer]) -> bool:
        pairs, pid = [], process.popen.pid
        for layer in layers:
            if layer.stand_in or layer.access is not Access.HIDDEN:
                pairs += [layer.stand_in or layer.path, layer.path]
            else:
                pairs += ["" if os.path.isdir(layer.path) else profile.blank, layer.path]
        try:
            (first_inside,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            argv = [*_COVER, first_inside, *pairs]
            return subprocess.run(argv, input=b"", capture_output=True, env={}, cwd="/", timeout=20).returncode == 0
        except (OSError, ValueError, subprocess.SubprocessError):
            return False

    def can_overlay(self, layer: Layer) -> bool:
        """It takes bubblewrap 0.11, Linux 5.11 and a file system that suits.

        The trial mounts it twice, as two commands at once do, since some kernels refuse that.
        """
        both = [_work_folders([layer]), _work_folders([layer])]
        mounts = [word for work in both for word in _overlay(layer, work, "/dev")]
        try:
            argv = [self._program, *_ISOLATION, *_ALL_FILES, *mounts, self.bash, "--norc", "-c", ":"]
            return subprocess.run(argv, input=b"", capture_output=True, env={}, timeout=20).returncode == 0
        except (OSError, subprocess.SubprocessError):
            return False
        finally:
            for work in both:
                _remove_all(work)

    def open_loopback(self) -> Loopback | None:
        if not self._nsenter:
            return None
        try:
            loopback = NetworkNamespace([self._program, "--unshare-user", "--unshare-net", *_ALL_FILES], self._nsenter)
        except OSError:
            return None
        # AppArmor may allow a sandbox and yet not one within another's namespace.
        self._can_enter = self._can_enter or self._starts_in(loopback)
        if not self._can_enter:
            loopback.close()
            return None
        return loopback

    def _starts_in(self, loopback: Loopback) -> bool:
        trial = [*loopback.entering, self._program, *_ISOLATION, "--share-net", *_ALL_FILES, self.bash, "-pc", ":"]
        try:
            ran = subprocess.run(
                trial, input=b"", capture_output=True, env={}, pass_fds=loopback.descriptors, timeout=20
            )
        except (OSError, subprocess.TimeoutExpired):
            return False
        return ran.returncode == 0


def _work_folders(layers: Sequence[Layer]) -> dict[str, str]:
    """By overlay, the empty folder beside it that the kernel needs. Two mounts can't share one."""
    overlays = filter(None, (layer.overlay for layer in layers))
    return {overlay: tempfile.mkdtemp(prefix="work-", dir=os.path.dirname(overlay)) for overlay in overlays}


def _remove_all(work: dict[str, str]) -> None:
    for folder in work.values():
        remove(folder)


def _overlay(layer: Layer, work: dict[str, str], destination: str) -> list[str]:
    assert layer.overlay
    return ["--overlay-src", layer.path, "--overlay", layer.overlay, work[layer.overlay], destination]


def _hidden_in_real_folders(layers: Sequence[Layer]) -> list[Layer]:
    """The hidden layers that lie directly in a folder which is bound from where it is."""
    found, above = [], list[Layer]()
    for layer in layers:
        while above and within(above[-1].path, layer.path) is None:
            above.pop()
        holder = above[-1] if above else None
        is_real = holder and holder.access is not Access.HIDDEN and not (holder.stand_in or holder.system)
        if layer.access is Access.HIDDEN and is_real:
            found.append(layer)
        above.append(layer)
    return found


def _arguments(profile: Profile, binds: "_Binds", work: dict[str, str]) -> list[str]:
    layers = profile.layers
    if len(layers) > _MOST_LAYERS:
        raise Unavailable(
            f"The sandbox would have to protect {len(layers):,} separate paths, and can take {_MOST_LAYERS}. "
            "Ask the user to list whole folders in policy.deny or policy.read_only, or to serve a smaller workspace."
        )
    words = list(_ISOLATION)
    if isinstance(profile.network, Loopback | Open):
        words.append("--share-net")
    sealed = []  # Made read-only last, once the mount points in them exist.
    if not is_inside("/tmp", (layer.path for layer in layers)):
        words += ["--bind", profile.tmp, "/tmp"]
        # The way to a root under /tmp must not be made of folders that a command can change.
        ways = {f"/tmp/{below.partition('/')[0]}" for layer in layers if (below := within("/tmp", layer.path))}
        sealed += sorted(ways - {layer.path for layer in layers})
        words += [word for way in sealed for word in ("--tmpfs", way)]
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        path = layer.path or "/"
        if layer.overlay:
            words += _overlay(layer, work, path)
        elif layer.system:
            is_merged = os.path.dirname(path) == "/" and os.path.islink(path)
            words += ["--symlink", os.readlink(path), path] if is_merged else ["--ro-bind-try", path, path]
        elif layer.access is not Access.HIDDEN:
            words += binds.words_for(layer)
        elif stat.S_ISDIR(mode := _mode(path)) and not layer.stand_in:
            is_passage = following and within(path, following.path) is not None
            words += ["--perms", "0111" if is_passage else "0000", "--tmpfs", path]
            sealed.append(path)
        elif mode:
            words += ["--bind" if layer.is_stand_in_writable else "--ro-bind", layer.stand_in or profile.blank, path]
    for path, target in profile.links.items():
        if not is_inside(path, (layer.path for layer in layers if layer.access is not Access.HIDDEN)):
            words += ["--symlink", target, path]
    words += ["--proc", "/proc", "--dev", "/dev"]
    if layers[0].path != "":
        sealed.append("/")
    return [*words, *(word for path in sealed for word in ("--remount-ro", path)), "--chdir", profile.folder, "--"]


def _mode(path: str) -> int:
    """0 if there is nothing to hide. Any doubt raises, so that nothing runs."""
    try:
        return os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


class _Binds:
    """Mounts by descriptor, so that a running command gains nothing by swapping a link in."""

    def __init__(self, descriptors: list[int], has_bind_fd: bool) -> None:
        """Adds to `descriptors` those that bubblewrap must inherit. They are closed before the program starts."""
        self._descriptors, self._has_bind_fd = descriptors, has_bind_fd
        self.to_check: list[str] = []
        """The arguments for `_CHECK_BINDS`."""

    def words_for(self, layer: Layer) -> list[str]:
        if sys.platform != "linux":
            raise NotImplementedError
        path = layer.path or "/"
        try:
            descriptor = nofollow.open_real(layer.stand_in or path, os.O_PATH)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP) and not layer.stand_in:
                return []
            raise
        if stat.S_ISLNK(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            return []
        self._descriptors.append(descriptor)
        option = "--bind" if layer.access is Access.WRITE else "--ro-bind"
        if self._has_bind_fd:
            return [f"{option}-fd", str(descriptor), path]
        self.to_check += str(descriptor), path
        return [option, f"/proc/self/fd/{descriptor}", path]
