"""Owners, ACLs, extended attributes and hard links outlast a tool's change and its undoing."""

import pytest

from moorage import Mount
from tests.changes.metadata import decorated_tree, metadata_below, needs_attributes

pytestmark = needs_attributes


@pytest.fixture
def far(harness, other_disk):
    harness.add_mount(Mount("far", decorated_tree(other_disk), writeable=True))
    return other_disk


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("delete", {"path": "@far/d", "recursive": True}),
        ("delete", {"path": "@far/d/plain"}),
        ("move", {"source": "@far/d", "destination": "here"}),
        ("move", {"source": "@far/d/acl", "destination": "@far/d/one", "overwrite": True}),
        ("copy", {"source": "@far/d/alike", "destination": "@far/d/acl", "overwrite": True}),
    ],
)
def test_they_come_back_on_another_disk_than_the_journal(far, call, tool, arguments):
    before = metadata_below(far)
    call(tool, **arguments)
    after = metadata_below(far)
    for redo, expected in [(False, before), (True, after), (False, before)]:
        assert "note:" not in call("undo", redo=redo)
        assert metadata_below(far) == expected


def test_a_move_between_disks_carries_owners_and_attributes(workspace, far, call):
    before, _ = metadata_below(far / "d")
    call("move", source="@far/d", destination="here")
    assert metadata_below(workspace / "here")[0] == before


def test_a_file_is_not_joined_to_a_name_that_has_changed_or_is_protected(far, call):
    call("delete", path="@far/d/one")
    call("delete", path="@far/d/shared")
    (far / "d/two").write_text("else\n")
    (far / ".git").mkdir()
    (far / "outside").rename(far / ".git/config")
    call("undo", steps=2)
    assert [(far / name).read_text() for name in ("d/one", "d/two", "d/shared")] == ["pair\n", "else\n", "shared\n"]
    assert metadata_below(far)[1] == []


def test_an_edit_gives_a_file_no_acl_from_its_folder(workspace, call):
    before, _ = metadata_below(decorated_tree(workspace))
    call("edit", path="d/alike", old_string="pair", new_string="pear")
    after, _ = metadata_below(workspace)
    assert after["d/alike"] == (*before["d/alike"][:-1], b"pear\n")
