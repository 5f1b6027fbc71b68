"""Putting old content back into files that are read-only or have several names."""

import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence

from moorage.changes.perform import Operands
from moorage.changes.recorded_files import RecordedFiles
from moorage.changes.steps import Create, Overwrite, Remove, SetAttributes, Step


def with_safe_overwrites(
    steps: Sequence[tuple[Step, Operands]], files: RecordedFiles
) -> Iterator[tuple[Step, Operands]]:
    """A file with several names is written in place, which changes it under all of them.

    So that is done once, and only if the old content was this very file's. Otherwise the name gets a new file, as does
    one that is read-only.
    """
    by_file: dict[int, list[Step]] = defaultdict(list)
    for step, (_, entry, *_) in steps:
        if entry and entry.hard_linked and not isinstance(step, SetAttributes):
            by_file[entry.file_id].append(step)
    for step, operands in steps:
        entry = operands.entry
        if not (isinstance(step, Overwrite) and entry):
            yield step, operands
            continue
        on_same_file = by_file[entry.file_id] if entry.hard_linked else []
        is_read_only = entry.mode is not None and not entry.mode & stat.S_IWUSR
        if is_read_only or not all(_restores(other, entry.file_id) for other in on_same_file):
            after = step.after._replace(mode=entry.mode if step.after.mode is None else step.after.mode)
            after = after._replace(metadata=after.metadata or files.at(step.ref).read_metadata())
            yield Remove(step.ref, step.before), operands
            yield Create(step.ref, after), operands._replace(entry=None)
        elif not on_same_file or step is on_same_file[0]:
            yield step, operands


def _restores(step: Step, file_id: int) -> bool:
    """Whether it gives that file content which was its own. A record of format 1 does not tell."""
    return isinstance(step, Overwrite) and step.after.file_id in (0, file_id)
