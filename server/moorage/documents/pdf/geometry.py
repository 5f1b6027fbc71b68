"""Things on a page. Distances are in points, and y grows upward."""

from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.documents.common.marks import PLAIN, Look


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def overlaps(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right and self.is_level(other)

    def is_level(self, other: "Box") -> bool:
        return self.bottom < other.top and other.bottom < self.top

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.top - self.bottom)


class Rule(NamedTuple):
    """A straight line, across the page or up it."""

    at: float
    """Its y if it runs across, and its x if it runs up."""
    start: float
    end: float


@dataclass
class PageRules:
    across: list[Rule] = field(default_factory=list)
    up: list[Rule] = field(default_factory=list)


@dataclass(slots=True)
class Word:
    """A word, or a part of one that has a font of its own."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int
    """Its place in the order of drawing."""
    follows_space: bool = True
    look: Look = PLAIN
    remark: str = ""
    """A marker that comes after it."""

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline + 0.3 * self.size


@dataclass(slots=True, eq=False)
class Phrase:
    """Words on one line with no wide gap between them. A whole ruled table is placed as one too."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int
    words: list[Word]
    table: list[str] | None = None
    depth: float = 0
    """How far a table reaches below `baseline`."""
