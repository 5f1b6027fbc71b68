"""S3 and its look-alikes, through boto3: it takes any key, has conditional multipart uploads, and knows every login."""

import logging
import mimetypes
import threading
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import md5
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from moorage.errors import Denied, InvalidInput, MoorageError, Unavailable
from moorage.settings import MB
from moorage.sources.base import ABSENT, stale_version
from moorage.sources.objects.bucket import ATTEMPTS, WRITE_LOG, Metadata, Object, extended_log
from moorage.sources.objects.s3_acls import ObjectAcls, as_arguments, status_of
from moorage.sources.optional import MetadataRefused
from moorage.sources.stores import BLOCK_BYTES, failed, refused, too_slow, unreachable

_MOST_PARTS = 10_000
_ONE_COPY = TransferConfig(multipart_threshold=5 * 1024 * MB, use_threads=False)
_KEPT = (
    *("ContentType", "ContentEncoding", "ContentLanguage", "ContentDisposition", "CacheControl"),
    *("StorageClass", "WebsiteRedirectLocation", "SSEKMSKeyId"),
)
_NO_LOGIN = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.CredentialRetrievalError,
    exceptions.ProfileNotFound,
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
)

# At DEBUG, botocore logs each request's headers, with the key id and the session token.
logging.getLogger("botocore").setLevel(logging.INFO)


def _object(key: str, size: int, answer: Mapping[str, Any]) -> Object:
    return Object(key, size, answer["LastModified"].timestamp(), answer["ETag"].strip('"'))


def _checked_body(data: bytes) -> dict[str, object]:
    """Without a checksum, some servers store as much of a request as arrived before its connection broke."""
    return {"Body": data, "ContentMD5": b64encode(md5(data, usedforsecurity=False).digest()).decode()}


def _user_metadata(answer: Mapping[str, Any]) -> dict[str, str]:
    return {name.lower(): value for name, value in answer.get("Metadata", {}).items()}  # Some servers capitalise.


class S3Bucket:
    marker = ""

    def __init__(self, name: str, options: Mapping[str, Any], seconds: int) -> None:
        self._name, self._seconds, self._title = name, seconds, f"The bucket {name}"
        self._options, self._lock = options, threading.Lock()
        self._connected: Any = None
        self._acls = ObjectAcls(name)

    @property
    def _client(self) -> Any:
        with self._lock:
            client = self._connected = self._connected or self._connect()
            return client

    def _connect(self) -> Any:
        options, seconds = self._options, self._seconds
        config = Config(
            connect_timeout=seconds / ATTEMPTS,
            read_timeout=seconds / ATTEMPTS,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            max_pool_connections=64,
            signature_version=UNSIGNED if options.get("anonymous") else None,
            # Many other makers' servers don't know the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        session = boto3.Session(
            *map(options.get, ("access_key_id", "secret_access_key", "session_token", "region")),
            profile_name=options.get("profile"),
        )
        try:
            return session.client("s3", endpoint_url=options.get("endpoint"), config=config)
        except ValueError:
            raise InvalidInput("The endpoint or region is not valid. An endpoint is https://HOST:PORT.") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except MoorageError:
            raise
        except exceptions.ClientError as error:
            raise self._refusal(status_of(error), error.response.get("Error", {}).get("Code", "")) from None
        except _NO_LOGIN as error:
            self._connected = None
            raise Denied(
                f"{self._title} has no usable credentials ({type(error).__name__}). Ask the user to log in, "
                "or to set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None
        except (exceptions.ReadTimeoutError, exceptions.ConnectTimeoutError):
            raise too_slow(self._title, self._seconds) from None
        except (exceptions.EndpointConnectionError, exceptions.ConnectionClosedError):
            raise unreachable(self._title) from None
        except Exception as error:
            raise failed(self._title, type(error).__name__) from None

    def _refusal(self, status: int, code: str) -> MoorageError:
        if code == "NoSuchBucket":
            return Unavailable(f"{self._title} does not exist. Ask the user to check the mount's location.")
        if status == 412 or code in ("ConditionalRequestConflict", "NoSuchKey"):
            return stale_version()
        if status in (401, 403) or code in ("ExpiredToken", "InvalidToken"):
            self._connected = None  # The user may log in again, and boto3 reads its files only once.
            return refused(self._title)
        return failed(self._title, f"HTTP {status}")

    def _headers(self, key: str) -> dict[str, Any] | None:
        try:
            return dict(self._client.head_object(Bucket=self._name, Key=key))
        except exceptions.ClientError as error:
            if status_of(error) == 404:
                return None
            raise

    def head(self, key: str) -> Object | None:
        with self._translated():
            answer = self._headers(key)
            return _object(key, answer["ContentLength"], answer) if answer else None

    def get(self, key: str, start: int, end: int) -> tuple[Object, bytes] | None:
        with self._translated():
            try:
                answer = self._client.get_object(Bucket=self._name, Key=key, Range=f"bytes={start}-{end - 1}")
            except exceptions.ClientError as error:
                if status_of(error) == 416:  # An empty object has no range at all.
                    return (found, b"") if (found := self.head(key)) else None
                if status_of(error) == 404:
                    return None
                raise
            size = int(answer.get("ContentRange", "").rpartition("/")[2] or answer["ContentLength"])
            return _object(key, size, answer), answer["Body"].read()

    def list(self, prefix: str, *, deep: bool, page: int = 1000) -> Iterator[Object]:
        request = {"Bucket": self._name, "Prefix": prefix, "MaxKeys": page} | ({} if deep else {"Delimiter": "/"})
        while True:
            with self._translated():
                answer = self._client.list_objects_v2(**request)
            yield from (_object(item["Key"], item["Size"], item) for item in answer.get("Contents", ()))
            yield from (Object(item["Prefix"]) for item in answer.get("CommonPrefixes", ()))
            if not answer["IsTruncated"]:
                return
            request["ContinuationToken"] = answer["NextContinuationToken"]

    def put(
        self,
        key: str,
        content: BinaryIO,
        size: int,
        expected_version: str | None,
        log_entry: str = "",
        metadata: Metadata | None = None,
    ) -> None:
        condition = {}
        if expected_version is not None:
            condition = {"IfMatch": f'"{expected_version}"'} if expected_version else {"IfNoneMatch": "*"}
        with self._translated(), self._doubting_retries():
            old = None if expected_version == ABSENT or key.endswith("/") else self._headers(key)
            kept = dict(metadata or self._metadata_from(key, old or {"ContentType": mimetypes.guess_type(key)[0]}))
            if log_entry:
                log = extended_log(log_entry, _user_metadata(old or {}).get(WRITE_LOG, ""))
                kept["Metadata"] = kept["Metadata"] | {WRITE_LOG: log}
            if (acl := kept.pop("Acl", None)) is None:
                self._upload(key, content, size, kept, condition)
                return
            try:
                self._upload(key, content, size, kept | as_arguments(acl), condition)
            except exceptions.ClientError as error:
                if error.response.get("Error", {}).get("Code") == "AccessDenied":
                    raise MetadataRefused(
                        f"{self._title} refused to store the object with its ACL, so nothing was changed. Ask the user "
                        "to allow s3:PutObject and s3:PutObjectAcl, or to remove that ACL."
                    ) from None
                raise
            self._acls.set_if_lost(self._client, key, acl)

    def metadata(self, key: str) -> Metadata | None:
        with self._translated():
            headers = self._headers(key)
            return headers and self._metadata_from(key, headers)

    def _metadata_from(self, key: str, headers: Mapping[str, Any]) -> Metadata:
        kept = {name: headers[name] for name in _KEPT if headers.get(name)}
        kept["Metadata"] = {name: value for name, value in _user_metadata(headers).items() if name != WRITE_LOG}
        if "SSEKMSKeyId" in kept:
            kept["ServerSideEncryption"] = headers["ServerSideEncryption"]
        if headers.get("TagCount"):
            tags = self._client.get_object_tagging(Bucket=self._name, Key=key)["TagSet"]
            kept["Tagging"] = urlencode(sorted((tag["Key"], tag["Value"]) for tag in tags), quote_via=quote)
        if "ETag" in headers and (acl := self._acls.read(self._client, key)):
            kept["Acl"] = acl
        return kept

    def _upload(self, key: str, content: BinaryIO, size: int, headers: Metadata, condition: Mapping[str, str]) -> None:
        target = {"Bucket": self._name, "Key": key}
        if size <= BLOCK_BYTES:
            self._client.put_object(**target, **headers, **condition, **_checked_body(content.read()))
            return
        target["UploadId"] = self._client.create_multipart_upload(**target, **headers)["UploadId"]
        try:
            blocks = iter(lambda: content.read(max(BLOCK_BYTES, size // _MOST_PARTS + 1)), b"")
            parts = [
                {
                    "PartNumber": n,
                    "ETag": self._client.upload_part(**target, PartNumber=n, **_checked_body(block))["ETag"],
                }
                for n, block in enumerate(blocks, 1)
            ]
            self._client.complete_multipart_upload(**target, **condition, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(Exception):
                self._client.abort_multipart_upload(**target)
            raise

    @contextmanager
    def _doubting_retries(self) -> Iterator[None]:
        """boto3 repeats a request whose reply was lost, and the store may then refuse it because of the first."""
        try:
            yield
        except exceptions.ClientError as error:
            if status_of(error) in (404, 409, 412) and error.response["ResponseMetadata"].get("RetryAttempts"):
                raise unreachable(self._title) from None
            raise

    def write_log(self, key: str) -> str | None:
        with self._translated():
            answer = self._headers(key)
            return _user_metadata(answer).get(WRITE_LOG, "") if answer else None

    def copy(self, source: str, destination: str) -> None:
        with self._translated():
            self._client.copy({"Bucket": self._name, "Key": source}, self._name, destination, Config=_ONE_COPY)

    def delete(self, key: str, expected_version: str = "") -> None:
        with self._translated(), self._doubting_retries():
            condition = {"IfMatch": f'"{expected_version}"'} if expected_version else {}
            try:
                self._client.delete_object(Bucket=self._name, Key=key, **condition)
            except exceptions.ClientError as error:
                if condition and status_of(error) == 501:  # This server has no conditional delete.
                    self._client.delete_object(Bucket=self._name, Key=key)
                # After a lost reply, the next try finds nothing to match.
                elif not (condition and status_of(error) in (404, 412) and self._headers(key) is None):
                    raise

    def close(self) -> None:
        if client := self._connected:
            client.close()
