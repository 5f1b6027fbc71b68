"""Patterns give the lines that ripgrep gives, in plain text and in any other."""

import random
import subprocess

import pytest
import regex as regex_tables
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage.errors import InvalidInput
from moorage.search.pattern import Pattern
from tests.support.platforms import rounds
from tests.support.ripgrep import needs_ripgrep

PLAIN = ["a", "b", "k", "S", "ab", "_", "1", " ", "-", "\t", "]"]
OTHER = ["é", "É", "e\u0301", "п", "П", "中", "٣", "\u00a0", "—", "ſ", "\u212a", "😀", "Ⓐ"]


def text_of(pieces, line_end=b"\n", bad=()):
    chosen, pieces = random.Random(1), [*(piece.encode() for piece in pieces), *bad]
    return line_end.join(b"".join(chosen.choices(pieces, k=chosen.randrange(6))) for _ in range(250)) + b"a"


TEXTS = {
    "plain": text_of(PLAIN),
    "crlf": text_of(PLAIN, b"\r\n") + b"\r\n",
    "unicode": text_of(PLAIN + OTHER) + b"\n",
    "damaged": text_of(PLAIN + OTHER, bad=[b"\xe9", b"\xff", b"\xed\xa0\x80"]),
}
CHARACTERS = st.sampled_from(
    [
        *("a", "b", "k", "s", " ", "é", "п", "中", r"\x{17f}", r"\u00e9", ".", r"\w", r"\W", r"\d", r"\s", r"\S"),
        *("[a-k]", "[^a]", "[]a-]", r"[^\w\s]", r"[\w&&[^a-z]]", r"[\pL--\p{Latin}]", "[a-k~~b-s]", "[а-я]"),
        *(r"\p{Lu}", r"\P{Ll}", r"\p{Han}", r"\p{Emoji}", "[[:upper:]]", "[[:^alpha:]]", r"[^\x00-\x7F]", r"(?-u:\w)"),
    ]
)
ASSERTIONS = st.sampled_from(["^", "$", r"\b", r"\B", r"\<", r"\>", r"\b{start-half}", r"\b{end-half}", r"(?-u:\b)"])
COUNTS = st.sampled_from(["*", "+", "?", "{2}", "{2,}", "{1,3}", "+?"])
PARTS = st.recursive(
    CHARACTERS | CHARACTERS | ASSERTIONS,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map("".join)
        | st.builds("({}|{})".format, inner, inner)
        | st.builds("({}){}".format, inner, COUNTS)
    ),
    max_leaves=5,
)
RUN_PARTS = st.sampled_from(
    [
        *("a", "ab", "k", "s", "_", "é", "中", "b+", "a{2}", "1?", "(ab)+", "(a|k_)"),
        *(r"\d", r"\d+", r"\s", r"\w{2}", "[ab]", ".", r"\b", "$"),
    ]
)
PATTERNS = st.builds("{}{}{}{}".format, st.sampled_from(["", "", "(?i)"]), PARTS, CHARACTERS, PARTS | st.just(""))


def ripgreps_lines(regex, data, *flags):
    command = ["rg", "--no-config", "--text", "--crlf", "--line-number", "--encoding=none", *flags, "-f", "-", data]
    done = subprocess.run(command, input=regex.encode(), capture_output=True)
    assert done.returncode < 2, done.stderr
    return [int(line.partition(b":")[0]) for line in done.stdout.split(b"\n")[:-1]]


def check(folder, regex, *, multiline=False, texts=TEXTS):
    for name, data in texts.items():
        (folder / name).write_bytes(data)
        expected = ripgreps_lines(regex, folder / name, *(["-U"] if multiline else []))
        pattern = Pattern(regex, multiline=multiline)
        assert [data.count(b"\n", 0, start) + 1 for start, _, _ in pattern.lines(data)] == expected, name
        assert pattern.count(data) == len(expected), name
        assert pattern.may_match(data) or not expected, name


EXAMPLES = settings(max_examples=rounds(40), derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@needs_ripgrep
@EXAMPLES
@given(regex=PATTERNS)
def test_a_random_pattern_gives_ripgreps_lines(tmp_path, regex):
    check(tmp_path, regex)


@needs_ripgrep
@EXAMPLES
@given(
    first=st.builds("{}{}".format, CHARACTERS, PARTS), joint=st.sampled_from([r"\n", r"\r?\n", r"\s+"]), second=PARTS
)
def test_a_random_pattern_across_lines_gives_ripgreps_lines(tmp_path, first, joint, second):
    # No pattern starts with an assertion: there ripgrep takes the end of the last match for the start of the text.
    check(tmp_path, first + joint + second, multiline=True)


@needs_ripgrep
@pytest.mark.parametrize("regex", ["^$", "^", "$", "x*", r"^\s*$", r"(?-u)\xE9", r"(?-u)^[\x80-\xff]{2}\b", "(?-u)é.$"])
def test_empty_matches_and_single_bytes(tmp_path, regex):
    check(tmp_path, regex)


@needs_ripgrep
@pytest.mark.parametrize("regex", ["^.{2500}$", "^.{2400,2499}$", "^(.{50}){50,}$", r"\b\w{60}\b"])
def test_long_repeats(tmp_path, regex):
    lines = [char * length for char in "aé" for length in (60, 2399, 2400, 2499, 2500, 2501)]
    check(tmp_path, regex, texts={"long": "\n".join(lines).encode()})


@pytest.mark.parametrize(
    ("regex", "reason"),
    [
        (r"\p{Nonsense}", "no Unicode property"),
        (r"[\w-z]", "where a character is needed"),
        ("a{3,2}", "ends before it starts"),
        (r"(?-u:\xff)\w", "both single bytes and Unicode"),
        (r"(\b){99}", "assertions in a row"),
        ("[" * 99 + "a" + "]" * 99, "levels of nesting"),
    ],
)
def test_a_refusal_names_its_reason(regex, reason):
    with pytest.raises(InvalidInput, match=reason):
        Pattern(regex)


@pytest.mark.parametrize("name", [r"\d", r"\s"])
def test_every_digit_and_space_of_unicode_is_found(name):
    every = "".join(chr(code) for code in range(0x80, 0x110000) if not 0xD800 <= code <= 0xDFFF)
    members = regex_tables.findall(name, every)
    assert Pattern(name).count("\n".join(members).encode()) == len(members) > 15


@needs_ripgrep
@EXAMPLES
@given(flag=st.sampled_from(["", "(?i)"]), parts=st.lists(RUN_PARTS, min_size=2, max_size=5))
def test_a_pattern_with_a_rare_run_gives_ripgreps_lines(tmp_path, flag, parts):
    sparse = {name: data.replace(b"\n", b"\n" + b"." * 150 + b"\n") for name, data in TEXTS.items()}
    check(tmp_path, flag + "".join(parts), texts=sparse)


def test_a_match_at_the_very_end_is_found_whatever_the_length():
    pattern = Pattern(r"\s+$")
    assert [pattern.count(b"k" * length + b" \n") for length in range(200)] == [1] * 200


WORDS = ["task", "TASK", "ta\u017fk", "tas\u212a", "tasks", "étas", "ab_1", " ", "é", "中", "😀", "-"]
WORD_PARTS = st.sampled_from(
    [
        *("task", "TASK", "tasks", "étas", "ab_1", "(task|ab_1)", "(task)+", "(task)?", "t(?i)ask", "(tasks|)"),
        *(r"\b", r"\Bas", r"k\B", r"\<", "^", "$", r"\w+", r"\s*", ".*", ".", "|", "[a-z]", r"\W"),
    ]
)


@needs_ripgrep
@EXAMPLES
@given(flag=st.sampled_from(["", "(?i)"]), parts=st.lists(WORD_PARTS, min_size=1, max_size=4))
def test_a_pattern_with_words_gives_ripgreps_lines(tmp_path, flag, parts):
    check(tmp_path, flag + "".join(parts), texts={"lf": text_of(WORDS), "crlf": text_of(WORDS, b"\r\n")})


@needs_ripgrep
@pytest.mark.parametrize("regex", [r"\s{2,}$", r"[ab]{2}$", r"task$|ab_1", r"a\d$$", r"(k$)?a", r"[a-k]\s$\s*"])
def test_a_run_that_ends_with_its_line_gives_ripgreps_lines(tmp_path, regex):
    check(tmp_path, regex, texts=TEXTS | {"words": text_of(WORDS), "unended": b"...\nab\n...  \nbb"})


@needs_ripgrep
@pytest.mark.parametrize("regex", [r";\r?\n\s$", r"\};\n\n$"])
def test_a_match_across_lines_can_take_the_last_line_end_and_end_there(tmp_path, regex):
    check(tmp_path, regex, multiline=True, texts={"blank_last_line": b"a = {\n};\n\n"})


@needs_ripgrep
@pytest.mark.parametrize("count", [2, 32, 33, 200])
def test_any_number_of_alternatives_gives_ripgreps_lines(tmp_path, count):
    regex = "|".join(["tasks", *(f"name{number}" for number in range(count - 2)), "ab_1"])
    check(tmp_path, regex, texts={"words": text_of(WORDS)})
    check(tmp_path, f"(?i){regex}", texts={"words": text_of(WORDS)})


@needs_ripgrep
@pytest.mark.parametrize("regex", [r"\w\n?", r"a\s*.", r"(?s).{3}", r"[ab]\b\s?\S?", r"k|a\nb|b", r"(?s)a.*?b"])
def test_many_matches_in_one_line_give_ripgreps_lines_in_a_search_across_lines(tmp_path, regex):
    check(tmp_path, regex, multiline=True)
