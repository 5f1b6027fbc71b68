"""How text becomes bits of a signature. The builder and the query must agree on all that is here."""

import unicodedata

MOST_BITS = 1 << 15
MULTIPLIER = 0x9E3779B97F4A7C15
SHIFT = 64 - 15
SHORTEST = 3
IN_WORDS = (4, 6)
"""Every run of `SHORTEST` bytes is recorded. So is a run of one of these lengths, if at most its last byte is outside a
word: names are what is searched for most. More kinds of run would fill the signatures, which then rule out less."""
WORD_BYTES = b"abcdefghijklmnopqrstuvwxyz0123456789_" + bytes(range(0x80, 0x100))
FORMAT = f"moorage index 4, Unicode {unicodedata.unidata_version}\n".encode()


def fold(data: bytes) -> bytes:
    """Without letter case, character by character, so that a part of a text folds to a part of the folded text."""
    if data.isascii():
        return data.lower()
    return data.decode("utf-8", "surrogateescape").casefold().encode("utf-8", "surrogateescape")


def bit_of(gram: bytes) -> int:
    """The bit for a run of bytes. A shorter signature takes it modulo its own length."""
    return (int.from_bytes(gram, "little") * MULTIPLIER & 0xFFFF_FFFF_FFFF_FFFF) >> SHIFT
