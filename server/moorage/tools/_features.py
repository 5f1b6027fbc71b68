"""What a tool can use. `harness.wiring` provides it, and makes each feature when a tool first asks for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from moorage.changes.changes import Changes
    from moorage.changes.read_tracker import ReadTracker
    from moorage.changes.review.steps import StepReview
    from moorage.changes.undoing.undo import Undo
    from moorage.code.language_servers import LanguageServers
    from moorage.documents.notebook_draft import Notebooks
    from moorage.documents.viewer import Documents
    from moorage.mounts.resolver import PathSandbox
    from moorage.mounts.table import MountManager
    from moorage.outline.outlines import Outlines
    from moorage.sandbox.backends.base import Backend
    from moorage.sandbox.stored.search import StoredSecrets
    from moorage.search.search import Search
    from moorage.settings import Deployment
    from moorage.shell.shells import Shells
    from moorage.skills.answers import SkillAnswers
    from moorage.text.own_text import OwnText


class Host(Protocol):
    """What decides whether a tool can be offered."""

    @property
    def mounts(self) -> MountManager: ...
    @property
    def deployment(self) -> Deployment: ...
    @property
    def backend(self) -> Backend: ...


class Features(Protocol):
    @property
    def sandbox(self) -> PathSandbox: ...

    # Changes

    @property
    def changes(self) -> Changes: ...
    @property
    def read_tracker(self) -> ReadTracker: ...
    @property
    def undo(self) -> Undo: ...
    @property
    def review(self) -> StepReview: ...

    # Search and documents

    @property
    def search(self) -> Search: ...
    @property
    def documents(self) -> Documents: ...
    @property
    def notebooks(self) -> Notebooks: ...
    @property
    def outlines(self) -> Outlines: ...

    # Skills

    @property
    def skill_answers(self) -> SkillAnswers: ...

    # Shell and code

    @property
    def shells(self) -> Shells: ...
    @property
    def own_text(self) -> OwnText: ...
    @property
    def found_stored_secrets(self) -> StoredSecrets | None:
        """None until the session has run a command."""

    @property
    def language_servers(self) -> LanguageServers: ...
    @property
    def started_language_servers(self) -> LanguageServers | None:
        """None until something has used `language_servers`, which is slow to load."""
