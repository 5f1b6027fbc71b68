"""Puts what lies over or among a page's words into them: strokes, links, comments, fields and pictures."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from moorage.documents.common.marks import marker
from moorage.documents.pdf.annotations import Annotation
from moorage.documents.pdf.geometry import Box, Rule, Word

_MARKER_SIZE = 10.0


def strike_words(words: list[Word], across: list[Rule]) -> None:
    """A line through the middle of words strikes them, unless it runs on far beyond them."""
    for rule, crossed in _crossed(words, across):
        reach = max(word.right for word in crossed) - min(word.left for word in crossed)
        if rule.end - rule.start < reach + 2 * crossed[0].size:
            for word in crossed:
                word.look = word.look._replace(struck=True)


def _crossed(words: list[Word], across: list[Rule]) -> Iterator[tuple[Rule, list[Word]]]:
    rules = sorted(across)
    heights = [rule.at for rule in rules]
    crossed: dict[Rule, list[Word]] = {}
    for word in words if rules else ():
        low, high = word.baseline + 0.17 * word.size, word.baseline + 0.45 * word.size
        for rule in rules[bisect_left(heights, low) : bisect_right(heights, high)]:
            if min(rule.end, word.right) - max(rule.start, word.left) > 0.6 * (word.right - word.left):
                crossed.setdefault(rule, []).append(word)
    return iter(crossed.items())


def with_overprints(words: list[Word], overprints: list[Word]) -> list[Word]:
    """Both in one order of reading: what is printed over words follows those, and anything else comes last.

    A word that is printed again on itself is only bold.
    """
    by_height = sorted(range(len(words)), key=lambda index: words[index].baseline)
    heights = [words[index].baseline for index in by_height]
    following: dict[int, list[Word]] = defaultdict(list)
    for new in overprints:
        low, high = new.baseline - new.size / 2, new.baseline + new.size / 2
        level = by_height[bisect_right(heights, low) : bisect_left(heights, high)]
        before = [index for index in level if words[index].left < new.right]
        beneath = [index for index in before if new.left < words[index].right]
        if any(new.text in words[index].text and not words[index].look.hidden for index in beneath):
            continue
        index = max([index for index in before if words[index].look.hidden] or beneath, default=len(words) - 1)
        while index + 1 < len(words) and words[index + 1].look.hidden and _is_level(words[index + 1], new):
            index += 1
        following[index].append(new)
    merged = following[-1]
    for index, word in enumerate(words):
        for new in following[index]:
            new.order = word.order
        merged += [word, *following[index]]
    return merged


def _is_level(word: Word, other: Word) -> bool:
    return abs(word.baseline - other.baseline) < word.size / 2


def annotate(words: list[Word], annotations: list[Annotation]) -> None:
    """An annotation that covers no word is added as one."""
    by_height = sorted(words, key=lambda word: word.middle[1]) if annotations else []
    heights = [word.middle[1] for word in by_height]
    for annotation in annotations:
        covered = [
            word
            for box in annotation.boxes
            for word in by_height[bisect_left(heights, box.bottom) : bisect_right(heights, box.top)]
            if min(box.right, word.right) - max(box.left, word.left)
            > min(word.right - word.left, box.right - box.left) / 2
        ]
        if not covered or not (annotation.link or annotation.is_about_text):
            add_marker(words, annotation.marker or marker("link", annotation.link), annotation.boxes[0])
            continue
        for word in covered:
            word.look = word.look._replace(
                link=annotation.link or word.look.link, struck=annotation.strikes or word.look.struck
            )
        last = max(covered, key=lambda word: word.order)
        last.remark = f"{last.remark} {annotation.marker}".strip()


def add_marker(words: list[Word], text: str, box: Box) -> None:
    """On the line of a word beside it, such as a field's label, or else at its top."""
    is_low = box.top - box.bottom < 4 * _MARKER_SIZE
    beside = [word for word in words if box.bottom <= word.middle[1] <= box.top] if is_low else []
    near = min(
        beside or words, key=lambda word: abs(word.right - box.left) + abs(word.baseline - box.top), default=None
    )
    baseline = near.baseline if near and beside else max(box.top - _MARKER_SIZE, box.bottom)
    size, order = (near.size, near.order) if near else (_MARKER_SIZE, 0)
    # A large one may have text over it, whose columns it must not join.
    right = box.right if is_low else box.left + 1
    words.append(Word(text, box.left, right, baseline, size if beside else min(size, _MARKER_SIZE), order))
