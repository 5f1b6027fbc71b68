"""Every refusal that Moorage makes. A message gives the cause and the next step, and names only logical paths.

MoorageError
├── InvalidInput     an argument, path, pattern or setting that can't be understood
├── NotFound         nothing at that path
├── Denied           the sandbox or the policy forbids it
├── Unsupported      the source can't do that
├── Unavailable      the source can't be reached, or is damaged
├── Conflict         the file is not as the caller expected
├── LimitExceeded    past a stated limit
└── Cancelled        the caller gave up
"""

from collections.abc import Iterable


class MoorageError(Exception):
    pass


class InvalidInput(MoorageError):
    pass


class NotFound(MoorageError):
    pass


class Denied(MoorageError):
    pass


class Unsupported(MoorageError):
    pass


class Unavailable(MoorageError):
    pass


class Conflict(MoorageError):
    pass


class LimitExceeded(MoorageError):
    def __init__(self, what: str, limit: str, value: int, advice: str = "") -> None:
        super().__init__(
            f"{what} is past the limit of {value:,} (limits.{limit}). "
            f"{advice + ', or raise' if advice else 'Raise'} that limit in the config file."
        )


class Cancelled(MoorageError):
    pass


def reason_of(error: Exception) -> str:
    """As a sentence. An `OSError`'s own text would name a real path."""
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)


def missing_extra(module: str, extra: str) -> Unavailable:
    """It names no `pip install`, which would not reach the environment that `uv tool` or pipx made."""
    return Unavailable(
        f"{module} is missing. Install Moorage again with the extra moorage[{extra}], which moorage[all] includes."
    )


def nearest_word(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    near = get_close_matches(word[:200].strip().casefold(), by_folded, n=1)
    return by_folded[near[0]] if near else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word; empty if none is near."""
    near = nearest_word(word, known)
    return "" if near is None else f" Did you mean {near}?"
