"""The files that an edit with a glob changes."""

from collections.abc import Iterator, Sequence

from moorage.changes.naming import first_few
from moorage.documents.kinds import text_form
from moorage.errors import Denied, InvalidInput, NotFound
from moorage.mounts.resource import ResolvedResource
from moorage.text.codec import HEAD_BYTES
from moorage.text.document import TextFile
from moorage.text.replace import TextEdit, has_match
from moorage.tools.base import ToolContext


class EditTargets:
    """Those of the glob's text files in which one of the edits matches."""

    def __init__(
        self, context: ToolContext, glob: str, path: str, edits: Sequence[TextEdit], encoding: str | None
    ) -> None:
        self._context, self._edits, self._encoding = context, edits, encoding
        self._passed_over: dict[str, list[str]] = {}
        self.searched = 0
        self._finder = context.features.search.glob(context, glob, path, include_ignored=False)
        # A file that the glob reaches by two names is edited once.
        self.resources = list({resource.identity: resource for resource in self._matching()}.values())

    def notes(self) -> list[str]:
        notes = self._finder.all_notes()
        for reason, paths in self._passed_over.items():
            notes.append(f"left as they are, {reason}: {first_few(paths)}")
        return notes

    def _matching(self) -> Iterator[ResolvedResource]:
        paths: list[str] = []
        for files in self._finder.by_target():
            paths += map(files.tree.logical, files.paths)
            if files.remote and files.remote.stopped_at is not None:
                raise InvalidInput(
                    "Nothing was changed: the remote folder is too large to list in one call. Narrow path."
                )
        for number, path in enumerate(paths):
            self._context.checkpoint(number, len(paths), "files searched")
            try:
                resource = self._context.resolve(path)
                text = self._text_of(resource)
            except NotFound:
                continue
            except Denied:
                self._pass_over(path, "since they may not be read")
                continue
            if text is not None:
                self.searched += 1
                if any(has_match(path, text, edit) for edit in self._edits):
                    yield resource

    def _text_of(self, resource: ResolvedResource) -> str | None:
        path = resource.logical_path
        entry, file = resource.open_with_entry()
        with file:
            head = file.read(HEAD_BYTES)
            kind = text_form(resource.name, head, self._encoding)
            if kind == "notebook":
                self._pass_over(path, "since a notebook is edited only by its path")
            elif kind is None and entry.size > self._context.limits.edit_bytes:
                self._pass_over(path, "being larger than limits.edit_bytes")
            elif kind is None:
                return TextFile(path, head + file.read(), self._encoding).text
        return None

    def _pass_over(self, path: str, reason: str) -> None:
        self._passed_over.setdefault(reason, []).append(path)
