"""A database makes many steps of a change with one commit."""

import contextlib
import itertools
import sqlite3

import pytest

from moorage import Harness, Mount
from moorage.errors import Unavailable
from tests.support.files import files_of, make_tree, snapshot
from tests.support.kills import die_when, in_child, nth_time
from tests.support.stores import open_source

FILES = {"d/a": b"one", "d/e/b": b"two"}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("copy", {"source": "@s/d", "destination": "@s/new"}),
        ("delete", {"path": "@s/d", "recursive": True}),
        ("move", {"source": "local", "destination": "@s/new"}),
        ("move", {"source": "@s/d", "destination": "new"}),
    ],
)
def test_killed_at_every_step_the_change_is_done_or_not_done(stores, workspace, tmp_path, tool, arguments):
    mounts = [stores.mount("s", "sqlite", FILES, tmp_path)]
    make_tree(workspace, {"local/x": "x", "local/y": "y"})

    def change(number):
        with Harness(workspace, mounts) as harness:
            die_when(nth_time(number))
            harness.session("s").call(tool, **arguments)

    def after_a_start():
        with Harness(workspace, mounts) as harness:
            source = harness.resolve_resource("@s").source
            return [path for path, _ in source.find()], files_of(source), snapshot(workspace)

    before = after_a_start()
    for number in itertools.count(1):
        in_child(lambda: change(number))  # noqa: B023
        if after_a_start() != before:
            break
    assert number > 5
    with Harness(workspace, mounts) as harness:  # Only a change that was done can be undone.
        harness.session("s").call("undo")
    assert after_a_start() == before


def test_a_step_that_fails_takes_back_the_commits_before_it(harness, call, workspace, tmp_path):
    files = {f"many/{number:03}": b"x" for number in range(130)}
    make_tree(workspace, files)
    harness.add_mount(Mount("s", f"sqlite:///{tmp_path}/f.db", writeable=True))
    call("ls", path="@s")
    with contextlib.closing(sqlite3.connect(tmp_path / "f.db")) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON moorage_files WHEN (SELECT count(*) FROM moorage_files) = 120 "
            "BEGIN SELECT RAISE(ABORT, 'no room'); END"
        )
    with pytest.raises(Unavailable, match="no room"):
        call("move", source="many", destination="@s/many")
    assert (call("ls", path="@s"), snapshot(workspace)) == ("note: the folder is empty", files | {"many": None})


@pytest.mark.parametrize("table", ["same", "other"])
def test_a_copy_between_two_mounts_of_one_file_does_not_wait_for_itself(harness, call, tmp_path, table):
    """Past two megabytes, SQLite locks readers out until the commit."""
    url, content = f"sqlite:///{tmp_path}/f.db?table=", bytes(range(256)) * 3000
    with contextlib.closing(open_source(f"{url}same")) as source:
        for number in range(5):
            with source.open_write(f"d/{number}") as file:
                file.write(content)
    harness.add_mount(Mount("from", f"{url}same"))
    harness.add_mount(Mount("to", f"{url}{table}", writeable=True))
    call("copy", source="@from/d", destination="@to/e")
    assert files_of(harness.resolve_resource("@to").source)["e/4"] == content
