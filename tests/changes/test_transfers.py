import gzip
import os
import tracemalloc

import pytest

from moorage import Harness, MoorageError, Mount
from moorage.errors import Cancelled, Conflict, Denied, InvalidInput
from moorage.settings import MB
from moorage.sources.local import letter_case, new_files
from moorage.sources.memory import MemorySource
from tests.changes.trees import exact, varied_tree
from tests.support.files import make_tree, make_zip, snapshot
from tests.support.full_disk import no_file_larger_than
from tests.support.platforms import HAS_SYMLINKS, needs_case_renames


@pytest.fixture(params=["same disk", "other disk"])
def far(request, harness, tmp_path):
    folder = request.getfixturevalue("other_disk") if request.param == "other disk" else tmp_path / "far"
    folder.mkdir(exist_ok=True)
    harness.add_mount(Mount("far", folder, writeable=True))
    return folder


def test_copy_and_move_carry_modes_links_and_empty_folders(workspace, far, call):
    original = exact(varied_tree(workspace) / "src")
    files = "5 files" if HAS_SYMLINKS else "4 files"
    assert call("copy", source="src", destination="@far/a/copy") == f"Copied src to @far/a/copy ({files})"
    assert call("move", source="src", destination="@far/") == f"Moved src to @far/src ({files})"
    assert exact(far / "a/copy") == exact(far / "src") == original
    assert not (workspace / "src").exists()


@pytest.fixture(params=["alone", "with a helper"])
def copying(request, monkeypatch):
    if request.param != "alone":
        monkeypatch.setattr(new_files, "WORTH_A_HELPER", 1)
        monkeypatch.setattr(new_files, "_BATCH_FILES", 2)


def test_a_new_folder_gets_large_files_and_any_mode_and_can_be_searched_at_once(workspace, call, copying):
    files = {"large": os.urandom(2 * MB + 1), "open.txt": "needle", "fixed.txt": "", "data.json": "{}"}
    make_tree(workspace / "d", files)
    (workspace / "d/fixed.txt").chmod(0o444)
    (workspace / "d/open.txt").chmod(0o666)
    assert call("grep", pattern="needle").count("open.txt") == 1
    call("copy", source="d", destination="e")
    assert exact(workspace / "e") == exact(workspace / "d")
    assert "e/open.txt" in call("grep", pattern="needle")
    call("undo")
    assert os.listdir(workspace) == ["d"]


def test_a_copy_that_runs_out_of_room_says_so_and_leaves_nothing(workspace, call, copying):
    before = exact(make_tree(workspace, {f"d/{number}": bytes(20_000) for number in range(3)}))
    with no_file_larger_than(10_000), pytest.raises(MoorageError, match="e could not be written: it would be larger"):
        call("copy", source="d", destination="e")
    assert exact(workspace) == before


def test_a_cancelled_copy_leaves_nothing(workspace, session, copying):
    before = exact(make_tree(workspace, {f"d/{number}": "x" for number in range(9)}))

    def cancel(done, *_):
        context.cancelled = done >= 5

    context = session.new_context(cancel)
    with pytest.raises(Cancelled):
        session.run("copy", {"source": "d", "destination": "new/d"}, context)
    assert exact(workspace) == before


@pytest.mark.parametrize("tool", ["move", "copy"])
def test_overwrite_merges_folders(workspace, far, call, tool):
    make_tree(workspace, {"d/both": "new", "d/ours": "1"})
    make_tree(far, {"d/both": "old", "d/theirs": "2"})
    with pytest.raises(Conflict, match="overwrite=true"):
        call(tool, source="d", destination="@far/d")
    call(tool, source="d", destination="@far/d", overwrite=True)
    assert snapshot(far / "d") == {"both": b"new", "ours": b"1", "theirs": b"2"}
    assert (workspace / "d").exists() == (tool == "copy")


@pytest.mark.parametrize("tool", ["move", "copy"])
@pytest.mark.parametrize(
    ("source", "destination", "reason"),
    [
        ("src", "src/deep/src", "into itself"),
        ("src", "alias/inner", "into itself"),
        ("a.txt", "./a.txt", "the same file"),
        ("a.txt", "src", "existing folder"),
        ("src", "a.txt", "can't replace"),
        ("src/deep", "src", "lies inside"),
        ("a.txt", "run.sh/x", "treats a file as a folder"),
        ("src", "run.sh/x/y", "treats a file as a folder"),
        ("missing", "x", "does not exist"),
    ],
)
def test_what_makes_no_sense_is_refused_even_with_overwrite(workspace, call, tool, source, destination, reason):
    (varied_tree(workspace) / "alias").symlink_to("src")
    before = exact(workspace)
    with pytest.raises(MoorageError, match=reason):
        call(tool, source=source, destination=destination, overwrite=True)
    assert exact(workspace) == before


@needs_case_renames
def test_a_rename_may_change_only_letter_case(workspace, harness, call):
    class IgnoringCase(MemorySource):
        def stat(self, path):
            return (
                next((e for e in self.list("") if e.name.lower() == path.lower()), None) if path else super().stat("")
            )

        def move(self, source, destination, *, replace_existing=False):
            super().move(source, "-")
            super().move("-", destination)

    harness.add_mount(Mount("mac", IgnoringCase({"readme": "x"}), writeable=True))
    make_tree(workspace, {"readme": "x"})
    for root in ("@mac", "."):
        call("move", source=f"{root}/readme", destination=f"{root}/README")
        assert call("ls", path=root) == "README\t1"
        call("undo")
        assert call("ls", path=root) == "readme\t1"


def test_undo_brings_a_file_back_in_its_own_letter_case(workspace, call, monkeypatch):
    make_tree(workspace, {"Docs/ReadMe.md": "x"})
    if not (workspace / "DOCS").exists():  # Stand in for a disk that ignores letter case.
        stored = f"{workspace}/Docs/ReadMe.md"
        monkeypatch.setattr(letter_case, "as_stored", lambda path: stored if path.lower() == stored.lower() else path)
    call("delete", path="docs/README.MD")
    call("undo")
    assert os.listdir(workspace / "Docs") == ["ReadMe.md"]


def test_move_and_delete_act_on_a_link_and_not_on_its_target(workspace, tmp_path, call):
    outside = make_tree(tmp_path / "outside", {"keep": "x"})
    (workspace / "link").symlink_to(outside)
    with pytest.raises(Denied, match="outside"):
        call("delete", path="link/keep")
    call("move", source="link", destination="moved")
    assert snapshot(workspace) == {"moved": str(outside)}
    call("delete", path="moved/", recursive=True)
    assert (snapshot(workspace), snapshot(outside)) == ({}, {"keep": b"x"})


def test_only_an_empty_folder_goes_without_recursive(workspace, call):
    varied_tree(workspace)
    with pytest.raises(InvalidInput, match="recursive=true"):
        call("delete", path="src")
    assert call("delete", path="src/empty") == "Deleted src/empty (0 files)"


def test_what_a_destination_cannot_hold_is_skipped_by_copy_and_stops_a_move(workspace, harness, call):
    harness.add_mount(Mount("mem", "memory:", writeable=True))
    os.mkfifo(varied_tree(workspace) / "src/pipe")
    said = call("copy", source="src", destination="@mem/copy")
    assert "holds no links" in said and "pipe" in said
    with pytest.raises(MoorageError, match="Nothing was changed"):
        call("move", source="src", destination="@mem/moved")
    assert call("ls", path="@mem") == "copy/"


def test_big_files_stream(workspace, far, call):
    with (workspace / "big").open("wb") as file:
        file.truncate(40 * MB)
    tracemalloc.start()
    try:
        call("copy", source="big", destination="@far/copy")
        call("move", source="big", destination="@far/moved")
        call("delete", path="@far/copy")
        call("undo", steps=3)
        assert tracemalloc.get_traced_memory()[1] < 15 * MB
    finally:
        tracemalloc.stop()
    assert ((workspace / "big").stat().st_size, snapshot(far)) == (40 * MB, {})


def test_a_cancelled_move_is_rolled_back(workspace, other_disk):

    before = exact(varied_tree(workspace), other_disk)
    with Harness(workspace, [Mount("far", other_disk, writeable=True)]) as harness:
        context = harness.session("s").new_context(lambda done, *_: setattr(context, "cancelled", done > 3))
        with pytest.raises(MoorageError, match="cancelled"):
            harness.session("s").run("move", {"source": "src", "destination": "@far/src"}, context)
    assert exact(workspace, other_disk) == before


@pytest.mark.parametrize(
    "content", [b"a\0b", b"%PDF-1.4\n1 0 obj\na", gzip.compress(b"a", mtime=0), b"\x89PNG\r\n\x1a\na", None]
)
def test_write_and_edit_do_not_take_a_document_for_text(workspace, call, content):
    path = make_tree(workspace, {"x": content}) / "x" if content else make_zip(workspace / "x", {"a": "a"})
    before = path.read_bytes()
    for tool, arguments in [
        ("write", {"content": "b", "overwrite": True}),
        ("write", {"content": "b", "append": True}),
        ("edit", {"old_string": "a", "new_string": "b", "replace_all": True}),
    ]:
        with pytest.raises(InvalidInput, match="binary file"):
            call(tool, path="x", **arguments)
    assert path.read_bytes() == before


def test_a_notebook_is_edited_as_json(workspace, call):
    make_tree(workspace, {"n.ipynb": '{"cells": [], "nbformat": 3}'})
    call("edit", path="n.ipynb", old_string="3", new_string="4")
    assert (workspace / "n.ipynb").read_text() == '{"cells": [], "nbformat": 4}'
