import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage import MemorySource, MoorageError, Mount
from tests.support.files import make_tree, make_zip, results, snapshot
from tests.support.platforms import rounds
from tests.support.ripgrep import every_page, moorage_hits, needs_ripgrep, ripgrep, ripgrep_hits

ODD_FILES = {
    "crlf.txt": "one\r\n\r\nfoo bar\r\nend",
    "unicode.txt": "Straße STRASSE STRAẞE\nпривет мир\nпри\nſt \u212a\n-x --flag\nfoo(\n",
    "utf16.txt": "foo é\nbar\n".encode("utf-16"),
    "bom.txt": b"\xef\xbb\xbffoo\n",
    "latin1.txt": b"caf\xe9 foo\n\xff\n",
    "binary": b"foo\0\nfoo\n",
    "empty": "",
    "a/b.txt": "foo\n\n\n  bar\tbaz\n",
    "a-b/c.txt": "{foo}\n[a]\n",
}
PATTERNS = [
    *("foo", "(?i)straße", r"\bпри\b", r"^\w+ \w+$", "bar$", "^$", "^", "$", "x*", "-x", r"foo\(", "(?i)ST k"),
    *(r"foo\s+bar", r"[^a]+bar", r"o\W", "caf.", r"\Afoo", "(?x) f o o", "f(?i)OO|BAR", r"\{foo}"),
    *(r"[\[\]]", "[]a]", "[[:upper:]]{6}", r"\p{Cyrillic}{4,}", r"\x66oo", "(?P<n>o){2}", "(?s)one.+", r"\w+aße"),
]


@needs_ripgrep
def test_odd_files_and_patterns_give_ripgreps_lines(workspace, call):
    make_tree(workspace, ODD_FILES)
    for pattern in PATTERNS:
        expected = ripgrep_hits(workspace, pattern)
        assert moorage_hits(call, pattern) == expected, pattern
        assert call("grep", pattern=pattern, output="count").endswith(
            f"note: {len(expected)} lines in {len(dict(expected))} files"
        ), pattern
    for pattern in (r"foo\n+\s*bar", r"мир\nпри\n", r"(?s)\{.*?\]"):
        assert moorage_hits(call, pattern, multiline=True) == ripgrep_hits(workspace, pattern, "-U"), pattern


@needs_ripgrep
def test_a_real_tree_gives_ripgreps_answers_as_a_folder_a_zip_and_in_memory(workspace, harness, call, tmp_path):
    library = Path(sysconfig.get_path("stdlib"))
    for name in ("email", "json", "asyncio"):
        shutil.copytree(library / name, workspace / name, ignore=shutil.ignore_patterns("*.pyc"))
    make_tree(workspace, {".gitignore": "base_*.py\n/email/mime/\n", "asyncio/.ignore": "!base_events.py\nw*\n"})
    files = {name: content for name, content in snapshot(workspace).items() if content is not None}
    harness.add_mount(Mount("zip", make_zip(tmp_path / "tree.zip", files)))
    harness.add_mount(Mount("memory", MemorySource(files)))
    for path in ("", "@zip", "@memory"):
        for pattern in (r"def \w+_error", r"(?i)\bdeprecat", r"^class .*\(.*Error\):$", r"\d{4,}"):
            assert moorage_hits(call, pattern, path=path) == ripgrep_hits(workspace, pattern)
        listed = every_page(call, "glob", pattern="*", path=path)
        assert [name.removeprefix(f"{path}/") for name in listed] == ripgrep(workspace, "--files")


NAMES = st.sampled_from(["a", "b", "*", "**", "*.c", "?", "[ab]", "[!a]", "a*", "b.c"])
GLOBS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
RULES = st.tuples(st.sampled_from(["", "!", "/"]), GLOBS, st.sampled_from(["", "/", " "])).map("".join)
IGNORE_FILES = st.sampled_from([".gitignore", ".ignore", "a/.gitignore", "a/b/.ignore"])


@needs_ripgrep
@settings(
    max_examples=rounds(80),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(ignores=st.dictionaries(IGNORE_FILES, st.lists(RULES, min_size=1, max_size=4).map("\n".join), min_size=1))
def test_random_ignore_files_hide_what_they_hide_from_ripgrep(tmp_path, harness, call, ignores):
    files = [f"{x}{y}{name}" for x in ("", "a/", "b/") for y in ("", "a/", "b/") for name in ("a.c", "b.c", "ab")]
    folder = make_tree(Path(tempfile.mkdtemp(dir=tmp_path)), dict.fromkeys(files, "") | ignores)
    harness.add_mount(Mount("m", folder))
    assert [name[3:] for name in results(call("glob", pattern="@m/**"))] == ripgrep(folder, "--files")


def test_an_ignore_file_saved_on_windows_works(workspace, call):
    make_tree(workspace, {".gitignore": b"\xef\xbb\xbf*.log\r\nout/\r\n", "a.log": "x", "out/b": "x", "c": "x"})
    assert call("grep", pattern="x", output="files") == "c"


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("foo(", "never closed.*literal=true"),
        ("(?<=a)b", "look-behind"),
        ("a(?!b)", "look-ahead"),
        (r"(a)\1", "backreference"),
        ("*.py", "nothing before it"),
        ("f() {", "literal=true"),
        (r"a\nb", "multiline=true"),
        ("[z-a]", "not valid"),
        (r"\q", "not valid"),
        ("a{1000}{1000}{1000}", "not valid"),
        ("(" * 500 + ")" * 500, "nesting"),
    ],
)
def test_a_bad_pattern_names_its_fault(call, pattern, message):
    with pytest.raises(MoorageError, match=message):
        call("grep", pattern=pattern)


def test_a_pattern_that_would_backtrack_for_ever_ends(workspace, call):
    make_tree(workspace, {"f": "a" * 200_000 + "!", ".gitignore": "*a" * 30 + "b", "a" * 100: ""})
    assert call("grep", pattern="(a+)+$").startswith("note: no matches")
    assert call("grep", pattern="a.*c|a", path="f", multiline=True, output="count").startswith("f:1\n")


def test_outputs_context_and_filters(workspace, call):
    make_tree(workspace, {"src/a.py": "1\n2\nhit\n4\nhit(\n6\n7\n8\nhit\n", "b.md": "HIT\nhit\n"})
    assert call("grep", pattern="hit", context=1, glob="*.py").split("\n") == (
        ["src/a.py", "2-2", "3:hit", "4-4", "5:hit(", "6-6", "8-8", "9:hit"]
    )
    assert call("grep", pattern="hit(", literal=True) == "src/a.py\n5:hit("
    assert call("grep", pattern="hit", output="files", glob="!src") == "b.md"
    assert call("grep", pattern="hit", output="files", path="src", glob="src/*.py") == "src/a.py"
    assert call("grep", pattern="hit", output="count", ignore_case=True, limit=1).split("\n") == (
        ["b.md:2", "note: more follow; go on with offset=1", "note: 5 lines in 2 files"]
    )


def test_pages_neither_overlap_nor_skip(workspace, call):
    make_tree(workspace, {f"f{number}": "hit\nmiss\n" * number for number in range(9)})
    pages = [call("grep", pattern="hit", limit=5, offset=offset, context=1) for offset in range(0, 40, 5)]
    assert [line for page in pages for line in results(page) if ":" in line] == [
        f"{2 * index + 1}:hit" for number in range(9) for index in range(number)
    ]
    assert ["note: " in page for page in pages] == [True] * 7 + [False]


def test_context_and_numbers_hold_across_the_blocks_of_a_large_file(workspace, call):
    (workspace / "big").write_text("".join(f"{number:0999}\n" for number in range(1, 3001)))
    for number in (65, 66, 1114, 1115, 3000):
        lines = results(call("grep", pattern=f"^0*{number}$", context=2))[1:]
        assert [int(line.replace("-", ":").split(":")[0]) for line in lines] == [
            near for near in range(number - 2, number + 3) if near <= 3000
        ]


def test_a_hit_in_a_minified_line_is_shown_in_a_window(workspace, call):
    (workspace / "min.js").write_text("é" * 50_000 + "needle" + "é" * 50_000, "utf-8")
    line = results(call("grep", pattern="needle"))[1]
    assert line == "1:…" + "é" * 166 + "needle" + "é" * 328 + "…"


def test_encoding_finds_legacy_text(workspace, call):
    (workspace / "f").write_bytes("中文\n".encode("gbk"))
    assert call("grep", pattern="中", encoding="gbk") == "f\n1:中文"


@pytest.mark.skipif(os.name == "nt" or os.geteuid() == 0, reason="no mode keeps this user from reading")
def test_what_is_unreadable_is_counted_and_the_rest_searched(workspace, call):
    make_tree(workspace, {"closed/a": "x", "locked": "x", "open": "x"})
    for name in ("closed", "locked"):
        (workspace / name).chmod(0)
    assert call("grep", pattern="x") == "open\n1:x\nnote: skipped 2 unreadable file(s) or folder(s)"
    (workspace / "closed").chmod(0o700)
