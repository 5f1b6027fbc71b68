"""The policy, applied to a stored file as if it lay at its path."""

from functools import cache

from moorage.mounts.secrets.files import is_secret_content
from moorage.mounts.secrets.names import is_installed, may_be_secret
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.protected_paths import Hidden
from moorage.sandbox.stored.texts import ClosedFile


class Verdicts:
    """Paths are real ones, which need not exist."""

    def __init__(self, plan: SandboxPlan) -> None:
        self._plan = plan
        self.may_be_closed = cache(self._may_be_closed)
        self._hidden_by_name = cache(lambda path: plan.by_name(path, "file").hidden)

    def _may_be_closed(self, path: str) -> bool:
        """Whether it is worth reading the file to find out."""
        if not (self._plan.policy.deny or may_be_secret(path)):
            return False
        is_judged = self._plan.judged_as(path) is not None and not is_installed(path)
        return is_judged or self._hidden_by_name(path) is not None

    def is_denied(self, path: str) -> bool:
        return self._hidden_by_name(path) is Hidden.DENIED

    def closed(self, path: str, data: bytes) -> ClosedFile | None:
        if not self.may_be_closed(path):
            return None
        if hidden := self._hidden_by_name(path):
            return ClosedFile(path, data, is_denied=hidden is Hidden.DENIED)
        kind = self._plan.judged_as(path)
        return ClosedFile(path, data) if kind and is_secret_content(data, kind) else None
