"""What a page holds besides words: pictures, straight lines and drawings."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_float, c_int, c_uint, c_void_p, cast
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from moorage.documents.pdf.geometry import Box, PageRules, Rule
from moorage.documents.pdf.pdfium import pdfium, wide_text

_THICKEST_RULE = 3.0
_MOST_PATHS, _MOST_SEGMENTS = 20_000, 2_000  # More are a drawing, not the lines of a table.
_SMALLEST_PICTURE = 6.0
_DEEPEST = 12
_WHITE = (255, 255, 255)
_MOST_COVERS = 500
_TALLEST_TEXT = 40.0


class _Matrix(NamedTuple):
    a: float = 1
    b: float = 0
    c: float = 0
    d: float = 1
    e: float = 0
    f: float = 0

    def point(self, x: float, y: float) -> tuple[float, float]:
        return self.a * x + self.c * y + self.e, self.b * x + self.d * y + self.f

    def within(self, outer: "_Matrix") -> "_Matrix":
        turn = outer._replace(e=0, f=0)
        return _Matrix(*turn.point(self.a, self.b), *turn.point(self.c, self.d), *outer.point(self.e, self.f))


_UNCHANGED = _Matrix()


class PagePicture(NamedTuple):
    box: Box
    description: str


class _Cover(NamedTuple):
    """A picture or a filled shape, such as is painted over a word to blot it out."""

    box: Box
    texts_before: int


class CoveredText(NamedTuple):
    covers: dict[int, list[Box]]
    """By the address of a text object, the boxes of what is painted over it."""
    texts: list[Any]
    """Those text objects."""
    overprints: list[Any]
    """The text objects that are drawn on such a cover, in the place of the text that it covers."""


def address_of(item: Any) -> int:
    return cast(item, c_void_p).value or 0


class Graphics:
    def __init__(self, page: Any) -> None:
        self._api = api = pdfium()
        self.pictures: list[PagePicture] = []
        self.rules = PageRules()
        self.shapes: list[Box] = []
        """Curves, slanted lines and coloured areas."""
        self.ink: list[Box] = []
        """Those of the shapes that may be a tick or a dot."""
        self.squares: list[Box] = []
        """Outlines of a checkbox's size, with no colour in them."""
        self.invisible_text: set[int] = set()
        """The addresses of text objects that draw nothing."""
        self._texts: list[tuple[Any, _Matrix]] = []
        self._covers: list[_Cover] = []
        self._paths_left = _MOST_PATHS
        self._descriptions = _descriptions(page)
        for number in range(api.FPDFPage_CountObjects(page)):
            self._add(api.FPDFPage_GetObject(page, number), _UNCHANGED, 0, "")

    def covered_text(self) -> CoveredText:
        """What may be covered. Whether it is depends on more than its box."""
        found, boxes = CoveredText({}, [], []), self._text_boxes
        by_height = sorted(range(len(boxes)), key=lambda number: boxes[number].bottom) if self._covers else []
        bottoms = [boxes[number].bottom for number in by_height]
        covered, overprints = set[int](), set[int]()
        for cover, texts_before in self._covers[-_MOST_COVERS:]:
            near = by_height[bisect_left(bottoms, cover.bottom - _TALLEST_TEXT) : bisect_left(bottoms, cover.top)]
            touching = [number for number in near if cover.overlaps(boxes[number])]
            beneath = [number for number in touching if number < texts_before]
            covered.update(beneath)
            for number in beneath:
                found.covers.setdefault(address_of(self._texts[number][0]), []).append(cover)
            later = (number for number in touching if number >= texts_before)
            overprints.update(number for number in later if any(boxes[old].is_level(boxes[number]) for old in beneath))
        found.texts.extend(self._texts[number][0] for number in covered)
        found.overprints.extend(self._texts[number][0] for number in overprints)
        return found

    def stacked_text(self) -> list[Any]:
        """The text objects that are drawn on one in the same font, with no other line drawn in between."""
        lines: list[list[tuple[Box, int]]] = []
        for number, box in enumerate(self._text_boxes):
            if lines and box.is_level(lines[-1][-1][0]):
                lines[-1].append((box, number))
            else:
                lines.append([(box, number)])
        found = set()
        for line in (sorted(line) for line in lines if len(line) > 1):
            for (one, first), (other, second) in pairwise(line):
                narrowest = min(one.right - one.left, other.right - other.left, one.top - one.bottom)
                if one.right - other.left > narrowest / 2 > 0 and self._font(first) == self._font(second):
                    found.add(max(first, second))
        return [self._texts[number][0] for number in sorted(found)]

    def text_other_than(self, items: list[Any]) -> list[Any]:
        addresses = set(map(address_of, items))
        return [item for item, _ in self._texts if address_of(item) not in addresses]

    @contextmanager
    def only_text(self, items: list[Any]) -> Iterator[None]:
        """Meanwhile, PDFium finds and draws no other text object of the page."""
        others = self.text_other_than(items)
        for item in others:
            self._api.FPDFPageObj_SetIsActive(item, False)
        yield
        for item in others:
            self._api.FPDFPageObj_SetIsActive(item, True)

    @cached_property
    def _text_boxes(self) -> list[Box]:
        return [self._box(item, outer) for item, outer in self._texts]

    def _font(self, number: int) -> int:
        return address_of(self._api.FPDFTextObj_GetFont(self._texts[number][0]))

    def _add_cover(self, item: Any, box: Box) -> None:
        if self._texts and not self._api.FPDFPageObj_HasTransparency(item):
            self._covers.append(_Cover(box, len(self._texts)))

    def _add(self, item: Any, outer: _Matrix, depth: int, description: str) -> None:
        api = self._api
        kind = api.FPDFPageObj_GetType(item)
        if kind == api.FPDF_PAGEOBJ_TEXT:
            self._texts.append((item, outer))
            if api.FPDFTextObj_GetTextRenderMode(item) == api.FPDF_TEXTRENDERMODE_INVISIBLE:
                self.invisible_text.add(address_of(item))
            return
        if self._descriptions and not depth:
            description = self._descriptions.get(api.FPDFPageObj_GetMarkedContentID(item), "")
        if kind == api.FPDF_PAGEOBJ_FORM and depth < _DEEPEST:
            matrix = self._matrix(item).within(outer)
            for number in range(api.FPDFFormObj_CountObjects(item)):
                self._add(api.FPDFFormObj_GetObject(item, number), matrix, depth + 1, description)
        elif kind == api.FPDF_PAGEOBJ_IMAGE:
            box = self._box(item, outer)
            if min(box.right - box.left, box.top - box.bottom) >= _SMALLEST_PICTURE:
                self.pictures.append(PagePicture(box, description))
                self._add_cover(item, box)
            else:
                self.shapes.append(box)
        elif kind == api.FPDF_PAGEOBJ_PATH and self._paths_left:
            self._paths_left -= 1
            if description and all(description != picture.description for picture in self.pictures):
                self.pictures.append(PagePicture(self._box(item, outer), description))
            self._add_path(item, outer)

    def _matrix(self, item: Any) -> _Matrix:
        self._api.FPDFPageObj_GetMatrix(item, found := self._api.FS_MATRIX())
        return _Matrix(found.a, found.b, found.c, found.d, found.e, found.f)

    def _box(self, item: Any, outer: _Matrix) -> Box:
        left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
        self._api.FPDFPageObj_GetBounds(item, left, bottom, right, top)
        if outer is _UNCHANGED:
            return Box(left.value, bottom.value, right.value, top.value)
        return box_round([outer.point(left.value, bottom.value), outer.point(right.value, top.value)])

    def _add_path(self, path: Any, outer: _Matrix) -> None:
        fill, stroke = c_int(), c_int()
        self._api.FPDFPath_GetDrawMode(path, fill, stroke)
        outlines = self._straight_outlines(path, outer)
        if outlines is None:
            self.shapes.append(self._box(path, outer))
            self.ink.append(self.shapes[-1])
            if fill.value:
                self._add_cover(path, self.shapes[-1])
            return
        for points in outlines:
            box = box_round(points)
            width, height = box.right - box.left, box.top - box.bottom
            if min(width, height) <= _THICKEST_RULE:
                self._add_rule(box)
                continue
            colour = self._fill_colour(path) if fill.value else _WHITE
            if fill.value:
                self._add_cover(path, box)
            is_dark, is_light = max(colour) < 80, min(colour) >= 225
            if (
                stroke.value
                and len(points) > 3
                and (is_dark or is_light)
                and 5 < width < 18
                and abs(width - height) < 2
            ):
                self.squares.append(box)
            for side in pairwise(points) if stroke.value else ():
                self._add_rule(box_round(list(side)))
            if is_dark:
                self.ink.append(box)
            if not is_light:
                self.shapes.append(box)

    def _fill_colour(self, path: Any) -> tuple[int, int, int]:
        red, green, blue = c_uint(), c_uint(), c_uint()
        self._api.FPDFPageObj_GetFillColor(path, red, green, blue, c_uint())
        return red.value, green.value, blue.value

    def _add_rule(self, box: Box) -> None:
        width, height = box.right - box.left, box.top - box.bottom
        if width > max(height, _THICKEST_RULE):
            self.rules.across.append(Rule((box.bottom + box.top) / 2, box.left, box.right))
        elif height > _THICKEST_RULE:
            self.rules.up.append(Rule((box.left + box.right) / 2, box.bottom, box.top))

    def _straight_outlines(self, path: Any, outer: _Matrix) -> list[list[tuple[float, float]]] | None:
        """The points of each stroke of the pen. None if one is curved or slanted."""
        api, x, y = self._api, c_float(), c_float()
        count = api.FPDFPath_CountSegments(path)
        if count > _MOST_SEGMENTS:
            return None
        matrix = self._matrix(path).within(outer)
        outlines: list[list[tuple[float, float]]] = []
        for number in range(count):
            segment = api.FPDFPath_GetPathSegment(path, number)
            kind = api.FPDFPathSegment_GetType(segment)
            api.FPDFPathSegment_GetPoint(segment, x, y)
            point = matrix.point(x.value, y.value)
            if kind == api.FPDF_SEGMENT_MOVETO or not outlines:
                outlines.append([point])
                continue
            last = outlines[-1][-1]
            sideways = min(abs(point[0] - last[0]), abs(point[1] - last[1]))
            if kind == api.FPDF_SEGMENT_BEZIERTO or sideways > 1.5:
                return None
            outlines[-1].append(point)
        return outlines


def box_round(points: list[tuple[float, float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def _descriptions(page: Any) -> dict[int, str]:
    """The descriptions that a tagged PDF has for its pictures, by the number that marks each on the page."""
    api = pdfium()
    if not (tree := api.FPDF_StructTree_GetForPage(page)):
        return {}

    def below(element: Any, depth: int) -> Iterator[tuple[int, str]]:
        if not element or depth > _DEEPEST:
            return
        if api.FPDF_StructElement_GetAltText(element, None, 0):
            text = wide_text(api.FPDF_StructElement_GetAltText, element)
            for at in range(api.FPDF_StructElement_GetMarkedContentIdCount(element)):
                yield api.FPDF_StructElement_GetMarkedContentIdAtIndex(element, at), text
        for at in range(api.FPDF_StructElement_CountChildren(element)):
            yield from below(api.FPDF_StructElement_GetChildAtIndex(element, at), depth + 1)

    tops = [api.FPDF_StructTree_GetChildAtIndex(tree, at) for at in range(api.FPDF_StructTree_CountChildren(tree))]
    found = {number: text for top in tops for number, text in below(top, 0) if number >= 0}
    api.FPDF_StructTree_Close(tree)
    return found
