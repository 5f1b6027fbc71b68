"""A check that parses only what a change touched must say what parsing the whole file says."""

import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.outline.difference import difference_of
from moorage.outline.languages import PYTHON, language_of_file
from moorage.outline.python_statements import is_between_statements, statements_around
from moorage.outline.syntax import new_fault, new_fault_in_whole
from tests.outline.samples import SAMPLES
from tests.support.platforms import rounds

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")

# Much of this looks like a statement that stands alone, and is none.
STATEMENTS = [
    'text = """\ndef inner():\n    a = 1\nb = 2\nc = 3\nd = 4\n"""\n',
    "text = f'''{a}\nb = 2\nc = 3\nd = 4\n'''\n",
    "call(\na = 1,\nb = 2,\nc = 3,\nd = 4,\n)\n",
    "items = [  # ]\na,\nb,\nc,\n']',\nd,\ne,\nf]\n",
    "total = \\\na\nb = 2\n",
    "@decorate\ndef first(a, b):\n    c = a\n    return c\n",
    "class Box:\n    size = 1\n\n    def area(self):\n        return 2\n\n    async def go(self):\n        await a\n",
    "def outer():\n    def count():\n        pass\n    def inner():\n        nonlocal count\n",
    "try:\n    def f():\n        a = 1\n    b = 2\nexcept Error:\n    c = 3\nfinally:\n    d = 4\n",
    "if a:\n\tdef f():\n\t\tb = 1\nelif b:\n\tc = 1\nelse:\n\td = 1\n",
    "match a:\n    case [b]: c\n    case _:\n        def f():\n            d = 1\n",
    "if a:\n    global late\n",
    'a = f"{b!r:{c}} {d[\'e\']} {{"  # "\n',
    "import a\nb = 1\nc = 2\n",
]
PIECES = [
    *("\n", "\n    ", "\n  ", "\n\t", " ", "\\\n", "\r", "\f", "#", "(", ")", "[", "]", "{", "}", ":", ",", "'", '"'),
    *("1", "a", "\nz = 1\n", "\nlate = 1\n", '\nz = """a b"""\n', "\nz = '''a b'''\n", "\nz = '{'\n", "\npass\n"),
    *("\nelse:\n    pass\n", "\n@decorate\n", "\n    from a import *\n", "\n    z = 1\n", "\nglobal b\n", "other"),
]


def changed(text, generator):
    start = generator.randrange(len(text))
    if generator.random() < 0.5:
        start = text.find("\n", start)
    removed = generator.choice([0, 0, 0, 1, 2, 5, 20])
    return text[:start] + "".join(generator.choices(PIECES, k=generator.choice([0, 1, 1, 2]))) + text[start + removed :]


@given(st.text("ab"), st.text("ab"))
def test_a_difference_is_all_that_differs_and_no_more(old, new):
    start, old_end, new_end = difference_of(old, new)
    assert old[:start] + new[start:new_end] + old[old_end:] == new
    if start < min(old_end, new_end):
        assert old[start] != new[start] and old[old_end - 1] != new[new_end - 1]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_statements_around_a_change_say_what_all_of_a_python_file_does(line_end):
    generator, outcomes = random.Random(1), set()
    for _ in range(rounds(4000)):
        before = "".join(generator.sample(STATEMENTS, len(STATEMENTS)))
        before, after = (text.replace("\n", line_end) for text in (before, changed(before, generator)))
        fault = new_fault_in_whole(PYTHON, before, after)
        assert new_fault("a.py", PYTHON, before, after) == fault, (before, after)
        outcomes.add(fault is None)
    assert outcomes == {True, False}


def test_a_change_in_a_method_is_checked_by_that_method_alone():
    before = "".join(STATEMENTS)
    start, _, new = next(statements_around(before, before.replace("return 2", "return 3")))
    assert new == "class _:\n    def area(self):\n        return 3\n\n"
    assert is_between_statements(before, start)


def test_quotes_within_the_fields_of_an_f_string_leave_the_place_in_doubt():
    text = 'a = f"{b["#"]}", (\nc = 1\n'
    assert not is_between_statements(text, text.index("c"))


@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.endswith((".py", ".md"))])
def test_a_tree_that_is_kept_from_change_to_change_says_what_a_new_one_does(name):
    generator, source = random.Random(1), SAMPLES[name].source
    language, texts = language_of_file(name, source.encode()), [source]
    for _ in range(300):
        is_sound = new_fault_in_whole(language, source, texts[-1]) is None
        texts.append(changed(texts[-1], generator) if is_sound and texts[-1].count("\n") > 3 else source)
    for before, after in pairwise(texts):
        assert new_fault(name, language, before, after) == new_fault_in_whole(language, before, after), (before, after)
