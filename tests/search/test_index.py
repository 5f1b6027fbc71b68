"""The index may change how long a search takes, and nothing else."""

import contextlib
import errno
import mmap
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from moorage import Harness, Limits, MoorageError, Mount, Policy, Settings
from moorage.call import Call
from moorage.search import files
from moorage.search.index import root_index
from moorage.search.index.segment import Segment
from moorage.search.index.sizes import LARGE
from moorage.search.pattern import Pattern
from moorage.watch import streams
from tests.support.files import make_tree, make_zip
from tests.support.platforms import (
    HAS_MODES,
    HAS_RAW_NAMES,
    link_if_possible,
    needs_event_stream,
    needs_inotify,
    rounds,
    set_home,
)
from tests.support.shell import until
from tests.support.wire import run_cli
from tests.support.workers import search_in_workers

WORDS = ["alpha", "Beta", "GAMMA", "straße", "STRASSE", "привет", "ПРИВЕТ", "\u212aelvin", "ſtop", "a_b", "x1", "foo("]
ATOMS = [
    *("alpha", "beta", "Beta", "amm", "straße", "ss", "привет", "РИВ", "kelvin", "stop", r"foo\(", "a_b", " ", "al"),
    *(r"\w+", r"\s", ".", ".*", "[Bb]eta", "[a-c]", "(?:alpha|x1)", "(?:ph)+", "m{2}", "(?:lp)?", "^", "$", r"\b"),
]
ODD_NAME = "caf\udce9" if HAS_RAW_NAMES else "café"
FEW = 20 if sys.platform == "linux" else 220  # Without events, a search walks 200 files before it loads an index.


def build(harness, path=""):
    index = harness.parts.indexes.open(harness.resolve_resource(path).tree())
    index.upkeep(lambda done, total: None)


@pytest.fixture
def scanned(workspace, tmp_path, monkeypatch):
    """The answer of a plain walk and scan: that of a new server, whose home holds no index."""

    def scanned(tool, **arguments):
        with monkeypatch.context() as patch:
            set_home(patch, tempfile.mkdtemp(dir=tmp_path))
            with Harness(workspace) as plain:
                return plain.session().call(tool, **arguments).text

    return scanned


def files_to_read(harness, text, path=""):
    """How many files a search for this text has to look into."""
    pattern, search = Pattern(text), harness.session().parts.search
    scan = search.grep(Call(Limits()), pattern, path, None, include_ignored=False, encoding=None)
    return sum(spans != [] for found in scan.finder.by_target(pattern) for _, _, spans in found.candidates)


def many_files(count=1100):
    return {f"d{number % 7}/f{number}.txt": f"common text\nword_{number}_end\n" for number in range(count)}


class Churn:
    """Changes a tree at random, as other programs would."""

    def __init__(self, root, seed):
        self.root, self.chance = root, random.Random(seed)

    def folder(self):
        return self.root.joinpath(*self.chance.choices(["a", "b", "a-b", "é"], k=self.chance.randrange(3)))

    def file(self):
        return self.folder() / self.chance.choice(["x.txt", "y.c", "z.log", ".env", ODD_NAME])

    def write(self):
        chance, path = self.chance, self.file()
        lines = [" ".join(chance.choices(WORDS, k=2)) for _ in range(chance.randint(0, 3))]
        text = chance.choice(["\n", "\r\n", "\n" + ("-" * 999 + "\n") * 17]).join(lines)
        text += chance.choice(["", "\n", "\n", "\n", "\0"])
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(chance.choice(["wb", "wb", "ab"])) as file:
            file.write(text.encode(chance.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16"])))

    def step(self):
        actions = [
            *[self.write] * 2,
            lambda: self.file().unlink(),
            lambda: self.file().rename(self.file()),
            lambda: (self.folder() / "a").rename(self.folder() / "b"),
            lambda: shutil.rmtree(self.folder() / "b"),
            lambda: os.link(self.file(), self.file()),
            lambda: link_if_possible(self.folder() / "a", self.root),
            lambda: (self.folder() / ".gitignore").write_text(self.chance.choice(["*.log", "a/", "!*.log", "", "/b"])),
        ]
        for action in self.chance.choices(actions, k=100):
            with contextlib.suppress(OSError):
                return action()
        pytest.fail("no change could be made")

    def search(self):
        chance = self.chance
        if chance.random() < 0.15:
            return "glob", {"pattern": chance.choice(["*", "*.c", "a/**", "**/b/*.{c,log}"])}
        multiline = chance.random() < 0.15
        atoms = [*ATOMS, *[r"\n[-\n]*"] * 6 * multiline]
        branches = ["".join(chance.choices(atoms, k=chance.randint(1, 3))) for _ in range(chance.choice([1, 1, 2]))]
        folder = self.folder()
        return "grep", {
            "pattern": "|".join(branches),
            "path": str(folder) if folder.is_dir() and chance.random() < 0.3 else "",
            "ignore_case": chance.random() < 0.4,
            "multiline": multiline,
            "context": chance.choice([0, 0, 1]),
            "output": chance.choice(["content", "content", "count", "files"]),
            "glob": chance.choice([None, None, "*.c", "!*.c"]),
        }


@pytest.mark.slow
@pytest.mark.parametrize(
    "events",
    [
        "exact",
        pytest.param("lost", marks=needs_inotify),
        "unavailable",
        pytest.param("streamed", marks=needs_event_stream),
    ],
)
def test_under_random_changes_the_answer_is_the_plain_scans(workspace, harness, call, scanned, monkeypatch, events):
    if events == "unavailable":
        monkeypatch.setenv("MOORAGE_NO_WATCH", "1")
        # Without events, the index serves only what lies past the first files of a large tree.
        monkeypatch.setattr(files, "_FILES_BEFORE_STORED", 1)
        monkeypatch.setattr(root_index, "LARGE", 1)
    if events == "streamed":
        monkeypatch.setenv("MOORAGE_WATCHDOG", "1")
        monkeypatch.setattr(streams, "FEWEST_FOLDERS", 1)
        make_tree(workspace, {".git/HEAD": ""})
    make_tree(workspace, {"0": "", "1": ""})
    churn = Churn(workspace, events)
    for _ in range(30):
        churn.write()
    for step in range(rounds(240 if events in ("exact", "lost") else 60)):
        if step % 20 == 0:
            build(harness)
        if events == "lost" and step % 40 == 10:
            with harness.parts.process.inotify.lock:  # Nothing reads the kernel's queue meanwhile, so it overflows.
                for number in range(17_000):
                    os.utime(f"{workspace}/{number % 2}")
                churn.step()
        churn.step()
        for _ in range(2):
            tool, arguments = churn.search()
            if tool == "glob":
                arguments["limit"] = 2 * LARGE
            assert call(tool, **arguments) == scanned(tool, **arguments), (step, arguments)


def test_a_large_tree_is_indexed_by_itself_and_a_small_one_never(workspace, harness, call, home):
    make_tree(workspace, many_files(200))
    call("grep", pattern="word_7_end")
    assert not (home / ".moorage/cache").exists()
    make_tree(workspace, many_files())
    deadline = time.monotonic() + 60
    while files_to_read(harness, "word_7_end") > FEW:
        assert time.monotonic() < deadline, "no index was built"
        assert call("grep", pattern="word_7_end") == "d0/f7.txt\n2:word_7_end"
        time.sleep(0.1)
    assert (home / ".moorage/cache/index").stat().st_mode & 0o777 == 0o700 or not HAS_MODES


def test_another_server_uses_the_index_and_sees_what_changed_while_none_ran(workspace, harness, call, scanned):
    make_tree(workspace, many_files())
    assert "1,100 files indexed" in run_cli("index", cwd=workspace).stdout
    before = (workspace / "d6/f6.txt").stat()
    (workspace / "d6/f6.txt").write_text("common text\nword_7_end\n")
    os.utime(workspace / "d6/f6.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files_to_read(harness, "word_7_end") < 220
    assert call("grep", pattern="word_7_end", output="files") == "d0/f7.txt\nd6/f6.txt"
    for pattern in ("*7.txt", "d3/**", "**/f1?.{txt,md}"):
        assert call("glob", pattern=pattern, offset=3) == scanned("glob", pattern=pattern, offset=3)


SHAPED = [
    *(r"\d{4}-\d{2}", r"\d{6}", r"\b[a-f0-9]{12}\b", "[A-Z]{10,}", r"(?i)[k-s]{16}", r"\w{24}", r"\S{40}", "^.{100,}$"),
    *(r"[^\x00-\x7f]", r"[ \t]+$", r"\s{2,}$", r"\d{8}|[A-Z]{8}", r"(\d{5}\W)+", r"\d{2}:\d{2}", r"\pL{20}"),
]


@pytest.mark.parametrize("multiline", [False, True])
def test_a_pattern_without_a_literal_is_narrowed_and_misses_nothing(workspace, harness, scanned, multiline):
    chance = random.Random(7)
    alphabets = ["0123", "1٣", "0af", "AZ", "ks\u212aſ", "a_1", "é中", " \t", " \u00a0", "12-", "12:", "a."]
    lines = [
        "".join(chance.choices(alphabet, k=length))
        for alphabet in alphabets
        for length in (2, 5, 7, 8, 10, 12, 16, 20, 24, 40, 99, 100)
    ]
    make_tree(workspace, {f"f{n}": "x\n" + line + chance.choice(["", "\n", "\r\n"]) for n, line in enumerate(lines)})
    make_tree(workspace, {f"plain{number}": "no such thing\n" for number in range(150)})
    build(harness)
    index = harness.parts.indexes.open(harness.resolve_resource("").tree())
    for regex in SHAPED:
        if multiline and r"\s" in regex:
            continue  # There a space may be a line end, so nothing is ruled out.
        expected = scanned("grep", pattern=regex, multiline=multiline, output="files", limit=1000).splitlines()
        narrowed = {file[0] for file in index.candidates(Pattern(regex, multiline=multiline), "", lambda: None)}
        assert set(expected) <= narrowed, regex
        assert len(narrowed) < 150, regex


@needs_inotify
def test_a_server_loads_an_index_that_is_on_disk_before_the_first_search(workspace, harness):
    make_tree(workspace, many_files())
    build(harness)
    with Harness(workspace) as restarted:
        restarted.session().parts.search.load_index()
        until(lambda: restarted.parts.indexes.ready(restarted.resolve_resource("").tree()))
        assert files_to_read(restarted, "word_7_end") <= FEW


def test_changes_that_make_no_event_in_the_folder_are_seen(workspace, harness, call, tmp_path):
    make_tree(workspace, {"early": "old old\n", "late": "old old\n", "mapped": "old old\n"})
    os.link(workspace / "early", tmp_path / "early")
    build(harness)
    os.link(workspace / "late", tmp_path / "late")
    make_tree(tmp_path, {"early": "new text\n", "late": "new text\n"})
    with (workspace / "mapped").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:] = b"new text"
    assert call("grep", pattern="new text", output="files") == "early\nlate\nmapped"
    workspace.rename(tmp_path / "moved")
    make_tree(workspace, {"other": "new text"})
    assert call("grep", pattern="new text", output="files") == "other"


@pytest.mark.slow
@pytest.mark.parametrize("while_running", [False, True])
def test_a_damaged_index_gives_no_wrong_answer_and_is_rebuilt(workspace, home, while_running):
    make_tree(workspace, many_files(300))
    chance = random.Random(5)
    damages = [
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + bytes(len(data) - 100),
        lambda data: data[: len(data) // 2] + chance.randbytes(len(data) // 2),
        lambda data: b"",
    ]
    for damage in damages[: rounds(len(damages))]:
        with Harness(workspace) as first, Harness(workspace) as second:
            build(first)
            (segment,) = home.glob(".moorage/cache/index/*/*.segment")
            segment.write_bytes(damage(segment.read_bytes()))
            harness = first if while_running else second
            for number in (6, 13, 293):
                found = harness.session().call("grep", pattern=f"word_{number}_end", output="files")
                assert found.text == f"d6/f{number}.txt"
            build(harness)
            assert harness.session().call("grep", pattern="word_13_end", output="files").text == "d6/f13.txt"
            assert files_to_read(harness, "word_13_end") < FEW


KILLED_AFTER_ONE_SEGMENT = """
import os, moorage
harness = moorage.Harness(".")
index = harness.parts.indexes.open(harness.resolve_resource("").tree())
index.upkeep(lambda done, total: done < total and os._exit(9))
"""


@pytest.mark.slow
def test_a_build_that_is_killed_leaves_right_answers(workspace, home, call):
    make_tree(workspace, many_files() | {"d3/fills a segment": "filler\n" * 2_500_000})
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_ONE_SEGMENT], cwd=workspace).returncode == 9
    segment = next(home.glob(".moorage/cache/index/*/*.segment"))
    segment.with_name("half-written.tmp").write_bytes(segment.read_bytes()[:100])
    assert call("grep", pattern="word_7_end", output="files") == "d0/f7.txt"
    assert call("grep", pattern="word_1000_end", output="files") == "d6/f1000.txt"
    run_cli("index", cwd=workspace, check=True)
    assert not any(home.glob(".moorage/cache/index/*/*.tmp"))


def test_a_policy_change_applies_at_once_and_denied_files_leave_the_index(workspace, harness, call, home):
    def indexed():
        return {path for file in home.glob(".moorage/cache/index/*/*.segment") for path in Segment(file).paths}

    make_tree(workspace, {"open": "token", "private/a": "token", ".env": "token"})
    build(harness)
    assert indexed() == {"open", "private/a"}
    harness.mounts.configure(Settings(policy=Policy(deny=("private/",), allow=(".env",))))
    assert call("grep", pattern="token", output="files") == call("glob", pattern="*") == ".env\nopen"
    build(harness)
    assert indexed() == {"open"}  # An allowed secret is scanned, never indexed.


def test_upkeep_that_runs_just_after_a_policy_change_does_not_hide_that_change(workspace, harness, call):
    make_tree(workspace, {"open": "token", "private/a": "token"})
    index = harness.parts.indexes.open(harness.resolve_resource("").tree())
    harness.mounts.configure(Settings(policy=Policy(deny=("private/",))))
    index.quiet_upkeep()
    assert call("grep", pattern="token", output="files") == call("glob", pattern="*") == "open"


def test_a_tree_past_the_limit_is_scanned(workspace):
    make_tree(workspace, {"a": "text"})
    with Harness(workspace, settings=Settings(Limits(index_files=20))) as harness:
        build(harness)
        make_tree(workspace, {f"more/{name}": text for name, text in many_files(21).items()})
        assert harness.session().call("grep", pattern="word_20_", output="files").text == "more/d6/f20.txt"
        with pytest.raises(MoorageError, match="index_files"):
            build(harness)


@needs_inotify
def test_when_watches_run_out_answers_stay_fresh(workspace, harness, call, monkeypatch):
    make_tree(workspace, {"a": "old"})
    build(harness)

    def none_left(*_):
        raise OSError(errno.ENOSPC, "no watches left")

    monkeypatch.setattr("inotify_simple.INotify.add_watch", none_left)
    for text in ("first", "second"):
        make_tree(workspace, {"new/b": text})
        assert call("grep", pattern=text) == f"new/b\n1:{text}"


@needs_inotify
def test_files_that_live_on_in_the_journal_keep_no_watch(workspace, harness, call):
    def watches():
        return sum(
            path.read_text().count("inotify wd") for path in Path("/proc/self/fdinfo").iterdir() if path.exists()
        )

    make_tree(workspace, {"a": "0"})
    build(harness)
    before = watches()
    for number in range(30):
        call("write", path="a", content=f"text {number}", overwrite=True)
        assert call("grep", pattern="text") == f"a\n1:text {number}"
    assert watches() <= before


def test_an_archive_is_indexed_until_it_changes(harness, call, tmp_path):
    harness.add_mount(Mount("jar", make_zip(tmp_path / "a.jar", many_files())))
    build(harness, "@jar")
    assert call("grep", pattern="word_7_end", path="@jar") == "@jar/d0/f7.txt\n2:word_7_end"
    assert files_to_read(harness, "word_7_end", "@jar") < 20
    make_zip(tmp_path / "a.jar", {"new": "word_7_end"})
    assert call("grep", pattern="word_7_end", path="@jar") == "@jar/new\n1:word_7_end"


def test_a_scan_shared_with_workers_gives_the_same_answers(workspace, call, monkeypatch):
    odd = {"z.txt": "word_1_end".encode("utf-16"), ".env": "word_1_end", "long": "filler\n" * 400_000 + "word_1_"}
    monkeypatch.chdir(make_tree(workspace, many_files(900) | odd | {"pickle.py": "raise SystemExit"}))
    pages = [{"output": "files"}, {"output": "count"}, {}, {"context": 1}, {"limit": 3}, {"limit": 3, "offset": 40}]
    searches = [{"pattern": r"word_\d*1_", "limit": 500, "include_ignored": True} | page for page in pages]
    alone = [call("grep", **search) for search in searches]
    search_in_workers(monkeypatch)
    assert [call("grep", **search) for search in searches] == alone
