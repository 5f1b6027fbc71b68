"""Keeps the text of secrets that no layer of the sandbox covers out of a command's output."""

from collections.abc import Iterator
from contextlib import contextmanager

from moorage.call import Call
from moorage.sandbox.commands import Launch
from moorage.sandbox.stored.search import REPLACED, StoredSecrets
from moorage.shell.job import Job
from moorage.shell.redaction import Redactor


class HiddenText:
    """A `CommandHook`."""

    def __init__(self, stored: StoredSecrets) -> None:
        self._stored = stored

    @contextmanager
    def __call__(self, call: Call, job: Job, launch: Launch) -> Iterator[None]:
        if launch.plan and launch.review:
            self._stored.follow(launch.plan, launch.review.reading_git(launch.plan))
            redactors = [Redactor(self._stored.wait)]
            job.output.redactors += redactors
            job.output.explainers.append(lambda output: self._notes(output, redactors))
        yield

    def _notes(self, output: str, redactors: list[Redactor]) -> list[str]:
        notes = []
        if any(one.has_replaced for one in redactors) and ("[secret:" in output or "[denied]" in output):
            notes.append(REPLACED)
        if output and (gap := self._stored.take_gap()):
            notes.append(f"{gap}, so output may show some. Don't print old versions of such files")
        return notes
