"""Helper processes for work on untrusted content, which may hang or crash. Each task is stopped at its deadline."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from moorage.call import Call
from moorage.state.workers import Worker, WorkerDied

T = TypeVar("T")
R = TypeVar("R")
_AT_ONCE = 4


class WorkerOverdue(Exception):
    """The task was stopped because its time was up."""


class WatchedWorkers:
    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._slots = threading.Semaphore(_AT_ONCE)
        self._is_closed = False
        self._lock = threading.Lock()
        self._awaited: dict[Worker, tuple[Call, float]] = {}
        """The workers that someone is waiting for, with the deadlines."""
        self._is_watching = False

    def run(self, call: Call, function: Callable[[T], R], item: T, seconds: float) -> R:
        """Raises `WorkerOverdue` or `WorkerDied` if there is no result, and `Unavailable` if the function refuses."""
        with self.started(call, function, item, seconds) as result:
            return result()

    @contextmanager
    def started(self, call: Call, function: Callable[[T], R], item: T, seconds: float) -> Iterator[Callable[[], R]]:
        """`run` for a caller that has other work meanwhile. It is given a function that waits for the result."""
        with self._slots:
            worker, has_answered = self._take(), False

            def result() -> R:
                nonlocal has_answered
                answer: R = self._wait_for(worker, call, time.monotonic() + seconds)
                has_answered = True
                return answer

            try:
                worker.send(function, item)
                yield result
            finally:
                if has_answered:
                    self._idle.append(worker)
                else:
                    worker.close()
                if self._is_closed:
                    self.close()

    def _wait_for(self, worker: Worker, call: Call, deadline: float) -> Any:
        with self._lock:
            self._awaited[worker] = call, deadline
            if not self._is_watching:
                threading.Thread(target=self._watch, daemon=True).start()
                self._is_watching = True
        try:
            return worker.receive()
        except WorkerDied:
            call.checkpoint()
            if time.monotonic() > deadline:
                raise WorkerOverdue from None
            raise
        finally:
            with self._lock:
                del self._awaited[worker]

    def _watch(self) -> None:
        """One thread serves a run of tasks, since starting it can cost more than a task does."""
        while True:
            time.sleep(0.05)
            with self._lock:
                if not self._awaited:
                    self._is_watching = False
                    return
                for worker, (call, deadline) in self._awaited.items():
                    if call.cancelled or self._is_closed or time.monotonic() > deadline:
                        worker.kill()

    def _take(self) -> Worker:
        try:
            return self._idle.pop()
        except IndexError:
            worker = Worker()
            worker.widen_input()
            return worker

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()
