"""An S3 object's own ACL. Each write starts the object with a new one, so the old one has to be read and sent along."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError

_ARGUMENTS = {
    "READ": "GrantRead",
    "READ_ACP": "GrantReadACP",
    "WRITE_ACP": "GrantWriteACP",
    "FULL_CONTROL": "GrantFullControl",
}
_GRANTEE_FIELDS = {"URI": "uri", "ID": "id", "EmailAddress": "emailAddress"}
_NOT_READABLE = (400, 403, 404)  # If the object has really gone, the write's own condition finds that out.
_NOT_OFFERED = (405, 501)

Acl = dict[str, Any]
"""As `put_object_acl` takes it."""


class ObjectAcls:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket
        self._are_in_use: bool | None = None

    def read(self, client: Any, key: str) -> Acl | None:
        """None if only the owner has rights, as a new object gets them, or if the ACL may not be read."""
        if self._are_in_use is None:
            self._are_in_use = not self._are_turned_off(client)
        if not self._are_in_use:
            return None
        try:
            answer = client.get_object_acl(Bucket=self._bucket, Key=key)
        except ClientError as error:
            # A server that does not know the request may send the object, which boto3 reports as an error.
            has_sent_object = "etag" in error.response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
            if (status := status_of(error)) in _NOT_OFFERED or has_sent_object:
                self._are_in_use = False
            elif status not in _NOT_READABLE:
                raise
            return None
        owner, grants = answer.get("Owner", {}), answer.get("Grants", [])
        # Some servers name no one in their placeholder for an ACL.
        if {_name_of(grant["Grantee"]) for grant in grants} <= {"", _name_of(owner)}:
            return None
        for grant in grants:
            if "URI" in grant["Grantee"]:  # Some servers give a group another type, which they then refuse.
                grant["Grantee"]["Type"] = "Group"
        return {"Owner": owner, "Grants": grants}

    def set_if_lost(self, client: Any, key: str, acl: Acl) -> None:
        """After a write. Some servers ignore the grants that come with one."""
        with suppress(ClientError):  # The content is stored, so the write must not seem to have failed.
            if self.read(client, key) is None:
                client.put_object_acl(Bucket=self._bucket, Key=key, AccessControlPolicy=acl)

    def _are_turned_off(self, client: Any) -> bool:
        """As they are in AWS's new buckets."""
        try:
            rules = client.get_bucket_ownership_controls(Bucket=self._bucket)["OwnershipControls"]["Rules"]
        except (ClientError, KeyError):
            return False
        return any(rule.get("ObjectOwnership") == "BucketOwnerEnforced" for rule in rules)


def as_arguments(acl: Acl) -> dict[str, str]:
    """For a write, which then sets the content and the ACL in one step."""
    grantees = defaultdict(list)
    for grant in acl["Grants"]:
        if argument := _ARGUMENTS.get(grant["Permission"]):  # WRITE means nothing for an object.
            grantees[argument].append(_name_of(grant["Grantee"]))
    return {argument: ", ".join(names) for argument, names in grantees.items()}


def status_of(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def _name_of(grantee: Mapping[str, str]) -> str:
    return next((f'{word}="{grantee[field]}"' for field, word in _GRANTEE_FIELDS.items() if grantee.get(field)), "")
