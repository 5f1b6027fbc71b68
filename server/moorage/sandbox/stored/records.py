"""What has been found out about stored secrets, kept in the cache. It has names and ids, and no secret."""

import json
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import TypeAdapter

from moorage.state.cache import Cache
from moorage.state.keys import key_of
from moorage.state.own_files import store

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_FORMAT = 1
"""Raised when a record changes its form, or other files come to count as secrets."""
R = TypeVar("R", bound="DataclassInstance")


class Kept(Generic[R]):
    """`record` begins as what was last saved under that key, or else with its defaults."""

    def __init__(self, cache: Cache, kind: type[R], *key: object) -> None:
        self._entry = cache.entry("stored-secrets", key_of(_FORMAT, kind.__name__, *key))
        self._entry.touch()
        try:
            self.record = TypeAdapter(kind).validate_python(json.loads(self._entry.path.read_bytes()))
        except (OSError, ValueError):
            self.record = kind()

    def save(self) -> None:
        with suppress(OSError):
            store(self._entry.path, json.dumps(asdict(self.record)).encode())
