"""grep and glob through MCP, beside ripgrep and fff, on a tree that you name. The tree is copied, not changed.

python -m bench.search TREE [SEED]

Queries are drawn at random from the tree's own identifiers, so no run is tuned to them. Each is timed once, the first
time that it is asked.
"""

import os
import random
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import psutil

from bench.support import PEERS, install_peers, memory_mb, once_ms, print_table, scratch
from tests.support.ripgrep import FLAGS, ripgrep
from tests.support.wire import Server, run_cli

SHAPES = [
    "{0}",
    "{0}",
    "(?i){0}",
    r"\b{0}\b",
    r"{0}\(",
    "{0}|{1}|{2}",
    r"\w+_{3}",
    r"{0}.*\w+",
    r"^\s*\w+ {0}",
    "{0}_absent",
    "(?i){0}|{1}",
    "{3}",
]
NO_LITERAL = [
    r"\d{{{0}}}-\d{{2}}",
    r"[A-Z]{{1{0},}}",
    r"\b[a-f0-9]{{1{0}}}\b",
    r"\w{{2{0}}}\s\w{{25}}",
    r"[a-z]\d{{{0}}}[a-z]",
    r"^.{{1{0}0,}}$",
    r"\s{{{0},}}$",
    r"[{1}{2}]q",
    r"{1}",
]


def draw_patterns(tree, files, chance, count):
    def identifier():
        while True:
            text = (tree / chance.choice(files)).read_text(errors="replace")
            if names := sorted(set(re.findall(r"\b[A-Za-z][A-Za-z0-9_]{5,}", text))):
                return chance.choice(names)

    return [
        SHAPES[number % len(SHAPES)].format(identifier(), identifier(), identifier(), identifier().rstrip("_")[-6:])
        for number in range(count)
    ]


def draw_without_literal(chance):
    return [shape.format(chance.randrange(2, 7), *chance.sample("abcdefgh", 2)) for shape in NO_LITERAL]


def draw_globs(files, chance):
    paths = [Path(name) for name in chance.sample([name for name in files if re.fullmatch(r"[\w./-]+", name)], 12)]
    shapes = ["*{0.suffix}", "{0.name}", "**/{0.parent.name}/*{0.suffix}", "*{0.stem}*"]
    return [shapes[number % 4].format(path) for number, path in enumerate(paths)]


def rg_ms(tree, *words):
    return once_ms(lambda: subprocess.run(["rg", *FLAGS, *words, "."], cwd=tree, stdout=subprocess.PIPE))


def fff_ms(tree, patterns):
    command = ["node", PEERS / "fff.mjs", tree]
    lines = subprocess.run(command, input="\n".join(patterns) + "\n", capture_output=True, text=True).stdout.split()
    return [float(line) for line in lines[1:]]


def compare(label, ours, peer, theirs):
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    return [label, geometric_mean(ours), peer, geometric_mean(theirs), geometric_mean(ratios), min(ratios)]


def in_turns(server, tree, label, patterns, output):
    """Each pattern is given to ripgrep and then to Moorage, which has not seen it before."""
    flag, ours, theirs = "-c" if output == "count" else "-n", [], []
    for pattern in patterns:
        theirs.append(rg_ms(tree, flag, "-e", pattern))
        ours.append(once_ms(lambda pattern=pattern: server.call("grep", pattern=pattern, output=output)))
    return compare(label, ours, f"rg {flag}", theirs)


def wait_until_idle(server):
    """Until its work in the background is done."""
    process = psutil.Process(server.process.pid)
    while process.cpu_percent(interval=0.7) > 3:
        pass


def first_search_ms(tree, *, rests=True, **arguments):
    """In a new server. If it `rests`, it has had the moment that a model's first turn gives it."""
    with Server(tree) as server:
        server.request("tools/list")
        if rests:
            wait_until_idle(server)
        return once_ms(lambda: server.call("grep", **arguments))


def main(source, seed):
    install_peers()
    with scratch() as folder:
        tree, chance = shutil.copytree(source, folder / "tree", symlinks=True), random.Random(seed)
        os.sync()
        files = ripgrep(tree, "--files")
        size = sum((tree / name).stat().st_size for name in files)
        patterns, globs = draw_patterns(tree, files, chance, 36), draw_globs(files, chance)

        def timed(server, tool, queries, **arguments):
            return [once_ms(lambda query=query: server.call(tool, pattern=query, **arguments)) for query in queries]

        unindexed, rg_counts = [], []
        for pattern in draw_patterns(tree, files, chance, 5):
            rg_counts.append(rg_ms(tree, "-c", "-e", pattern))
            unindexed.append(first_search_ms(tree, pattern=pattern, output="count"))
            shutil.rmtree(folder / "home/.moorage/cache", ignore_errors=True)
        build_ms = once_ms(lambda: run_cli("index", cwd=tree, check=True))
        index_size = sum(path.stat().st_size for path in folder.glob("home/.moorage/cache/index/*/*"))
        restarts, at_once, by_cli, rg_absent = [], [], [], []
        for number in range(5):
            absent = f"no_such_symbol_{number}"
            rg_absent.append(rg_ms(tree, "-n", "-e", absent))
            restarts.append(first_search_ms(tree, pattern=absent))
            at_once.append(first_search_ms(tree, rests=False, pattern=absent))
            by_cli.append(once_ms(partial(run_cli, "call", "grep", f"pattern={absent}", cwd=tree, check=True)))
        with Server(tree) as server:
            timed(server, "grep", ["no_such_symbol_anywhere"])
            wait_until_idle(server)
            timed(server, "glob", ["*.warm"])
            rg_globs = [rg_ms(tree, "--files", "-g", glob) for glob in globs]
            rows = [
                in_turns(server, tree, "grep, first page", patterns, "content"),
                in_turns(server, tree, "grep, count", draw_patterns(tree, files, chance, 36), "count"),
                in_turns(server, tree, "first page, no literal", draw_without_literal(chance), "content"),
                in_turns(server, tree, "count, no literal", draw_without_literal(chance), "count"),
                compare("glob", timed(server, "glob", globs), "rg --files -g", rg_globs),
                compare("count, no index yet", unindexed, "rg -c", rg_counts),
                compare("first search after a restart", restarts, "rg -n", rg_absent),
                compare("the same, asked at once", at_once, "rg -n", rg_absent),
                compare("`moorage call grep`", by_cli, "rg -n", rg_absent),
            ]
            patterns = draw_patterns(tree, files, chance, 36)
            first_page = timed(server, "grep", patterns)
            for name in chance.sample(files, min(1000, len(files))):
                with (tree / name).open("a") as file:
                    file.write("freshly_added_symbol\n")
            (changed_ms,) = timed(server, "grep", ["freshly_added_symbol"], output="count")
            memory = memory_mb(server.process.pid)
            server.call("bash", command="true")  # It takes a snapshot of the tree.
            wait_until_idle(server)
            memory_with_snapshot = memory_mb(server.process.pid)
        rows.insert(1, compare("grep, first page", first_page, "fff", fff_ms(tree, patterns)))
    print(f"{len(files):,} files, {size / 1e6:,.0f} MB, seed {seed}\n")
    print_table(["search", "Moorage, ms", "peer", "peer, ms", "times faster", "in the worst case"], rows)
    print_table(
        [
            "build, s",
            "index, % of tree",
            "after 1,000 changes, ms",
            "server, MB",
            "with a snapshot too, MB",
        ],
        [[build_ms / 1000, 100 * index_size / size, changed_ms, memory, memory_with_snapshot]],
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else random.randrange(10**6))
