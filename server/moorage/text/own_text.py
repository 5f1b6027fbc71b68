"""What the agent has itself put into files and commands. None of that is a secret from it."""

import threading
from collections import deque
from itertools import islice

from moorage.text.replacements import NO_REPLACEMENTS, Replacements

_MOST_CHARS = 1_000_000


class OwnText:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: deque[str] = deque()
        """Kept because a text may come to be replaced only after the agent has written it."""
        self._chars = self._count_unsearched = 0
        self._searched_for = NO_REPLACEMENTS
        self._known: set[bytes] = set()

    def add(self, text: str) -> None:
        with self._lock:
            self._latest.appendleft(text[:_MOST_CHARS])
            self._chars += len(self._latest[0])
            self._count_unsearched += 1
            while self._chars > _MOST_CHARS:
                self._chars -= len(self._latest.pop())

    def left_out_of(self, replacements: Replacements) -> Replacements:
        with self._lock:
            if replacements is not self._searched_for:
                self._searched_for, self._count_unsearched = replacements, len(self._latest)
            for text in islice(self._latest, self._count_unsearched):
                self._known.update(replacements.found_in(text.encode("utf-8", "backslashreplace")))
            self._count_unsearched = 0
            return replacements.without(self._known)
