"""Edits of a notebook as `read` shows it. nbformat judges what is valid."""

import copy
import json

import nbformat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage import MoorageError
from tests.support.platforms import rounds
from tests.support.refusal import refused

seeded = settings(
    max_examples=rounds(150),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
WRITERS = {
    "jupyter": lambda data: json.dumps(data, indent=1, sort_keys=True, ensure_ascii=False) + "\n",
    "ascii": lambda data: json.dumps(data, indent=2, sort_keys=True),
    "windows": lambda data: "\ufeff" + json.dumps(data, indent="\t", sort_keys=True).replace("\n", "\r\n"),
    "minified": lambda data: json.dumps(data, separators=(",", ":"), sort_keys=True, ensure_ascii=False),
    "one line": lambda data: json.dumps(data, sort_keys=True),
}


def cell(cell_type, source, printed=None):
    lines = source.split("\n")
    made = {"cell_type": cell_type, "metadata": {}, "source": [f"{line}\n" for line in lines[:-1]]}
    made["source"] += filter(None, lines[-1:])
    if cell_type == "code":
        made["outputs"] = [{"output_type": "stream", "name": "stdout", "text": printed}] if printed else []
        made["execution_count"] = 1 if printed else None
    return made


def notebook(*cells, minor=5):
    if minor >= 5:
        cells = [{**one, "id": f"c{number}"} for number, one in enumerate(cells, 1)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Pythön 3"}}
    return {"cells": list(cells), "metadata": metadata, "nbformat": 4, "nbformat_minor": minor}


def sample(minor=5):
    return notebook(
        cell("markdown", "# Café"),
        cell("code", 'x = "hi"\nprint(x, 1)', "hi 1\n"),
        cell("code", "y = x\n", "done\n"),
        minor=minor,
    )


def is_valid(data):
    """Without `nbformat.validate`, which mends ids before it looks."""
    if data.get("nbformat") != 4 or data.get("nbformat_minor") not in range(6):
        return False
    if any(True for _ in nbformat.validator.get_validator(4, data["nbformat_minor"]).iter_errors(data)):
        return False
    ids = [one["id"] for one in data["cells"] if "id" in one]
    return len(set(ids)) == len(ids)


def summary(data):
    """Each cell's id (or "new"), type, source and number of outputs."""
    return [
        (
            one["id"] if len(one["id"]) < 4 else "new",
            one["cell_type"],
            "".join(one["source"]),
            len(one.get("outputs", ())),
        )
        for one in data["cells"]
    ]


@pytest.fixture
def file(workspace):
    path = workspace / "n.ipynb"
    path.write_bytes(WRITERS["jupyter"](sample()).encode())
    return path


@pytest.fixture
def edit(file, call):
    def edit(old, new, **arguments):
        call("edit", path=file.name, old_string=old, new_string=new, **arguments)
        data = json.loads(file.read_bytes())
        assert is_valid(data)
        return data

    return edit


TITLE, FIRST, SECOND = summary(sample())
NEW = ("new", "code", "z = 1", 0)


@pytest.mark.parametrize(
    ("old", "new", "cells"),
    [
        ("hi", 'a\\b"\n', [TITLE, ("c2", "code", 'x = "a\\b"\n"\nprint(x, 1)', 1), SECOND]),
        ("1", "2", [TITLE, ("c2", "code", 'x = "hi"\nprint(x, 2)', 1), SECOND]),
        ("\nprint(x, 1)\n", "\n", [TITLE, ("c2", "code", 'x = "hi"', 1), SECOND]),
        ("y = x\n", "", [TITLE, FIRST, ("c3", "code", "", 1)]),
        (
            "1)\n--- output ---\nhi",
            "2)\n--- output ---\nhi",
            [TITLE, ("c2", "code", 'x = "hi"\nprint(x, 2)', 1), SECOND],
        ),
        ("--- output ---\ndone", "", [TITLE, FIRST, (*SECOND[:3], 0)]),
        # Added.
        ("print(x, 1)", "print(x, 1)\n--- cell: code ---\nz = 1", [TITLE, FIRST, NEW, SECOND]),
        ("--- cell 1:", "--- cell 1: code ---\nz = 1\n--- cell 2:", [NEW, TITLE, FIRST, SECOND]),
        ("--- cell 3: code ---", "--- cell 3: code ---\nz = 1\n--- cell 4: code ---", [TITLE, FIRST, NEW, SECOND]),
        ("--- output ---\ndone", "--- output ---\ndone\n--- cell 4: code ---\nz = 1", [TITLE, FIRST, SECOND, NEW]),
        ("done", "done\n--- cell 4: code ---\nz = 1", [TITLE, FIRST, SECOND, NEW]),
        # Removed.
        ("--- cell 1: markdown ---\n# Café", "", [FIRST, SECOND]),
        ("--- cell 3: code ---\ny = x", "", [TITLE, FIRST]),
        ("\n--- cell 3: code ---\ny = x", "", [TITLE, FIRST]),
        ('--- cell 2: code ---\nx = "hi"\nprint(x, 1)\n--- output ---\nhi 1\n', "", [TITLE, SECOND]),
        ('--- cell 2: code ---\nx = "hi"\nprint(x, 1)\n--- cell 3: code ---', "--- cell 2: code ---", [TITLE, SECOND]),
        # Retyped, joined and moved.
        ("cell 3: code", "cell 3: raw", [TITLE, FIRST, ("c3", "raw", "y = x\n", 0)]),
        ("cell 1: markdown", "cell 1: code", [("c1", "code", "# Café", 0), FIRST, SECOND]),
        ("--- cell 3: code ---\n", "", [TITLE, ("c2", "code", 'x = "hi"\nprint(x, 1)\ny = x', 1)]),
        (
            '--- cell 1: markdown ---\n# Café\n--- cell 2: code ---\nx = "hi"\nprint(x, 1)',
            '--- cell 1: code ---\nx = "hi"\nprint(x, 1)\n--- cell 2: markdown ---\n# Café',
            [FIRST, TITLE, SECOND],
        ),
    ],
)
def test_cells_are_edited_as_they_are_shown(edit, old, new, cells):
    assert summary(edit(old, new)) == cells


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x", "w", r"occurs 3 times \(lines 4, 5, 9\)"),
        ("print(x,1)", "w", r"not found(.|\n)*5\tprint\(x, 1\)"),
        ("cell 3: code", "cell 3: python", "names no type"),
        ("--- cell 1: markdown ---\n", "", "above the first cell"),
        ("--- output ---\ndone", "--- output ---\nother", "change a cell's output"),
        ("done\n", "other", "change a cell's output"),
        ("done", 'say "done"', "no longer be valid JSON"),
        ('"markdown"', '"prose"', "no longer be a valid notebook"),
        ('"id": "c2"', '"id": "c1"', "the same id"),
        ('"nbformat_minor": 5', '"nbformat_minor": 4', "none before"),
    ],
)
def test_a_bad_edit_is_refused(edit, workspace, old, new, message):
    with refused(message, workspace):
        edit(old, new)


def test_replace_all_leaves_outputs_and_headings(edit):
    data = edit("1", "hi", replace_all=True)
    assert data["cells"][1]["source"][1] == "print(x, hi)"
    assert data["cells"][1]["outputs"] == sample()["cells"][1]["outputs"]


def test_the_json_can_be_edited(edit, file, call):
    assert edit('"python3"', '"other"')["metadata"]["kernelspec"]["name"] == "other"
    assert edit(r"x = \"hi\"", r"x = \"ho\"")["cells"][1]["source"][0] == 'x = "ho"\n'
    assert edit("y = x", r"y = \"x\"", encoding="utf-8")["cells"][2]["source"] == ['y = "x"\n']
    file.write_text('{"cells": [\n<<<<<<< HEAD\n]}')
    call("edit", path=file.name, old_string="<<<<<<< HEAD", new_string="")
    assert json.loads(file.read_text()) == {"cells": []}


def test_a_fault_that_was_there_does_not_stop_an_edit(file, call):
    file.write_text(json.dumps({"cells": [{"cell_type": "code", "source": "a"}]}))
    call("edit", path=file.name, old_string="a", new_string='"b"\n--- cell: raw ---\nc')
    assert [one["source"] for one in json.loads(file.read_text())["cells"]] == ['"b"', ["c"]]


def test_several_edits_go_by_the_numbers_that_were_read(file, call):
    pairs = [("# Café", "# Café\n--- cell: code ---\nz = 0"), ("z = 0", "z = 1"), ("--- cell 3: code ---\ny = x\n", "")]
    edits = [{"old_string": old, "new_string": new} for old, new in [*pairs, ("python3", "other")]]
    before = file.read_bytes()
    diff = call("edit", path=file.name, edits=edits, dry_run=True)
    assert "\n # Café\n+--- cell: code ---\n+z = 1\n" in diff and "\n-y = x\n" in diff
    assert file.read_bytes() == before
    assert diff.startswith(call("edit", path=file.name, edits=edits))
    assert summary(json.loads(file.read_bytes())) == [TITLE, NEW, FIRST]


def test_many_edits_see_each_other(file, call):
    file.write_text(json.dumps(notebook(*(cell("code", f"<{number}>") for number in range(100)))))
    edits = [{"old_string": f"{a}{n}>", "new_string": f"{b}{n}>"} for a, b in ("<(", "([") for n in range(100)]
    with refused(r"Edit 201 failed.*occurs 10 times", file.parent):
        call("edit", path=file.name, edits=[*edits, {"old_string": "9>", "new_string": ""}])
    call("edit", path=file.name, edits=edits)
    assert [one["source"] for one in json.loads(file.read_text())["cells"]] == [[f"[{n}>"] for n in range(100)]


def test_source_that_looks_like_a_heading_stays_source(file, edit):
    file.write_text(json.dumps(notebook(cell("raw", "a\n--- cell 7: code ---\n--- output ---\nb"))))
    data = edit("a\n--- cell 7: code ---", "z\n--- cell 7: code ---")
    assert summary(data) == [("c1", "raw", "z\n--- cell 7: code ---\n--- output ---\nb", 0)]


def test_another_writers_escapes_are_kept(file, edit):
    text = json.dumps(notebook(cell("code", "a < b / c\nd > 'é'"))).replace("<", r"\u003C").replace("/", r"\/")
    file.write_text(text)
    edit(" b ", " bb ")
    assert file.read_text() == text.replace(" b ", " bb ")


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("minor", [0, 4, 5])
def test_new_cells_are_written_as_the_notebooks_own_program_would(file, edit, writer, minor):
    file.write_bytes(writer(notebook(minor=minor)).encode())
    edit("", "--- cell: markdown ---\né\n--- cell: code ---")
    edit("--- cell 2: code ---", "--- cell 2: raw ---\na\nb")
    data = edit("cell 1: markdown", "cell 1: code")
    assert [(one["cell_type"], one["source"]) for one in data["cells"]] == [("code", ["é"]), ("raw", ["a\n", "b"])]
    assert file.read_bytes() == writer(data).encode()


def test_an_append_may_not_break_a_notebook(file, call):
    with refused("no longer be valid JSON", file.parent):
        call("write", path=file.name, content="print(2)\n", append=True)
    assert call("write", path=file.name, content="\n", append=True).startswith("Appended")


texts = st.text("ab \"'\\n\n\t/é中😀\u2028\x0c{]", max_size=12)


@seeded
@given(st.sampled_from(list(WRITERS)), st.booleans(), texts, texts, texts, texts)
def test_an_edit_of_what_was_read_changes_only_that_source(file, call, style, as_string, head, old, new, tail):
    def written(source):
        edited = cell("code", source, printed=f"<{old}>")
        data = notebook(cell("markdown", head), {**edited, "source": source} if as_string else edited)
        return WRITERS[style](data).encode()

    file.write_bytes(written(f"{head}<{old}>{tail}"))
    shown = "\n".join(line.partition("\t")[2] for line in call("read", path=file.name).split("\n"))
    call("edit", path=file.name, old_string=shown[shown.index("<") : shown.index(">") + 1], new_string=f"({new})")
    assert file.read_bytes() == written(f"{head}({new}){tail}")


@seeded
@given(st.data(), st.sampled_from(list(WRITERS)), st.sampled_from([2, 5]), st.booleans())
def test_no_edit_leaves_a_notebook_invalid(file, call, data, style, minor, of_json):
    before = WRITERS[style](sample(minor))
    file.write_bytes(before.encode())
    shown = "\n".join(line.partition("\t")[2] for line in call("read", path=file.name).split("\n"))
    text = before if of_json else shown
    start = data.draw(st.integers(0, len(text) - 1))
    old = text[start : start + data.draw(st.integers(1, 60))]
    words = ["\n", '"', "\\", ",", "1", "a", "\n--- cell: code ---\n", "--- cell 2: raw ---", "--- output ---\n", old]
    new = "".join(data.draw(st.lists(st.sampled_from(words), max_size=4)))
    try:
        call("edit", path=file.name, old_string=old, new_string=new, replace_all=data.draw(st.booleans()))
    except MoorageError:
        assert file.read_bytes() == before.encode()
    else:
        after = json.loads(file.read_bytes())
        assert is_valid(after) or after["nbformat_minor"] > 5


def places_in(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*place, key))


def test_a_change_of_the_json_is_refused_just_when_nbformat_refuses_it(file, call):
    data = sample()
    bundle = {"text/plain": ["a"], "application/json": {"a": 1}}
    data["metadata"] |= {"title": "t", "authors": [], "language_info": {"name": "python", "codemirror_mode": "x"}}
    data["cells"][0] |= {"attachments": {"a.png": {"image/png": "AAAA"}}, "metadata": {"tags": ["a", "b"], "name": "n"}}
    data["cells"][1]["metadata"] = {"collapsed": True, "scrolled": "auto", "execution": {"a": "b"}, "jupyter": {}}
    data["cells"][2]["outputs"] = [
        {"output_type": "error", "ename": "E", "evalue": "v", "traceback": ["t"]},
        {"output_type": "execute_result", "data": bundle, "metadata": {}, "execution_count": 1},
        {"output_type": "display_data", "data": {}, "metadata": {}},
    ]
    before = json.dumps(data)
    file.write_text(before)
    for *parents, key in list(places_in(data))[1:]:
        for value in ["removed", None, -1, 5, True, "", "a", "a,b", ["a"], {}, {"b": 1}]:
            changed = parent = copy.deepcopy(data)
            for step in parents:
                parent = parent[step]
            parent[key] = value
            if value == "removed":
                del parent[key]
            try:
                new = json.dumps(changed) + "\n"
                call("edit", path=file.name, old_string=before, new_string=new, encoding="utf-8", dry_run=True)
            except MoorageError as error:
                assert "valid notebook" in str(error) and not is_valid(changed), (parents, key, value)
            else:
                assert is_valid(changed), (parents, key, value)
