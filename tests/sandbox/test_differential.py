"""Everyday commands run in twin projects, one in the sandbox and one outside, and must leave the same behind."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from moorage import Harness
from tests.support.files import make_tree
from tests.support.shell import needs

pytestmark = [needs("bwrap", "git"), pytest.mark.slow]
USER_CONFIG = """\
[user]
name = Ann
email = ann@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[alias]
last = log -1 --format=%s
"""
CLOCK = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' GIT_EDITOR=true; "
# `other` differs from `main` in every kind of protected file, and `bare` has none. The remote is a commit ahead.
PROJECT = """
git init -q; printf 'remotes/\\n.env\\n*.log\\n' > .gitignore; mkdir src docs remotes; echo a > src/a; echo d > docs/d
git add .; git commit -qm plain; git branch bare
git init -q remotes/lib; (cd remotes/lib; mkdir .vscode; echo {} > .vscode/lib.json; git add .; git commit -qm lib)
mkdir -p .vscode .claude/commands pkg/.vscode; echo '{"a": 1}' | tee .vscode/settings.json .mcp.json pkg/.mcp.json \\
    .claude/settings.json pkg/.vscode/tasks.json; echo hi > .claude/commands/hi.md; echo PORT=1 > .env.development
printf '[submodule "old"]\\n\\tpath = old\\n\\turl = ./remotes/lib\\n' > .gitmodules
git add .; git commit -qm settings; git switch -qc other
echo '{"b": 2}' | tee .vscode/settings.json .vscode/tasks.json .mcp.json .claude/settings.json
echo PORT=22 > .env.development; printf '\\tbranch = main\\n' >> .gitmodules; git add .; git commit -qm other
git switch -q main; echo more >> src/a; git commit -qam more
git clone -q --bare . remotes/far.git; git remote add origin ./remotes/far.git; git push -qu origin main
git clone -q remotes/far.git remotes/mate; cd remotes/mate; echo '{"c": 3}' | tee .vscode/settings.json .mcp.json
git commit -qam mate; git push -q; cd ../..; rm -rf remotes/mate; echo TOKEN=made-up > .env
"""
EDITS = "echo '{\"mine\": 1}' | tee .vscode/settings.json .mcp.json .claude/settings.json; echo '# mine' >> .gitmodules"
SECRET_EDIT = "echo TOKEN=made-up >> .env.development"
SUBMODULE = "git submodule -q add $PWD/remotes/lib dep; git commit -qm dep"
HOOK = "printf '#!/bin/sh\\ngrep -q ok \"$1\"\\n' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg"
CONFLICT = "git switch -qc rival main~; echo rival >> src/a; git commit -qam rival; git switch -q main"

# Each is what the person has done, and then the commands. A line is one call of `bash`.
SEQUENCES = [
    ("", "git status --short\ngit diff\ngit log --oneline\ngit last"),
    ("", "echo b >> src/a\ngit commit -qam b"),
    ("", "echo n > new; git add -A\ngit commit -qm n\ngit commit -q --amend -m renamed"),
    ("", "echo b >> src/a\ngit stash\ngit status --short\ngit stash pop -q"),
    ("", "echo n > new\ngit stash -u\ngit stash pop -q"),
    ("", "git switch other\ngit status --short\ngit switch main"),
    ("", "git switch other && git switch main && git switch other"),
    ("", "git switch bare\necho b >> src/a; git commit -qam b\ngit switch other\necho c >> src/a; git commit -qam c"),
    ("git switch -q bare", "git checkout main\necho b >> src/a; git commit -qam b"),
    ("", "git switch --detach other\ngit switch -"),
    ("", "git merge -q other -m merged\ngit status --short"),
    ("", "git merge -q --squash other\ngit commit -qm squashed"),
    ("", "git rebase -q other\ngit status --short"),
    ("", "git switch other\ngit rebase -q main"),
    ("", "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi bare\ngit rebase --continue"),
    ("", "git cherry-pick other\ngit revert --no-edit HEAD"),
    ("", "git reset -q --hard other\ngit reset -q --hard ORIG_HEAD"),
    ("", "git reset -q --soft HEAD~\ngit commit -qm again"),
    ("", "git checkout other -- .vscode .mcp.json\ngit commit -qm taken"),
    ("", "git restore --source other .mcp.json\ngit restore .mcp.json"),
    (CONFLICT, "git merge rival\ngit merge --abort"),
    (CONFLICT, "git merge rival\necho both > src/a; git commit -qam both"),
    (CONFLICT, "git rebase -q rival\necho both > src/a; git add src\ngit rebase --continue"),
    (CONFLICT, "git rebase -q rival\ngit rebase --abort"),
    ("", "git mv src/a src/b\ngit commit -qm moved"),
    ("", "git mv pkg package\ngit commit -qm moved\ngit status --short"),
    ("", "git mv .mcp.json docs/\ngit commit -qm moved"),
    ("", "git mv .env.development docs/\ngit commit -qm moved"),
    ("", "git mv .claude/commands/hi.md .claude/commands/hello.md\ngit commit -qm moved"),
    ("", "git mv .vscode/settings.json .vscode/old.json\ngit commit -qm moved"),
    ("", "rm -r pkg\ngit commit -qam gone"),
    ("mkdir .idea; echo x | tee .idea/a > .vscode/new.json", "echo b >> src/a\ngit stash -uq\ngit stash pop -q"),
    ("", "git rm -q .mcp.json .vscode/settings.json\ngit commit -qm gone"),
    ("", "mv pkg package\ngit add -A; git commit -qm moved"),
    ("", "git config user.name Bob\ngit commit -q --allow-empty -m bob\ngit config --unset user.name"),
    ("", "git config pull.rebase true; git config core.autocrlf input; git config alias.st status\ngit st --short"),
    ("", "git config project.owner ann\ngit config project.owner"),
    ("", "git remote add up https://example.com/a.git\ngit remote rename up far\ngit remote -v\ngit remote remove far"),
    ("", "git remote set-url origin git@example.com:a/b.git"),
    ("", "git switch -qc topic && git push -qu origin topic\ngit rev-parse --abbrev-ref '@{u}'"),
    ("", "git branch -m trunk\ngit status -sb"),
    ("", "git branch -q --track copy origin/main\ngit branch -qD copy other"),
    ("", "git branch hooks/config; git branch config\ngit switch hooks/config"),
    ("", "git fetch -q\ngit merge -q --ff-only"),
    ("", "git pull -q --ff-only\ngit status --short"),
    ("", "echo n > new; git add new; git commit -qm n\ngit pull -q --rebase\ngit push -q"),
    ("", "git tag -am one v1\ngit push -q origin v1\ngit describe --dirty\ngit tag -d v1"),
    ("", "git submodule -q add $PWD/remotes/lib dep\ngit commit -qm dep\ngit submodule status"),
    ("", f"{SUBMODULE}\ngit submodule -q deinit dep\ngit rm -q dep; rm -rf .git/modules/dep"),
    (SUBMODULE, "cd dep; echo n > n; git add n; git commit -qm n; cd ..\ngit commit -qam newer"),
    (f"{SUBMODULE}; git submodule -q deinit dep; rm -rf .git/modules", "git submodule -q update --init dep"),
    (SUBMODULE, "git mv dep docs/dep\ngit commit -qm moved\ngit -C docs/dep status --short"),
    ("", "git sparse-checkout set src\ngit status --short\ngit sparse-checkout disable"),
    ("git sparse-checkout set src", "git sparse-checkout add docs .vscode\necho b >> src/a; git commit -qam b"),
    ("", "git worktree add -q side other\ngit -C side commit -q --allow-empty -m side\ngit worktree remove side"),
    ("", "git worktree add -q -b side side\ngit worktree move side aside\nrm -rf aside; git worktree prune"),
    ("", "git worktree add -q .claude/worktrees/w other\ngit worktree remove .claude/worktrees/w"),
    ("git worktree add -q side bare", "git -C side commit -q --allow-empty -m side\ngit worktree remove side"),
    ("", "git init -q nested\ncd nested; echo n > n; git add n; git commit -qm n; cd ..\nrm -rf nested"),
    ("", "git clone -q . copy\ngit -C copy switch -q other\nrm -rf copy"),
    ("", "echo A=1 > src/.env\ncat src/.env\necho B=2 >> src/.env\nrm src/.env"),
    ("", "git gc -q\ngit pack-refs --all; git branch -qD other\ngit fsck --no-dangling"),
    ("", "git bisect start main bare\ngit bisect bad\ngit bisect reset"),
    ("", "git format-patch -q -1 other -o docs\ngit am -q docs/*.patch"),
    ("", "echo x > x.tmp; git clean -fdq"),
    ("", "echo '*.tmp' >> .git/info/exclude; touch x.tmp\ngit status --short"),
    ("", "git notes add -m note\ngit notes show"),
    ("", "echo more >> .claude/commands/hi.md; mkdir .claude/agents; echo a > .claude/agents/a.md\ngit add -A"),
    (HOOK, "git commit -q --allow-empty -m no\ngit commit -q --allow-empty -m ok"),
    ("touch .git/index.lock", "git add -A\nrm .git/index.lock\ngit add -A"),
    (EDITS, "git status --short\ngit stash\ngit status --short\ngit stash pop -q"),
    (EDITS, "git stash\ngit switch other\ngit switch main\ngit stash pop -q"),
    (EDITS, "git switch other\ngit switch -c topic\ngit commit -qam theirs"),
    (EDITS, "git rebase -q --autostash bare\ngit checkout ."),
    (f"{EDITS}; git stash -q; echo b >> src/a; git stash -q", "git stash pop -q 'stash@{1}'"),
    (SECRET_EDIT, "echo b >> src/a; git commit -qm b src\ngit switch -c topic\ngit mv src/a src/b"),
    (f"git branch -f other main~; {SECRET_EDIT}", "git switch other\ngit merge -q main"),
    (SECRET_EDIT, "echo b >> src/a\ngit stash\ngit stash pop -q > /dev/null"),
]
# The sandbox refuses these on purpose. Each changes nothing, and has a note that matches.
REFUSED = [
    ("git config core.fsmonitor 'touch ran'", r"core\.fsmonitor in \.git/config was held back"),
    ("git config alias.run '!touch ran'", r"alias\.run in \.git/config was held back"),
    ("echo 'touch ran' > .git/hooks/pre-commit", r"\.git/hooks/pre-commit was held back"),
    ("echo {} > .vscode/settings.json", r"\.vscode/settings\.json was held back"),
    ("echo {} > .mcp.json", r"change to \.mcp\.json was held back"),
    ("rm .mcp.json", r"removal of \.mcp\.json was held back"),
    ("rm .env", r"\.env may hold secrets.*policy\.use"),
    ("git add -f .env", r"\.env may hold secrets.*policy\.use"),
    ("git mv .vscode/settings.json docs/", r"`mv OLD NEW && git add -A OLD NEW` does the same"),
    ("mv .vscode editor", r"\.vscode is or holds something protected"),
]


def outside(folder, command, home):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    argv = ["bash", "-c", CLOCK + command]
    return subprocess.run(argv, cwd=folder, env=environment, input="", text=True, capture_output=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    home = make_tree(tmp_path_factory.mktemp("home"), {".gitconfig": USER_CONFIG})
    folder = tmp_path_factory.mktemp("project")
    outside(folder, f"set -e; {PROJECT}", home).check_returncode()
    return folder


def twin(project, folder, by_person, home):
    make_tree(home, {".gitconfig": USER_CONFIG})
    subprocess.run(["cp", "-a", project, folder], check=True)
    outside(folder, f"set -e; git status; {by_person}", home).check_returncode()
    return folder


def state(folder, home):
    """The tree, and the refs, index, config and worktrees as git on the host reports them."""
    tree = {}
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.endswith(".git")]
        tree[os.path.relpath(above, folder)] = None
        for path in (Path(above, name) for name in names):
            tree[str(path.relative_to(folder))] = path.read_bytes(), os.access(path, os.X_OK)
    report = (
        "git symbolic-ref HEAD; git for-each-ref; git stash list; git ls-files -st; git status --short; "
        "git worktree list; git config --local --list; ls .git .git/hooks; git -C remotes/far.git show-ref"
    )
    return tree, outside(folder, report, home).stdout


@pytest.mark.parametrize(("by_person", "commands"), SEQUENCES, ids=[str(n) for n in range(len(SEQUENCES))])
def test_a_sequence_does_inside_what_it_does_outside(project, tmp_path, home, by_person, commands):
    # The twins take turns at one path, so that even the commits that hold that path have the same ids.
    folder, lines = tmp_path / "twin", commands.split("\n")
    twin(project, folder, by_person, home)
    expected = [outside(folder, line, home) for line in lines]
    expected_state = state(folder, home)
    folder.rename(tmp_path / "done")
    with Harness(twin(project, folder, by_person, home)) as harness:
        session = harness.session()
        for line, wanted in zip(lines, expected, strict=True):
            text = session.call("bash", command=CLOCK + line).text
            assert text.endswith(f"exit_code: {wanted.returncode}"), (line, text, wanted.stderr)
            assert "held back" not in text, (line, text)
            if re.fullmatch(r"(git (status|diff|log|last|st|rev-parse|describe)|cat)\b[^;]*", line):
                assert text.startswith(wanted.stdout), (line, text)
    assert state(folder, home) == expected_state


@pytest.mark.parametrize(("command", "note"), REFUSED)
def test_a_deliberate_refusal_changes_nothing_and_is_explained(project, tmp_path, home, command, note):
    folder = twin(project, tmp_path / "twin", "", home)
    before = state(folder, home)
    with Harness(folder) as harness:
        assert re.search(f"note: .*{note}", text := harness.session().call("bash", command=command).text), text
    assert state(folder, home) == before
