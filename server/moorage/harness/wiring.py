"""Builds every part, and hands each what it needs.

A part's module is imported when the part is first used, so that a call pays only for what it touches.
"""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from moorage.errors import MoorageError
from moorage.harness.lifetime import Parts, part
from moorage.mounts.resolver import PathSandbox
from moorage.mounts.table import MountManager
from moorage.settings import Deployment
from moorage.sources.local import version_of
from moorage.state.cache import Cache
from moorage.state.home import Home, Runtime

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from moorage.call import Call
    from moorage.changes.changes import Changes
    from moorage.changes.journal import Journal
    from moorage.changes.process_marker import ProcessMarker
    from moorage.changes.read_tracker import ReadTracker
    from moorage.changes.recovery import Recovery
    from moorage.changes.review.steps import StepReview
    from moorage.changes.snapshots.recorder import CommandRecorder
    from moorage.changes.snapshots.running import DeathClock
    from moorage.changes.snapshots.stores import SnapshotStores
    from moorage.changes.snapshots.workspace import WorkspaceSnapshots
    from moorage.changes.undoing.permission import UndoPermission
    from moorage.changes.undoing.undo import Undo
    from moorage.code.language_servers import LanguageServers
    from moorage.code.servers import ServerPool
    from moorage.documents.extract import DocumentTexts
    from moorage.documents.isolation import Parsers
    from moorage.documents.notebook_draft import Notebooks
    from moorage.documents.viewer import Documents
    from moorage.mounts.guard import Guard
    from moorage.mounts.tree import Tree
    from moorage.outline.outlines import Outlines
    from moorage.sandbox.backends.base import Backend
    from moorage.sandbox.commands import CommandSandbox
    from moorage.sandbox.network.session import SessionNetwork
    from moorage.sandbox.plan import Planner
    from moorage.sandbox.review.ledger import Ledger
    from moorage.sandbox.stored.search import StoredSecrets
    from moorage.sandbox.toolchains import Toolchains
    from moorage.search.index.indexes import Indexes
    from moorage.search.index.root_index import RootIndex
    from moorage.search.index.stored import SegmentFiles
    from moorage.search.remote import CachingSource
    from moorage.search.search import Search
    from moorage.shell.credentials import GitCredentials
    from moorage.shell.materialize import Materializer
    from moorage.shell.shells import Shells
    from moorage.skills.answers import SkillAnswers
    from moorage.skills.catalogs import AgentCatalog, SkillCatalog
    from moorage.skills.session import SessionSkills
    from moorage.state.cache import CacheEntry
    from moorage.state.locks import Locks
    from moorage.state.workers import Workers
    from moorage.text.own_text import OwnText
    from moorage.watch import Inotify, Watcher


class ProcessParts(Parts):
    """What holds processes, threads or descriptors, and nothing of any user. A server for many users has one."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home
        self.cache = Cache(home.cache)

    @part
    def inotify(self) -> Inotify:
        from moorage.watch import Inotify

        return Inotify()

    @part
    def workers(self) -> Workers:
        from moorage.state.workers import Workers

        return Workers()

    # Changes

    @part
    def locks(self) -> Locks:
        from moorage.state.locks import Locks

        return Locks(self.home.state / "locks")

    @part
    def marker(self) -> ProcessMarker:
        from moorage.changes.process_marker import ProcessMarker

        return ProcessMarker(self.home)

    @part
    def death_clock(self) -> DeathClock:
        from moorage.changes.snapshots.running import DeathClock

        return DeathClock(self.home, self.marker)

    # Documents

    @part
    def parsers(self) -> Parsers:
        from moorage.documents.isolation import Parsers

        return Parsers()

    @part
    def outlines(self) -> Outlines:
        from moorage.outline.outlines import Outlines

        return Outlines()

    # Sandbox

    backend: Backend | None = None
    """Chosen and tried out once, by the first harness that needs it."""


class HarnessParts(Parts):
    """What the sessions of one workspace share."""

    def __init__(self, process: ProcessParts, mounts: MountManager, deployment: Deployment) -> None:
        super().__init__()
        self.process, self.mounts, self.deployment = process, mounts, deployment
        self._commands = str(process.home.commands_in(mounts.table.workspace_location))
        self._journals: WeakValueDictionary[Path, Journal] = WeakValueDictionary()
        """An open session's is used again, since it knows how full it is."""

    @part
    def watcher(self) -> Watcher:
        from moorage.watch import Watcher

        return Watcher(self.process.inotify)

    # Changes

    @part
    def recovery(self) -> Recovery:
        from moorage.changes.recovery import Recovery

        return Recovery(self.mounts, self.process.locks, self.process.home)

    def journal_of(self, runtime: Runtime) -> Journal:
        from moorage.changes.journal import Journal

        journal = Journal(runtime, lambda: self.process.marker, self.process.home.state)
        return self._journals.setdefault(runtime.folder, journal)

    def has_unrecorded_commands(self) -> bool:
        """Every change asks, so this must be quick when there are none."""
        return os.access(self._commands, os.F_OK) and bool(os.listdir(self._commands))

    @part
    def snapshot_stores(self) -> SnapshotStores:
        from moorage.changes.snapshots.stores import SnapshotStores

        return SnapshotStores(self.process.home, self.deployment)

    @part
    def snapshots(self) -> WorkspaceSnapshots:
        from moorage.changes.snapshots.workspace import WorkspaceSnapshots

        return WorkspaceSnapshots(self.mounts, self.snapshot_stores, self.watcher, self.journal_of)

    # Search

    @part
    def indexes(self) -> Indexes:
        from moorage.search.index.indexes import Indexes

        return Indexes(self.process.cache, self._new_index)

    def _new_index(self, tree: Tree, stored: CacheEntry, segments: SegmentFiles) -> RootIndex:
        from moorage.search.index.root_index import RootIndex

        return RootIndex(tree, stored, segments, self.mounts, self.watcher, lambda: self.process.workers)

    # Skills

    @part
    def skill_catalog(self) -> SkillCatalog:
        from moorage.skills.catalogs import WorkspaceSkillCatalog

        return WorkspaceSkillCatalog(self.mounts, self.watcher, self.mounts.sandbox)

    @part
    def agent_catalog(self) -> AgentCatalog:
        from moorage.skills.catalogs import AgentCatalog

        return AgentCatalog(self.mounts, self.watcher, self.mounts.sandbox)

    # Sandbox and shell

    @part
    def toolchains(self) -> Toolchains:
        from moorage.sandbox.toolchains import Toolchains

        return Toolchains(self.mounts, self.deployment)

    @part
    def backend(self) -> Backend:
        from moorage.sandbox.backends.choice import choose_backend

        toolchains = self.toolchains
        with self.process.lock:
            if self.process.backend is None:
                self.process.backend = choose_backend(toolchains, self.deployment)
            return self.process.backend

    @part
    def planner(self) -> Planner:
        from moorage.sandbox.plan import Planner

        return Planner(self.mounts, self.watcher, self.process.cache)

    @part
    def ledger(self) -> Ledger:
        from moorage.sandbox.review.ledger import ledger_of

        workspace = self.mounts.table.workspace
        return ledger_of(self.process.home, workspace.folder if workspace else None)

    @part
    def materializer(self) -> Materializer:
        from moorage.shell.materialize import Materializer

        return Materializer(self.mounts, self.process.cache, self.watcher)


class SessionParts(Parts):
    """What one session has. It is the `Features` that tools are given."""

    def __init__(
        self, harness: HarnessParts, id: str, user: str | None, runtime: Runtime, sandbox: PathSandbox
    ) -> None:
        super().__init__()
        self.harness, self.id, self.user, self.runtime, self.sandbox = harness, id, user, runtime, sandbox

    # Changes

    @part
    def read_tracker(self) -> ReadTracker:
        from moorage.changes.read_tracker import ReadTracker

        return ReadTracker(self.runtime)

    @part
    def changes(self) -> Changes:
        from moorage.changes.changes import Changes

        harness, journal = self.harness, self.harness.journal_of(self.runtime)

        def busy_recorder() -> CommandRecorder | None:
            return self.recorder if harness.has_unrecorded_commands() else None

        return Changes(
            harness.mounts, journal, harness.process.locks, harness.recovery, self.read_tracker, busy_recorder
        )

    def command_guard(self) -> Guard:
        return self.harness.planner.guard(self.sandbox.grants())

    @part
    def recorder(self) -> CommandRecorder:
        from moorage.changes.snapshots.recorder import CommandRecorder

        harness = self.harness
        return CommandRecorder(harness.snapshots, self.runtime, self.command_guard, lambda: harness.process.death_clock)

    def _stored_content(self, location: str, digest: str) -> Iterator[bytes]:
        return self.harness.snapshot_stores.of(location).read(digest)

    @part
    def undo_permission(self) -> UndoPermission:
        from moorage.changes.undoing.permission import UndoPermission

        return UndoPermission(self.sandbox, self.command_guard, self.harness.deployment)

    @part
    def undo(self) -> Undo:
        from moorage.changes.undoing.undo import Undo

        deployment = self.harness.deployment
        return Undo(
            self.changes,
            self.undo_permission,
            self._stored_content,
            lambda call, location, since_ns: self.recorder.pruned_since(call, location, since_ns),
            lambda command_id, is_undone: self.harness.ledger.mark_command(command_id, is_undone=is_undone),
            is_shared=deployment.cloud and self.id == "default",
        )

    @part
    def review(self) -> StepReview:
        from moorage.changes.review.steps import StepReview

        return StepReview(self.changes, self.sandbox, self.undo_permission.guard_for, self._stored_content)

    # Search and documents

    @part
    def search(self) -> Search:
        from moorage.search.search import Search

        indexes, process = self.harness.indexes, self.harness.process
        return Search(self.sandbox, indexes, lambda: process.workers, lambda: self.document_texts, self._open_remote)

    def _open_remote(self, call: Call, tree: Tree) -> CachingSource:
        from moorage.search.remote import CachingSource

        return CachingSource(self.harness.process.cache, self.user, call, tree)

    @property
    def outlines(self) -> Outlines:
        return self.harness.process.outlines

    @part
    def notebooks(self) -> Notebooks:
        from moorage.documents.notebook_draft import Notebooks

        return Notebooks()

    @part
    def documents(self) -> Documents:
        from moorage.documents.viewer import Documents

        return Documents(self.harness.process.parsers, self.document_texts)

    @part
    def document_texts(self) -> DocumentTexts:
        from moorage.documents.extract import DocumentTexts

        return DocumentTexts(self.harness.process.parsers, self.harness.process.cache, self.user)

    # Skills

    @part
    def skills(self) -> SessionSkills:
        from moorage.skills.session import SessionSkills

        shared = self.harness
        catalogs = shared.skill_catalog, shared.agent_catalog
        return SessionSkills(shared.mounts, *catalogs, shared.watcher, self.runtime, self.user)

    @part
    def skill_answers(self) -> SkillAnswers:
        from moorage.skills.answers import SkillAnswers

        return SkillAnswers(self.skills, self.sandbox)

    # Sandbox, shell and code

    @part
    def command_sandbox(self) -> CommandSandbox:
        from moorage.sandbox.caches.sharing import CacheSharing
        from moorage.sandbox.commands import CommandSandbox
        from moorage.sandbox.home import SandboxHome

        harness = self.harness
        home = SandboxHome(harness.toolchains, harness.mounts, harness.deployment, self.runtime, self.user)
        return CommandSandbox(
            harness.backend,
            harness.toolchains,
            harness.mounts,
            self.runtime,
            home,
            CacheSharing(harness.backend, harness.mounts, harness.deployment, self.runtime, home.path),
            lambda checkpoint: harness.planner.plan(self.sandbox.grants(), checkpoint, home.user_config().hooks_folder),
            lambda: harness.ledger,
            self._was_written,
        )

    def _was_written(self, real_path: str) -> bool:
        """For a secret, which no tool reads: whether this session wrote the version that it has."""
        with suppress(MoorageError, OSError):
            resource = self.sandbox.resolve_resource(real_path)
            return bool(self.read_tracker.is_current(resource, version_of(os.lstat(real_path))))
        return False

    @part
    def git_credentials(self) -> GitCredentials:
        from moorage.shell.credentials import GitCredentials

        return GitCredentials(self.harness.mounts, self.runtime, self.user)

    @part
    def network(self) -> SessionNetwork:
        from moorage.sandbox.network.session import SessionNetwork

        return SessionNetwork(self.harness.backend, self.harness.mounts, self.user)

    @part
    def own_text(self) -> OwnText:
        from moorage.text.own_text import OwnText

        return OwnText()

    @part
    def stored_secrets(self) -> StoredSecrets:
        from moorage.sandbox.stored.search import StoredSecrets

        return StoredSecrets(self.harness.process.cache, self.own_text)

    @property
    def found_stored_secrets(self) -> StoredSecrets | None:
        return SessionParts.stored_secrets.if_made(self)

    @part
    def shells(self) -> Shells:
        from moorage.shell.grant_notes import GrantNotes
        from moorage.shell.hooks import CommandHook, review_changes
        from moorage.shell.mounts import ShellMounts
        from moorage.shell.shells import Shells
        from moorage.shell.uncovered_secrets import UncoveredSecrets

        harness, sandbox = self.harness, self.command_sandbox
        mounts = ShellMounts(harness.mounts, self.sandbox, harness.materializer, self.user)
        hooks: list[CommandHook] = [
            review_changes,
            UncoveredSecrets(sandbox, self.stored_secrets),
            GrantNotes(harness.mounts),
        ]
        return Shells(sandbox, mounts, self.runtime, self.git_credentials, self.network, self.recorder, hooks)

    @part
    def server_pool(self) -> ServerPool:
        from moorage.code.servers import ServerPool

        harness = self.harness
        return ServerPool(harness.mounts, self.sandbox, self.command_sandbox, harness.watcher, harness.deployment)

    @part
    def language_servers(self) -> LanguageServers:
        from moorage.code.language_servers import LanguageServers

        return LanguageServers(self.server_pool, self.search, self.changes)

    @property
    def started_language_servers(self) -> LanguageServers | None:
        return SessionParts.language_servers.if_made(self)
