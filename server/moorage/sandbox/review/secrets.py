"""Which secrets one command may have as they are: its own, those in `policy.use`, and those that git would print."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from moorage.mounts.secrets.logins import url_passwords
from moorage.paths import name_of
from moorage.sandbox import files
from moorage.sandbox.files import FOLDER, identity_at, version_at
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.protected_paths import Hidden
from moorage.sandbox.review import intent
from moorage.sandbox.review.ledger import Ledger, OwnSecret
from moorage.sandbox.stand_ins import secret_values
from moorage.state.keys import key_of

_SHORTEST_PASSWORD = 6  # Hiding a shorter one would garble all output.


def secrets_in(plan: SandboxPlan) -> list[str]:
    return [path for path, (_, one) in plan.placed.items() if one.hidden is Hidden.SECRET and one.kind != "link"]


def own_secrets(plan: SandboxPlan, ledger: Ledger, command: str, was_written: Callable[[str], bool]) -> set[str]:
    """Those that the agent made, and that nobody else has changed. `was_written` tells those of the file tools.

    To be removable, a file must be uncovered. Where its maker is in doubt, that is only for a command that removes.
    """
    made, removes = ledger.records.own_secrets, intent.removes(command)
    for path in [path for path, own in made.items() if own.version != _whole_version(path)]:
        del made[path]
    own = {path for path in made if made[path].is_certain or removes}
    if removes:
        own.update(path for path in secrets_in(plan) if was_written(path))
    return own


class OthersSecrets:
    """The secrets that were not the agent's when a command began. They stay so if they are moved or saved anew."""

    def __init__(self, paths: set[str]) -> None:
        self._paths, self._identities = paths, set(map(identity_at, paths))

    def __contains__(self, path: str) -> bool:
        return path in self._paths or identity_at(path) in self._identities

    def note_new_ones(self, plan: SandboxPlan, ledger: Ledger, command: str, versions_before: dict[str, str]) -> None:
        """`versions_before` are those of the secrets that the command had as they were."""
        made = ledger.records.own_secrets
        for path in secrets_in(plan):
            if path in self:
                continue
            if (version := _whole_version(path)) != versions_before.get(path):
                # The person may have saved it just then, so it takes more than the time to tell that it is not theirs.
                was_certain = path in made and made[path].is_certain
                is_named = intent.names(command, name_of(path))
                is_gits_work = path in versions_before and intent.names(command, "git")
                made[path] = OwnSecret(version, was_certain or is_named or is_gits_work)


def whole_versions(paths: set[str]) -> dict[str, str]:
    return {path: _whole_version(path) for path in paths}


def _whole_version(path: str) -> str:
    if (version := version_at(path)) != FOLDER:
        return version
    return key_of(*sorted(version_at(f"{folder}/{name}") for folder, _, names in os.walk(path) for name in names))


def values_to_hide(paths: list[str]) -> dict[bytes, bytes]:
    """What output shows for each value in these files."""
    shown = {}
    for path in paths:
        with suppress(OSError):
            if content := files.read(path):
                for value, name in secret_values(path, content.data).items():
                    shown[value.encode()] = os.fsencode(f"[secret:{name}]")
    return shown


def passwords_in_reflogs(plan: SandboxPlan) -> dict[bytes, bytes]:
    """What output shows for each. `git pull URL` notes the whole URL there, and git must be able to write the file."""
    reflogs = (f"{folder}/logs/HEAD" for folder in plan.git_folders)
    return {password: b"[secret:password]" for path in reflogs for password in _passwords_in(path, version_at(path))}


@lru_cache(256)
def _passwords_in(path: str, _version: str) -> set[bytes]:
    with suppress(OSError):
        if content := files.read(path):
            return {password for password in url_passwords(content.data) if len(password) >= _SHORTEST_PASSWORD}
    return set()
