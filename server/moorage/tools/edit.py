from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from moorage.changes.edits import changing
from moorage.documents.kinds import is_notebook_name, text_form
from moorage.errors import InvalidInput
from moorage.mounts.resource import ResolvedResource
from moorage.outline.changed import ChangedText, checked_language
from moorage.text.codec import HEAD_BYTES, INVALID_NOTE, has_invalid
from moorage.text.document import TextFile, check_size
from moorage.text.draft import DIFF_LINES, Tally, TextDraft
from moorage.text.replace import TextEdit, check_edit
from moorage.tools._arguments import Arguments, Encoding, FromJson, GlobText, Permanent
from moorage.tools._checked import checked
from moorage.tools._edit_targets import EditTargets
from moorage.tools._page import Page, room_for_lines
from moorage.tools._text_only import require_text
from moorage.tools.base import Result, Tool, ToolContext

if TYPE_CHECKING:
    from moorage.documents.notebook_draft import NotebookDraft

_GLOB_DIFF_LINES = 7
"""One change in many files looks much the same in each, so a sample will do. A dry run shows more."""


class OneEdit(Arguments):
    path: str | None = None
    old_string: str
    new_string: str
    replace_all: bool = False
    regex: SkipJsonSchema[bool] = False


class Edit(Arguments):
    path: str | None = None
    old_string: str | None = Field(None, description="Exact text, without read's line numbers")
    new_string: str | None = None
    replace_all: bool = False
    regex: bool = Field(False, description="old_string is a regex; new_string takes $1, ${name}")
    glob: GlobText | None = Field(None, description="Edit every such file under path that has a match")
    edits: Annotated[list[OneEdit] | None, FromJson] = Field(None, description="In order, in any files; all or none")
    dry_run: bool = False
    encoding: Encoding = None
    permanent: Permanent = False


class _Step(NamedTuple):
    number: int
    """Which of the call's edits it is, from 1."""
    resource: ResolvedResource
    edit: TextEdit


class _EditedFile:
    """A file with the edits made so far."""

    def __init__(
        self,
        resource: ResolvedResource,
        content: bytes,
        encoding: str | None,
        edits: list[TextEdit],
        context: ToolContext,
    ) -> None:
        """`edits`: all that will be made in it."""
        require_text(resource, content, encoding)
        self.resource, self._features, self._edit_bytes = resource, context.features, context.limits.edit_bytes
        self.original = TextFile(resource.logical_path, content, encoding)
        self.tally = Tally(resource.logical_path, self.original.codec, len(content), self._edit_bytes)
        self.to_check: ChangedText | None = None
        self._draft: TextDraft | NotebookDraft
        if text_form(resource.name, content[:HEAD_BYTES], encoding) == "notebook":
            self._draft = self._features.notebooks.draft(self.original.text, edits, self.tally)
        else:
            self._draft = TextDraft(self.original.text, edits, self.tally)

    def replace(self, one: TextEdit) -> int:
        """Gives the number of replacements."""
        self.original.check_addition(one.new)
        before = self.tally.count
        self._draft.replace(one)
        return self.tally.count - before

    def finish(self) -> bytes:
        path, text = self.resource.logical_path, self._draft.finish()
        data = self.original.edited(text)
        check_size(path, len(data), self._edit_bytes)
        if is_notebook_name(self.resource.name):
            self._features.notebooks.check_still_valid(path, self.original.text, text)
        elif language := checked_language(path, text, len(data)):
            self.to_check = ChangedText(path, language, self.original.text, text)
        return data

    def heading(self) -> str:
        noun = "replacement" if self.tally.count == 1 else "replacements"
        return f"{self.resource.logical_path}: {self.tally.count} {noun}"


def edit(args: Edit, context: ToolContext) -> Result:
    given = _edits_of(args)
    edits = [_text_edit(one, args, context) for one in given]
    notes = []
    if args.glob:
        targets = _targets(args, args.glob, edits, context)
        steps = [_Step(number, file, one) for number, one in enumerate(edits, 1) for file in targets.resources]
        paths, notes = [file.logical_path for file in targets.resources], targets.notes()
    else:
        paths = [one.path or args.path or "" for one in given]

    def attempt() -> Result:
        return _edit(args, steps if args.glob else _steps_by_path(paths, edits, context), notes, context)

    return checked(context, () if args.dry_run else paths, attempt)


def _text_edit(one: OneEdit, args: Edit, context: ToolContext) -> TextEdit:
    context.features.own_text.add(one.new_string)
    is_regex = one.regex or args.regex
    regex = context.features.search.substitution(context, one.old_string, one.new_string) if is_regex else None
    return TextEdit(one.old_string, one.new_string, one.replace_all or args.replace_all, regex, bool(args.glob))


def _steps_by_path(paths: list[str], edits: list[TextEdit], context: ToolContext) -> list[_Step]:
    resources = {path: context.resolve(path) for path in dict.fromkeys(paths)}
    return [_Step(number, resources[path], one) for number, (path, one) in enumerate(zip(paths, edits, strict=True), 1)]


def _targets(args: Edit, glob: str, edits: list[TextEdit], context: ToolContext) -> EditTargets:
    for one in edits:
        check_edit(glob, one)
    targets = EditTargets(context, glob, args.path or "", edits, args.encoding)
    if not targets.resources:
        cause = (
            f"old_string is in none of the {targets.searched} text files that" if targets.searched else "no text file"
        )
        verb = "match" if targets.searched else "matches"
        notes = "".join(f"; {note}" for note in targets.notes())
        raise InvalidInput(f"Nothing was changed: {cause} {verb} {glob}{notes}. Ignored files need their own path.")
    return targets


def _edit(args: Edit, steps: list[_Step], notes: list[str], context: ToolContext) -> Result:
    edits_by_file: dict[str, list[TextEdit]] = {}
    for _, resource, one in steps:
        edits_by_file.setdefault(resource.identity, []).append(one)
    resources = list({id(step.resource): step.resource for step in steps}.values())
    files: dict[str, _EditedFile] = {}
    made: Counter[int] = Counter()
    changes, on_syntax = context.features.changes, []
    with ExitStack() as until_written, changing(changes, context, resources, permanent=args.permanent) as change:
        for number, resource, one in steps:
            context.checkpoint()
            try:
                if resource.identity not in files:
                    content, its_edits = change.content(resource), edits_by_file[resource.identity]
                    files[resource.identity] = _EditedFile(resource, content, args.encoding, its_edits, context)
                made[number] += files[resource.identity].replace(one)
            except InvalidInput as error:
                if args.edits:
                    raise InvalidInput(f"Edit {number} failed, so none was made. {error}") from None
                raise (InvalidInput(f"No file was changed. {error}") if args.glob else error) from None
        if args.glob and (unmatched := [number for number, count in made.items() if not count]):
            raise InvalidInput(f"Edit {unmatched[0]} failed, so none was made: it matches in no file of {args.glob}.")
        changed = [file for file in files.values() if file.tally.count]
        for file in changed:
            data, entry = file.finish(), change.entry(file.resource)
            if entry and not args.dry_run:
                # If someone else changed the file since it was read, one edit does not make the rest of it seen.
                # Nor does a glob, which changes files that the caller has never looked at.
                is_current = context.features.read_tracker.is_current(file.resource, entry.version)
                change.write(file.resource, data, seen=bool(is_current) if args.glob else is_current is not False)
        if to_check := [file.to_check for file in changed if file.to_check]:
            on_syntax = until_written.enter_context(context.features.outlines.checking(context, to_check))
    file_notes = dict.fromkeys(note for file in changed for note in file.tally.notes)
    return _report(changed, args, [*notes, *file_notes, *on_syntax], context)


def _edits_of(args: Edit) -> list[OneEdit]:
    if args.edits and (args.old_string or args.new_string):
        raise InvalidInput("Nothing was changed. Give either edits, or old_string and new_string, not both.")
    if not args.edits and (args.old_string is None or args.new_string is None):
        raise InvalidInput("Nothing was changed. Give path, old_string and new_string, or a list of those in edits.")
    edits = args.edits or [OneEdit(old_string=args.old_string or "", new_string=args.new_string or "")]
    if args.glob and any(one.path for one in edits):
        raise InvalidInput("Nothing was changed. With glob, each edit applies to all the files, and takes no path.")
    if not args.glob and not args.path and not all(one.path for one in edits):
        raise InvalidInput("Nothing was changed: path is required. Give it once, or in each of the edits.")
    return edits


def _report(files: list[_EditedFile], args: Edit, notes: list[str], context: ToolContext) -> Result:
    """Every file's count, and as much of the diffs as the lines that are left allow."""
    left = _GLOB_DIFF_LINES if args.glob and not args.dry_run else DIFF_LINES - len(files)
    lines: list[str] = []
    room = room_for_lines(context.limits) - sum(len(file.heading()) + 1 for file in files)
    for file in files:
        lines.append(file.heading())
        for line in file.tally.diff:
            left, room = left - 1, room - len(line) - 1
            if left < 0 or room < 0:
                break
            lines.append(line)
    shown = Page(context.limits, len(lines), 0).fill(lines).lines
    if args.dry_run:
        notes.append("this was a dry run: nothing was changed")
    if len(shown) < sum(1 + len(file.tally.diff) for file in files):
        count = sum(file.tally.count for file in files)
        notes.append(f"the diff is cut short: {count} replacements in {len(files)} file(s)")
    if any("\\x" in line for line in shown) and any(has_invalid(file.original.text) for file in files):
        notes.append(INVALID_NOTE)
    return Result.of(shown, notes)


TOOL = Tool(
    "edit",
    "Replace exact text, which must occur once unless replace_all is set. Returns a diff. In a notebook, edit cells as "
    "read shows them; add or remove one with its heading line, e.g. --- cell: code ---",
    Edit,
    edit,
)
