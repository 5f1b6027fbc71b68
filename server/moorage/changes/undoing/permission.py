"""What today's policy lets an undo do."""

from collections.abc import Callable

from moorage.call import Call
from moorage.changes.git.layout import in_dot_git
from moorage.changes.record import RecordHeader
from moorage.changes.recorded_files import RecordedFiles
from moorage.changes.steps import Create, FileRef, PutBack, Remove, Rename, Step, states_of
from moorage.errors import NotFound
from moorage.mounts.guard import RUNS_CODE_REFUSAL, Guard
from moorage.mounts.resolver import PathSandbox
from moorage.mounts.resource import ResolvedResource
from moorage.mounts.subtree import SubtreeItem, require_creatable
from moorage.settings import Deployment

_NOT_OPEN = "It changed a workspace or mount that is not open here. Use the same folder and --mount-rw flags."


def may_change(guard: Guard, ref: FileRef) -> bool:
    """Whether the policy lets an agent both read and write that local file."""
    place = guard.innermost(ref.identity)
    return place is not None and guard.read_refusal(*place) is None and guard.write_refusal(*place) is None


class UndoPermission:
    def __init__(self, sandbox: PathSandbox, command_guard: Callable[[], Guard], deployment: Deployment) -> None:
        """`command_guard` has the roots that commands get, which may be more than the file tools' are."""
        self._sandbox, self._command_guard, self._deployment = sandbox, command_guard, deployment

    def guard_for(self, header: RecordHeader) -> Guard:
        return self._command_guard() if header.by_command else self._sandbox.guard

    def require_reachable(self, header: RecordHeader, what: str) -> None:
        for ref in header.refs:
            if header.by_command:
                place = self._command_guard().innermost(ref.identity.rstrip("/"))
                is_reachable = place is not None and place[0].can_write
            else:
                is_reachable = self._sandbox.resource_in(*ref) is not None
            if not is_reachable:
                raise NotFound(f"{what} was not taken back. {_NOT_OPEN}")

    def allows_for_command(self, step: Step, guard: Guard, *, may_be_a_persons: bool) -> bool:
        """Whether to take back this step of a command's. A person may have changed a protected file meanwhile."""
        if self._deployment.shell == "unsandboxed" or isinstance(step, Rename):
            return True
        if (place := guard.innermost(step.ref.identity.rstrip("/"))) is None:
            return False
        omissions = {state.omitted for state in states_of(step)}
        if "denied" in omissions or (may_be_a_persons and "secret" in omissions):
            return False
        refusal = guard.write_refusal(*place)
        if refusal is RUNS_CODE_REFUSAL:
            return not may_be_a_persons or in_dot_git(step.ref.identity) is not None
        return refusal is None

    def require_for_tool(self, call: Call, step: Step, files: RecordedFiles) -> None:
        """Refuse a step of an undo that a file tool could not make. It may remove a secret that the session made."""
        resource = self._resource_at(step.ref)
        resource.require_writeable(exists=False)
        match step:
            case PutBack(_, after) if after.kind == "directory":
                source, top = files.in_journal(after.kept_as)
                items = [SubtreeItem(path[len(top) + 1 :], entry) for path, entry in source.find(top)]
                require_creatable(resource, items)
            case Rename(_, origin, moved) if moved.digest:
                # It could be read under its old name, whatever its name is now.
                self._resource_at(origin).require_writeable(exists=False)
            case Rename(_, origin, _):
                self._resource_at(origin).require_movable(resource, call.checkpoint)
            case Create() | Remove() | PutBack():
                pass
            case _:
                resource.require_writeable_by_name(exists=True)

    def _resource_at(self, ref: FileRef) -> ResolvedResource:
        if resource := self._sandbox.resource_in(*ref):
            return resource
        raise NotFound(_NOT_OPEN)
