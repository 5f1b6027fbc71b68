"""The review of one command, from before it starts until its last change has been judged."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from moorage.paths import is_inside, name_of, parent_of
from moorage.sandbox import files
from moorage.sandbox.files import identity_at
from moorage.sandbox.git.authorship import refs_version
from moorage.sandbox.git.config import ConfigEditor
from moorage.sandbox.git.confined import ConfinedGit
from moorage.sandbox.git.user_config import Hook
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.profile import Layer
from moorage.sandbox.review import exposed, intent, notes, secrets
from moorage.sandbox.review.arrangement import Arrangement, folders_to_cover
from moorage.sandbox.review.copies.pair import copy_id
from moorage.sandbox.review.judge import Judge
from moorage.sandbox.review.ledger import Ledger
from moorage.sandbox.review.running import Others, RunningMark, look_at_others

log = logging.getLogger(__name__)
_PAUSE_SECONDS = 0.05
_PAUSE_PER_WORK = 20
_PATIENCE_SECONDS = 2
_SLACK_NS = 10**9
_SWEEP_SECONDS = 600


class Reviewer(NamedTuple):
    """What the reviews of a session's commands have in common."""

    ledger: Ledger
    plan: Callable[[], SandboxPlan]
    git_for: Callable[[SandboxPlan], ConfinedGit]
    editor: ConfigEditor
    was_written: Callable[[str], bool]
    """Whether the session's file tools wrote the present version of a file."""
    copy_of: Callable[[str], str | None]
    can_mount: bool

    def judge(self, plan: SandboxPlan) -> Judge:
        return Judge(plan, self.ledger, self.git_for(plan), self.editor)


class CommandReview:
    def __init__(self, reviewer: Reviewer, plan: SandboxPlan, command: str, *, is_job: bool) -> None:
        """Takes note of what the person has changed since the last command, and arranges this one's paths."""
        self._reviewer, self._ledger, self._command = reviewer, reviewer.ledger, command
        self._judge, self._marks = reviewer.judge(plan), reviewer.ledger.running
        self.notes: list[str] = []
        """Complete once the command has ended."""
        with self._ledger.opened():
            others = look_at_others(self._marks, None)
            self._catch_up(self._judge, others)
            self._mark = RunningMark(self._marks, is_job=is_job)
            self.arrangement = arranged = Arrangement(
                plan, self._ledger, command, can_mount=reviewer.can_mount, is_job=is_job
            )
            own = secrets.own_secrets(plan, self._ledger, command, reviewer.was_written)
            self._tracked = arranged.show_secrets(reviewer.git_for(plan), own, reviewer.copy_of)
            arranged.make_copies()
            arranged.leave_untracked_folders_alone(reviewer.git_for(plan))
            self._copies = arranged.copies
            for copy in self._copies:
                copy.prepare(self._judge, is_idle=not others.any_running)
                arranged.instead.update((layer.path, layer) for layer in copy.layers())
            self._others_secrets = secrets.OthersSecrets(set(secrets.secrets_in(plan)) - arranged.readable_secrets)
            self._readable_secrets = secrets.whole_versions(arranged.readable_secrets)

    def plan_now(self) -> SandboxPlan:
        return self._reviewer.plan()

    def takes_for_own(self, path: str) -> bool:
        """Whether a secret that appears or changes now is taken to be the command's work."""
        is_named = not self._mark.is_job and intent.names(self._command, name_of(path))
        return is_named and path not in self._others_secrets and path not in self._tracked.content

    def reading_git(self, plan: SandboxPlan) -> ConfinedGit:
        """It reads the real repositories, and not the command's copies."""
        return self._reviewer.git_for(plan)

    def persons_hooks(self, hooks: Iterable[Hook]) -> list[Layer]:
        """The layers for those that lie outside the roots, if it was the person who pointed git there."""
        roots, layers = self._judge.plan.root_folders, []
        for hook in hooks:
            if outside := [layer for layer in hook.layers if not is_inside(layer.path, roots)]:
                with self._ledger.opened():
                    if all(self._ledger.is_persons(path) for path in hook.named_by if is_inside(path, roots)):
                        layers += outside
        return layers

    @contextmanager
    def watching(self, git: ConfinedGit, command_id: str) -> Iterator[None]:
        """Around the command's run. `git` runs in the command's own sandbox. `command_id` is that of its step."""
        has_ended = threading.Event()
        follower = threading.Thread(target=self._follow, args=(has_ended,), daemon=True)
        try:
            if self.arrangement.as_tracked:
                self._show_tracked(git)
            self._mark.renew(_PAUSE_SECONDS)
            follower.start()
            yield
        finally:
            has_ended.set()
            if follower.ident:
                follower.join()
            self._finish(command_id)

    def close(self) -> None:
        """For a command that will not run. What there is to report is left for the next."""
        self._mark.close()

    def go_on_as_job(self) -> None:
        """What it has done so far is judged now. From here on, a change may as well be the person's."""
        with self._ledger.opened():
            judge = self._reviewer.judge(self._reviewer.plan())
            self._sync()
            self._note_refs(judge, by_agent=True)
            self._review_foreground(judge)
            self._mark.become_job()

    def _show_tracked(self, git: ConfinedGit) -> None:
        with self._ledger.opened():
            for path in self.arrangement.held_but_tracked:
                exposed.make_mount_point(self._ledger, path)
            is_alone = self._mark.is_alone()
            self._sync()
            indexes = self._tracked.refresh_indexes(git, self.arrangement.as_tracked)
            for copy in self._copies if is_alone else ():  # Otherwise a job may have changed an index meanwhile.
                copy.keep_to_itself(indexes)

    def _follow(self, has_ended: threading.Event) -> None:
        """Keeps the copies in step, so that the person and a long command see each other's work."""
        pause = _PAUSE_SECONDS
        while not has_ended.wait(pause):
            began, began_on_clock = time.thread_time(), time.monotonic()
            try:
                with self._ledger.opened():
                    try:
                        self._sync()
                    finally:
                        pause = max(_PAUSE_SECONDS, _PAUSE_PER_WORK * (time.thread_time() - began))
                        self._mark.renew(pause + time.monotonic() - began_on_clock)  # To the end of the next round.
            except OSError as error:
                log.info("A private copy is not in step: %s", error)

    def _sync(self) -> None:
        for copy in self._copies:
            copy.sync(self._judge)

    def _finish(self, command_id: str) -> None:
        ledger = self._ledger
        with ledger.opened():
            try:
                others = look_at_others(self._marks, self._mark)
                plan = self._reviewer.plan()
                judge = self._reviewer.judge(plan)
                self._follow_moved_folders(plan)
                if self._settle_copies(judge, is_idle=not others.any_running):
                    # What has just reached the host may be a new work tree, or hold new secrets.
                    judge = self._reviewer.judge(plan := self._reviewer.plan())
                    if ledger.records.unreported:
                        self._settle_copies(judge, is_idle=not others.any_running)
                if not others.any_running:
                    exposed.remove_mount_points(ledger)
                self._note_refs(judge, by_agent=True)
                if not self._mark.is_job:
                    self._review_foreground(judge)
                elif not others.foreground:
                    self._adopt(plan, after_jobs=True)
                keys = self.arrangement.keys
                keys.hold_what_was_written()
                self.notes += [notes.key_not_changed(plan.shown(path)) for path in keys.discarded]
                self.notes += notes.take_notes(ledger, plan, command_id)
                if not others.any_running:
                    self._tidy()
            finally:
                self._mark.close()

    def _follow_moved_folders(self, plan: SandboxPlan) -> None:
        for copy in self._copies:
            if copy_id(copy.folder) != copy.id:
                moved = [folder for folder in folders_to_cover(plan) if copy_id(folder) == copy.id]
                copy.move_to(moved[0] if moved else copy.folder)

    def _settle_copies(self, judge: Judge, *, is_idle: bool) -> bool:
        """Whether anything was passed on."""
        deadline, before = time.monotonic() + _PATIENCE_SECONDS, sum(copy.passed_on for copy in self._copies)
        for copy in self._copies:
            with suppress(FileNotFoundError):
                while not copy.sync(judge, is_idle=is_idle, is_last=True):
                    if time.monotonic() > deadline:
                        self.notes.append(notes.not_in_step(judge.plan.shown(copy.folder), "a lock is in the way"))
                        break
                    time.sleep(0.02)
                if copy.failure:
                    self.notes.append(notes.not_in_step(judge.plan.shown(copy.folder), copy.failure.strerror))
                root = max((root for root in judge.plan.root_folders if is_inside(copy.folder, [root])), key=len)
                if is_idle and copy.was_emptied():  # The command could not remove the folder that it was shown.
                    files.remove_empty_folders(copy.folder, root)
        return sum(copy.passed_on for copy in self._copies) > before

    def _review_foreground(self, judge: Judge) -> None:
        in_place = [copy for copy in self._copies if copy_id(copy.folder) == copy.id]
        read_only = self.arrangement.read_only
        fixed = [path for path, above in read_only.items() if identity_at(parent_of(path)) == above]

        def by_command(path: str) -> bool:
            is_in_roots = is_inside(path, judge.plan.root_folders)
            return is_in_roots and not is_inside(path, fixed) and not any(copy.covers(path) for copy in in_place)

        failed = exposed.review_changes(judge, self._ledger, by_command)
        self.notes += [notes.not_put_back(judge.plan.shown(path)) for path in failed]
        self._others_secrets.note_new_ones(judge.plan, self._ledger, self._command, self._readable_secrets)

    def _catch_up(self, judge: Judge, others: Others) -> None:
        ledger = self._ledger
        if others.killed:
            self._finish_for_killed(judge, others)
        if not others.any_running:
            exposed.remove_mount_points(ledger)
        self._note_refs(judge, by_agent=others.any_running or others.killed)
        if not others.foreground:
            self._adopt(judge.plan, after_jobs=others.jobs or others.killed)

    def _finish_for_killed(self, judge: Judge, others: Others) -> None:
        def by_command(path: str) -> bool:
            with suppress(OSError):
                was_then = os.lstat(path).st_ctime_ns <= others.killed_foreground_ns + _SLACK_NS
                return was_then and not self._was_covered(path)
            return False

        self._note_refs(judge, by_agent=True)
        if others.killed_foreground_ns:
            exposed.review_changes(judge, self._ledger, by_command)

    def _was_covered(self, path: str) -> bool:
        states = self._ledger.records.copies.values()
        return any(state.covers(path) for state in states)

    def _adopt(self, plan: SandboxPlan, *, after_jobs: bool) -> None:
        for path, version in exposed.changed_files(plan, self._ledger).items():
            exposed.adopt(self._ledger, path, version, may_be_a_jobs=after_jobs and not self._was_covered(path))

    def _note_refs(self, judge: Judge, *, by_agent: bool) -> None:
        records = self._ledger.records
        versions = {folder: refs_version(folder) for folder in judge.plan.git_folders}
        if changed := [folder for folder in versions if versions[folder] != records.refs.get(folder)]:
            judge.authorship.note_tips(changed, by_agent=by_agent)
        for folder in () if by_agent else changed:
            if known := records.known.get(f"{folder}/config"):  # The person has worked in this repository.
                records.known[f"{folder}/config"] = known._replace(is_own=False)
        records.refs.update(versions)

    def _tidy(self) -> None:
        records = self._ledger.records
        gone = [id for id, state in records.copies.items() if copy_id(state.folder) != id]
        for id in gone:
            del records.copies[id]
        if gone or time.time() - records.swept > _SWEEP_SECONDS:
            records.swept = time.time()
            records.refs = {folder: version for folder, version in records.refs.items() if os.path.isdir(folder)}
            records.lookups = {tree: lookup for tree, lookup in records.lookups.items() if os.path.isdir(tree)}
            self._ledger.sweep()
