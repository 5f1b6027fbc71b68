"""The part of a change that lies at or below one path."""

from collections.abc import Sequence

from moorage.changes.journal import Record, steps_in
from moorage.changes.recorded_files import RecordedFiles
from moorage.changes.steps import (
    Create,
    FileRef,
    FileState,
    PutBack,
    Remove,
    Rename,
    SetAside,
    Step,
    refs_of,
    states_of,
)
from moorage.paths import ancestors, join, within
from moorage.sources.unchecked import UncheckedFile


def lies_in(ref: FileRef, top: FileRef) -> bool:
    return within(top.identity.rstrip("/"), ref.identity) is not None


def touches(record: Record, path: FileRef) -> bool:
    return any(_touches(step, path, record) for step in steps_in(record))


def _touches(step: Step, path: FileRef, record: Record) -> bool:
    if any(lies_in(ref, path) for ref in refs_of(step)):
        return True
    if isinstance(step, SetAside) and (inner := within(step.ref.identity, path.identity)):
        return RecordedFiles(record.path, {}).in_journal(join(step.before.kept_as, inner)).stat() is not None
    return _moves_a_folder_round(step, path)


def _moves_a_folder_round(step: Step, path: FileRef) -> bool:
    is_whole_folder = isinstance(step, Rename | SetAside | PutBack) and states_of(step)[0].kind == "directory"
    return is_whole_folder and any(lies_in(path, ref) and not lies_in(ref, path) for ref in refs_of(step))


def split_at(path: FileRef, steps: Sequence[Step], files: RecordedFiles) -> tuple[list[Step], list[Step]]:
    """The steps for that path, with those for the folders above it; and the rest."""
    steps = [piece for step in steps for piece in _in_pieces(step, path, files)]
    chosen = {index for index, step in enumerate(steps) if any(lies_in(ref, path) for ref in refs_of(step))}
    # The two halves of a move between disks go together.
    moves = {step.ref: step.before.twin.ref for step in steps if isinstance(step, Remove) and step.before.twin}
    ends = {ref for index in chosen for ref in refs_of(steps[index])}
    ends.update([ref for pair in moves.items() if not ends.isdisjoint(pair) for ref in pair])
    above = {FileRef(ref.location, folder) for ref in ends for folder in ancestors(ref.path)}
    for index, step in enumerate(steps):
        is_folder = isinstance(step, Create | Remove) and states_of(step)[0].kind == "directory"
        if step.ref in ends or (is_folder and step.ref in above):
            chosen.add(index)
    return [steps[index] for index in sorted(chosen)], [step for index, step in enumerate(steps) if index not in chosen]


def _in_pieces(step: Step, path: FileRef, files: RecordedFiles) -> list[Step]:
    """A folder that was moved whole, as if each entry on the way to `path` had been moved by itself."""
    if not (isinstance(step, Rename | SetAside | PutBack) and _moves_a_folder_round(step, path)):
        return [step]
    [state] = states_of(step)
    now_at = files.in_journal(state.kept_as) if isinstance(step, SetAside) else files.at(step.ref)
    if not now_at.source.is_directory(now_at.path):
        return [step]
    pieces: list[Step] = []
    for entry in sorted(now_at.source.list(now_at.path)):
        target = UncheckedFile(now_at.source, join(now_at.path, entry.name)).read_link() if entry.kind == "link" else ""
        moved, ref = FileState.of(entry, target), step.ref.below(entry.name)
        piece: Step
        if isinstance(step, Rename):
            piece = Rename(ref, step.origin.below(entry.name), moved)
        else:
            piece = type(step)(ref, moved._replace(kept_as=join(state.kept_as, entry.name)))
        pieces += _in_pieces(piece, path, files)
    folder = FileState("directory", state.mode, time_ns=state.time_ns, metadata=now_at.read_metadata())
    made = [] if isinstance(step, SetAside) else [Create(step.ref, folder)]
    gone = [] if isinstance(step, PutBack) else [Remove(step.origin if isinstance(step, Rename) else step.ref, folder)]
    return [*made, *pieces, *gone]
