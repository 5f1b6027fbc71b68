"""Whether a folder that nobody named, such as the one that a client starts the server in, can be a project."""

import os
import sys
from pathlib import Path

from moorage.mounts.secrets.names import SECRET_FOLDERS
from moorage.sources.local.nofollow import real_path

_SYSTEM_TREES = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/snap", "/sys", "/nix/store"),
    *("/usr/bin", "/usr/include", "/usr/lib", "/usr/libexec", "/usr/sbin", "/usr/share"),
    *("/usr/local/bin", "/usr/local/etc", "/usr/local/lib", "/usr/local/sbin", "/usr/local/share"),
    *("/var/cache", "/var/db", "/var/log", "/var/spool"),
    *("/Applications", "/Library", "/System/Applications", "/System/Library", "~/Applications"),
)
_SHARED_FOLDERS = ("/home", "/media", "/mnt", "/opt", "/run", "/srv", "/tmp", "/var/lib", "/var/tmp", "/Volumes")
"""Projects lie in these, but none of them is one."""
_SETTINGS_FOLDERS = (
    *("~/.config", "$XDG_CONFIG_HOME", "~/.local/share", "~/.local/state"),
    *("~/Library", "~/Library/Application Support", "~/AppData", "~/AppData/Local", "~/AppData/Roaming"),
)
"""Each has a folder for every program, with its settings and logins."""
_WINDOWS_SYSTEM_TREES = (
    *("%SystemRoot%", "%ProgramFiles%", "%ProgramFiles(x86)%", "%ProgramData%"),
    *("~/AppData/Local/Programs", "~/AppData/Local/AnthropicClaude"),  # Where the clients install themselves.
)


def if_project(folder: Path) -> Path | None:
    """None for a folder of the system's or of settings, for the home folder, and for any that holds one of those."""
    real = Path(real_path(folder))
    if sys.platform == "win32":
        trees, shared = _resolved(_WINDOWS_SYSTEM_TREES), []
    else:
        trees, shared = _resolved(_SYSTEM_TREES), _resolved(_SHARED_FOLDERS)
    home = Path.home().resolve()
    if real == Path(real.anchor) or any(other.is_relative_to(real) for other in [home, *trees, *shared]):
        return None
    if any(real.is_relative_to(tree) for tree in trees) or _holds_settings(real, home):
        return None
    return folder


def _holds_settings(real: Path, home: Path) -> bool:
    """People do keep repositories in such places, as ~/.dotfiles or ~/.config/nvim, and those count as projects."""
    if any(real.is_relative_to((home / name).resolve()) for name in SECRET_FOLDERS):
        return True
    shared_by_programs = _resolved(_SETTINGS_FOLDERS)
    if real in shared_by_programs:
        return True
    is_hidden_in_home = real.parent == home and real.name.startswith(".")
    return (is_hidden_in_home or real.parent in shared_by_programs) and not (real / ".git").exists()


def _resolved(paths: tuple[str, ...]) -> list[Path]:
    expanded = [os.path.expanduser(os.path.expandvars(path)) for path in paths]
    return [Path(os.path.realpath(path)) for path in expanded if os.path.isabs(path)]
