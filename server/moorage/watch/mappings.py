"""Which files some process can write through a memory mapping.

Such a write makes no event, and a second one to the same page changes no timestamp, so only `/proc` can tell of it.
"""

import errno
import os
import re
import struct
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from ctypes import addressof, create_string_buffer
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from moorage.sources.local import file_id_in, having_file_id

_PROCMAP_QUERY = 0xC0686611
_QUERY = struct.Struct("=QQQ8xQ24xQ8xI4xQ8x")  # Size, flags, address, end, inode, and the name's size and address.
_NEXT_SHARED_WRITABLE_FILE = 0x10 | 0x08 | 0x02 | 0x20
_SLOTS = 1 << 20
_FEW_PIDS = 50
_SECONDS_BETWEEN_LISTINGS = 5  # Too short for the ids to come round again.
_SHARED_WRITABLE_LINE = re.compile(rb" .w.s \S+ \S+ (\d+) +(/.*)")


@dataclass(slots=True)
class _Process:
    pid: int
    has_memory: bool = True
    cpu_time: int | None = None
    page_faults: bytes = b""
    inodes: frozenset[int] = frozenset()


class MappedFiles:
    """The mapped files of one tree."""

    def __init__(self, versions: Mapping[str, str]) -> None:
        """`versions` holds each file of a local tree, and is kept up to date by the caller."""
        self._versions, self._mapped = versions, MappedInodes()
        self._may_be_in_tree = bytearray(_SLOTS)
        """By inode, modulo its length. Other programs map files all the time, and going through the tree is slow."""
        self._inodes: set[int] = set()
        self._paths: set[str] = set()

    def find(self, changed: Collection[str]) -> set[str]:
        """The files that are mapped now, or were at the last call. `changed` are the new ones and new versions."""
        before, versions = self._paths, self._versions
        for version in filter(None, map(versions.get, changed)):
            self._may_be_in_tree[file_id_in(version) % _SLOTS] = True
        inodes = {inode for inode in self._mapped.find() if self._may_be_in_tree[inode % _SLOTS]}
        candidates: Iterable[tuple[str, str]] = versions.items()
        if inodes <= self._inodes:
            candidates = ((path, versions[path]) for path in chain(before, changed) if path in versions)
        self._paths, self._inodes = having_file_id(candidates, inodes) if inodes else set(), inodes
        return before | self._paths


class MappedInodes:
    """Files are known by inode, since a process may use another name: a hard link, or a path in a container."""

    def __init__(self) -> None:
        self._processes: dict[tuple[int, int], _Process] = {}
        self._newest_pid, self._listing_due = 0, 0.0
        self._lock = threading.Lock()

    def find(self) -> set[int]:
        with self._lock:
            return self._find()

    def _find(self) -> set[int]:
        if sys.platform == "linux":
            with suppress(OSError):
                self._list_processes()
        inodes: set[int] = set()
        for process in self._processes.values():
            if not process.has_memory:
                continue
            try:
                # A process that has not run has mapped nothing new. The clock is that of clock_getcpuclockid(3).
                before, process.cpu_time = process.cpu_time, time.clock_gettime_ns(~process.pid << 3 | 2)
                if before != process.cpu_time:
                    _look_at(process)
            except OSError as error:  # It has ended, is another user's, or is a thread of the kernel.
                process.inodes, process.page_faults = frozenset(), b""
                if error.errno == errno.EINVAL:  # No process has this id.
                    process.has_memory = False
                elif isinstance(error, ProcessLookupError):  # It may also have been starting another program.
                    process.has_memory = os.path.exists(f"/proc/{process.pid}/exe")
            if process.inodes:
                inodes |= process.inodes
        return inodes

    def _list_processes(self) -> None:
        before, self._newest_pid = self._newest_pid, int(_read_line("/proc/loadavg").split()[-1])
        if before == self._newest_pid:
            return
        if 0 < self._newest_pid - before < _FEW_PIDS and time.monotonic() < self._listing_due:
            # Ids are given out in turn, so trying the few new ones finds every new process.
            self._processes |= {(pid, 0): _Process(pid) for pid in range(before + 1, self._newest_pid + 1)}
            return
        # A process id may be used again, and its folder then has another inode.
        found = [(int(entry.name), entry.inode()) for entry in os.scandir("/proc") if entry.name.isdigit()]
        self._processes = {(pid, inode): self._processes.get((pid, inode)) or _Process(pid) for pid, inode in found}
        self._listing_due = time.monotonic() + _SECONDS_BETWEEN_LISTINGS


def _look_at(process: _Process) -> None:
    pid = process.pid
    # A new mapping takes a page fault to write to, and their count is much quicker to read than the mappings.
    counts = _read_line(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    before, process.page_faults = process.page_faults, b" ".join(counts[7:10])
    if before == process.page_faults and not process.inodes:
        return
    try:
        mappings = list(_query_mappings(pid))
    except (FileNotFoundError, PermissionError, ProcessLookupError):
        raise
    except OSError:  # Before Linux 6.11 the whole list must be read.
        lines = _SHARED_WRITABLE_LINE.findall(Path(f"/proc/{pid}/maps").read_bytes())
        mappings = [(int(inode), name) for inode, name in lines]
    # Browsers and databases map and drop shared memory all the time, and it is no file of any tree.
    shared_memory = (b"/memfd:", b"/SYSV", b"/dev/zero", b"/dev/dri/", b"/dev/shm/.", b"anon_inode:")
    process.inodes = frozenset(inode for inode, name in mappings if not name.startswith(shared_memory))


def _query_mappings(pid: int) -> Iterator[tuple[int, bytes]]:
    """The inode and name of each shared, writable mapping."""
    from fcntl import ioctl

    descriptor = os.open(f"/proc/{pid}/maps", os.O_RDONLY)
    try:
        name, address = create_string_buffer(4096), 0
        while True:
            query = _QUERY.pack(_QUERY.size, _NEXT_SHARED_WRITABLE_FILE, address, 0, 0, len(name), addressof(name))
            try:
                _, _, _, address, inode, _, _ = _QUERY.unpack(ioctl(descriptor, _PROCMAP_QUERY, query))
            except FileNotFoundError:
                return
            yield inode, name.value
    finally:
        os.close(descriptor)


def _read_line(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
