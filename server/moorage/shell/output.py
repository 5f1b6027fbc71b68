"""A command's output: in bounded memory, and on disk once it is too long for a result."""

import itertools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

from moorage.settings import Limits
from moorage.shell.redaction import Redactor
from moorage.state.home import Runtime, private_folder
from moorage.text.codec import show_invalid
from moorage.text.replacements import Replacements
from moorage.text.terminal import without_escapes

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_REDACTED = b"[token]"
_GAP = "\n[…]\n"
_FILES_KEPT = 4  # A session's older output is removed past this many times the limit for one command.


def clean(data: bytes) -> str:
    """Text without colours and cursor moves. A line that was drawn again and again gives a line for each time."""
    text = re.sub(r"\r+\n?", "\n", without_escapes(data.decode("utf-8", "surrogateescape")))
    return show_invalid(_CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text))


def _both_ends(head: str, tail: str, room: int, head_share: float) -> str:
    """The start of `head` and the end of `tail`, in whole lines where there are any."""
    for_head = max(1, int(room * head_share))
    head, tail = head[:for_head], tail[-max(1, room - for_head) :]
    return (head.rpartition("\n")[0] or head) + _GAP + (tail.partition("\n")[2] or tail)


class Output:
    def __init__(self, runtime: Runtime, shell: str, limits: Limits, tokens: Sequence[bytes]) -> None:
        self._runtime, self._shell, self._limits = runtime, shell, limits
        self.redactors: list[Redactor] = []
        """Output passes them in this order. Add to them before any has come."""
        self.hide(dict.fromkeys(tokens, _REDACTED))
        self.explainers: list[Callable[[str], list[str]]] = []
        """Each gives notes on the end of a result's output."""
        self._window = 4 * limits.output_chars
        self._lock = threading.RLock()
        self._head, self._tail, self._unread = bytearray(), b"", 0
        self._file: BinaryIO | None = None
        self._room = limits.shell_output_bytes
        self._loss = ""
        self.name = ""
        """The file's name without its suffix, once there is one."""
        self.arrived = threading.Event()
        self.max_chars: int | None = None
        """The caller's own limit on a result, within which mostly the tail is kept."""
        self._size = 0
        self._listeners: list[Callable[[bytes], None]] = []

    def add(self, data: bytes) -> None:
        """Empty `data` is the end."""
        ended = not data
        for redactor in self.redactors:
            data = redactor.feed(data, is_last=ended)
        with self._lock:
            if self._unread + len(data) > self._window:
                self.keep()
            self._write(data)
            space = self._window - len(self._head)
            self._head += data[:space]
            self._tail = (self._tail + data[space:])[-self._window :]
            self._unread += len(data)
            self._size += len(data)
            for listener in self._listeners:
                listener(data)
            if ended and self._file:
                self._file.close()
            self.arrived.set()

    def hide(self, shown_for: dict[bytes, bytes]) -> None:
        """More values to replace. Call it before any output has come."""
        if shown_for:
            replacements = Replacements(shown_for)
            self.redactors.append(Redactor(lambda: replacements))

    def keep(self) -> None:
        """Keep the output in a file from here on, beginning with what is unread."""
        with self._lock:
            if self.name or self._loss:
                return
            try:
                self._open()
            except OSError as error:
                self._loss = f"the output could not be saved: {error.strerror}"
            self._write(bytes(self._head))

    @contextmanager
    def listening(self, listener: Callable[[bytes], None]) -> Iterator[None]:
        """Gives `listener` the unread output, and then each piece as it comes."""
        with self._lock:
            listener(bytes(self._head))
            if self._unread > len(self._head) + len(self._tail):
                with suppress(OSError), (self._runtime.shell_output / f"{self.name}.out").open("rb") as file:
                    file.seek(self._size - self._unread + len(self._head))
                    while file.tell() < self._size - len(self._tail) and (piece := file.read(self._window)):
                        listener(piece)
            listener(self._tail)
            self._listeners.append(listener)
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove(listener)

    def take(self, notes: Sequence[str], last: str, explain: Callable[[str], list[str]]) -> str:
        """A result: what has come since the last one, the notes, those that `explain` adds, and the last line."""
        with self._lock:
            self.arrived.clear()
            is_whole = self._unread == len(self._head) + len(self._tail)
            if is_whole:
                head = tail = self._cleaned(bytes(self._head) + self._tail)
            else:
                head, tail = (self._cleaned(bytes(part)) for part in (self._head, self._tail))
            explained = [note for explainer in (*self.explainers, explain) for note in explainer(tail)]
            ending = [f"note: {note}" for note in (*notes, *explained)]
            most = self._limits.output_chars
            if not is_whole or len("\n".join([head, *ending, last])) > most or len(head) > (self.max_chars or most):
                self.keep()
                if self._loss:
                    ending.append(f"note: {self._loss}")
                ending.append("truncated: true")
                if self.name:
                    ending.append(f"output_file: {self._runtime.shown}/shellOutput/{self.name}.out")
                around = len("\n".join([_GAP, *ending, last]))
                if self.max_chars is None:
                    head = _both_ends(head, tail, most - around, head_share=0.5)
                else:  # Under a small limit, the closing lines must not crowd out the output.
                    room = max(self.max_chars - around, self.max_chars // 2)
                    head = _both_ends(head, tail, min(room, most - around), head_share=0.15)
            self._head, self._tail, self._unread = bytearray(), b"", 0
            return "\n".join([head, *ending, last] if head else [*ending, last])

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _cleaned(self, data: bytes) -> str:
        text = clean(data).removesuffix("\n")
        if b"\x1b" in data:  # A colour code in the middle of a secret has kept it from being found.
            for redactor in self.redactors:
                text = redactor.in_whole(text)
        return text

    def _open(self) -> None:
        folder = private_folder(self._runtime.shell_output)
        older, total = {path: path.stat() for path in folder.glob("*.out")}, 0
        for path in sorted(older, key=lambda path: -older[path].st_mtime):
            total += older[path].st_size
            if total > _FILES_KEPT * self._limits.shell_output_bytes:
                path.unlink(missing_ok=True)
        used = [int(found[1]) for path in older if (found := re.fullmatch(rf"{self._shell}_(\d+)", path.stem))]
        for number in itertools.count(max(used, default=0) + 1):
            with suppress(FileExistsError):
                self._file = (folder / f"{self._shell}_{number}.out").open("xb", buffering=0)
                self.name = f"{self._shell}_{number}"
                return

    def _write(self, data: bytes) -> None:
        if self._file is None or self._loss or not data:
            return
        try:
            self._room -= self._file.write(data[: self._room]) if self._room else 0
            if not self._room:
                most = self._limits.shell_output_bytes
                self._loss = f"the file holds only the first {most:,} bytes (limits.shell_output_bytes)"
        except OSError as error:
            self._loss = f"the file is not whole: {error.strerror}"
