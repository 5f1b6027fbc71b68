"""Replaces secret values in output that comes in pieces."""

from collections.abc import Callable

from moorage.text.replacements import Replacements


class Redactor:
    def __init__(self, replacements: Callable[[], Replacements]) -> None:
        """`replacements` is asked for each piece, and only if there is output."""
        self._replacements = replacements
        self._held = b""
        self.has_replaced = False

    def feed(self, data: bytes, *, is_last: bool) -> bytes:
        """Holds back an end that may be the start of a value."""
        if not (text := self._held + data):
            return b""
        shown, self._held = self._replacements().replace(text, is_whole=is_last)
        self.has_replaced = self.has_replaced or not text.startswith(shown)
        return shown

    def in_whole(self, text: str) -> str:
        return self._replacements().in_text(text)
