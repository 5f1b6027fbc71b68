"""Joining the files that an undo has brought back to the other names that they had.

Each comes back as a file of its own first, so a failure here costs only the link.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from moorage.changes.recorded_files import RecordedFiles, is_same_write
from moorage.changes.steps import Create, FileRef, FileState, Overwrite, Step
from moorage.errors import Conflict
from moorage.sources.local.inodes import inodes_below


def rejoin(steps: Iterable[Step], files: RecordedFiles, may_change: Callable[[FileRef], bool]) -> None:
    """`steps` have just been made. No file is joined to one that may not be changed, as it would be a way to do so."""
    returned = {
        step.ref: step.after
        for step in steps
        if isinstance(step, Create | Overwrite) and step.after.hard_linked and step.after.write_id
    }
    # A file that was written in place has kept its other names.
    linked = {ref for ref in returned if (entry := files.stat(ref)) and entry.hard_linked}
    one_name_of: dict[str, FileRef] = {returned[ref].write_id: ref for ref in linked}
    apart = {ref: state for ref, state in returned.items() if ref not in linked}
    one_name_of |= {
        write_id: ref for write_id, ref in _remaining_names(apart, files) if ref not in returned and may_change(ref)
    }
    for ref, state in apart.items():
        if (other := one_name_of.setdefault(state.write_id, ref)) != ref:
            with suppress(OSError, Conflict):
                _join(ref, other, state, files)


def _remaining_names(apart: dict[FileRef, FileState], files: RecordedFiles) -> Iterable[tuple[str, FileRef]]:
    """The names under which those files have stayed as they were, each after the file's `write_id`."""
    wanted: dict[str, dict[int, str]] = defaultdict(dict)
    for ref, state in apart.items():
        wanted[ref.location][state.file_id] = state.write_id
    for location, write_ids in wanted.items():
        for path, inode in inodes_below(location):
            if inode in write_ids and is_same_write(files.stat(ref := FileRef(location, path)), write_ids[inode]):
                yield write_ids[inode], ref


def _join(ref: FileRef, other: FileRef, state: FileState, files: RecordedFiles) -> None:
    entry, others_entry = files.stat(ref), files.stat(other)
    if not (entry and others_entry and entry.mode == others_entry.mode):
        return
    if files.holds(ref, entry, state) and files.holds(other, others_entry, state):
        files.at(ref).join(files.at(other), entry.version)
        if (entry.time_ns or 0) > (others_entry.time_ns or 0):  # It got a new time, so that a build takes notice.
            files.at(ref).set_attributes(None, time.time_ns())
