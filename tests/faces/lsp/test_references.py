import os
import re

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from moorage import Harness, Mount
from moorage.errors import Unavailable
from moorage.faces.lsp.context import prompt_context
from moorage.faces.lsp.references.diagnostics import prompt_problems
from moorage.faces.lsp.references.document import EditorDocument
from moorage.settings import Policy, Settings
from moorage.sources.memory import MemorySource
from tests.faces.lsp.conftest import SKILL
from tests.support.files import make_tree, make_zip
from tests.support.platforms import rounds
from tests.support.wire import run_cli

AROUND = [
    *("{}", "See {}.", "{}, or", "({})", "(see {}).", "[x]({})", "[{}](https://example.com)", "`{}`", '"{}"', "'{}'"),
    *("<{}>", "**{}**", "**see {}**.", "_{}_", "|{}|", "{}#part", "{}:12", "{}:12-20", "{}'s end", "{}?", "{}..."),
    *("参见{}。", "参见{}中的内容", "{}[^1]", "`cat {} | wc`", "`{} --all`", "<b>{}</b>", "{}—yes", "{}<br>", "x={}"),
]
NOT_DEAD = [
    *("me@docs/x.md", "a.b@docs.example", "https://example.com/@docs/x.md", "@docs", "@docs.route('/x')", "@property"),
    *("@scope/pkg", "@types/node/index.d.ts", "@doc/other", "@docs/", "@docs/**/*.md", "@docs/api/{name}.py", "@/x.md"),
    *("@docs/<name>.md", "@docs/...", "@docs/gu*", "@docs/$FILE", "@session/tmp/x.md", "\\@docs/x.md", "@notes/a.md"),
    *("@docs/api/[id].tsx.", r"@docs/api/\_\_init\_\_.py", "@docs/my notes/a b.md is it", "@docs/my%20notes/", "@off"),
]


@pytest.fixture
def dead(workspace, tmp_path, flags):
    make_tree(workspace, {"notes/a.md": ""})
    mounts = [Mount("docs", tmp_path / "docs"), Mount("off", tmp_path / "docs", enabled=False)]
    with Harness(workspace, mounts) as harness:
        context = prompt_context(harness.session())

        def spans(line):
            problems = prompt_problems(context, EditorDocument(f"{workspace}/AGENTS.md", line))
            return [line[problem.span.start : problem.span.end] for problem in problems]

        yield spans


def test_a_reference_ends_where_the_prose_begins(dead):
    for pattern in AROUND:
        assert dead(pattern.format("@docs/guide.md")) == [], pattern
        assert dead(pattern.format("@docs/api/no-such.md")) == ["@docs/api/no-such.md"], pattern


def test_what_only_looks_like_a_dead_reference(dead):
    assert [text for text in NOT_DEAD if dead(text)] == []


def test_each_way_to_be_dead(dead):
    for path in (
        "@off/guide.md",
        "@gone/x.md",
        "@dcos/api",
        "@docs/../x",
        "@docs/.env",
        "@docs/guide.md/x",
        "@docs/no/",
    ):
        assert dead(f"See {path}.") == [path]
    assert dead("`@docs/my notes/a c.md` @docs/nope/*.md") == ["@docs/my notes/a c.md", "@docs/nope/"]


def test_a_kept_listing_gives_way_to_changes(dead, tmp_path):
    folder = tmp_path / "docs/api"
    os.utime(folder, (0, 0))  # Old enough for its listing to be kept.
    assert dead("@docs/api/__init__.py") == []
    (folder / "__init__.py").unlink()
    assert dead("@docs/api/__init__.py") == ["@docs/api/__init__.py"]
    os.utime(folder, (0, 0))
    assert dead("@docs/api/[id].tsx") == []
    folder.symlink_to(folder.rename(tmp_path / "outside"))
    assert dead("@docs/api/[id].tsx") == ["@docs/api/[id].tsx"]


def test_live_references_take_no_listing_and_no_policy_is_passed_over(workspace, tmp_path, monkeypatch):
    docs = make_tree(tmp_path / "d", dict.fromkeys(["a/b/x.md", "a/hidden/x.md", "real/sub/x.md", ".ssh/x.md"], ""))
    (docs / "link").symlink_to("real")
    settings = Settings(policy=Policy(deny=("hidden/", "link/sub/")))
    with Harness(workspace, [Mount("d", docs)], settings=settings) as harness:
        context = prompt_context(harness.session())
        for path in ("@d/a/hidden/x.md", "@d/link/sub/x.md", "@d/.ssh/x.md", "@d/a/../a/b/x.md"):
            [problem] = prompt_problems(context, EditorDocument("a.md", path))
            assert re.search(r"secret|policy|'\.\.'", problem.message), problem
        monkeypatch.setattr(os, "scandir", None)
        assert prompt_problems(context, EditorDocument("a.md", "@d/a/b/x.md @d/a/b/ @d/real/sub/x.md")) == []


PIECES = ["@docs", "@docs/", "@off/", "@workspace/", "api", "guide.md", "local.zip!", "%00", "\ud800", "x" * 300]
PIECES += "@/. `\"'()[]<>*_#:\\\0😀"


@settings(
    max_examples=rounds(500),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("(@docs/api/x*).")
def test_any_text_gives_spans_that_begin_at_a_reference(dead, text):
    *others, last = dead(f"{text}\t`@docs/gone.md`")
    assert last == "@docs/gone.md"
    assert all(span.startswith("@") for span in others)


def test_a_store_that_is_down_is_asked_once_and_is_no_error(workspace):
    class Down(MemorySource):
        remote, asked = True, 0

        def stat(self, path):
            self.asked += 1
            raise Unavailable("No answer.")

    with Harness(workspace, [Mount("store", source := Down())]) as harness:
        problems = prompt_problems(
            prompt_context(harness.session()), EditorDocument("a.md", "@store/a/x.md @store/b/y.md")
        )
    assert ([problem.severity for problem in problems], source.asked) == (["warning"] * 2, 1)


def test_check_reports_places_and_fails_only_on_errors(workspace, flags):
    make_tree(workspace, {"agents/README.md": "About them", "README.md": "@docs/other.md"})
    clean = run_cli("skills", "check", *flags, cwd=workspace)
    assert (clean.returncode, clean.stderr) == (0, "0 errors and 1 warning in 3 files\n")
    broken = {
        "AGENTS.md": "\ufeffOne\r\né @docs/giude.md\r\n",
        "skills/plan/SKILL.md": "---\nname: plan\n---\n",
        "agents/b.md": "---\nname: b\nskills: review, absent\n---\n",
    }
    make_tree(workspace, broken)
    done = run_cli("skills", "check", *flags, cwd=workspace)
    assert done.returncode == 1
    assert [line for line in done.stdout.splitlines() if ": error: " in line] == [
        "AGENTS.md:2:3: error: @docs/giude.md does not exist. Did you mean @docs/guide.md?",
        "skills/plan/SKILL.md:1:1: error: description is missing; say what the skill does and when to use it.",
        "agents/b.md:3:17: error: There is no skill 'absent'. Mount its folder with --skills, or take it out.",
    ]
    named = run_cli("skills", "check", "README.md", "skills/review", *flags, cwd=workspace)
    assert (named.returncode, named.stderr) == (1, "1 error and 0 warnings in 2 files\n")


def test_check_tells_of_skills_that_an_archives_top_folder_puts_out_of_reach(workspace):
    make_zip(workspace / "a.zip", {"repo-main/skills/pdf/SKILL.md": SKILL.format("pdf"), "repo-main/README.md": ""})
    told = run_cli("skills", "check", "--skills", "s=a.zip", cwd=workspace).stdout
    assert "@s: 1 of its skills lie" in told and "Add !/repo-main to" in told
    advised = run_cli("skills", "check", "--skills", "s=a.zip!/repo-main", cwd=workspace)
    assert advised.stderr == "0 errors and 0 warnings in 1 file\n"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--config", "m.toml"], "m.toml:2:1: error: limits.outpt_chars: unknown key."),
        (["--skills", "team=nowhere"], "@team: error:"),
        (["--skills", "team=../kit.zip"], "@team/a/SKILL.md:1:1: error: There is no front matter"),
        (["../elsewhere"], "elsewhere/a/SKILL.md:1:1: error:"),
        (["nowhere.md"], "nowhere.md does not exist"),
    ],
)
def test_check_fails_on_whatever_it_is_pointed_at(words, expected, workspace, tmp_path):
    make_tree(tmp_path, {"project/m.toml": "[limits]\noutpt_chars = 1", "elsewhere/a/SKILL.md": "x"})
    make_zip(tmp_path / "kit.zip", {"a/SKILL.md": "x"})
    done = run_cli("skills", "check", *words, cwd=workspace)
    assert done.returncode == 1 and expected in done.stdout + done.stderr
