from pydantic import Field

from moorage.changes.naming import first_few
from moorage.errors import MoorageError, NotFound
from moorage.tools._arguments import Arguments
from moorage.tools.base import Result, Tool, ToolContext

_NAMED = 20


class UndoArguments(Arguments):
    steps: int = Field(1, ge=1)
    id: str = Field("", description="One step, from changes")
    path: str | None = Field(None, description="Only this file or folder")
    redo: bool = Field(False, description="Take back the last undo")


def undo(args: UndoArguments, context: ToolContext) -> Result:
    path = context.features.sandbox.resolve_resource(args.path, follow=False) if args.path else None
    lines: list[str] = []
    notes: list[str] = []
    names: list[str] = []
    try:
        for step in context.features.undo.take_back(context, steps=args.steps, id=args.id, path=path, redo=args.redo):
            lines.append(f"{'Redid' if args.redo else 'Undid'} {step.what}")
            notes += step.notes
            names += step.maybe_others
    except MoorageError as error:
        error.args = (Result.of([str(error), *lines], [*notes, *_whose_changes(names)]).text,)
        raise
    what = "undo to take back" if args.redo else "change to undo"
    if not lines:
        raise NotFound(f"This session has no {what}{' at that path' if path else ''}. changes lists its steps.")
    if len(lines) < args.steps:
        notes.append(f"there was no earlier {what}")
    return Result.of(lines, [*notes, *_whose_changes(names)])


def _whose_changes(names: list[str]) -> list[str]:
    if not names:
        return []
    shown = first_few(list(dict.fromkeys(names)), _NAMED)
    return [f"took back {shown}. If someone else edited one while the command ran, redo that path"]


TOOL = Tool("undo", "Take back this session's last calls that changed files, bash too.", UndoArguments, undo)
