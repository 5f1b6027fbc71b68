"""The files below a folder, in ripgrep's path order. A walk never follows a link or enters `.git`."""

from collections.abc import Callable, Iterator

from moorage.ignores.rules import GIT, Ignores
from moorage.mounts.tree import Item, Tree
from moorage.search.candidates import File
from moorage.search.skipped import UNREADABLE, PassedOver, Skipped
from moorage.sources.base import Kind


def order(path: str) -> bytes:
    """A sort key for path order: name by name, each by its bytes."""
    return path.replace("/", "\0").encode("utf-8", "surrogateescape")


def merged(many: Iterator[File], few: list[File]) -> Iterator[File]:
    """Both are in path order, and so is the result."""
    waiting = [(order(candidate[0]), candidate) for candidate in reversed(few)]
    for candidate in many:
        while waiting and waiting[-1][0] < order(candidate[0]):
            yield waiting.pop()[1]
        yield candidate
    yield from (candidate for _, candidate in reversed(waiting))


def searchable(items: list[Item]) -> list[Item]:
    """Files, folders and links."""
    return [item for item in items if item[1] in ("file", "directory", "link") and item[0] != GIT]


def walk(
    tree: Tree,
    skipped: Skipped,
    checkpoint: Callable[[], None],
    *,
    include_ignored: bool,
    passed_over: PassedOver | None = None,
    lists_link: Callable[[str], bool] = lambda _: False,
) -> Iterator[str]:
    """The links that are not listed, and what is ignored, are added to `passed_over`."""
    passed_over = passed_over or PassedOver()

    def enter(folder: str, inherited: Ignores | None) -> None:
        checkpoint()
        try:
            listed = tree.names(folder)
        except OSError:
            skipped[UNREADABLE] += 1
            return
        prefix, items = f"{folder}/" if folder else "", searchable(listed)
        ignores = inherited and inherited.entering(tree, folder, listed, is_named=folder == tree.base)
        kept = ignores.keep(folder, items) if ignores else items
        if len(kept) < len(items):
            passed_over.ignored += [prefix + name for name, _ in sorted(set(items).difference(kept))]
        if not all([name.isascii() for name, _ in kept]):  # noqa: C419
            kept.sort(key=lambda item: order(item[0]))
        stack.append((prefix, iter(kept), ignores))

    stack: list[tuple[str, Iterator[tuple[str, Kind]], Ignores | None]] = []
    enter(tree.base, None if include_ignored else Ignores.above(tree, tree.base))
    while stack:
        prefix, items, ignores = stack[-1]
        for name, kind in items:
            if kind == "directory":
                enter(prefix + name, ignores)
                break
            if kind == "file" or lists_link(prefix + name):
                yield prefix + name
            else:
                passed_over.links.append(prefix + name)
        else:
            stack.pop()
