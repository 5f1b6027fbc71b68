import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage import Harness, MoorageError
from moorage.settings import Limits, Policy, Settings
from tests.support.files import make_tree
from tests.support.platforms import rounds


@pytest.fixture
def replaced(workspace, call):
    def replaced(content, old, new, **arguments):
        (workspace / "f").write_bytes(content)
        call("edit", **{"path": "f", "regex": True, "replace_all": True} | arguments, old_string=old, new_string=new)
        return (workspace / "f").read_bytes()

    return replaced


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        (b"f(a, b)\n", r"f\((\w+), (?P<last>\w+)\)", "g(${last}, $1x, $2)", b"g(b, ax, b)\n"),
        (b"ab\n", r"(?<first>a)(x)?", r"$first[$2]$0 $$1 $other \n", rb"a[]a $1 $other \nb" + b"\n"),
        (b"a\nb\n", "^", "# ", b"# a\n# b\n"),
        (b"a\r\nb\nc", "(.*)", "[$1]", b"[a]\r\n[b]\n[c]"),
        (b"a \r\nb\r\n", r"[^\S\n]+$", "", b"a\r\nb\r\n"),
        (b"a\r\nb\r\nc\r\n", r"(a\nb)\n", "$1\nnew\n", b"a\r\nb\r\nnew\r\nc\r\n"),
        (b"a\r\nb\r\n", r"\r\n", "\n", b"a\nb\n"),
        (b"a\r\nb\n", r"\r?\n", "\n", b"a\nb\n"),
        (b"a\r\n\r\n\r\nb\r\n", r"(\r?\n){3,}", "\n\n", b"a\r\n\r\nb\r\n"),
        (b"a \r\nb\r\n", r" +\r?$", "", b"a\r\nb\r\n"),
        (b"a\r\nb\r\n", r"a(\r?\n)", "x\ny$1", b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\r\n", r"a(\r\n|\n)", "x\ny$1", b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\r\nc\r\n", r"a(?:\r\n|[\r\n])b", "b\na", b"b\r\na\r\nc\r\n"),
        (b"a\r\nb\r\n", r"(\r\n|\n)", ";\n$1", b"a;\r\n\r\nb;\r\n\r\n"),
        (b"a\r\nb\r\n", r"\r?\n", ";\n", b"a;\r\nb;\r\n"),
        (b"a\r\nb\rc\n", r"(?:\r\n|\r|\n)", "\n", b"a\nb\nc\n"),
        (b"a\r\nb\n", r"\r\n|\n", "\r\n", b"a\r\nb\r\n"),
        (b"a\r\nb\tc\n", r"\r\n|\t", " ", b"a b c\n"),
        (b"a\r\nb\n", r"\r?$", "", b"a\nb\n"),
        (b"a\r\nb\rc\r\n", r"\r$", "", b"a\nb\rc\n"),
        (b"a\n", r"\z", "b\n", b"a\nb\n"),
        ("é naïve na\n".encode(), r"\bna\b|(é)", "<$1>", "<é> naïve <>\n".encode()),
        (b"\xe9 a \xff a\n", r"\b(a)", "$1$1", b"\xe9 aa \xff aa\n"),
        ("é1\r\n".encode("utf-16"), r"^(\w)(\d)$", "$2$1", "1é\r\n".encode("utf-16")),
    ],
)
def test_a_regex_changes_only_what_it_matches(replaced, content, old, new, expected):
    assert replaced(content, old, new) == expected


_ATOMS = st.sampled_from(["a", "é", r"\w", r"\s", ".", "[^a]", r"\n", "(a|ab)", r"(\w+)", "(b*?)a", r"\ba", "b$", "^."])


@settings(max_examples=rounds(150), derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(_ATOMS, min_size=1, max_size=3), st.text("aabé \n", min_size=4, max_size=30), st.booleans())
def test_a_regex_replaces_what_pythons_does(replaced, atoms, text, is_crlf):
    pattern = f"({atoms[0]}){''.join(atoms[1:])}"
    expected, count = re.subn(pattern, r"<\1|\g<0>>", text, flags=re.MULTILINE)
    end = "\r\n" if is_crlf else "\n"
    if count:
        assert replaced(text.replace("\n", end).encode(), pattern, "<$1|$0>").decode() == expected.replace("\n", end)
    else:
        with pytest.raises(MoorageError, match="matches nothing"):
            replaced(text.replace("\n", end).encode(), pattern, "<$1|$0>")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("a.", "x", r"occurs 2 times \(lines 1, 2\)"),
        ("(a)1", "$2", r"\$2, but the pattern has no such group"),
        ("(a)1", "${nam}", "no such group"),
        ("(a)1", r"\1", r"Write \$\{1\}"),
        ("f(", "x", "never closed.*leave out regex"),
        ("a(?=1)", "x", "look-ahead"),
        ("(a){2000}", "x", "repeats a group"),
        ("(?-u).", "x", "part of a character"),
        ("", "x", "old_string is empty"),
    ],
)
def test_a_regex_that_is_ambiguous_or_wrong_is_refused(workspace, replaced, old, new, reason):
    with pytest.raises(MoorageError, match=reason):
        replaced(b"a1\na2\n", old, new, replace_all=False)
    assert (workspace / "f").read_bytes() == b"a1\na2\n"


def test_a_pattern_that_makes_other_engines_backtrack_is_answered(replaced):
    with pytest.raises(MoorageError, match="matches nothing"):
        replaced(b"a" * 100_000, "(a+)+b", "$1")


def test_a_replacement_may_not_outgrow_the_limit(workspace):
    make_tree(workspace, {"f": "a" * 900})
    with Harness(workspace, settings=Settings(Limits(edit_bytes=1000))) as harness:  # noqa: SIM117
        with pytest.raises(MoorageError, match=r"limits\.edit_bytes"):
            harness.session().call("edit", path="f", regex=True, old_string="a+", new_string="$0$0")


def test_a_regex_among_many_plain_edits_and_in_a_notebook(workspace, call):
    cell = {"cell_type": "markdown", "metadata": {}, "source": ['say "n1"']}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    make_tree(workspace, {"f": "".join(f"n{number};\n" for number in range(400)), "a.ipynb": json.dumps(notebook)})
    edits = [{"old_string": f"n{number};", "new_string": f"m{number};"} for number in range(399)]
    call("edit", path="f", edits=[*edits, {"old_string": r"n(\d+)", "new_string": "m$1", "regex": True}])
    assert (workspace / "f").read_text() == "".join(f"m{number};\n" for number in range(400))
    call("edit", path="a.ipynb", regex=True, old_string=r'"n(\d)"', new_string='"$1"')
    assert json.loads((workspace / "a.ipynb").read_text())["cells"][0]["source"] == ['say "1"']
    with pytest.raises(MoorageError, match="matches nothing"):
        call("edit", path="a.ipynb", regex=True, old_string="nbformat_m.", new_string="x")


FILES = {"a.py": "old(1)\nold(2)\n", "src/b.py": "old(3)\n", "src/c.py": "other\n", "d.md": "old(4)\n"}
FILES |= {"built/e.py": "old(5)\n", ".gitignore": "built\n"}
CHANGE = {"glob": "*.py", "regex": True, "old_string": r"old\((\d)\)", "new_string": "new(n=$1)"}


def contents(workspace):
    return {name: (workspace / name).read_text() for name in FILES}


def counts(text):
    return re.findall(r"^(\S+): (\d+) replacement", text, flags=re.MULTILINE)


def test_a_glob_edits_every_file_with_a_match_as_one_step(workspace, call):
    make_tree(workspace, FILES)
    assert counts(call("edit", **CHANGE, replace_all=True, dry_run=True)) == [("a.py", "2"), ("src/b.py", "1")]
    assert contents(workspace) == FILES
    assert counts(call("edit", **CHANGE, replace_all=True)) == [("a.py", "2"), ("src/b.py", "1")]
    assert contents(workspace) == FILES | {"a.py": "new(n=1)\nnew(n=2)\n", "src/b.py": "new(n=3)\n"}
    with pytest.raises(MoorageError, match="you have not read it"):
        call("write", path="a.py", content="")
    call("undo")
    assert contents(workspace) == FILES
    assert counts(call("edit", **CHANGE, path="src")) == [("src/b.py", "1")]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (CHANGE, r"No file was changed\. a\.py .* occurs 2 times"),
        (CHANGE | {"glob": "*.rs"}, r"no text file matches \*\.rs"),
        (CHANGE | {"regex": False}, "in none of the 3 text files"),
        (CHANGE | {"replace_all": True, "glob": "*.{py,md}"}, r"d\.md.*read-only"),
        (
            {"glob": "*.py", "edits": [{"old_string": old, "new_string": "x"} for old in ("other", "absent")]},
            "Edit 2 failed.*matches in no file",
        ),
    ],
)
def test_a_glob_changes_all_or_none(workspace, arguments, reason):
    make_tree(workspace, FILES)
    with Harness(workspace, settings=Settings(policy=Policy(read_only=("d.md",)))) as harness:  # noqa: SIM117
        with pytest.raises(MoorageError, match=reason):
            harness.session().call("edit", **arguments)
    assert contents(workspace) == FILES


def test_a_glob_names_what_it_leaves_and_counts_every_file(workspace, call):
    files = {f"f{number:03}.txt": "old\n" for number in range(300)}
    make_tree(workspace, files | {".env": "KEY=old\n", "data.bin": "old\0", "a.ipynb": '{"cells": ["old"]}'})
    (workspace / "link.txt").symlink_to("f000.txt")
    text = call("edit", glob="*", old_string="old", new_string="older")
    assert len(counts(text)) == 300 and (workspace / "f000.txt").read_text() == "older\n"
    assert "may not be read: .env" in text and "by its path: a.ipynb" in text
    assert (workspace / "data.bin").read_text() == "old\0" and (workspace / ".env").read_text() == "KEY=old\n"
