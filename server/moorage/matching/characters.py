"""Sets of characters. A set is an integer with one bit for each code point, so `|`, `&` and `~` work on it."""

import re
from array import array
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

from moorage.errors import InvalidInput
from moorage.matching.engine import compile_regex


def between(low: int, high: int) -> int:
    """Both ends are included."""
    return (2 << high) - (1 << low)


def set_of(characters: Iterable[str]) -> int:
    return sum(1 << ord(char) for char in set(characters))


def _from_ranges(ends: str) -> int:
    return sum(between(ord(low), ord(high)) for low, high in zip(ends[::2], ends[1::2], strict=True))


ASCII = between(0, 0x7F)
_POSIX_RANGES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
POSIX_CLASSES = {name: _from_ranges(ends) for name, ends in _POSIX_RANGES.items()}


def ranges_of(members: int) -> list[range]:
    return [range(*run.span()) for run in re.finditer("1+", f"{members:b}"[::-1])]


@lru_cache(maxsize=256)
def class_regex(members: int) -> str:
    """A class in brackets, in a spelling that RE2 and ripgrep both read."""
    if not members:
        return r"[^\s\S]"
    return "[" + "".join(rf"\x{{{codes[0]:x}}}-\x{{{codes[-1]:x}}}" for codes in ranges_of(members)) + "]"


class Alphabet:
    """The characters for which a class is worked out. Fewer take less time."""

    def __init__(self, members: int) -> None:
        self.members = members

    @cached_property
    def _text(self) -> str:
        codes = array("I")
        for run in ranges_of(self.members):
            codes.extend(run)
        return codes.tobytes().decode("utf-32-le")

    @cached_property
    def _with_case(self) -> bytes:
        return self._text[:_LAST_WITH_CASE].encode()

    def in_any_case(self, members: int) -> int:
        """The same, with the other cases of each."""
        if not (members := members & self.members):
            return 0
        runs = compile_regex(f"(?i:{class_regex(members)})+").find_all(self._with_case)
        return members | self._set_of_runs(run.decode() for run in runs)

    def with_property(self, escape: str) -> int:
        r"""Those that an escape such as `\w` or `\p{Greek}` stands for."""
        import regex  # Only for its Unicode tables: RE2's have few properties.

        try:
            return self._set_of_runs(regex.findall(f"{escape}+", self._text))
        except regex.error:
            raise InvalidInput(f"{escape} names no Unicode property") from None

    def _set_of_runs(self, runs: Iterable[str]) -> int:
        return sum(between(ord(run[0]), ord(run[-1])) for run in runs) & self.members


_LAST_WITH_CASE = 0x1FFFF
NEAR_ASCII = Alphabet(ASCII | set_of("\N{LATIN SMALL LETTER LONG S}\N{KELVIN SIGN}"))
"""ASCII, and the two other characters that are a case of one of its letters."""


LAST_CODE = 0x10FFFF
_LAST_CODE_BY_FIRST_BYTE = {0xDF: 0x7FF, 0xE2: 0x2FFF, 0xEF: 0xFFFF}


@cache
def unicode_up_to(last_code: int) -> Alphabet:
    return Alphabet(between(0, last_code) & ~between(0xD800, 0xDFFF))


def last_code_for(data: bytes) -> int:
    """A code point beyond which this UTF-8 has no character. Only a few are ever given, so that tables are reused."""
    for first_byte, code in _LAST_CODE_BY_FIRST_BYTE.items():
        if not (data := data.translate(None, bytes(range(first_byte + 1)))):
            return code
    return LAST_CODE
