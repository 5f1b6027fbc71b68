"""The part of parsing that runs in the parser's process. That process loads only the reader that it needs."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, BinaryIO, NamedTuple, TypeVar

from moorage.errors import LimitExceeded, MoorageError, Unavailable, missing_extra
from moorage.state.workers import cap_memory

R = TypeVar("R")
ENCRYPTED = "It is encrypted. Ask the user for a copy without a password."
TOO_BIG = "It is damaged, or needs more memory than limits.document_bytes allows. Open it with its own program."


@dataclass(frozen=True)
class Reader:
    """A function of a file, named as module:function within this package."""

    name: str
    options: Mapping[str, object]

    def __call__(self, file: BinaryIO) -> Any:
        return resolve_name(f"moorage.documents.{self.name}")(file, **self.options)


class Extent(NamedTuple):
    """How much of a text is enough: that many lines, or that many characters in lines cut to `line_chars`."""

    lines: int = sys.maxsize
    chars: int = sys.maxsize
    line_chars: int = 0


def run_confined(parse: Callable[[BinaryIO], R], memory: int, opener: Callable[[], BinaryIO]) -> R:
    cap_memory(memory)
    try:
        with opener() as file:
            return parse(file)
    except ModuleNotFoundError as error:
        raise missing_extra(str(error.name), "documents") from None
    except MemoryError:
        raise Unavailable(TOO_BIG) from None
    except MoorageError:
        raise
    except Exception as error:  # Each parser has errors of its own, and all mean the same to the caller.
        if "password" in str(error).lower() or "encrypted" in str(error).lower():
            raise Unavailable(ENCRYPTED) from None
        raise Unavailable(f"It is damaged or cut off ({type(error).__name__}). Get a whole copy of it.") from None


def extract_text(reader: Reader, enough: Extent, most_bytes: int, file: BinaryIO) -> tuple[bytes, bool]:
    """The text, and whether that is all of it."""
    if file.read(2) == b"PK":
        import zipfile

        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise LimitExceeded("Its unpacked size in bytes", "document_bytes", most_bytes)
    file.seek(0)
    lines: Iterator[str] = reader(file)
    taken, chars, is_whole = [], 0, True
    for line in lines:
        taken.append(f"{line}\n")
        chars += min(len(line), enough.line_chars) + 3  # A number, a tab and a line end are shown with it.
        if len(taken) >= enough.lines or chars > enough.chars:
            is_whole = False
            break
    return "".join(taken).encode("utf-8", "replace").replace(b"\0", b""), is_whole
