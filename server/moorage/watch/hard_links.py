"""Notices a write to a file through a name that it was given outside its tree, of which no folder's watch tells.

That takes a watch on each file. fanotify is the first choice: its quota is not the one that editors live on, and the
kernel can leave out the writes that came through the tree's own folders. Where it can't be had (before Linux 6.0, in
most containers), a small tree gets inotify watches, and a large one is checked in the background.
"""

import ctypes
import io
import os
import threading
import time
from collections.abc import Container, Iterable, Mapping
from ctypes import c_char_p, c_int, c_uint, c_uint64
from errno import ENOSPC

from moorage.paths import parent_of
from moorage.sources.local import version_of
from moorage.watch.inotify import Subscription

_CLOEXEC_NONBLOCK_REPORT_FID = 0x1 | 0x2 | 0x200
_MARK_FILE = 0x1 | 0x4  # ADD, DONT_FOLLOW
_IGNORE_FOLDER = _MARK_FILE | 0x400 | 0x40  # IGNORE, IGNORED_SURV_MODIFY
_WRITES, _ON_CHILD = 0x2 | 0x8, 0x8000000
_AT_FDCWD = -100
_REST_PER_SECOND_OF_WORK = 100


def outdated_paths(root: str, paths: Iterable[str], versions: Mapping[str, str]) -> list[str]:
    """Those that are no longer the version on record. This is several times quicker than listing their folders."""
    found = []
    for path in paths:
        try:
            if version_of(os.lstat(f"{root}/{path}")) != versions.get(path):
                found.append(path)
        except OSError:
            continue  # Its folder's watch tells of that.
    return found


class HardLinkWatch:
    def __init__(self, events: Subscription, versions: Mapping[str, str]) -> None:
        """The caller keeps `versions` up to date."""
        self._events, self._versions = events, versions
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._libc.fanotify_mark.argtypes = [c_int, c_uint, c_uint64, c_int, c_char_p]
        self._fanotify = self._start_fanotify()
        self._unwatched: list[str] = []
        self._sweeper: threading.Thread | None = None
        self._closed = threading.Event()

    def follow(self, paths: Iterable[str]) -> None:
        """Take in files that were made, replaced or removed. The work is left for the next `changed`."""
        self._unwatched += paths

    def changed(self, linked: Container[str]) -> list[str]:
        """Files that are no longer the version on record. Those known to be `linked` are the caller's to check."""
        if self._fanotify and self._fanotify.read(4096):
            # The event names no path. Starting anew also lets go of the files that have left the tree.
            self._fanotify.close()
            self._fanotify, self._unwatched = self._start_fanotify(), list(self._versions)
            return self._outdated(self._unwatched)
        paths, self._unwatched = [path for path in self._unwatched if path not in linked], []
        if paths and not self._watch(paths) and not self._sweeper:
            self._sweeper = threading.Thread(target=self._sweep, name="moorage-sweep", daemon=True)
            self._sweeper.start()
        return self._outdated(paths)  # They may have been written to before they were watched.

    def close(self) -> None:
        self._closed.set()
        if self._fanotify:
            self._fanotify.close()

    def _start_fanotify(self) -> io.FileIO | None:
        descriptor = self._libc.fanotify_init(_CLOEXEC_NONBLOCK_REPORT_FID, os.O_RDONLY)
        if descriptor < 0:
            return None
        fanotify = io.FileIO(descriptor)
        if self._mark(descriptor, "", _IGNORE_FOLDER, _WRITES | _ON_CHILD):  # Not every kernel and file system can.
            fanotify.close()
            return None
        return fanotify

    def _mark(self, descriptor: int, path: str, flags: int, mask: int) -> int:
        """Gives the error number, or 0."""
        real = os.fsencode(f"{self._events.root}/{path}")
        return ctypes.get_errno() if self._libc.fanotify_mark(descriptor, flags, mask, _AT_FDCWD, real) else 0

    def _watch(self, paths: list[str]) -> bool:
        """Says whether there was room for all of them."""
        if not self._fanotify:
            return self._events.has_room_for(len(self._versions)) and all(map(self._events.watch_file, paths))
        descriptor = self._fanotify.fileno()
        files = [path for path in paths if path in self._versions]
        for folder in set(map(parent_of, files)):
            if self._mark(descriptor, folder, _IGNORE_FOLDER, _WRITES | _ON_CHILD) == ENOSPC:
                return False
        return all(self._mark(descriptor, path, _MARK_FILE, _WRITES) != ENOSPC for path in files)

    def _outdated(self, paths: list[str]) -> list[str]:
        return outdated_paths(self._events.root, paths, self._versions)

    def _sweep(self) -> None:
        rest = 1.0
        while not self._closed.wait(rest):
            started = time.thread_time()
            self._events.report(self._outdated(list(self._versions)))
            rest = max(1.0, (time.thread_time() - started) * _REST_PER_SECOND_OF_WORK)
