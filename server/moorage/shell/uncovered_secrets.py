"""Guards the secrets that a command's sandbox does not cover when it starts: stored ones, and new ones."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from moorage.call import Call
from moorage.sandbox.commands import CommandSandbox, Launch
from moorage.sandbox.live import Covers, LivePlan, NewSecrets
from moorage.sandbox.process import Process
from moorage.sandbox.stored.search import REPLACED, StoredSecrets
from moorage.sandbox.stored.texts import has_marker
from moorage.shell.job import Job
from moorage.shell.redaction import Redactor


class UncoveredSecrets:
    """A `CommandHook`."""

    def __init__(self, sandbox: CommandSandbox, stored: StoredSecrets) -> None:
        self._sandbox, self._stored = sandbox, stored

    @contextmanager
    def __call__(self, call: Call, job: Job, launch: Launch) -> Iterator[None]:
        plan, review = launch.plan, launch.review
        if not (plan and review):
            yield
            return
        self._stored.follow(plan, review.reading_git(plan))
        live = LivePlan(plan, review.plan_now)
        new = NewSecrets(live, plan, job.command, review.takes_for_own)
        redactors = [Redactor(new.replacements), Redactor(self._stored.wait)]
        job.output.redactors += redactors
        job.output.explainers.append(lambda output: self._notes(output, redactors))
        covers = Covers(live, plan, launch.profile.layers, self._sandbox.layer_for)

        def keep_covered(process: Process) -> None:
            with suppress(OSError):
                if due := covers.due(process.popen.pid):
                    launch.backend.cover(process, launch.profile, due)

        if launch.backend.shows_stand_ins:
            job.on_tick.append(keep_covered)
        yield

    def _notes(self, output: str, redactors: list[Redactor]) -> list[str]:
        notes = []
        if any(one.has_replaced for one in redactors) and has_marker(output):
            notes.append(REPLACED)
        if output and (gap := self._stored.take_gap()):
            notes.append(f"{gap}, so output may show some. Don't print old versions of such files")
        return notes
