"""What a tree of objects needs of a store's client."""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, Protocol

from moorage.paths import name_of
from moorage.sources.base import Entry

ATTEMPTS = 3
"""Tries at one request. They share `limits.remote_seconds`."""
WRITE_LOG = "mooragewrites"
"""The metadata key that lists an object's last few writes, newest first. Azure allows no dash, and proxies no "_"."""
_LOGGED_WRITES = 8

Metadata = dict[str, Any]
"""An object's headers, tags and ACL, in the client's own form, which JSON can hold."""


def extended_log(entry: str, old_log: str) -> str:
    return " ".join([entry, *old_log.split()][:_LOGGED_WRITES])


class Object(NamedTuple):
    key: str
    """Ends in a slash for a prefix or a folder's marker."""
    size: int = 0
    time: float = 0.0
    version: str = ""

    def entry(self) -> Entry:
        return Entry(name_of(self.key), "file", self.size, self.time, self.version)


class Bucket(Protocol):
    """A store's client. Its failures are `MoorageError`s, and `Conflict` where a version is not the expected one."""

    marker: str
    """What follows `folder/` in the key that keeps an empty folder."""

    def head(self, key: str) -> Object | None: ...
    def get(self, key: str, start: int, end: int) -> tuple[Object, bytes] | None: ...
    def list(self, prefix: str, *, deep: bool, page: int = 1000) -> Iterator[Object]: ...
    def put(
        self,
        key: str,
        content: BinaryIO,
        size: int,
        expected_version: str | None,
        log_entry: str = "",
        metadata: Metadata | None = None,
    ) -> None:
        """Raises `Unavailable`, and never `Conflict`, if one of its tries may have been stored.

        Without `metadata`, the object keeps its own.
        """

    def metadata(self, key: str) -> Metadata | None:
        """Without `WRITE_LOG`. None if there is no such object."""

    def write_log(self, key: str) -> str | None:
        """The value of `WRITE_LOG`; None if there is no such object."""

    def copy(self, source: str, destination: str) -> None: ...
    def delete(self, key: str, expected_version: str = "") -> None:
        """Not every client and server can check the version."""

    def close(self) -> None: ...
