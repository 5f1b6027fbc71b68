"""Which of a change's steps a database can make in one transaction, at the price of one commit."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from moorage.changes.steps import Step, written_by
from moorage.settings import MB
from moorage.sources.base import MountSource
from moorage.sources.optional import Transactional

_MOST_STEPS = 100  # Other writers of the table wait meanwhile.


class Batch(NamedTuple):
    source: Transactional | None
    """None if each step is made by itself."""
    indexes: list[int]


def batches_of(steps: Sequence[Step], sources: Mapping[str, MountSource]) -> Iterator[Batch]:
    """A batch ends before a step on another source, so a move's copies are stored before their originals go."""

    def key(index: int) -> tuple[Transactional | None, int]:
        source = sources.get(steps[index].ref.location)
        return source if isinstance(source, Transactional) and _is_quick(steps[index]) else None, index // _MOST_STEPS

    for (source, _), indexes in groupby(range(len(steps)), key):
        yield Batch(source, list(indexes))


def _is_quick(step: Step) -> bool:
    """Not if it reads another store, which may be slow, or may be a table of the same file and wait for the commit."""
    written = written_by(step)
    if written is None:
        return True
    origin = written.twin.ref.location if written.twin else step.ref.location
    return written.size <= MB and (origin == step.ref.location or os.path.isabs(origin))
