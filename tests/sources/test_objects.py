import uuid
from types import SimpleNamespace

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from moorage import Mount
from moorage.errors import Conflict, Denied, InvalidInput, Unavailable
from moorage.sources.objects.bucket import Object
from moorage.sources.objects.s3_acls import ObjectAcls
from moorage.sources.objects.tree import ObjectSource
from moorage.sources.unchecked import UncheckedFile
from tests.support.platforms import IS_WINE
from tests.support.stores import BUCKET, open_source


def test_a_listing_of_more_objects_than_one_page_is_whole(stores, harness, call, tmp_path):
    files = {f"many/{number:04}.txt": b"" for number in range(1100 if IS_WINE else 2500)}
    harness.add_mount(stores.mount("data", "s3", files, tmp_path))
    assert [path for path, _ in harness.resolve_resource("@data").source.find(files_only=True)] == list(files)
    assert len(call("ls", path="@data/many", limit=3000).splitlines()) == len(files)


def test_keys_that_are_no_paths_are_left_out():
    """The S3 server of these tests keeps real folders, so it can't hold such keys as AWS can."""
    sizes = {"a//b": 1, "../x": 1, "/y": 1, "a/./z": 1, "a/ok": 1, "marked/": 0}
    sizes |= {"both": 3, "both/hidden": 1, "old": 0, "old/shown": 1}
    listing = [Object(f"top/{key}", size, 0, "v") for key, size in sorted(sizes.items())]
    bucket = SimpleNamespace(marker="", list=lambda prefix, deep: iter(listing))
    source = ObjectSource("s3", "s3://b", "top", lambda: bucket)
    assert {path: entry.kind for path, entry in source.find()} == {
        **dict.fromkeys(["a", "marked", "old"], "directory"),
        **dict.fromkeys(["a/ok", "both", "old/shown"], "file"),
    }


def test_an_edit_keeps_the_headers_and_tags_of_an_object(stores, harness, call, tmp_path):
    text, options = stores.location("s3", {}, tmp_path)
    target = {"Bucket": BUCKET, "Key": f"{text.rpartition('/')[2]}/page"}
    headers = {"ContentType": "text/html", "CacheControl": "max-age=5", "Metadata": {"owner": "web"}}
    stores.s3.put_object(**target, **headers, Body=b"one", Tagging="team=web%20site")
    harness.add_mount(Mount("site", text, options=options, writeable=True))
    call("edit", path="@site/page", old_string="one", new_string="two")
    answer = stores.s3.get_object(**target)
    del answer["Metadata"]["mooragewrites"]
    assert (answer["Body"].read(), {name: answer[name] for name in headers}) == (b"two", headers)
    assert stores.s3.get_object_tagging(**target)["TagSet"] == [{"Key": "team", "Value": "web site"}]


PUBLIC = "http://acs.amazonaws.com/groups/global/AllUsers"


@pytest.fixture
def public_page(stores, harness):
    """Mounts `@site`. Gives the path of a public object, and a function that describes an object."""

    def target(path):
        return {"Bucket": BUCKET, "Key": path.removeprefix("@site/")}

    def describe(name):
        answer, grants = stores.s3.get_object(**target(name)), stores.s3.get_object_acl(**target(name))["Grants"]
        is_public = any(grant["Grantee"].get("URI") == PUBLIC for grant in grants)
        tags = stores.s3.get_object_tagging(**target(name))["TagSet"]
        return answer["Body"].read(), answer["ContentType"] == "text/html", len(tags), is_public

    page = f"@site/{uuid.uuid4().hex}"  # This server can set an ACL only at the top of a bucket.
    stores.s3.put_object(**target(page), Body=b"one", ContentType="text/html", Tagging="team=web")
    stores.s3.put_object_acl(**target(page), ACL="public-read")
    harness.add_mount(Mount("site", f"s3://{BUCKET}", options=stores.s3_options, writeable=True))
    return page, describe


def refuse_acls(monkeypatch):
    """As AWS does where public ACLs are blocked."""
    make_call = BaseClient._make_api_call

    def call(client, operation, arguments):
        if "GrantRead" in arguments:
            raise ClientError({"Error": {"Code": "AccessDenied"}}, operation)
        return make_call(client, operation, arguments)

    monkeypatch.setattr(BaseClient, "_make_api_call", call)


def test_an_acl_and_headers_outlast_an_edit_a_move_and_an_undone_delete(public_page, call):
    page, describe = public_page
    call("edit", path=page, old_string="one", new_string="two")
    assert describe(page) == (b"two", True, 1, True)
    call("move", source=page, destination=f"{page}-moved")
    assert describe(f"{page}-moved") == (b"two", True, 1, True)
    call("delete", path=f"{page}-moved")
    assert "note:" not in call("undo", steps=3)
    assert describe(page) == (b"one", True, 1, True)


def test_a_copy_or_a_new_object_is_not_made_public(public_page, call):
    page, describe = public_page
    call("copy", source=page, destination=f"{page}-copy")
    call("edit", path=f"{page}-copy", old_string="one", new_string="two")
    assert describe(f"{page}-copy") == (b"two", False, 0, False)


def test_an_acl_that_may_not_be_set_stops_an_edit_but_not_an_undo(public_page, call, monkeypatch):
    page, describe = public_page
    refuse_acls(monkeypatch)
    with pytest.raises(Denied, match="with its ACL, so nothing was changed"):
        call("edit", path=page, old_string="one", new_string="two")
    assert describe(page) == (b"one", True, 1, True)
    call("delete", path=page)
    assert f"an attribute of {page} is not as it was" in call("undo")
    assert describe(page)[0] == b"one"


def test_a_delete_spares_what_another_program_writes_at_the_last_moment(stores, tmp_path):
    text, options = stores.location("s3", {"a": "one"}, tmp_path)
    source = open_source(text, options)
    seen = source.stat("a").version
    stores.s3.put_object(Bucket=BUCKET, Key=f"{text.rpartition('/')[2]}/a", Body=b"two")
    with pytest.raises(Conflict, match="changed by someone else"):
        UncheckedFile(source, "a").remove(seen)
    assert source.read_small("a", 9) == b"two"


def test_no_acl_is_asked_for_in_a_bucket_that_has_them_turned_off():
    asked = []
    controls = {"OwnershipControls": {"Rules": [{"ObjectOwnership": "BucketOwnerEnforced"}]}}
    client = SimpleNamespace(get_bucket_ownership_controls=lambda Bucket: asked.append(Bucket) or controls)
    acls = ObjectAcls("b")
    assert ([acls.read(client, key) for key in "xy"], asked) == ([None, None], ["b"])


def test_a_missing_bucket_is_not_taken_for_a_missing_file(stores):
    with pytest.raises(Unavailable, match="bucket absent does not exist"):
        open_source("s3://absent", stores.s3_options).stat("a.txt")


def test_a_misspelled_option_is_refused():
    with pytest.raises(InvalidInput, match="Did you mean endpoint"):
        open_source("s3://b", {"endpoint_url": "http://127.0.0.1"})


def test_buckets_of_one_name_on_two_servers_are_told_apart():
    assert len({open_source("s3://b", {"endpoint": f"http://127.0.0.1:{port}"}).location for port in (1, 2)}) == 2
