"""Helper processes, which put the other cores to work. Each ends when its parent does, however that ends.

`multiprocessing` would run the caller's main module again in each, which a library must not do.
"""

import gc
import os
import pickle
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from moorage.errors import MoorageError, Unavailable
from moorage.state.standard_streams import take_standard_streams

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
R = TypeVar("R")
# Isolated, so that a module in the user's project is never imported in place of one of ours.
_START = "import sys; sys.path[:]=sys.argv[2:]; from moorage.state.workers import serve; serve()"
_COUNT = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4)
_TASKS_AHEAD = 12 * _COUNT  # Results come in order, so with few, one slow task leaves the other workers idle.


def in_order(futures: "Iterable[Future[R]]", ahead: int) -> Iterator[R]:
    """Their results. The futures are made as they are taken, only `ahead` in front of a reader who may stop early."""
    running: deque[Future[R]] = deque()
    try:
        for future in futures:
            running.append(future)
            while running and (len(running) > ahead or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


class WorkerDied(Exception):
    """The process ended, or the function raised something other than a `MoorageError`."""


class Worker:
    """One process, for one caller at a time. Functions, items and results are pickled."""

    def __init__(self, *, background: bool = False) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        flags = "-ISB" if sys.dont_write_bytecode else "-IS"  # Isolation also hides PYTHONDONTWRITEBYTECODE.
        # The project may be on the path only as the current folder. If Moorage itself lies there, it comes last.
        paths = [path for path in sys.path if os.path.isabs(path) and path != os.getcwd()]
        paths.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
        command = [sys.executable, flags, "-c", _START, "background" if background else "foreground", *paths]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def widen_input(self) -> None:
        """Let `send` pass on a megabyte without waiting for the process to read it."""
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # This user's pipes are at their limit.
                fcntl.fcntl(self._input, fcntl.F_SETPIPE_SZ, 1 << 20)

    def call(self, function: Callable[[T], R], item: T) -> R:
        self.send(function, item)
        return cast(R, self.receive())

    def send(self, function: Callable[[T], object], item: T) -> None:
        with suppress(OSError, ValueError):  # If the process has ended, `receive` says so.
            self._input.write(pickle.dumps((function, item)))
            self._input.flush()

    def receive(self) -> Any:
        try:
            refusal, result = pickle.load(self._output)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()
            raise WorkerDied from None
        if refusal:
            raise Unavailable(refusal)
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


class Workers:
    """A worker for each core, unless a `count` is given."""

    def __init__(self, *, background: bool = False, count: int = _COUNT) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._background, self._count = background, count
        self._threads = ThreadPoolExecutor(count, "moorage-worker")
        self._workers: dict[int, Worker] = {}
        self._closed = False
        self.are_running = False
        """Whether one has answered, so that a task need not wait for its start."""

    def start(self, function: Callable[[T], object], item: T) -> None:
        """Start them all without waiting. Each is given this task, to load the code that later ones need."""
        with suppress(RuntimeError):  # They have been closed.
            for _ in range(self._count):
                self.submit(function, item)

    def submit(self, function: Callable[[T], R], item: T) -> "Future[R]":
        return self._threads.submit(self._call, function, item)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return in_order((self.submit(function, item) for item in items), _TASKS_AHEAD)

    def _call(self, function: Callable[[T], R], item: T) -> R:
        thread = threading.get_ident()
        with suppress(WorkerDied, OSError):
            if not self._closed:
                if thread not in self._workers:
                    self._workers[thread] = Worker(background=self._background)
                result = self._workers[thread].call(function, item)
                self.are_running = True
                return result
        self._workers.pop(thread, None)
        if self._closed:
            raise Unavailable("Moorage is shutting down.")
        return function(item)  # In this process it either works, or raises its error for the caller to see.

    def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._workers.values()):
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def cap_memory(size: int) -> None:
    """For a helper process to call. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (size, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def serve() -> None:
    if sys.argv[1] == "background" and hasattr(os, "nice"):
        os.nice(19)
    gc.set_threshold(100_000)  # Tasks make many objects and few cycles, so looking for garbage is mostly wasted.
    tasks: queue.SimpleQueue[tuple[Callable[[Any], object], object]] = queue.SimpleQueue()
    requests, output = take_standard_streams()

    def listen() -> None:
        try:
            while True:
                tasks.put(pickle.load(requests))
        finally:
            os._exit(0)  # The parent has gone. Even a task in hand is dropped.

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            function, item = tasks.get()
            try:
                answer: tuple[str | None, object] = (None, function(item))
            except MoorageError as error:
                answer = (str(error), None)
            output.write(pickle.dumps(answer))
            output.flush()
    finally:
        os._exit(1)
