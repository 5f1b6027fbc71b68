"""A resolved path: its names, the paths around it, and what the policy says of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Self

from moorage.errors import Denied
from moorage.mounts.guard import SECRET_REFUSAL, Guard, Refusal
from moorage.mounts.mount import WORKSPACE, Mount
from moorage.mounts.policy import Level
from moorage.mounts.real_paths import lies_in
from moorage.mounts.roots import Place, Root
from moorage.mounts.secrets.files import is_secret_content, is_secret_file
from moorage.mounts.secrets.names import Format, is_installed
from moorage.paths import join, name_of, parent_of
from moorage.sources.base import MountSource


class ResolvedPath:
    def __init__(self, resolve: Callable[[Root, str], Self], guard: Guard, requested: Place, resolved: Place) -> None:
        self._resolve: Callable[[Root, str], Self] = resolve
        self._guard = guard
        self.requested = requested
        self.resolved = resolved
        """Where the content is: another place than `requested` if the path goes through a link."""
        self._ends = (resolved,) if requested is resolved else (resolved, requested)
        self.logical_path = requested.root.logical(requested.path)
        self.source: MountSource = resolved.root.source
        self.source_path = resolved.path
        self.identity = f"{self.source.location.rstrip('/')}/{self.source_path}"
        """The same for every spelling of this file, in every process. Not for showing: it may be a real path."""
        self._unreadable = guard.read_refusal(*resolved)
        if requested is not resolved and (refusal := guard.read_refusal(*requested)):
            self._unreadable = max(refusal, self._unreadable or refusal)
        self._was_secret_content: bool | None = None
        if self._unreadable and self._unreadable.level is Level.DENIED:
            raise self._denial(self._unreadable)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.logical_path!r})"

    @property
    def alias(self) -> str | None:
        """None in a folder that was registered by its path."""
        label = self.requested.root.label
        if label.startswith("@"):
            return label.partition("/")[0]
        return None if os.path.isabs(label) else WORKSPACE

    @property
    def mount(self) -> Mount | None:
        return self.requested.root.mount

    @property
    def local_path(self) -> Path | None:
        return self.source.local_path(self.source_path)

    @property
    def name(self) -> str:
        return name_of(self.requested.path)

    @property
    def is_secret(self) -> bool:
        """By any of its names, or by what it holds now."""
        return self._unreadable is not None or self._has_secret_content() or self.is_hard_link_to_secret

    @property
    def is_hard_link_to_secret(self) -> bool:
        return self._guard.is_hard_link_to_secret(*self.resolved)

    def has_hard_link_to_secret_at(self, path: str) -> bool:
        """For a relative path. It is quicker than asking `below(path)`."""
        return self._guard.is_hard_link_to_secret(self.resolved.root, join(self.resolved.path, path))

    def _formats(self) -> list[Format]:
        return [kind for root, path in self._ends if (kind := self._guard.judged_as(root, path))]

    def _has_secret_content(self) -> bool:
        # One call asks several times, and across a network each would cost a request. Opening always looks again.
        if self._was_secret_content is None or not self.source.remote:
            formats = self._formats()
            self._was_secret_content = bool(formats) and is_secret_file(self.source, self.source_path, formats)
        return self._was_secret_content

    def protects_like(self, secret: ResolvedPath) -> bool:
        """Whether that secret would be one here for the same reason, and not only by the name of a link to here."""
        is_named_secret = self._guard.read_refusal(*self.resolved) is not None
        if secret._unreadable:
            return is_named_secret
        if is_installed(self.resolved.path) and not is_installed(secret.resolved.path):
            return False  # Commands can read the keys that come with a package.
        return not is_named_secret and self._guard.judged_as(*self.resolved) in secret._formats()

    @property
    def holds_secrets(self) -> bool:
        """Whether, as a folder, all that it holds is secret."""
        return any(self._guard.read_refusal(root, path, is_directory=True) for root, path in self._ends)

    def below(self, path: str) -> Self:
        """`child` for a path from a listing: a link stands for itself, and a name is never taken for an archive."""
        if not path:
            return self
        requested = resolved = Place(self.resolved.root, join(self.resolved.path, path))
        if self.requested is not self.resolved:
            requested = Place(self.requested.root, join(self.requested.path, path))
        return type(self)(self._resolve, self._guard, requested, resolved)

    def possibly_refused(self, paths: Collection[str]) -> set[str]:
        """Of relative paths, "" and those of which the policy may say something other than it says of this one."""
        below = [path for path in paths if path]
        return {""}.union(*(self._guard.possibly_refused(root, path, below) for root, path in self._ends if below))

    def root_within(self) -> str | None:
        """The label of a root that this is or holds."""
        root, path = self.resolved
        if not path:
            return root.label
        if not root.is_local:
            return None
        return next((other.label for at, other in self._guard.local if lies_in(at, [f"{root.folder}/{path}"])), None)

    def child(self, path: str) -> Self:
        """The resource at a relative path below this one, spelled as the source spells it."""
        root = self.requested.root
        return self._resolve(root, join(self.requested.path, root.source.normalize(path)))

    def parent(self) -> Self:
        return self._resolve(self.requested.root, parent_of(self.requested.path))

    def require_readable(self) -> None:
        if self.is_secret:
            raise self._denial(self._unreadable or SECRET_REFUSAL)

    def require_readable_with(self, content: bytes) -> None:
        """For what the file held at another time, which may have been a secret though it is none now."""
        if any(is_secret_content(content, kind) for kind in self._formats()):
            raise self._denial(SECRET_REFUSAL)

    def require_writeable(self, *, exists: bool, is_directory: bool = False) -> None:
        """Refuse unless this path may be created or, if it `exists`, changed."""
        self.require_writeable_by_name(exists=exists, is_directory=is_directory)
        if exists and not is_directory and (self._has_secret_content() or self.is_hard_link_to_secret):
            raise self._denial(SECRET_REFUSAL)

    def require_writeable_by_name(self, *, exists: bool, is_directory: bool = False) -> None:
        """Enough for undo, which replaces only what the session itself wrote, even if that was a token."""
        for root, path in self._ends:
            if refusal := self._guard.write_refusal(root, path, is_directory=is_directory):
                raise self._denial(refusal)
            if exists and (refusal := self._guard.read_refusal(root, path, is_directory=is_directory)):
                raise self._denial(refusal)

    def outermost_file(self) -> Self:
        """The archive that this lies in, or else itself."""
        archive = self.resolved.root.archive
        return type(self)(self._resolve, self._guard, *archive).outermost_file() if archive else self

    def require_listable(self) -> None:
        for root, path in self._ends:
            refusal = self._guard.read_refusal(root, path, is_directory=True)
            if refusal and refusal.level is Level.DENIED:
                raise self._denial(refusal)

    def _denial(self, refusal: Refusal) -> Denied:
        return Denied(f"{self.logical_path} {refusal.reason}")
