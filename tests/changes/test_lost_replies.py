"""A store makes a write, but its reply never arrives; or it drops out in the middle of a change."""

import itertools
import re

import pytest

from moorage import Harness, Mount
from moorage.errors import Unavailable
from moorage.sources.objects.tree import ObjectSource
from tests.changes.trees import unfinished
from tests.support.files import files_of, make_tree, snapshot
from tests.support.relay import Relay, is_store_write, relayed_store
from tests.support.shell import until
from tests.support.stores import BUCKET

FILES = {"a": b"one\n", "d/b": b"two\n"}
CHANGES = {
    "edit that can be repeated": ("edit", {"path": "@s/a", "old_string": "one\n", "new_string": "one\nmore\n"}),
    "edit that can't": ("edit", {"path": "@s/a", "old_string": "one", "new_string": "six"}),
    "append": ("write", {"path": "@s/a", "content": "more\n", "append": True}),
    "new file": ("write", {"path": "@s/new", "content": "new\n"}),
    "move": ("move", {"source": "@s/d", "destination": "@s/e"}),
    "delete": ("delete", {"path": "@s/a"}),
}
RESULTS = {
    "edit that can be repeated": FILES | {"a": b"one\nmore\n"},
    "edit that can't": FILES | {"a": b"six\n"},
    "append": FILES | {"a": b"one\nmore\n"},
    "new file": FILES | {"new": b"new\n"},
    "move": {"a": b"one\n", "e/b": b"two\n"},
    "delete": {"d/b": b"two\n"},
}


@pytest.fixture(params=["s3", "postgresql", "the client of gs and az"])
def store(request, stores, harness, tmp_path, short_waits):
    """The relay of the mount `@s`, and a source that goes round it."""
    kind = "postgresql" if request.param == "postgresql" else "s3"
    relay, mount, direct = relayed_store(stores, kind, FILES, tmp_path)
    source, options = mount.source, mount.options
    if request.param != kind:
        from moorage.sources.objects.obstore import ObstoreBucket

        def connect():
            return ObstoreBucket(f"s3://{BUCKET}", mount.options, 2)

        source, options = ObjectSource("gs", source, source.rpartition("/")[2], connect), {}
    harness.add_mount(Mount("s", source, options=options, writeable=True))
    yield relay, direct
    relay.close()
    direct.close()


def lose_reply(relay, number=1, instead=lambda: None):
    """Gives a list that is not empty once the reply to that write has been dropped."""
    writes, lost = itertools.count(1), []
    relay.on_request = lambda data: is_store_write(data) and next(writes) == number and (lambda: lost.append(instead()))
    return lost


@pytest.mark.parametrize("name", CHANGES)
def test_whichever_reply_is_lost_the_change_is_made_once_and_can_be_undone(store, call, name):
    relay, direct = store
    tool, arguments = CHANGES[name]
    for number in itertools.count(1):
        lost = lose_reply(relay, number)
        call(tool, **arguments)
        assert files_of(direct) == RESULTS[name]
        lose_reply(relay, number)
        call("undo")
        assert files_of(direct) == FILES
        if not lost:
            break
    assert number > 1


def test_an_edit_that_another_server_has_built_on_is_not_made_again(store, call):
    relay, direct = store

    def build_on_it():
        with direct.open_write("a", append=True) as file:
            file.write(b"theirs\n")

    lost = lose_reply(relay, instead=build_on_it)
    call("edit", path="@s/a", old_string="one\n", new_string="one\nmore\n")
    until(lambda: lost)  # On a busy machine, the edit may give up on its reply before the other server has written.
    assert files_of(direct)["a"] == b"one\nmore\ntheirs\n"


@pytest.mark.parametrize("store", ["s3", "the client of gs and az"], indirect=True)
def test_an_outcome_that_cannot_be_known_is_reported_as_such(store, stores, call):
    relay, direct = store
    key = f"{direct.location.rpartition('/')[2]}/a"
    lose_reply(relay, instead=lambda: stores.s3.put_object(Bucket=BUCKET, Key=key, Body=b"one\nmore\ntheirs\n"))
    with pytest.raises(Unavailable, match="not known whether this change is in it"):
        call("edit", path="@s/a", old_string="one\n", new_string="one\nmore\n")
    assert files_of(direct)["a"] == b"one\nmore\ntheirs\n"


def test_an_append_that_is_retried_after_an_outage_is_made_once(store, call, home):
    relay, direct = store
    lose_reply(relay, instead=lambda: setattr(relay, "is_down", True))
    with pytest.raises(Unavailable, match="safe to try again"):
        call("write", path="@s/a", content="more\n", append=True)
    with pytest.raises(Unavailable, match="an earlier write @s/a is unfinished"):
        call("write", path="@s/a", content="more\n", append=True)
    relay.is_down = False
    assert "has been rolled back" in call("write", path="@s/a", content="more\n", append=True)
    assert (files_of(direct)["a"], unfinished(home)) == (b"one\nmore\n", [])


def test_a_move_that_is_retried_after_an_outage_survives_the_next_start(store, harness, call, workspace):
    relay, direct = store
    files = {f"many/{number}": f"{number}".encode() for number in range(8)}
    make_tree(workspace, files)
    number = 1 if direct.scheme == "postgresql" else 4  # It stores them all with one commit.
    lose_reply(relay, number, instead=lambda: setattr(relay, "is_down", True))
    with pytest.raises(Unavailable, match="could not be rolled back yet"):
        call("move", source="many", destination="@s/many")
    relay.is_down = False
    with Harness(workspace, [harness.get_mount("s")]) as replica:
        replica.session().call("move", source="many", destination="@s/many")
    Harness(workspace, [harness.get_mount("s")]).close()
    assert (files_of(direct), snapshot(workspace)) == (FILES | files, {})


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_without_its_mount_an_unfinished_change_is_settled_as_far_as_it_can_be(store, harness, call, workspace, home):
    relay, _ = store
    make_tree(workspace, {"many/a": "1", "many/b": "2"})
    lose_reply(relay, 2, instead=lambda: setattr(relay, "is_down", True))
    with pytest.raises(Unavailable, match="could not be rolled back yet"):
        call("move", source="many", destination="@s/many")
    harness.remove_mount("s")
    assert "was left: its mount is not open" in call("edit", path="many/a", old_string="1", new_string="3")
    assert (snapshot(workspace / "many"), unfinished(home)) == ({"a": b"3", "b": b"2"}, [])


@pytest.mark.parametrize("name", ["edit that can be repeated", "append"])
def test_an_sftp_rename_whose_reply_is_lost_is_made_once(stores, harness, call, tmp_path, name):
    url, options = stores.sftp
    port, folder = int(url.rpartition(":")[2]), make_tree(tmp_path / "served", FILES)
    relay, lost = Relay(port), []
    with open(options["known_hosts"]) as known:
        (tmp_path / "known").write_text(known.read().replace(f":{port}", f":{relay.port}"))
    location = stores.sftp_location(folder).replace(f":{port}", f":{relay.port}")
    harness.add_mount(Mount("s", location, options=options | {"known_hosts": str(tmp_path / "known")}, writeable=True))

    def drop_the_reply_that_follows_the_rename():
        if not lost and (folder / "a").read_bytes() != FILES["a"]:
            lost.append(name)
            return True
        return False

    relay.drops_reply = drop_the_reply_that_follows_the_rename
    call(CHANGES[name][0], **CHANGES[name][1])
    assert lost and (folder / "a").read_bytes() == b"one\nmore\n"
    call("undo")
    assert snapshot(folder) == FILES | {"d": None}
    relay.close()


def test_an_undo_that_is_retried_after_an_outage_takes_back_one_change_only(store, call):
    relay, direct = store
    call("write", path="@s/earlier", content="x")
    call("write", path="@s/later", content="y")
    lose_reply(relay, instead=lambda: setattr(relay, "is_down", True))
    with pytest.raises(Unavailable, match="safe to try again"):
        call("undo")
    relay.is_down = False
    call("undo")
    assert files_of(direct) == FILES | {"earlier": b"x"}


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_write_that_lands_after_its_call_has_failed_is_not_doubled_by_the_retry(store, stores, call):
    relay, direct = store
    held_back = []
    relay.holds_back = lambda data: data.startswith(b"PUT ") and not held_back.append(data)
    with pytest.raises(Unavailable, match="can't be reached"):
        call("write", path="@s/a", content="more\n", append=True)
    relay.holds_back = lambda data: False
    log = re.search(rb"mooragewrites: (\S+)", held_back[0])[1].decode()
    key = f"{direct.location.rpartition('/')[2]}/a"
    stores.s3.put_object(Bucket=BUCKET, Key=key, Body=b"one\nmore\n", Metadata={"mooragewrites": log})
    call("write", path="@s/a", content="more\n", append=True)
    assert files_of(direct)["a"] == b"one\nmore\n"
