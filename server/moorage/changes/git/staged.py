"""Whether git holds a file's very content, going by the index."""

import hashlib

from moorage.ignores.host_files import HostFiles
from moorage.ignores.repository import git_folder_of
from moorage.ignores.tracked import LARGEST_INDEX
from moorage.paths import ancestors


class StagedContent:
    """It reads each index once, so it is for one look at a folder."""

    def __init__(self) -> None:
        self._files = HostFiles()
        self._indexes: dict[str, bytes] = {}

    def has(self, real_path: str, content: bytes) -> bool:
        """An index holds its objects' ids as they are, and none can be there by chance."""
        blob, index = b"blob %d\0%s" % (len(content), content), self._index_for(real_path)
        return any(hashlib.new(kind, blob, usedforsecurity=False).digest() in index for kind in ("sha1", "sha256"))

    def _index_for(self, real_path: str) -> bytes:
        top = next((folder for folder in ancestors(real_path)[::-1] if self._files.exists(f"{folder}/.git")), None)
        if top is None:
            return b""
        if top not in self._indexes:
            self._indexes[top] = self._files.read(f"{git_folder_of(top, self._files)}/index", LARGEST_INDEX)
        return self._indexes[top]
