"""Reading an Azure blob's index tags. Each write replaces them, and obstore can send them but not fetch them."""

import hmac
import os
from base64 import b64decode, b64encode
from datetime import timedelta
from email.utils import formatdate
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener
from xml.etree import ElementTree

import obstore
from obstore.exceptions import BaseError

from moorage.errors import Denied

_API_VERSION = "2023-11-03"
_VARIABLES = {
    "account_name": ("AZURE_STORAGE_ACCOUNT_NAME",),
    "account_key": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_MASTER_KEY"),
    "sas_key": ("AZURE_STORAGE_SAS_KEY", "AZURE_STORAGE_SAS_TOKEN"),
    "endpoint": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
}
_NO_TAGS_TO_SEE = (400, 401, 403, 404, 409, 501)


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """The credentials are for this host alone."""


class BlobTags:
    def __init__(self, store: Any, seconds: float) -> None:
        self._store, self._seconds = store, seconds

    def read(self, key: str) -> dict[str, str]:
        """Raises `Denied` if the blob has tags that these credentials can't read."""
        account_key, sas_key = self._setting("account_key"), self._setting("sas_key").lstrip("?")
        url = f"{self._url_of(key)}?{sas_key}" if sas_key and not account_key else self._signed_url_of(key)
        if url is None:
            return {}
        if account_key:
            request = self._with_account_key(f"{url.partition('?')[0]}?comp=tags", account_key)
        else:
            head = self._answer(Request(url, method="HEAD"))
            if not (head and head[0].get("x-ms-tag-count")):
                return {}
            request = Request(f"{url}&comp=tags")
        if answer := self._answer(request):
            tags = ElementTree.fromstring(answer[1]).iter("Tag")
            return {tag.findtext("Key", ""): tag.findtext("Value", "") for tag in tags}
        if account_key:  # It may read anything, so this account has no index tags.
            return {}
        raise Denied(
            "Nothing was changed: the blob has index tags that these credentials can't read, and that would be lost. "
            "Ask the user for the account key, or a SAS key with the permission t."
        )

    def _setting(self, name: str) -> str:
        from_environment = (os.environ.get(variable) for variable in _VARIABLES[name])
        return str(self._store.config.get(name) or next(filter(None, from_environment), ""))

    def _url_of(self, key: str) -> str:
        endpoint = self._setting("endpoint") or f"https://{self._setting('account_name')}.blob.core.windows.net"
        return f"{endpoint.rstrip('/')}/{self._store.config['container_name']}/{quote(key)}"

    def _signed_url_of(self, key: str) -> str | None:
        """It allows reading, but not of the tags. None for a login that may not sign."""
        try:
            return obstore.sign(self._store, "GET", key, timedelta(minutes=5))
        except BaseError:
            return None

    def _with_account_key(self, url: str, account_key: str) -> Request:
        """Azure's Shared Key scheme: the method, eleven standard headers that are not sent, ours, and the resource."""
        account, headers = self._setting("account_name"), {"x-ms-date": formatdate(usegmt=True)}
        headers["x-ms-version"] = _API_VERSION
        resource = [f"/{account}{urlsplit(url).path}", "comp:tags"]
        text = "\n".join(["GET", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items()), *resource])
        signature = b64encode(hmac.digest(b64decode(account_key), text.encode(), "sha256")).decode()
        return Request(url, headers=headers | {"Authorization": f"SharedKey {account}:{signature}"})

    def _answer(self, request: Request) -> tuple[Any, bytes] | None:
        """The headers and the body."""
        request.add_header("x-ms-version", _API_VERSION)
        try:
            with build_opener(_NoRedirects).open(request, timeout=self._seconds) as answer:
                return answer.headers, answer.read()
        except HTTPError as error:
            error.close()
            if error.code in _NO_TAGS_TO_SEE:
                return None
            raise
