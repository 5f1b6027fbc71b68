"""One page of a PDF as lines of text."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

from moorage.documents.common.marks import marker
from moorage.documents.pdf.annotations import annotations_of
from moorage.documents.pdf.checkboxes import add_checkboxes
from moorage.documents.pdf.columns import regions_of
from moorage.documents.pdf.geometry import Box, PageRules, Rule, Word
from moorage.documents.pdf.graphics import CoveredText, Graphics, box_round
from moorage.documents.pdf.overlay import add_marker, annotate, strike_words, with_overprints
from moorage.documents.pdf.phrases import phrases_of, rows_of
from moorage.documents.pdf.ruled import take_tables
from moorage.documents.pdf.unruled import region_lines
from moorage.documents.pdf.visibility import Visibility
from moorage.documents.pdf.words import WordReader, upright

_MOST_PICTURE_MARKERS = 12
_MOST_LETTERS_ON_A_SCAN = 200  # A page number, a stamp or a header that was added later.
_LEAST_DRAWN_SHARE = 0.005
_MOST_SHAPES_LOOKED_AT = 300


class PageText(NamedTuple):
    lines: list[str]
    has_text: bool
    is_mostly_picture: bool


def page_text(document: Any, page: Any) -> PageText:
    """Both are pypdfium2's."""
    graphics, whole = Graphics(page.raw), Box(*page.get_bbox())
    is_scan = sum(picture.box.area for picture in graphics.pictures) > whole.area / 2
    directions = _words_by_direction(page, graphics, whole, is_scan=is_scan)
    letters = _letters(directions)
    degrees = max(letters, key=letters.__getitem__, default=0)
    words, rules = directions.pop(degrees, []), _turned_rules(graphics.rules, degrees)
    shapes = [_turned(box, degrees) for box in graphics.shapes]
    has_drawing = _has_drawing(shapes, words, whole)

    strike_words(words, rules.across)
    if graphics.squares:
        squares, ink = ([_turned(box, degrees) for box in boxes] for boxes in (graphics.squares, graphics.ink))
        add_checkboxes(words, squares, ink)
    found = annotations_of(document.raw, page.raw, document.formenv.raw if document.formenv else None)
    annotations = [one._replace(boxes=[_turned(box, degrees) for box in one.boxes]) for one in found]
    annotate(words, annotations)
    pictures = sorted(graphics.pictures, key=lambda picture: (not picture.description, -picture.box.area))
    for picture in pictures[:_MOST_PICTURE_MARKERS]:
        add_marker(words, marker("picture", picture.description), _turned(picture.box, degrees))

    lines = list(_lines(words, rules))
    for others in directions.values():
        lines += _lines(others, PageRules())
    if len(pictures) > _MOST_PICTURE_MARKERS:
        lines.append(marker("picture", f"{len(pictures) - _MOST_PICTURE_MARKERS} more"))
    if has_drawing:
        lines.append(marker("drawing"))
    return PageText(lines, bool(letters), is_scan and sum(letters.values()) <= _MOST_LETTERS_ON_A_SCAN)


def _words_by_direction(page: Any, graphics: Graphics, whole: Box, *, is_scan: bool) -> dict[int, list[Word]]:
    visible = Box(whole.left - 5, whole.bottom - 5, whole.right + 5, whole.top + 5)
    # The invisible text over a scan is what was recognised in it.
    invisible, covered = (
        (set(), CoveredText({}, [], [])) if is_scan else (graphics.invisible_text, graphics.covered_text())
    )
    visibility = Visibility(page, graphics, covered.texts)

    def read(texts: list[Any] | None = None) -> dict[int, list[Word]]:
        with nullcontext() if texts is None else graphics.only_text(texts):
            text_page = page.get_textpage()
        with closing(text_page):
            reader = WordReader(text_page.raw, visible, invisible)
            directions = reader.by_direction()
            reader.hide_covered(directions.get(0, []), covered.covers, visibility.shows_text_in)
        return directions

    def read_apart(later: list[Any]) -> dict[int, list[Word]]:
        """PDFium drops a letter that is drawn on the same letter, taking that for a way to make it bold."""
        directions = read(graphics.text_other_than(later))
        for degrees, overprints in read(later).items():
            directions[degrees] = with_overprints(directions.get(degrees, []), overprints)
        return directions

    directions = read()
    if later := covered.overprints + graphics.stacked_text():
        apart = read_apart(later)
        has_corrections = covered.overprints and any(word.look.hidden for word in apart.get(0, []))
        if has_corrections or sum(_letters(apart).values()) > sum(_letters(directions).values()):
            return apart
    return directions


def _letters(directions: dict[int, list[Word]]) -> dict[int, int]:
    return {degrees: sum([len(word.text) for word in words]) for degrees, words in directions.items()}


def _lines(words: list[Word], rules: PageRules) -> Iterator[str]:
    words, tables = take_tables(words, rules) if rules.up else (words, [])
    phrases = phrases_of(words)
    sizes: Counter[float] = Counter()
    for phrase in phrases:
        sizes[phrase.size] += len(phrase.text)
    for table in tables:
        sizes[table.size] += sum(map(len, table.table or ()))
    for region in regions_of(phrases + tables):
        yield from region_lines(rows_of(region), max(sizes, key=sizes.__getitem__, default=1))


def _has_drawing(shapes: list[Box], words: list[Word], page: Box) -> bool:
    """A shape behind text only shades it, and a few small ones are bullets."""
    if len(shapes) > _MOST_SHAPES_LOOKED_AT:
        return True
    middles = [word.middle for word in words] if shapes else []
    bare = [box for box in shapes if not any(box.left < x < box.right and box.bottom < y < box.top for x, y in middles)]
    return sum(box.area for box in bare) > _LEAST_DRAWN_SHARE * page.area


def _turned(box: Box, degrees: int) -> Box:
    if not degrees:
        return box
    return box_round([upright(box.left, box.bottom, degrees), upright(box.right, box.top, degrees)])


def _turned_rules(rules: PageRules, degrees: int) -> PageRules:
    if not degrees:
        return rules
    boxes = [Box(rule.start, rule.at, rule.end, rule.at) for rule in rules.across]
    boxes += [Box(rule.at, rule.start, rule.at, rule.end) for rule in rules.up]
    turned = [_turned(box, degrees) for box in boxes]
    return PageRules(
        [Rule(box.top, box.left, box.right) for box in turned if box.top - box.bottom < 1],
        [Rule(box.left, box.bottom, box.top) for box in turned if box.right - box.left < 1],
    )
