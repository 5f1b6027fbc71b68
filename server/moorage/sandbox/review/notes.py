"""What a command's result says of the changes that were held back."""

from moorage.sandbox.git.layout import Role, role_of
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.review.ledger import Held, Ledger

_MOST_NAMED = 5


def take_notes(ledger: Ledger, plan: SandboxPlan, command_id: str) -> list[str]:
    """On all that no result has reported yet. `command_id` is that of the command whose result gets the notes."""
    records = ledger.records
    held = [records.held[id] for id in records.unreported if id in records.held]
    notes = [_held_back(one, plan.shown(one.path)) for one in held[:_MOST_NAMED]]
    if len(held) > _MOST_NAMED:
        notes.append(f"{len(held) - _MOST_NAMED:,} more changes were held back. `moorage accept` lists them")
    for one in held:
        records.held[one.id] = one._replace(command_id=command_id)
        if not _stays_in_view(one, plan):
            records.latest_held.pop(one.path, None)
    if appeared := [plan.shown(path) for path in dict.fromkeys(records.appeared)]:
        more = f" and {len(appeared) - _MOST_NAMED:,} more" if len(appeared) > _MOST_NAMED else ""
        notes.append(
            f"{', '.join(appeared[:_MOST_NAMED])}{more} appeared or changed while a job ran. Other programs run what "
            "such a file holds. It was left, since it may be the user's: if the job made it, ask them to look at it"
        )
    records.unreported, records.appeared = [], []
    return notes


def _held_back(held: Held, shown: str) -> str:
    if held.is_key:
        return (
            f"the new key in {shown} was held back: commands use it, but the user's file still has their own key. "
            "A certificate or other file that was made for the new key has really changed, and does not match theirs. "
            f"To mend that, they can generate both again, take the new key with `moorage accept {held.id}`, "
            "or bring back their certificate with undo"
        )
    return (
        f"{describe(held, shown)} was held back from the user's files, since {held.reason}. "
        f"The user can look at it with `moorage accept`, and apply it with `moorage accept {held.id}`"
    )


def _stays_in_view(held: Held, plan: SandboxPlan) -> bool:
    """Later commands get the person's hooks and git settings, and see no removal, lest they commit it."""
    in_git = plan.by_name(held.path, "file").in_git
    return bool(held.wanted) and (in_git is None or role_of(in_git) is Role.REBASE_PLAN)


def describe(held: Held, shown: str) -> str:
    if held.settings:
        return f"the setting {', '.join(list(held.settings)[:_MOST_NAMED])} in {shown}"
    if not held.wanted:
        return f"the removal of {shown}"
    return f"the change to {shown}" if held.base else f"the new file {shown}"


def not_in_step(folder: str, cause: str | None) -> str:
    return f"some files in {folder} differ between commands and the user ({cause}). The next command tries again"


def key_not_changed(path: str) -> str:
    return (
        f"{path} was not changed. It holds a private key, so commands get a stand-in, and what this one did to that "
        "was discarded. Only a whole new key can be written there. Ask the user for any other change"
    )


def not_put_back(path: str) -> str:
    return f"{path} has changed and could not be put back. Other programs run what it holds: ask the user to look at it"
