"""What the helper process is asked to run."""

import faulthandler
import signal
import sys
from pkgutil import resolve_name
from typing import Any

from moorage.state.workers import cap_memory

_MEMORY_BYTES = 2 * 1024**3


if sys.platform == "win32":

    def _exit_in(seconds: float) -> None:
        """0 calls it off."""
        if seconds:
            faulthandler.dump_traceback_later(seconds, exit=True)
        else:
            faulthandler.cancel_dump_traceback_later()

else:

    def _exit_in(seconds: float) -> None:
        """faulthandler would start a thread each time, which costs more than most checks do."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # The server's parent may have had it ignored.
        signal.setitimer(signal.ITIMER_REAL, seconds)


def run_confined(name: str, seconds: float, arguments: tuple[object, ...]) -> Any:
    """`name` is module:function within this package, so that the server never has to import a grammar."""
    cap_memory(_MEMORY_BYTES)
    # The server stops a task that is overdue. Should the server be killed first, this ends a parser that is stuck.
    _exit_in(seconds + 5)
    try:
        return resolve_name(f"moorage.outline.{name}")(*arguments)
    finally:
        _exit_in(0)
