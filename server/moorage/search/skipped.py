"""What a search or a listing had to leave out."""

from collections import Counter
from dataclasses import dataclass, field

from moorage.errors import Denied, InvalidInput, LimitExceeded, NotFound, Unavailable
from moorage.mounts.secrets.files import SecretContent

UNREADABLE = "unreadable file(s) or folder(s)"
FILE_FAULTS = (OSError, Denied, InvalidInput, LimitExceeded, NotFound, Unavailable)
"""After one of these, a search goes on with the next file."""
_REASONS: dict[type[Exception], str] = {
    SecretContent: "file(s) that may hold secrets",
    LimitExceeded: "file(s) past a limit; name one as path to see which",
}


def why_skipped(error: Exception) -> str:
    return _REASONS.get(type(error), UNREADABLE)


@dataclass
class PassedOver:
    """The paths that a search leaves out as a matter of course. Only an empty answer tells of them."""

    ignored: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


class Skipped(Counter[str]):
    """How many files or folders, by the reason."""

    def notes(self) -> list[str]:
        return [f"skipped {count} {reason}" for reason, count in sorted(self.items()) if count]
