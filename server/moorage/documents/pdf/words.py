"""The words of a page with their places. Asking PDFium is what takes the time, so it is asked little."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from ctypes import PYFUNCTYPE, addressof, byref, c_double, c_int, c_void_p, cast, create_string_buffer
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from moorage.documents.common.marks import PLAIN, Look
from moorage.documents.common.symbols import is_private, private_in_font
from moorage.documents.pdf.geometry import Box, Word
from moorage.documents.pdf.graphics import address_of
from moorage.documents.pdf.pdfium import pdfium

_END_HYPHENS = "\x02\ufffe"  # PDFium gives a hyphen at the end of a line as one of these, with no line end after it.
_LINE = re.compile(f"[^\r\n{_END_HYPHENS}]+[{_END_HYPHENS}]?")
_WORD = re.compile(r"[^ \t\xa0]+")
_READABLE = str.maketrans(
    {
        **dict.fromkeys(map(chr, [*range(32), *range(0x7F, 0xA0)]), "\ufffd"),
        **dict.fromkeys(_END_HYPHENS + "\xad", "-"),
        "ﬀ": "ff",
        "ﬁ": "fi",
        "ﬂ": "fl",
        "ﬃ": "ffi",
        "ﬄ": "ffl",
    }
)
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]")
_TINY = 2.0
_HIDDEN = Look(hidden=True)


@cache
def _loose_box() -> Callable[[int, int, int], int]:
    """`FPDFText_GetLooseCharBox`, which is called twice for each word. With plain addresses it takes less time."""
    return PYFUNCTYPE(c_int, c_void_p, c_int, c_void_p)(address_of(pdfium().FPDFText_GetLooseCharBox))


class _Setting(NamedTuple):
    """What the letters of one run have in common."""

    degrees: int
    baseline: float
    size: float
    look: Look


class WordReader:
    def __init__(self, text_page: Any, visible: Box, invisible_objects: Collection[int]) -> None:
        """`invisible_objects`: the addresses of text objects that draw nothing."""
        self._page, self._visible, self._invisible = text_page, visible, invisible_objects
        self._api, self._page_address = pdfium(), address_of(text_page)
        self._x, self._y = c_double(), c_double()
        self._box, self._matrix = self._api.FS_RECTF(), self._api.FS_MATRIX()
        self._box_pointer = byref(self._box)

    def by_direction(self) -> dict[int, list[Word]]:
        """In the order of drawing, by the angle of their text. Places are as if that text were turned upright."""
        text, count_runs = self._text(), self._api.FPDFText_CountRects
        found: dict[int, list[Word]] = {}
        for line in _LINE.finditer(text):
            is_one_run = count_runs(self._page, line.start(), len(line[0])) <= 1
            words = list(_WORD.finditer(text, *line.span()))
            if is_one_run and words:
                setting = self._setting(words[0].start())
                found.setdefault(setting.degrees, []).extend(self._words(words, setting))
                continue
            for word in words:
                for number, (piece, setting) in enumerate(self._runs(word)):
                    (placed,) = self._words([piece], setting)
                    placed.follows_space = number == 0
                    found.setdefault(setting.degrees, []).append(placed)
        return found

    def hide_covered(
        self, words: list[Word], covers: Mapping[int, list[Box]], shows_text_in: Callable[[Box], bool]
    ) -> None:
        """`words` are upright. `covers`: what is painted over each text object, by its address."""
        for word in words if covers else ():
            address = address_of(self._api.FPDFText_GetTextObject(self._page, word.order))
            height, margin = word.middle[1], min(0.2 * word.size, (word.right - word.left) / 2)
            middle = Box(word.left + margin, height - 0.2 * word.size, word.right - margin, height + 0.2 * word.size)
            boxes = covers.get(address, ())
            is_within = any(box.holds(middle.left, height) and box.holds(middle.right, height) for box in boxes)
            if is_within and not shows_text_in(middle):
                word.look = _HIDDEN

    def _text(self) -> str:
        """With one character for each of PDFium's, so that the numbers agree."""
        count = max(self._api.FPDFText_CountChars(self._page), 0)
        buffer = create_string_buffer(4 * count + 2)
        size = self._api.FPDFText_GetText(self._page, 0, count, cast(buffer, self._api.FPDF_WIDESTRING))
        text = buffer.raw[: 2 * max(size - 1, 0)].decode("utf-16-le", "surrogatepass")
        if len(text) == count:
            return text
        return "".join([chr(min(self._api.FPDFText_GetUnicode(self._page, at), 0x10FFFF)) for at in range(count)])

    def _runs(self, word: re.Match[str]) -> Iterator[tuple[re.Match[str], _Setting]]:
        """The parts of a word that have a size or height of their own."""
        start, end = word.span()
        if end - start == 1 or self._api.FPDFText_CountRects(self._page, start, end - start) <= 1:
            yield word, self._setting(start)
            return
        for setting, alike in groupby(range(start, end), self._setting):
            places = list(alike)
            yield from ((piece, setting) for piece in _WORD.finditer(word.string, places[0], places[-1] + 1))

    def _setting(self, at: int) -> _Setting:
        api, matrix = self._api, self._matrix
        api.FPDFText_GetCharOrigin(self._page, at, self._x, self._y)
        api.FPDFText_GetMatrix(self._page, at, matrix)
        x, y = self._x.value, self._y.value
        size = abs(api.FPDFText_GetFontSize(self._page, at)) * math.hypot(matrix.c, matrix.d)
        if size < _TINY:
            api.FPDFText_GetLooseCharBox(self._page, at, self._box_pointer)
            if self._box.right - self._box.left > 2 * size:  # A font of drawn letters (Type 3) has a scale of its own.
                size = 10.0
        degrees = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) * 15 % 360 if matrix.b or matrix.a < 0 else 0
        is_hidden = not self._visible.holds(x, y)
        if self._invisible and address_of(api.FPDFText_GetTextObject(self._page, at)) in self._invisible:
            is_hidden = True
        baseline = upright(x, y, degrees)[1] if degrees else y
        return _Setting(degrees, round(baseline, 1), size or 1, _HIDDEN if is_hidden else PLAIN)

    def _words(self, found: list[re.Match[str]], setting: _Setting) -> list[Word]:
        ask, page, box, pointer = _loose_box(), self._page_address, self._box, addressof(self._box)
        degrees, baseline, size, look = setting
        words = []
        for match in found:
            text, (start, end) = match[0], match.span()
            is_plain = text.isascii() and text.isprintable()
            if degrees or (not is_plain and RIGHT_TO_LEFT.search(text)):
                left, right = self._reach(range(start, end), degrees)
            else:
                ask(page, start, pointer)
                left = box.left
                if end - start > 1:
                    ask(page, end - 1, pointer)
                right = box.right
            text = text if is_plain else self._readable(text, start)
            words.append(Word(text, left, right, baseline, size, start, True, look))
        return words

    def _reach(self, letters: range, degrees: int) -> tuple[float, float]:
        """From left to right, for a word whose first and last letters don't tell."""
        box, edges = self._box, []
        for at in letters:
            self._api.FPDFText_GetLooseCharBox(self._page, at, self._box_pointer)
            edges += [upright(x, y, degrees)[0] for x in (box.left, box.right) for y in (box.bottom, box.top)]
        return min(edges), max(edges)

    def _readable(self, text: str, start: int) -> str:
        text = "".join(
            private_in_font(letter, self._font(start + at)) if is_private(letter) else letter
            for at, letter in enumerate(text)
        )
        return text.translate(_READABLE).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _font(self, at: int) -> str:
        name = create_string_buffer(256)
        self._api.FPDFText_GetFontInfo(self._page, at, name, len(name), None)
        return name.value.decode("latin-1").rpartition("+")[2]


def upright(x: float, y: float, degrees: int) -> tuple[float, float]:
    """Where a point comes to lie when text at that angle is turned upright."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cosine + y * sine, y * cosine - x * sine
