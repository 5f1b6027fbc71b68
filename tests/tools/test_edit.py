import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage import MoorageError
from tests.support.files import make_tree, snapshot
from tests.support.platforms import rounds
from tests.support.refusal import refused
from tests.support.wire import Server


@pytest.fixture
def edit(workspace, call):
    def edit(content, old, new, **arguments):
        (workspace / "f").write_bytes(content)
        call("edit", path="f", old_string=old, new_string=new, **arguments)
        return (workspace / "f").read_bytes()

    return edit


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc", "b", "X", b"a\r\nX\r\nc"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nX\nb", b"a\r\nX\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nX", b"a\r\nX\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\r\nc\n", "b", "b\nX", b"a\nb\r\nX\r\nc\n"),
        (b"a\nb\r\nc\n", "a", "a\nX", b"a\nX\nb\r\nc\n"),
        (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nX\nY\nc\nd", b"a\nX\r\nY\r\nc\nd\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "c\nd", b"c\r\nd\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"\xef\xbb\xbfa b", "a", "é", b"\xef\xbb\xbf\xc3\xa9 b"),
        ("a\r\nb".encode("utf-16"), "a", "é\n中", "é\r\n中\r\nb".encode("utf-16")),
        ("ab".encode("utf-16") + b"\x00", "a", "c", "cb".encode("utf-16") + b"\x00"),
        (b"caf\xe9 old \xff", "old", "new", b"caf\xe9 new \xff"),
        (b"x", "x", r'$& $1 \1 \n {"a": 1}', rb'$& $1 \1 \n {"a": 1}'),
    ],
)
def test_only_the_matched_bytes_change(edit, before, old, new, after):
    assert edit(before, old, new) == after


def test_text_that_is_not_ascii_needs_the_encoding_of_a_legacy_file(edit):
    with pytest.raises(MoorageError, match="Pass encoding"):
        edit("中 x".encode("gbk"), "x", "文")
    assert edit("中 x".encode("gbk"), "x", "文", encoding="gbk") == "中 文".encode("gbk")
    with pytest.raises(MoorageError, match="cp1252 has no"):
        edit(b"caf\xe9", "café", "文", encoding="cp1252")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("twice", "x", r"occurs 2 times \(lines 1, 3\).*replace_all"),
        ("aa", "x", "occurs 2 times"),
        ("", "x", "is empty"),
        ("aaa", "aaa", "the same"),
        ('if x:\n  say("hi")', "x", r'white space(.|\n)*4\tif x:\n5\t\tsay\("hi"\)'),
        ("if x: \n", "x", "4\tif x:"),
        ("say(“hi”)", "x", r'5\t\tsay\("hi"\)'),
        ('4\tif x:\n5\t\tsay("hi")', "x", r"line numbers(.|\n)*4\tif x:"),
        ("zzzzzzz", "x", "Read the file again"),
    ],
)
def test_an_edit_that_is_not_exact_and_unique_is_refused(workspace, call, old, new, message):
    (workspace / "f").write_text('twice\naaa\ntwice\nif x:\n\tsay("hi")\n')
    with refused(message, workspace):
        call("edit", path="f", old_string=old, new_string=new)


def test_the_result_is_a_short_diff(workspace, call):
    (workspace / "f").write_text("".join(f"line {number}\n" for number in range(1, 100)))
    diff = call("edit", path="f", old_string="line 50\n", new_string="a\nb\n", dry_run=True)
    assert diff.startswith("f: 1 replacement\n@@ -48,6 +48,7 @@\n line 48\n line 49\n-line 50\n+a\n+b\n line 51\n")
    assert "line 50" in (workspace / "f").read_text()
    assert "cut short: 99 replacements" in call("edit", path="f", old_string="line", new_string="L", replace_all=True)


def test_edits_over_several_files_are_all_or_none(workspace, call):
    make_tree(workspace, {"a": "one", "b": "two"})
    edits = [
        {"path": "a", "old_string": "one", "new_string": "1"},
        {"path": "./a", "old_string": "1", "new_string": "uno"},
        {"file_path": "b", "old_string": "two", "new_string": "dos"},
    ]
    with refused("Edit 4 failed", workspace):
        call("edit", edits=[*edits, edits[0]])
    call("edit", edits=json.dumps(edits))
    assert snapshot(workspace) == {"a": b"uno", "b": b"dos"}


def test_mode_and_links_are_kept(workspace, call):
    make_tree(workspace, {"run.sh": "1", "first": "1", "locked": "1"})
    (workspace / "run.sh").chmod(0o750)
    (workspace / "locked").chmod(0o444)
    os.link(workspace / "first", workspace / "second")
    (workspace / "link").symlink_to("run.sh")
    for name in ("link", "first"):
        call("edit", path=name, old_string="1", new_string="22")
    assert snapshot(workspace) == {"run.sh": b"22", "link": "run.sh", "first": b"22", "second": b"22", "locked": b"1"}
    assert (workspace / "run.sh").stat().st_mode & 0o777 == 0o750
    with refused("read-only", workspace):
        call("edit", path="locked", old_string="1", new_string="2")


ANY_BYTES = st.lists(st.sampled_from([b"a", b"b ", b"\n", b"\r\n", b"\r", b"\xe9", "é中".encode(), b"\t", b"\x0c"]))
LINES = st.lists(st.sampled_from("XYZ"), min_size=1, max_size=4)


@settings(
    max_examples=rounds(200),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(head=ANY_BYTES.map(b"".join), tail=ANY_BYTES.map(b"".join), old=LINES, new=LINES.map("\n".join), data=st.data())
def test_any_edit_leaves_the_bytes_round_it(edit, head, tail, old, new, data):
    matched = b"".join(line.encode() + data.draw(st.sampled_from([b"\n", b"\r\n"])) for line in old).rstrip()
    after = edit(head + b"<" + matched + b">" + tail, "<" + "\n".join(old) + ">", f"({new})")
    assert after.startswith(head + b"(")
    assert after.endswith(b")" + tail)
    assert after[len(head) : len(after) - len(tail)].replace(b"\r\n", b"\n") == f"({new})".encode()


def test_edits_in_flight_through_two_names_of_one_file_all_land(workspace, call):
    (workspace / "0").write_text("".join(f"<{number}>" for number in range(100)))
    os.link(workspace / "0", workspace / "1")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda n: call("edit", path=str(n % 2), old_string=f"<{n}>", new_string="."), range(100)))
    assert (workspace / "0").read_text() == "." * 100


def test_many_edits_in_flight_from_two_servers_all_land(workspace):
    numbers = range(2 * rounds(100))
    (workspace / "f").write_text("".join(f"<{number}>\n" for number in numbers), newline="")
    with Server(workspace) as first, Server(workspace) as second:
        first.call("ls")  # From here on, this one's calls go the short way and the other's through the SDK.
        servers = [first, second] * rounds(100)
        ids = [s.start("edit", path="f", old_string=f"<{n}>", new_string=f"[{n}]") for n, s in enumerate(servers)]
        assert not any(server.answer(id)["result"]["isError"] for server, id in zip(servers, ids, strict=True))
    assert snapshot(workspace) == {"f": "".join(f"[{number}]\n" for number in numbers).encode()}


@pytest.mark.parametrize(
    ("text", "old", "named"),
    [
        ("Cost:\u00a09 each", "Cost: 9 each", "The file has U\\+00A0 NO-BREAK SPACE"),
        ("a zero\u200bwidth gap", "a zerowidth gap", "The file has U\\+200B"),
        ("it's so", "it\u2019s so", "old_string has U\\+2019"),
    ],
)
def test_a_failed_edit_names_a_character_that_looks_like_another(workspace, call, text, old, named):
    make_tree(workspace, {"a.md": text})
    with pytest.raises(MoorageError, match=named):
        call("edit", file_path="a.md", old_string=old, new_string="x")
