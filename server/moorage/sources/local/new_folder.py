"""A new folder that is filled under a temporary name. Nobody sees its files yet, so they need no such names."""

import ctypes
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

from moorage.paths import join, parent_of
from moorage.sources.local import new_files
from moorage.sources.local.nofollow import Folder
from moorage.sources.local.writes import temporary_name
from moorage.sources.optional import CreatedFiles, Disk, NewFile, NewFolder

_SYNC_SECONDS = 0.1


class LocalNewFolder(NewFolder):
    def __init__(self, source: Disk, path: str) -> None:
        holder = parent_of(path)
        while holder and not source.exists(holder):
            holder = parent_of(holder)
        self._source, self._path, self._temporary = source, path, join(holder, temporary_name())
        self._is_filled = threading.Event()
        if sys.platform == "linux":
            threading.Thread(target=self._sync_meanwhile, args=[holder], daemon=True).start()

    def add_folder(self, path: str, mode: int | None) -> None:
        self._source.make_directory(join(self._temporary, path), mode)

    def add_link(self, path: str, target: str) -> None:
        self._source.make_link(join(self._temporary, path), target)

    def add_files(self, files: Iterable[NewFile], count: int) -> CreatedFiles:
        create = new_files.create_files_with_helper if count >= new_files.WORTH_A_HELPER else new_files.create_files
        return create(self._real(self._temporary), files)

    def put_in_place(self) -> None:
        self._is_filled.set()
        self._source.move(self._temporary, self._path)

    def close(self) -> None:
        self._is_filled.set()
        with suppress(OSError):  # It has been put in place.
            self._source.delete(self._temporary, recursive=True)

    def _sync_meanwhile(self, holder: str) -> None:
        """Keep this one disk at work, so that the caller's sync at the end has little left to wait for."""
        with suppress(OSError), Folder(self._real(holder), to_list=True) as folder:
            while not self._is_filled.wait(_SYNC_SECONDS):
                ctypes.CDLL(None).syncfs(folder.fd)

    def _real(self, path: str) -> str:
        return f"{self._source.folder.rstrip('/')}/{path}" if path else self._source.folder
