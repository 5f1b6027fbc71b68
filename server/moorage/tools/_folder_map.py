"""A folder's files with the names that each defines, in as much detail as the limit on output allows."""

import time
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from moorage.errors import Cancelled, Denied, MoorageError
from moorage.outline.definitions import Definition, Outline
from moorage.outline.languages import has_outline
from moorage.paths import name_of, parent_of
from moorage.tools._numbered import Window
from moorage.tools._page import Page, room_for_lines
from moorage.tools._shares import fair_share
from moorage.tools.base import Result, ToolContext

_CHARS_WITH_MEMBERS = 6000
"""A map that stays this short names the members of classes too."""


class _MappedFile(NamedTuple):
    path: str
    depth: int
    """How many folders lie between it and the one that is mapped."""


def folder_map(context: ToolContext, path: str, window: Window) -> Result:
    finder = context.features.search.glob(context, "*", path, include_ignored=False)
    files = [
        _MappedFile(found.tree.logical(name), name.removeprefix(found.tree.base).lstrip("/").count("/"))
        for found in finder.by_target()
        for name in found.paths
    ]
    notes, room = finder.all_notes(), room_for_lines(context.limits)
    entries = _entries_that_fit(files, room // 2)
    if any(entries.values()):
        notes.append("deeper folders are only counted; map one of them for its files")
    room -= sum(len(line) + 1 for line in _lines(entries, {}))
    outlines = _outlines(context, [name for name in entries if has_outline(name)], notes) if room > 0 else {}
    summaries = {name: _summary(outline, with_members=True) for name, outline in outlines.items()}
    if sum(map(len, summaries.values())) > min(room, _CHARS_WITH_MEMBERS):
        summaries = {name: _summary(outline, with_members=False) for name, outline in outlines.items()}
    share = fair_share([len(summary) for summary in summaries.values()], room)
    lines = _lines(entries, {name: _shortened(summary, share) for name, summary in summaries.items()})
    page = Page(context.limits, window.limit, max(window.offset, 1) - 1, counts_from=1).fill(lines)
    return page.result("the folder has no files that a search would look at; ls shows all that is in it", notes)


def _entries_that_fit(files: list[_MappedFile], room: int) -> dict[str, int]:
    """Files down to the greatest depth that fits, each with 0, and deeper folders with their number of files."""
    best: dict[str, int] = {}
    for depth in range(max((file.depth for file in files), default=0) + 1):
        entries = dict.fromkeys((file.path for file in files if file.depth <= depth), 0)
        entries |= Counter(file.path.rsplit("/", file.depth - depth)[0] for file in files if file.depth > depth)
        if best and sum(len(line) + 1 for line in _lines(entries, {})) > room:
            break
        best = entries
    return best


def _outlines(context: ToolContext, paths: list[str], notes: list[str]) -> dict[str, Outline]:
    deadline = time.monotonic() + context.limits.outline_seconds
    outlines = {}
    withheld = set()
    for number, path in enumerate(paths):
        context.checkpoint(number, len(paths), "files outlined")
        if time.monotonic() > deadline:
            break
        try:
            outlines[path] = context.features.outlines.of(context, context.resolve(path)).outline
        except Cancelled:
            raise
        except Denied:
            withheld.add(path)
        except MoorageError:
            continue
    if withheld:
        notes.append(f"{len(withheld)} file(s), such as {min(withheld)}, may not be read, so they have no outline")
    if missed := [path for path in paths if path not in outlines and path not in withheld]:
        notes.append(f"{len(missed)} file(s), such as {missed[0]}, were too large, slow or unreadable to outline")
    return outlines


def _lines(entries: dict[str, int], summaries: dict[str, str]) -> list[str]:
    lines = []
    for folder, paths in groupby(sorted(entries, key=lambda path: parent_of(path).split("/")), key=parent_of):
        if folder:
            lines.append(f"{folder}/")
        indent = " " if folder else ""
        for path in paths:
            rest = f"/ ({entries[path]} files)" if entries[path] else summaries.get(path, "")
            lines.append(f"{indent}{name_of(path)}{rest}")
    return lines


def _summary(outline: Outline, *, with_members: bool) -> str:
    """Such as ` (120 lines): Box{size, area}, main`. Namespaces are looked through."""
    members: dict[str, dict[str, None]] = {}
    top: Definition | None = None
    for one in outline.listed():
        if top is None or one.depth <= top.depth or top.kind == "namespace":
            top = one
            if one.kind != "namespace":
                members.setdefault(one.names[-1], {})
        elif with_members and one.depth == top.depth + 1 and top.kind != "function":
            members[top.names[-1]][one.names[-1]] = None
    # Private names go last, since a summary that is too long loses its end.
    names = sorted(members, key=lambda name: name.startswith("_"))
    listed = ", ".join(f"{name}{{{', '.join(members[name])}}}" if members[name] else name for name in names)
    size = " (1 line)" if outline.lines == 1 else f" ({outline.lines} lines)"
    return f"{size}: {listed}" if listed else size


def _shortened(summary: str, most: int) -> str:
    if len(summary) <= most:
        return summary
    kept = summary[: max(most - 1, 0)]
    end = max(kept.rfind(", "), kept.find(": "))
    return f"{kept[: end + 2]}…" if end >= 0 else ""
