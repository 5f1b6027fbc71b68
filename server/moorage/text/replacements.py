"""Replaces many texts at once, in one pass however many there are."""

from bisect import bisect_right
from collections.abc import Container, Mapping
from copy import copy


class Replacements:
    def __init__(self, shown_for: Mapping[bytes, bytes]) -> None:
        self.shown_for = shown_for
        self._texts = sorted(shown_for)
        self._longest = max(map(len, shown_for), default=0)
        self._left_out: Container[bytes] = ()
        if shown_for:
            from ahocorasick_rs import BytesAhoCorasick, MatchKind

            self._finder = BytesAhoCorasick(self._texts, MatchKind.LeftmostLongest)

    def without(self, texts: Container[bytes]) -> "Replacements":
        """The same, but that these texts stay. It is made at once, however many there are to find."""
        fewer = copy(self)
        fewer._left_out = texts
        return fewer

    def found_in(self, data: bytes) -> set[bytes]:
        """The texts that `replace` would replace."""
        matches = self._finder.find_matches_as_indexes(data) if self._texts else []
        return {self._texts[number] for number, _, _ in matches if self._texts[number] not in self._left_out}

    def in_text(self, text: str) -> str:
        shown, _ = self.replace(data := text.encode("utf-8", "backslashreplace"))
        return text if shown == data else shown.decode("utf-8", "replace")

    def replace(self, data: bytes, *, is_whole: bool = True) -> tuple[bytes, bytes]:
        """The data with its texts replaced. Unless it is whole, less an end that may begin a text, which comes next."""
        if not self._texts:
            return data, b""
        cut = len(data) if is_whole else self._start_of_unfinished(data)
        parts, position = [], 0
        for number, start, end in self._finder.find_matches_as_indexes(data):
            if start >= cut:
                break
            text = self._texts[number]
            parts += [data[position:start], text if text in self._left_out else self.shown_for[text]]
            position = end
        cut = max(cut, position)
        return b"".join([*parts, data[position:cut]]), data[cut:]

    def _start_of_unfinished(self, data: bytes) -> int:
        for start in range(max(0, len(data) - self._longest + 1), len(data)):
            following = bisect_right(self._texts, rest := data[start:])
            if following < len(self._texts) and self._texts[following].startswith(rest):
                return start
        return len(data)


NO_REPLACEMENTS = Replacements({})
