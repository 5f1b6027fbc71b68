"""Keeps a git config in step with its private copy, in which commands see no logins."""

import os
from contextlib import suppress

from moorage.mounts.secrets.logins import is_git_config_with_login, without_logins
from moorage.sandbox import files
from moorage.sandbox.files import Content
from moorage.sandbox.git import config
from moorage.sandbox.git.config import Values
from moorage.sandbox.review.copies.pair import FolderPair
from moorage.sandbox.review.judge import GIT_RUNS_IT, Judge
from moorage.sandbox.review.ledger import Ledger, Synced


def merge_settings(pair: FolderPair, ledger: Ledger, path: str, now: Synced, judge: Judge, *, by_command: bool) -> bool:
    """A git config is merged key by key. False if it has to be treated as any other file."""
    real, copy, editor = pair.on_host(path), pair.in_copy(path), judge.editor
    host, made = files.read(real), files.read(copy) if by_command else None
    if (by_command and made is None) or not (host or made) or any(one and one.is_link for one in (host, made)):
        return False
    data = host.data if host else b""
    earlier = ledger.held_at(real)
    held = dict(earlier.settings) if earlier else {}
    has_host_changed = now.host != pair.state.synced.get(path, Synced()).host
    if made:
        values, on_host = editor.read(made.data), editor.read(for_commands(data))
        wanted = config.changes(pair.state.shown_settings.get(path, on_host), values)
        harmless, unsafe = judge.sort_settings(real, wanted)
        held = {key: one for key, one in (held | unsafe).items() if key not in harmless and one != on_host.get(key, [])}
        if ledger.trusts(real, made) and not host:
            held = {}
        if not held and not has_host_changed and data == for_commands(data):
            data = made.data
        else:
            data = editor.edited(data, _with_logins(harmless, editor.read(data)))
        merged = Content(data, (host or made).mode)
        now = now._replace(host=pair.put_on_host(real, host, merged, now.host, judge))
        pair.state.shown_settings[path] = values
        if earlier and earlier.settings != held:
            ledger.release(earlier)
        if held and not (earlier and earlier.settings == held):
            ledger.hold(real, None, None, GIT_RUNS_IT, held)
    if has_host_changed or not made:
        shown = editor.edited(for_commands(data), held)
        now = now._replace(copy=files.put(copy, Content(shown), now.copy, locked=True))
        pair.state.shown_settings.pop(path, None)
        with suppress(ValueError):
            pair.state.shown_settings[path] = editor.read(shown)
    pair.record(path, now.host, now.copy)
    return True


def for_commands(git_config: bytes) -> bytes:
    return without_logins(git_config) if is_git_config_with_login(git_config) else git_config


def _with_logins(wanted: Values, on_host: Values) -> Values:
    """A URL that a command moves to another key, as `git remote rename` does, keeps the login that it never saw."""
    urls = [value for key, values in on_host.items() if key.endswith("url") for value in values]
    whole = {os.fsdecode(without_logins(os.fsencode(url))): url for url in urls}
    return {
        key: [whole.get(value, value) for value in values] if key.endswith("url") else values
        for key, values in wanted.items()
    }
