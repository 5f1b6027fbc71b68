"""Google Cloud Storage and Azure Blob Storage, through obstore."""

import mimetypes
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, BinaryIO

from obstore import exceptions
from obstore.store import from_url

from moorage.errors import Conflict, InvalidInput, MoorageError, Unavailable
from moorage.sources.base import ABSENT, stale_version
from moorage.sources.objects.azure_tags import BlobTags
from moorage.sources.objects.bucket import ATTEMPTS, WRITE_LOG, Metadata, Object, extended_log
from moorage.sources.stores import failed, refused, too_slow, unreachable


def _object(meta: Mapping[str, Any]) -> Object:
    # Azure quotes a tag in a header and not in a listing.
    return Object(meta["path"], meta["size"], meta["last_modified"].timestamp(), (meta["e_tag"] or "").strip('"'))


class ObstoreBucket:
    marker = ".moorage-folder"  # obstore can't name a key that ends in a slash.

    def __init__(self, url: str, options: Mapping[str, Any], seconds: int) -> None:
        self._title, self._seconds = f"The bucket {url.partition('//')[2]}", seconds
        config: Any = {"skip_signature" if name == "anonymous" else name: value for name, value in options.items()}
        wait = timedelta(seconds=seconds / ATTEMPTS)
        client: Any = {"connect_timeout": wait, "timeout": timedelta(seconds=seconds)}
        if any(str(config.get(name)).startswith("http://") for name in ("endpoint", "base_url")):
            client["allow_http"] = True
        try:
            retries: Any = {"max_retries": ATTEMPTS - 1, "retry_timeout": wait}
            self._store: Any = from_url(url, config=config, client_options=client, retry_config=retries)
            # obstore does not say whether it has repeated a request, so writes are repeated here.
            self._writer: Any = from_url(url, config=config, client_options=client, retry_config={"max_retries": 0})
        except exceptions.UnknownConfigurationKeyError as error:
            unknown = ", ".join(name for name in options if f"'{name}'" in str(error) or f'"{name}"' in str(error))
            raise InvalidInput(f"{self._title} has an unknown option: {unknown}. Use obstore's names.") from None
        except Exception as error:
            raise InvalidInput(
                f"{self._title} can't be opened ({type(error).__name__}). "
                "Ask the user to check that its account and credentials are given, and well formed."
            ) from None
        self._tags = BlobTags(self._store, seconds) if url.startswith("az:") else None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except MoorageError:
            raise
        except (exceptions.PreconditionError, exceptions.AlreadyExistsError, FileNotFoundError):
            raise stale_version() from None
        except Exception as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Exception) -> MoorageError:
        text = str(error)
        status = found[1] if (found := re.search(r"status code: (\d{3})", text)) else None
        if status in ("401", "403") or isinstance(
            error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError
        ):
            return refused(self._title)
        if status == "404":
            return Unavailable(f"{self._title} does not exist. Ask the user to check the mount's location.")
        if isinstance(error, exceptions.InvalidPathError | ValueError):
            return Unavailable(
                f"{self._title} has a key here with '//', '..' or a control character, which its client can't "
                "handle. Name another folder, or ask the user to rename that object."
            )
        if "TimedOut" in text:
            return too_slow(self._title, self._seconds)
        if "Connect" in text:
            return unreachable(self._title)
        return failed(self._title, f"HTTP {status}" if status else type(error).__name__)

    def head(self, key: str) -> Object | None:
        with self._translated(), suppress(FileNotFoundError):
            return _object(self._store.head(key))
        return None

    def get(self, key: str, start: int, end: int) -> tuple[Object, bytes] | None:
        with self._translated(), suppress(FileNotFoundError):
            try:
                answer = self._store.get(key, options={"range": (start, end)})
            except exceptions.GenericError as error:
                # An empty object has no range at all.
                if "range" in str(error).lower() and (found := self.head(key)) and found.size <= start:
                    return found, b""
                raise
            return _object(answer.meta), bytes(answer.bytes())
        return None

    def list(self, prefix: str, *, deep: bool, page: int = 1000) -> Iterator[Object]:
        with self._translated():
            if deep:
                pages = self._store.list(prefix, chunk_size=page)
            else:
                answer = self._store.list_with_delimiter(prefix)
                yield from (Object(f"{folder}/") for folder in answer["common_prefixes"])
                pages = [answer["objects"]]
            for found in (_object(meta) for metas in pages for meta in metas):
                # obstore drops the last slash of another program's marker, which then looks like an empty file.
                is_marker = len(found.key) < len(prefix) or (deep and not found.size and not self.head(found.key))
                yield Object(f"{found.key}/") if is_marker else found

    def put(
        self,
        key: str,
        content: BinaryIO,
        size: int,
        expected_version: str | None,
        log_entry: str = "",
        metadata: Metadata | None = None,
    ) -> None:
        mode: Any = "create" if expected_version == ABSENT else "overwrite"
        with self._translated():
            old = None
            if expected_version != ABSENT:
                with suppress(FileNotFoundError):
                    old = self._store.get(key, options={"head": True})
            if expected_version:
                if old is None or _object(old.meta).version != expected_version:
                    raise stale_version()
                # Google compares the generation, which a listing does not give.
                mode = {name: old.meta[name] for name in ("e_tag", "version") if old.meta[name]}
            kept = metadata or self._metadata_from(key, old)
        if log_entry:
            log = extended_log(log_entry, old.attributes.get(WRITE_LOG, "") if old else "")
            kept = kept | {"attributes": kept["attributes"] | {WRITE_LOG: log}}
        self._put_with_retries(key, content, mode, kept)

    def metadata(self, key: str) -> Metadata | None:
        with self._translated(), suppress(FileNotFoundError):
            return self._metadata_from(key, self._store.get(key, options={"head": True}))
        return None

    def _metadata_from(self, key: str, head: Any) -> Metadata:
        """As arguments of obstore's `put`. Without a `head`, those for a new object."""
        if head is None:
            return {"attributes": {"Content-Type": kind} if (kind := mimetypes.guess_type(key)[0]) else {}}
        attributes = {name: value for name, value in head.attributes.items() if name != WRITE_LOG}
        return {"attributes": attributes, "tags": (self._tags and self._tags.read(key)) or None}

    def _put_with_retries(self, key: str, content: BinaryIO, mode: Any, metadata: Metadata) -> None:
        deadline = time.monotonic() + self._seconds / ATTEMPTS
        for attempt in range(1, ATTEMPTS + 1):
            try:
                with self._translated():
                    content.seek(0)
                    self._writer.put(key, content, mode=mode, **metadata)
                return
            except Conflict:
                if attempt == 1:
                    raise
                raise unreachable(self._title) from None  # An earlier try may be what is in the way.
            except Unavailable:
                if attempt == ATTEMPTS or time.monotonic() > deadline:
                    raise
                time.sleep(0.1 * attempt)

    def write_log(self, key: str) -> str | None:
        with self._translated(), suppress(FileNotFoundError):
            return str(self._store.get(key, options={"head": True}).attributes.get(WRITE_LOG, ""))
        return None

    def copy(self, source: str, destination: str) -> None:
        with self._translated():
            self._store.copy(source, destination)

    def delete(self, key: str, expected_version: str = "") -> None:
        if not key.endswith("/"):
            with self._translated(), suppress(FileNotFoundError):
                self._store.delete(key)

    def close(self) -> None:
        """The connections end with the last reference to the store."""
