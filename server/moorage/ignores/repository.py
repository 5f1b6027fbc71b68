"""What a repository has to say on ignored files, apart from its `.gitignore` files."""

import io
import os
import re
from functools import partial
from typing import NamedTuple

from moorage.errors import InvalidInput
from moorage.ignores.host_files import HostFiles
from moorage.ignores.tracked import TrackedPaths
from moorage.matching.globs import path_test, translate
from moorage.paths import decode_path

_MAY_BEAR_ON_IGNORING = re.compile(rb"excludesfile|ignorecase|\[include", re.IGNORECASE)
_NAME_OF_RULES = re.compile("ignore|exclude", re.IGNORECASE)


class Repository(NamedTuple):
    top: str
    """The real path of its work tree."""
    excludes: tuple[bytes, ...]
    """The content of `info/exclude`, and then of the user's global file, which that overrules."""
    ignores_case: bool
    tracked: TrackedPaths


class _CoreSettings(NamedTuple):
    excludes_file: str | None = None
    ignores_case: bool | None = None


def git_folder_of(top: str, files: HostFiles) -> str:
    if pointer := _line_in(f"{top}/.git", files):  # A submodule or a linked worktree.
        return os.path.join(f"{top}/", pointer.removeprefix("gitdir:").strip())
    return f"{top}/.git"


def read_repository(top: str, files: HostFiles) -> Repository:
    git_folder = git_folder_of(top, files)
    common = os.path.join(git_folder, _line_in(f"{git_folder}/commondir", files))
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    system_configs = [os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]
    user_configs = [f"{usual}/config", os.path.expanduser("~/.gitconfig")]
    if "GIT_CONFIG_GLOBAL" in os.environ:
        user_configs = [os.environ["GIT_CONFIG_GLOBAL"]]
    own_configs = [os.path.join(common, "config"), f"{git_folder}/config.worktree"]

    global_rules, ignores_case = files.read(f"{usual}/ignore"), False
    for config in [*system_configs, *user_configs, *own_configs]:
        settings = _core_settings(config, git_folder, files)
        if settings.ignores_case is not None:
            ignores_case = settings.ignores_case
        if settings.excludes_file is not None:
            path = os.path.join(f"{top}/", os.path.expanduser(settings.excludes_file))
            global_rules = _rules_named_by_repository(path, files) if config in own_configs else files.read(path)
    own_rules = _rules_named_by_repository(os.path.join(common, "info/exclude"), files)
    return Repository(top, (own_rules, global_rules), ignores_case, TrackedPaths(git_folder))


def _line_in(path: str, files: HostFiles) -> str:
    return decode_path(files.read(path)).partition("\n")[0].strip().replace("\0", "")


def _rules_named_by_repository(path: str, files: HostFiles) -> bytes:
    """A command can choose this file, and could then test guesses at the lines of any. So it must be named as rules."""
    rules = files.read(path)
    return rules if rules and _NAME_OF_RULES.search(os.path.basename(os.path.realpath(path))) else b""


def _core_settings(config: str, git_folder: str, files: HostFiles) -> _CoreSettings:
    content = files.read(config)
    if not _MAY_BEAR_ON_IGNORING.search(content):  # Most searches are spared loading dulwich.
        return _CoreSettings()

    from dulwich.config import ConfigFile

    is_for_us = partial(_is_condition_met, config, git_folder)
    try:
        settings = ConfigFile.from_file(
            io.BytesIO(content),
            config_dir=os.path.dirname(config),
            file_opener=lambda path: io.BytesIO(files.read(os.fspath(path))),
            condition_matchers={"gitdir:": partial(is_for_us, ""), "gitdir/i:": partial(is_for_us, "(?i)")},
        )
        named = list(settings.get_multivar("core", "excludesfile")) if settings.has_section((b"core",)) else []
        return _CoreSettings(decode_path(named[-1]) if named else None, settings.get_boolean("core", "ignorecase"))
    except (ValueError, InvalidInput):
        return _CoreSettings()  # Git refuses such a file too.


def _is_condition_met(config: str, git_folder: str, regex_flags: str, glob: str) -> bool:
    """For `[includeIf "gitdir:GLOB"]`."""
    glob = os.path.dirname(config) + glob[1:] if glob.startswith("./") else os.path.expanduser(glob)
    glob = glob.replace(os.sep, "/")
    if not os.path.isabs(glob):
        glob = f"**/{glob}"
    if glob.endswith("/"):
        glob += "**"
    return path_test(regex_flags + translate(glob, typed=False))(os.path.normpath(git_folder).replace(os.sep, "/"))
