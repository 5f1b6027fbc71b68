"""Why a search found nothing."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from moorage.mounts.tree import Tree
from moorage.paths import join, name_of, parent_of
from moorage.search.files import FileFinder, Searched
from moorage.search.targets import kind_behind_link
from moorage.search.walk import searchable
from moorage.settings import MB
from moorage.sources.base import Entry

# Ignored folders can be huge, and an empty answer must stay quick.
_MOST_ENTRIES, _MOST_BYTES, _MOST_LINKS = 100, 2 * MB, 20
_SHOWN = 3
_NOT_SEARCHED = "ignored files were not searched; that takes include_ignored=true"

HasMatch = Callable[[Tree, str], bool]


def why_nothing(finder: FileFinder, glob: str | None, has_match: HasMatch | None = None) -> list[str]:
    """Notes for an empty answer. `has_match` tests a file's content; without it, the search was for names."""
    notes = []
    if has_match and not finder.selects_any_file():
        notes.append(f"no file was searched: {glob} selects none" if glob else "there is no file here to search")
    if glob and "{" not in glob and re.search(r"[,;| ]\S*\*", glob):
        notes.append("several globs are written {*.a,*.b}")
    for searched in finder.searched:
        notes += _on_ignored_files(searched, has_match) + _on_links(searched)
    return list(dict.fromkeys(notes))


def _on_ignored_files(searched: Searched, has_match: HasMatch | None) -> list[str]:
    tree, ignored = searched.tree, searched.ignored(_MOST_ENTRIES + 1)
    if not ignored:
        return []
    files = None if tree.is_remote else _files_if_few(tree, ignored)
    if files is None:
        return [_NOT_SEARCHED]
    wanted = list(filter(searched.target.wants, files))
    if has_match and sum(entry.size for path in wanted if (entry := _entry(tree, path))) > _MOST_BYTES:
        return [_NOT_SEARCHED]
    if any(has_match is None or has_match(tree, path) for path in wanted):
        return ["there is a match among the ignored files; pass include_ignored=true"]
    return []


def _files_if_few(tree: Tree, paths: list[str]) -> list[str] | None:
    """The files at and below these paths."""
    if len(paths) > _MOST_ENTRIES:
        return None
    found = [(path, entry.kind) for path in paths if (entry := _entry(tree, path))]
    for path, kind in found:  # It grows meanwhile.
        if kind == "directory":
            with suppress(OSError):
                found += [(join(path, name), inner_kind) for name, inner_kind in searchable(tree.names(path))]
            if len(found) > _MOST_ENTRIES:
                return None
    return [path for path, kind in found if kind == "file"]


def _entry(tree: Tree, path: str) -> Entry | None:
    return tree.entry(parent_of(path), name_of(path))


def _on_links(searched: Searched) -> list[str]:
    target, tree = searched.target, searched.tree
    links = sorted(searched.links(), key=lambda path: (not target.wants(path), path))[:_MOST_LINKS]
    searchable_if_named = (
        path
        for path in links
        if (kind := kind_behind_link(target, path)) and (kind == "directory" or target.wants(path))
    )
    skipped = list(islice(searchable_if_named, _SHOWN + 1))  # Following a link is slow.
    return [f"links are not followed ({_some(tree, skipped)}); name one as path to search it"] if skipped else []


def _some(tree: Tree, paths: list[str]) -> str:
    shown = [tree.logical(path) for path in paths[:_SHOWN]]
    return ", ".join([*shown, "…"] if len(paths) > _SHOWN else shown)
