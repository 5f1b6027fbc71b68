"""Notes with the `moorage allow` command for a hidden secret, or the repository above, that a command has missed."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from moorage.call import Call
from moorage.mounts.table import MountManager
from moorage.paths import name_of
from moorage.sandbox.commands import Launch
from moorage.sandbox.git.layout import repository_above
from moorage.sandbox.network.hints import how_to_grant
from moorage.sandbox.protected_paths import Hidden
from moorage.sandbox.stand_ins import NOTICE, keys_named_in
from moorage.shell.job import Job
from moorage.state.grants import Grant

_NO_REPOSITORY = re.compile(r"(?:fatal|warning): not a git repository", re.IGNORECASE)
_WORD = re.compile(r"[\w.@+-]+")
_MOST_SECRETS_NAMED, _MOST_STAND_INS_READ = 3, 50


class GrantNotes:
    """A `CommandHook`."""

    def __init__(self, mounts: MountManager) -> None:
        self._mounts = mounts

    @contextmanager
    def __call__(self, call: Call, job: Job, launch: Launch) -> Iterator[None]:
        def explain(output: str) -> list[str]:
            lacking = dict([*_missed_secrets(job, launch, output), *self._missed_repository(output)])
            home, workspace = self._mounts.home, self._mounts.table.workspace_location
            if lacking and not home.cloud:
                self._mounts.grant_store.note_refusals(workspace, lacking)
            return [f"{reason}. {how_to_grant(grant, home)}" for grant, reason in lacking.items()]

        if launch.plan:
            job.output.explainers.append(explain)
        yield

    def _missed_repository(self, output: str) -> Iterator[tuple[Grant, str]]:
        table = self._mounts.table
        if table.repository or table.home.cloud or not (table.workspace_location and _NO_REPOSITORY.search(output)):
            return
        if top := repository_above(table.workspace_location):
            reason = "the workspace is part of a larger repository, which commands can't see. Don't run git init"
            yield Grant("repository", top), reason


def _missed_secrets(job: Job, launch: Launch, output: str) -> list[tuple[Grant, str]]:
    """Those whose stand-in was printed, and after a failure, those that are named or one of whose keys is."""
    plan, review = launch.plan, launch.review
    was_printed = NOTICE.decode().rstrip() in output
    if not (plan and review and (was_printed or job.exit_code)):
        return []
    hidden = [
        path
        for path, (_, one) in plan.placed.items()
        if one.hidden is Hidden.SECRET and not (one.is_usable or one.in_git is not None)
        if path not in review.arrangement.readable_secrets and not review.arrangement.keys.was_written(path)
    ]
    text = f"{job.command}\n{output}"
    words = set(_WORD.findall(text))
    stand_ins = {layer.path: layer.stand_in for layer in launch.profile.layers}
    missed = [path for path in hidden if name_of(path) in words]
    if not missed:
        missed = [path for path in hidden[:_MOST_STAND_INS_READ] if words & _keys_in(stand_ins.get(path))]
    patterns = {path: path.removeprefix(f"{plan.placed[path].root.folder}/") for path in missed}
    # Of several with one name, those whose whole path is given.
    missed = [path for path in missed if re.search(rf"(?<!\w/){re.escape(patterns[path])}", text)] or missed
    return [
        (Grant("secret", _as_pattern(patterns[path])), f"{plan.shown(path)} is a secret, which commands can't read")
        for path in missed[:_MOST_SECRETS_NAMED]
        if patterns[path].isprintable()
    ]


def _keys_in(stand_in: str | None) -> set[str]:
    with suppress(OSError):
        if stand_in and os.path.isfile(stand_in):
            return keys_named_in(Path(stand_in).read_bytes())
    return set()


def _as_pattern(path: str) -> str:
    """A file's name must not become a wildcard in what the user is asked to grant."""
    escaped = re.sub(r"[][*?\\]", r"\\\g<0>", path)
    return f"/{escaped}" if escaped.startswith(("!", "#", "-", "~")) else escaped
