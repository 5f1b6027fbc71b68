from pydantic import Field

from moorage.tools._arguments import Arguments, OtherName
from moorage.tools._features import Host
from moorage.tools.base import Result, Tool, ToolContext


class Bash(Arguments):
    other_names = (OtherName("run_in_background", "background"),)

    command: str
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False, description="Seconds. If unset, becomes a job at 50")
    shell: str = Field("main", description="Each name keeps its folder, exports and functions")
    background: bool = Field(False, description="Run on as a job")
    max_output: int | None = Field(None, ge=1, description="Characters, mostly the tail")
    permanent: bool = Field(False, description="May change what is too large for undo")


def bash(args: Bash, context: ToolContext) -> Result:
    context.features.changes.recovery.settle_all()
    context.features.own_text.add(args.command)
    shells = context.features.shells
    if not args.background:
        return Result(
            shells.run(context, args.command, args.shell, args.timeout, args.max_output, permanent=args.permanent)
        )
    id = shells.run_in_background(context, args.command, args.shell, args.max_output, permanent=args.permanent)
    return Result.of([f"job_id: {id}"], ["job shows its output"])


def why_no_shell(host: Host) -> str | None:
    if host.deployment.shell == "off":
        return "the shell is off. Ask the user to start the server with --shell auto."
    return host.backend.fault


TOOL = Tool(
    "bash",
    "Run a command in the workspace, under the file tools' rules. @alias/path words work. No stdin; "
    "network only to granted hosts. What it starts ends with it.",
    Bash,
    bash,
    why_absent=why_no_shell,
)
