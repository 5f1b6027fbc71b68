"""The times at which none of a command's processes ran. What changed then was someone else's work.

Linux tells only root which process wrote a file: to other users, fanotify gives no process id and no marks on a mount.
A seccomp supervisor could see each write, but doubles the time of `rm -r`. Processor time is free to read, and a
process can't change a file without using some.
"""

import os
import sys
import time
from contextlib import suppress

# The kernel adds up processor time, and advances the clock that stamps files, only at each tick.
_MARGIN_NS = 50_000_000


class Pauses:
    def __init__(self, top_pid: int) -> None:
        """All of the command's processes must stay below that one, as they do in a PID namespace."""
        self._top_pid = top_pid
        self._used: dict[int, int | None] = {}
        self._ends: dict[int, int] = {}
        """By its start, the end of each pause."""
        self._start_ns: int | None = None

    def so_far(self) -> list[range]:
        """In nanoseconds since the epoch."""
        return [range(start, end) for start, end in self._ends.copy().items()]

    def look(self) -> None:
        """Call this often. A pause is known only from one look to another."""
        now_ns, used = time.time_ns(), _processor_times(list(self._used))
        if used == self._used and self._start_ns is None:
            used = _processor_times(_with_descendants(self._top_pid))  # A process that is not yet known may be busy.
        if used != self._used or len(used) < 2:  # Not every kernel lists a process's children.
            self._used, self._start_ns = used, None
        elif self._start_ns is None:
            self._start_ns = now_ns
        else:
            self._ends[self._start_ns] = now_ns - _MARGIN_NS


def _with_descendants(top_pid: int) -> list[int]:
    pids = [top_pid]
    for pid in pids:
        with suppress(OSError):  # It has just ended, which the next look will notice.
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/children", "rb") as children:
                    pids.extend(map(int, children.read().split()))
    return pids


def _processor_times(pids: list[int]) -> dict[int, int | None]:
    """Of all the threads of each process. None for one that has ended."""
    if sys.platform != "linux":
        raise NotImplementedError
    times: dict[int, int | None] = dict.fromkeys(pids)
    for pid in pids:
        with suppress(OSError):
            times[pid] = time.clock_gettime_ns(~pid << 3 | 2)  # The id that clock_getcpuclockid(3) would give.
    return times
