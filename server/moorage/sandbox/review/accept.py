"""What the person can do with a change that was held back. No sandbox shows the ledger, so no command can."""

import difflib
import os
from collections.abc import Iterator

from moorage.errors import Conflict
from moorage.sandbox import files
from moorage.sandbox.files import Content, digest_of, version_at
from moorage.sandbox.git.config import ConfigEditor
from moorage.sandbox.review.ledger import Held, Ledger


def lines_of(ledger: Ledger, held: Held) -> Iterator[str]:
    """What accepting it would change."""
    for key, values in held.settings.items():
        yield from [f"+{key} = {value}" for value in values] or [f"-{key}"]
    if held.is_key:
        yield from ["-(your private key, of which no copy is kept)", "+(a key that a command wrote)"]
    elif not held.settings:
        sides = [_lines(files.read(held.path)), _lines(ledger.kept(held.wanted, held.mode))]
        yield from list(difflib.unified_diff(sides[0], sides[1], lineterm=""))[2:]


def _lines(content: Content | None) -> list[str]:
    if content is None:
        return []
    if content.is_link:
        return [f"(a link to {os.fsdecode(content.data)})"]
    lines = os.fsdecode(content.data).removesuffix("\n").split("\n")
    return ["(executable)", *lines] if content.mode & 0o100 else lines


def accept(ledger: Ledger, held: Held, editor: ConfigEditor) -> None:
    version, present = version_at(held.path), files.read(held.path)
    wanted = ledger.kept(held.wanted, held.mode)
    if held.settings:
        try:
            wanted = (present or Content(b""))._replace(time_ns=None)
            wanted = wanted._replace(data=editor.edited(wanted.data, held.settings))
        except ValueError:
            raise Conflict(f"git can't edit {held.path}. Make the change by hand.") from None
    elif digest_of(present) not in (held.base, held.wanted) and held.path not in ledger.records.mount_points:
        kept = f" The held-back content is in {ledger.folder}/content/{held.wanted}." if held.wanted else ""
        raise Conflict(f"{held.path} has changed since, so nothing was done. Make the change by hand.{kept}")
    if wanted and not wanted.is_whole:
        raise Conflict(f"{held.path} was too large to keep whole. Make it again outside the sandbox.")
    ledger.records.mount_points.pop(held.path, None)
    version = files.put(held.path, wanted, version)
    if not held.is_key:  # No program runs a key.
        ledger.know(held.path, version, wanted, is_own=False)
        if wanted:
            ledger.trust(held.path, wanted)
    ledger.release(held)
