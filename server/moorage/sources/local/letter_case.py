"""How a path is spelled on a disk that finds it in any letter case."""

import os
import sys
from collections.abc import Callable

from moorage.matching.folding import fold
from moorage.sources.local.nofollow import real_path

as_stored: Callable[[str], str] | None = None
"""Takes a real path with no link in it. None on a system whose disks usually tell letter case apart."""

if sys.platform == "win32":
    as_stored = real_path

elif sys.platform == "darwin":
    import ctypes

    _PATH_MAX = 1024
    _realpath = ctypes.CDLL(None).realpath
    _realpath.restype = ctypes.c_void_p

    def _as_stored_on_macos(path: str) -> str:
        """Unlike Python's `realpath`, the system's asks the disk for each name."""
        stored = ctypes.create_string_buffer(_PATH_MAX)
        found = os.fsdecode(stored.value) if _realpath(os.fsencode(path), stored) else path
        return found if fold(found) == fold(path) else path  # A file with hard links may answer with another name.

    as_stored = _as_stored_on_macos
