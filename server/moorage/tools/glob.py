from collections.abc import Generator
from contextlib import closing
from typing import Literal

from pydantic import Field

from moorage.mounts.tree import Tree
from moorage.paths import name_of, parent_of
from moorage.search.causes import why_nothing
from moorage.tools._arguments import HEAD_LIMIT, Arguments, GlobText, Limit, Offset
from moorage.tools._page import Page
from moorage.tools.base import Result, Tool, ToolContext


class Glob(Arguments):
    other_names = (HEAD_LIMIT,)

    pattern: GlobText = Field(min_length=1, description="*.py at any depth, src/**/*.{ts,tsx}, @docs/**/*.md")
    path: str = ""
    limit: Limit = 200
    offset: Offset = 0
    sort: Literal["path", "modified"] = Field("path", description="modified: newest first")
    include_ignored: bool = False


def glob(args: Glob, context: ToolContext) -> Result:
    finder = context.features.search.glob(
        context, args.pattern, args.path, include_ignored=args.include_ignored, links=True
    )

    def matches() -> Generator[tuple[Tree, str], None, None]:
        for files in finder.by_target():
            yield from ((files.tree, path) for path in files.paths)

    with closing(matches()) as in_path_order:
        found = in_path_order if args.sort == "path" else sorted(in_path_order, key=_age)
        page = Page(context.limits, args.limit, args.offset).fill(tree.logical(path) for tree, path in found)
    causes = why_nothing(finder, args.pattern) if page.has_no_results else []
    return page.result("no file matches", causes + finder.all_notes())


def _age(match: tuple[Tree, str]) -> float:
    tree, path = match
    entry = tree.entry(parent_of(path), name_of(path))
    return -entry.time if entry else 0


TOOL = Tool("glob", "Find files by name. Skips .git and what git ignores.", Glob, glob, read_only=True)
