"""Giving memory back to the system after a large piece of work."""

import ctypes
import sys


def release_free_memory() -> None:
    """glibc keeps what each thread has freed, for that thread alone. Other C libraries have no such call."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
