"""One agent's work: its tool calls, what it has read, and its runtime folder."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from moorage.call import Progress
from moorage.changes.notices import take_notices
from moorage.errors import Cancelled, InvalidInput, MoorageError
from moorage.harness.wiring import SessionParts
from moorage.harness.workspace import Workspace
from moorage.mounts.failures import refusal_for
from moorage.mounts.listing import mount_listing
from moorage.shell.variables import shell_variables
from moorage.skills.links import holds_skills, project_skill_folders
from moorage.tools.base import Result, ToolContext

if TYPE_CHECKING:
    from moorage.skills.session import SessionSkills

_SHOW_FILES = ("read", "grep", "edit", "write", "changes", "code")


class Session:
    def __init__(self, harness: Workspace, id: str, user: str | None, session_of: Callable[[str], Session]) -> None:
        """`session_of` gives the same user's session of another id."""
        self.harness, self.id, self.user, self._session_of = harness, id, user, session_of
        self.runtime = harness.home.runtime(id, user)
        self.sandbox = harness.mounts.sandbox_for(self.runtime)
        # Only bubblewrap can give commands a /tmp of their own. Elsewhere, theirs is the real one.
        self.sandbox.has_own_tmp = sys.platform == "linux" and harness.shell != "unsandboxed"
        self.parts = SessionParts(harness.parts, id, user, self.runtime, self.sandbox)
        self._calls: set[ToolContext] = set()
        self._named_agent: str | None = None
        self.runtime.hold()

    @property
    def skills(self) -> SessionSkills:
        return self.parts.skills

    def set_agent(self, name: str | None) -> None:
        """Work as that agent: its skills are copied to this session's folder, and those of the last one go."""
        self.skills.set_agent(name)

    def name_agent(self, name: str | None) -> None:
        """As `set_agent`, but the agent is looked up when its skills are first needed."""
        if name != self._named_agent:
            self._named_agent = self.skills.agent = name

    @property
    def is_busy(self) -> bool:
        """Whether a call or a command is running."""
        shells = SessionParts.shells.if_made(self.parts)
        return bool(self._calls) or (shells is not None and shells.is_busy)

    def call(self, tool: str, /, **arguments: Any) -> Result:
        """Run a tool. A refusal raises `MoorageError`."""
        return self.run(tool, arguments, self.new_context())

    def new_context(self, progress: Progress | None = None) -> ToolContext:
        return ToolContext(self.parts, self.harness.settings.limits, progress)

    def run(self, tool: str, arguments: Mapping[str, Any], context: ToolContext) -> Result:
        """`call`, for a caller that follows progress or may cancel."""
        self.runtime.hold()  # Another process of this session may have made its folder since.
        self.harness.mounts.follow_grants()
        with self.harness.mounts.lease():
            self._calls.add(context)
            try:
                result = self.harness.tool(tool).call(arguments, context)
            except (OSError, MoorageError) as error:
                refusal = refusal_for(error, f"A file that {tool} needs") if isinstance(error, OSError) else error
                if not isinstance(refusal, Cancelled):  # Nobody would read it.
                    refusal.args = (self._without_stored_secrets(tool, str(refusal)) + self._notices(),)
                raise refusal from None
            finally:
                self._calls.discard(context)
        text, notices = self._without_stored_secrets(tool, result.text), self._notices()
        if notices or len(text) > context.limits.output_chars:
            text = within_limit(text, context.limits.output_chars) + notices
        return Result(text, result.images)

    def _without_stored_secrets(self, tool: str, text: str) -> str:
        stored = self.parts.found_stored_secrets if tool in _SHOW_FILES else None
        return stored.hide_in(text) if stored else text

    def _notices(self) -> str:
        """What recovery has done since the last call in this workspace, as lines to end a result with."""
        notices = take_notices(self.harness.home.state, self.harness.mounts.table.workspace_location)
        return "".join(map("\nnote: {}".format, notices))

    def child(self, id: str) -> Session:
        """The session of a subagent, with a folder of its own."""
        if id == self.id:
            raise InvalidInput(f"A child session needs an id other than its parent's, {id}.")
        child = self._session_of(id)
        child.skills.agent = child.skills.agent or self.skills.agent
        return child

    def listing(self, *, brief: bool = False) -> str:
        """The mounts, as a model is told of them. A `brief` listing takes no slow step."""
        with self.harness.mounts.lease():
            lines = mount_listing(self.sandbox, shell_variables(self.harness.mounts.table), thorough=not brief)
            if self.harness.config_fault:
                lines.append(f"note: {self.harness.config_fault}")
            table = self.harness.mounts.table
            mounted = any(map(holds_skills, table.mounts.values()))
            may_have_skills = mounted or self.harness.settings.user_skills_dir or project_skill_folders(table.workspace)
            if (may_have_skills or not brief) and self.harness.offers("skill"):
                lines += self.parts.skill_answers.listing(brief=brief)
            return "\n".join(lines)

    def close(self) -> None:
        self.parts.close()
        self.runtime.release()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def within_limit(text: str, most: int) -> str:
    """The last resort for text that its tool did not page."""
    note = f"\nnote: cut at {most} characters (limits.output_chars)"
    return text if len(text) <= most else text[: most - len(note)] + note
