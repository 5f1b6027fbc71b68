"""Text is UTF-8, or what a BOM says, or what the caller names. Nothing is guessed."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from moorage.errors import InvalidInput

HEAD_BYTES = 64 * 1024
"""A NUL within this many bytes of its start makes a file binary."""
INVALID_NOTE = (
    "bytes that are not valid text are shown as \\xNN; if the file is not UTF-8, pass encoding (such as cp1252)"
)
_BLOCK_BYTES = 1024 * 1024
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
BOMS = tuple(_BOMS)
_WITHOUT_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
_INVALID = re.compile("[\ud800-\udfff]")


class Codec(NamedTuple):
    name: str = "utf-8"
    bom: bytes = b""

    @property
    def is_wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    @property
    def errors(self) -> str:
        """The error handler that carries invalid bytes through a decode and an encode."""
        return "surrogatepass" if self.is_wide else "surrogateescape"

    def is_binary(self, head: bytes) -> bool:
        if self.is_wide:  # An archive's files would be shown in disguise, whatever the policy says of them.
            return head.startswith(b"PK\x03\x04") or "\0" in head[:HEAD_BYTES].decode(self.name, "ignore")
        return head.find(b"\0", 0, HEAD_BYTES) >= 0


UTF8 = Codec()


def codec_for(head: bytes, encoding: str | None) -> Codec:
    """The codec of a file that begins with `head`. A new or empty one gets a BOM if `encoding` calls for it."""
    named = _canonical(encoding) if encoding else "utf-8"
    if head.startswith(BOMS):
        return next(Codec(name, bom) for bom, name in _BOMS.items() if head.startswith(bom))
    if named in _WITHOUT_BOM:
        return Codec(_WITHOUT_BOM[named], b"" if head else "".encode(named))
    return Codec(named) if encoding else UTF8


def _canonical(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
        if "a\\".encode(name).decode(name) == "a\\" and name not in _NOT_FOR_FILES:
            return name
    except (LookupError, ValueError):
        pass
    raise InvalidInput(f"{encoding!r} is not a text encoding. Use a name such as utf-8, cp1252, gbk or shift_jis.")


def utf8_blocks(file: BinaryIO, head: bytes, codec: Codec, block_bytes: int = _BLOCK_BYTES) -> Iterator[bytes]:
    """The content of `file`, of which `head` has been read, as UTF-8 without a BOM. Invalid bytes stay as they are."""
    rest = iter(partial(file.read, block_bytes), b"")
    head = head[len(codec.bom) :]
    if codec.name == "utf-8":
        yield head
        yield from rest
        return
    decoder = codecs.getincrementaldecoder(codec.name)("backslashreplace" if codec.is_wide else codec.errors)
    try:
        for block in chain([head], rest, [None]):
            yield decoder.decode(block or b"", final=block is None).encode("utf-8", "surrogateescape")
    except UnicodeError:  # Encodings with shift sequences have faults that can't be shown escaped.
        raise InvalidInput(f"The file is not {codec.name} text. Pass its real encoding, or none.") from None


def has_invalid(text: str) -> bool:
    return not text.isascii() and _INVALID.search(text) is not None


def show_invalid(text: str) -> str:
    """Decoded text with each invalid byte written as `\\xNN`, which makes it safe to send."""
    return _INVALID.sub(_escape_invalid, text) if has_invalid(text) else text


def _escape_invalid(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"
