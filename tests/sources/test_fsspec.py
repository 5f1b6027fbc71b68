import os
import time
from types import SimpleNamespace

import pytest

from moorage.errors import Denied, Unavailable
from moorage.sources.listing import list_as, name_row
from tests.support.files import make_tree, snapshot
from tests.support.platforms import needs_modes
from tests.support.stores import open_source


@pytest.fixture
def source(stores, workspace):
    source = open_source(stores.sftp_location(workspace), stores.sftp[1])
    yield source
    source.close()


def test_a_link_on_the_server_leads_nowhere(source, workspace, tmp_path):
    outside = make_tree(tmp_path / "outside", {"a.txt": "one"})
    (workspace / "link").symlink_to(outside)
    assert (list_as(name_row, source, ""), source.stat("link/a.txt")) == ([("link", "link")], None)
    with pytest.raises(OSError), source.open_write("link/b.txt"):
        pass
    source.delete("link", recursive=True)
    assert snapshot(outside) == {"a.txt": b"one"}


@needs_modes
def test_a_write_keeps_permissions_and_leaves_nothing_else(source, workspace):
    (workspace / "run").touch(0o700)
    with source.open_write("run") as file:
        file.write(b"new")
    assert (snapshot(workspace), (workspace / "run").stat().st_mode & 0o777) == ({"run": b"new"}, 0o700)


def test_a_change_of_the_same_size_in_the_same_second_is_a_new_version(source, workspace):
    path = make_tree(workspace, {"a.txt": "one"}) / "a.txt"
    before, times = source.stat("a.txt").version, path.stat()
    path.write_text("two")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert source.stat("a.txt").version != before


def test_such_a_change_is_seen_though_the_two_clocks_differ(source, workspace, monkeypatch):
    monkeypatch.setattr("moorage.sources.fsspec.time", SimpleNamespace(time=lambda: time.time() + 3600))
    monkeypatch.setattr("moorage.sources.fsspec._SETTLED_SECONDS", 600)  # However slow this machine is.
    with source.open_write("first"):
        pass
    test_a_change_of_the_same_size_in_the_same_second_is_a_new_version(source, workspace)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_a_write_keeps_the_owner_and_the_group(source, workspace):
    os.chown(path := make_tree(workspace, {"a.txt": "one"}) / "a.txt", 1234, 4321)
    with source.open_write("a.txt") as file:
        file.write(b"two")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("two", 1234, 4321)


def test_a_host_with_an_unknown_key_is_not_given_the_password(stores, workspace):
    with pytest.raises(Denied, match="host key is not known"):
        open_source(stores.sftp_location(workspace), stores.sftp[1] | {"known_hosts": os.devnull}).list("")


def test_an_unknown_protocol_is_named():
    with pytest.raises(Unavailable, match="protocol nosuch"):
        open_source("fsspec:nosuch://x").list("")


def test_a_name_is_never_taken_for_a_pattern(tmp_path):
    source = open_source(f"fsspec:memory://{tmp_path.name}")
    for name in ("a*", "ab", "[a]b"):
        with source.open_write(name) as file:
            file.write(name.encode())
    source.move("a*", "c")
    source.delete("[a]b")
    assert {name: source.read_small(name, 9) for name, _ in list_as(name_row, source, "")} == {"ab": b"ab", "c": b"a*"}
