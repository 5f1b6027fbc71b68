from contextlib import ExitStack
from functools import partial

from pydantic import Field

from moorage.changes.changes import conflicts_as_races
from moorage.changes.edits import changing
from moorage.documents.kinds import is_notebook_name
from moorage.errors import Conflict, InvalidInput
from moorage.outline.changed import ChangedText, checked_language
from moorage.text.document import TextFile, check_size, sample_of
from moorage.tools._arguments import Arguments, Encoding, Permanent
from moorage.tools._checked import checked
from moorage.tools._text_only import require_text
from moorage.tools.base import Result, Tool, ToolContext


class Write(Arguments):
    path: str
    content: str
    append: bool = False
    overwrite: bool = Field(False, description="Replace a file that you have not read as it is now")
    encoding: Encoding = None
    permanent: Permanent = False


def write(args: Write, context: ToolContext) -> Result:
    context.features.own_text.add(args.content)
    return checked(context, [args.path], lambda: _write(args, context))


def _write(args: Write, context: ToolContext) -> Result:
    resource = context.resolve(args.path)
    path = resource.logical_path
    if args.path.endswith("/"):
        raise InvalidInput(f"{path}/ names a folder. Write a file in it: its folders are made with it.")
    changes, notes = context.features.changes, []
    with ExitStack() as until_written, changing(changes, context, [resource], permanent=args.permanent) as change:
        entry = change.entry(resource)
        with conflicts_as_races():
            sample = sample_of(resource.open_read(), whole=not args.content.isascii()) if entry else b""
        require_text(resource, sample, args.encoding)
        known = entry is None or context.features.read_tracker.is_current(resource, entry.version)
        if not (known or args.append or args.overwrite):
            state = "exists and you have not read it" if known is None else "has changed since you last read it"
            raise Conflict(f"{path} was not changed: it {state}. Read it first, or pass overwrite=true.")
        old = TextFile(path, sample, args.encoding)
        old.check_addition(args.content)
        if entry and not args.append and (stored := context.features.found_stored_secrets):
            stored.refuse_saving_markers(path, partial(change.content, resource), args.content)
        content = old.with_own_line_ends(args.content)
        if args.append and entry and entry.size:
            data = old.encode(content)
        else:
            data = old.codec.bom + old.encode(content.removeprefix("\ufeff") if old.codec.bom else content)
        check_size(path, len(data), context.limits.edit_bytes)
        if args.append and entry and entry.size and is_notebook_name(resource.name):
            before = TextFile(path, change.content(resource), args.encoding).text
            context.features.notebooks.check_still_valid(path, before, before + content)
        size = entry.size + len(data) if entry and args.append else max(len(data), entry.size if entry else 0)
        if entry and size <= context.limits.edit_bytes and (language := checked_language(path, old.text, size)):
            before = TextFile(path, change.content(resource), args.encoding).text
            after = before + content if args.append else content.removeprefix("\ufeff")
            to_check = [ChangedText(path, language, before, after)]
            notes = until_written.enter_context(context.features.outlines.checking(context, to_check))
        change.write(resource, data, append=args.append, seen=bool(known) or not args.append)
    verb = "Created" if entry is None else "Appended to" if args.append else "Replaced"
    return Result.of([f"{verb} {path} ({len(data)} bytes)"], notes)


TOOL = Tool(
    "write",
    "Create a file, with its folders, or replace one that you have read. Keeps its encoding and line ends.",
    Write,
    write,
)
