"""Reading many files of one root without ever giving out a secret. Worker processes import this, so it stays light."""

import os
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

from moorage.mounts.secrets.files import (
    LARGEST_ISSUED_KEY,
    SecretContent,
    is_secret_content,
    is_secret_file,
    open_unless_secret,
)
from moorage.mounts.secrets.hard_links import secret_names_of
from moorage.mounts.secrets.names import Format, format_of, is_secret_by_name, may_be_secret
from moorage.sources.base import MountSource
from moorage.sources.optional import Disk, Span


class TreeReader:
    """For paths that a `Tree` has listed. Each method raises `SecretContent` for a secret, by its name or content.

    It can be pickled. It knows nothing of policy.allow, so what it refuses is worth asking of the `Tree` itself.
    """

    def __init__(self, source: MountSource, prefix: str, folders: Sequence[str]) -> None:
        """`prefix` makes a path of the source whole, as the rules for secrets need it.

        `folders` are those in which a hard-linked file's other names count.
        """
        self._prefix, self._folders = prefix, folders
        self._read_from(source)

    def _read_from(self, source: MountSource) -> None:
        self._source, self._disk = source, source if isinstance(source, Disk) else None

    def read_small(self, path: str, most: int) -> bytes | None:
        """The content, or None if it is longer than `most`."""
        return self._read_judged(path, most, self._check_name(path))

    def _read_judged(self, path: str, most: int, kind: Format | None) -> bytes | None:
        if self._disk:
            data = self._disk.read_small(path, most, if_hard_linked=self._check_other_names)
        else:
            data = self._source.read_small(path, most)
        if kind and data and is_secret_content(data, kind):
            raise SecretContent
        return data

    def open_read(self, path: str) -> BinaryIO:
        kind, opener = self._check_name(path), partial(self._source.open_read, path)
        if self._disk:
            self._check_other_names(path)
        return open_unless_secret(opener(), [kind], opener) if kind else opener()

    def is_version(self, path: str, version: str) -> bool:
        if self._disk:
            return self._disk.is_version(path, version)
        entry = self._source.stat(path)
        return entry is not None and entry.version == version

    def read_spans(self, path: str, version: str, spans: list[Span]) -> list[tuple[int, bytes]] | None:
        """Each part with its first line's number. None if the file has another version, or can't be read in parts."""
        if not self._disk:
            return None
        kind = self._check_name(path)
        if kind is Format.DATA:
            self._read_judged(path, LARGEST_ISSUED_KEY, kind)  # Refuses a key.
        elif kind and is_secret_file(self._source, path, [kind]):
            raise SecretContent
        return self._disk.read_spans(path, version, spans)

    def _check_other_names(self, path: str, status: os.stat_result | None = None) -> None:
        if secret_names_of(self._prefix + path, self._folders, status):
            raise SecretContent

    def _check_name(self, path: str) -> Format | None:
        """Refuses a secret name. Gives the file's format if its content has to be judged."""
        if not may_be_secret(whole := self._prefix + path):
            return None
        if is_secret_by_name(whole):
            raise SecretContent
        return format_of(whole)
