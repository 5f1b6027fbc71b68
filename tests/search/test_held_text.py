"""A tree whose text is held in memory gives ripgrep's answers, also while it changes."""

import os
import random
import time

import pytest

from moorage import Harness, Policy, Settings
from moorage.call import Call
from moorage.search import block
from moorage.search.candidates import Matches
from moorage.search.index import held_text
from moorage.search.pattern import Pattern
from moorage.settings import Limits
from tests.support.files import make_tree
from tests.support.ripgrep import moorage_hits, needs_ripgrep, ripgrep_hits

TEXTS = ["alpha", "alpha\n", "\n", "", "beta 12\r\nalpha\r\n", "é alpha é\n\nbeta", "al", "pha\n", b"alpha\0"]
TEXTS += ["alpha\n".encode("utf-16"), b"\xef\xbb\xbfalpha\n"]
PATTERNS = ["alpha", "^$", r"\d+$", r"^al", r"\bé\b", "a$", "(?i)BETA|zeta"]


def hold(harness):
    harness.parts.indexes.open(harness.resolve_resource("").tree()).upkeep()


def files_to_open(harness, text):
    pattern, search = Pattern(text), harness.session().parts.search
    scan = search.grep(Call(Limits()), pattern, "", None, include_ignored=False, encoding=None)
    found = [candidate for files in scan.finder.by_target(pattern) for candidate in files.candidates]
    return [file[0] for file in found if not isinstance(file, Matches)]


@needs_ripgrep
@pytest.mark.parametrize("no_watch", ["", "1"])
def test_under_random_changes_the_lines_are_ripgreps(workspace, harness, call, monkeypatch, no_watch):
    monkeypatch.setenv("MOORAGE_NO_WATCH", no_watch)
    monkeypatch.setattr(block, "_LEAST_BYTES", 60)
    monkeypatch.setattr(held_text, "_PIECE_BYTES", 4)
    chance, names = random.Random(3), [f"{folder}f{number}" for folder in ("", "a/", "a-b/") for number in range(12)]
    make_tree(workspace, {name: chance.choice(TEXTS) for name in names})
    for step in range(20):
        if step % 4 == 0:
            hold(harness)
        (workspace / chance.choice(names)).unlink(missing_ok=True)
        make_tree(workspace, {name: chance.choice(TEXTS) for name in chance.sample(names, 2)})
        for pattern in chance.sample(PATTERNS, 2):
            expected = ripgrep_hits(workspace, pattern)
            assert moorage_hits(call, pattern) == expected, pattern
            below = [(path[2:], line) for path, line in expected if path.startswith("a/")]
            assert moorage_hits(call, pattern, path="a") == below, pattern
    assert moorage_hits(call, r"al\npha", multiline=True) == []


def test_a_search_brings_the_tree_into_memory_but_for_secrets_and_writes_nothing(workspace, harness, call):
    make_tree(workspace, {"a": "alpha", "b": "beta", ".env": "alpha"})
    expected, deadline = call("grep", pattern="alpha"), time.monotonic() + 20
    while files_to_open(harness, "alpha") != [".env"]:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert call("grep", pattern="alpha") == expected
    assert not os.path.exists(os.path.expanduser("~/.moorage/cache/index"))


def test_a_secret_that_was_left_out_is_searched_once_the_policy_allows_it(workspace, harness, call):
    make_tree(workspace, {"a": "beta", ".env": "alpha"})
    hold(harness)
    assert "skipped 1 file(s) that may hold secrets" in call("grep", pattern="alpha")
    harness.mounts.configure(Settings(policy=Policy(allow=(".env",))))
    for _ in range(2):
        assert call("grep", pattern="alpha") == ".env\n1:alpha"
        hold(harness)


def test_a_tree_that_is_too_large_is_read_from_disk(workspace, monkeypatch):
    monkeypatch.setattr(held_text, "MOST_BYTES", 8)
    make_tree(workspace, {"a": "alpha", "b": "alpha"})
    with Harness(workspace) as harness:
        hold(harness)
        assert files_to_open(harness, "alpha") == ["a", "b"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_file_that_sorts_just_after_a_folder_is_not_in_it(workspace, harness, call):
    make_tree(workspace, {"a/inside": "alpha", "a\x01": "alpha"})
    hold(harness)
    assert call("grep", pattern="alpha", path="a", output="files") == "a/inside"
