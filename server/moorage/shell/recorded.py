"""A command as a step of the journal."""

from collections.abc import Iterator
from contextlib import contextmanager

from moorage.call import Call
from moorage.changes.naming import first_few
from moorage.changes.snapshots.recorder import CommandRecorder
from moorage.shell.job import Job


@contextmanager
def recorded(
    recorder: CommandRecorder, call: Call, job: Job, *, permanent: bool, is_confined: bool
) -> Iterator[list[str]]:
    """Around all else that is done for a command. Gives the real paths that it must not change, being too large."""
    recording = recorder.begin(call, job.command, in_background=job.in_background, permanent=permanent)
    job.step_id = recording.step_id
    job.on_background.append(lambda: recording.move_to_background(job.pauses))
    if recording.unkept and is_confined:
        names = first_few(list(recording.unkept.values()))
        job.notes.append(
            f"read-only here, as undo can't keep what is too large or unreadable: {names}. permanent=true lifts that"
        )
    try:
        yield list(recording.unkept)
    finally:
        job.notes += recording.end(job.exit_code, job.log_notes, job.pauses)
