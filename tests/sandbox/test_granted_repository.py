"""One package of a monorepo, and the notes that name a grant."""

import pytest

from moorage import Harness
from moorage.errors import MoorageError
from tests.support.files import make_tree
from tests.support.shell import HIDDEN, MISSING, READ_ONLY, fails, git, needs, run
from tests.support.stores import commit
from tests.support.wire import run_cli

pytestmark = needs("bwrap", "git")
TOKEN = "made-up-token-123"
ALIASES = """[alias]
ci = commit -q
all = ci -a -m 'two words'
save = !git add -A && git ci -m
loop = loop
branch = commit -a
"""


@pytest.fixture
def top(tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nname = Ann\nemail = ann@example.com\n" + ALIASES)
    app = {"test.py": "import sys; sys.path.append('../lib'); import lib", "a.txt": "a", "b.txt": "b"}
    files = {f"packages/my app/{name}": text for name, text in app.items()}
    files |= {"packages/lib/lib.py": "print('sibling')", "packages/lib/gone.txt": "gone", "README": "read"}
    commit(tmp_path / "top", files | {".vscode/settings.json": "{}"})
    return make_tree(tmp_path / "top", {"packages/lib/.env": f"KEY={TOKEN}"})


@pytest.fixture
def workspace(top):
    return top / "packages/my app"


def allow(workspace, *words):
    return run_cli("allow", *words, cwd=workspace, check=True).stdout


def last_commit(top):
    return git(top, "show", "--name-status", "--format=").replace("packages/my app/", "").splitlines()


def test_siblings_are_read_and_git_works_until_the_grant_is_taken_back(session, workspace, top):
    fails(session, "python3 test.py", "No module named 'lib'")
    assert "run: moorage allow repository" in fails(session, "git status", "not a git repository")
    assert "moorage allow repository" in allow(workspace)
    allow(workspace, "repository")
    assert run(session, "python3 test.py") == "sibling"
    run(session, "git switch -qc work && echo new > c.txt && git add -A && git commit -qm second")
    assert (last_commit(top), git(top, "branch", "--show-current")) == (["A\tc.txt"], "work\n")
    allow(workspace, "--remove", "repository")
    fails(session, "cat ../../README", MISSING)


def test_the_rest_of_the_repository_keeps_its_protection(session, workspace, top):
    allow(workspace, "repository")
    for command in ("echo > ../../README", "touch ../lib/new", "rm ../lib/lib.py", "touch ../../.vscode/a"):
        fails(session, command, READ_ONLY)
    git(top, "config", "core.hooksPath", "packages/my app/checks")
    assert "held back" in run(session, "mkdir checks; echo x > checks/pre-push")
    assert not (workspace / "checks/pre-push").exists()
    assert TOKEN not in run(session, "cat ../lib/.env")
    assert "held back" in run(session, "echo x > ../../.git/hooks/pre-commit; git config core.fsmonitor x")
    assert not (top / ".git/hooks/pre-commit").exists()
    assert "fsmonitor" not in (top / ".git/config").read_text()
    with pytest.raises(MoorageError, match="outside"):
        session.call("read", path=str(top / "README"))


@pytest.mark.parametrize(
    ("command", "committed", "left"),
    [
        ("git add -A && git commit -qm x", ["M\ta.txt", "D\tb.txt", "A\tc.txt"], []),
        ("git -C ../.. add . && git commit -nqm x", ["M\ta.txt", "D\tb.txt", "A\tc.txt"], []),
        ("git add .. && git commit -qm x", ["M\ta.txt", "D\tb.txt", "A\tc.txt"], []),
        ("git save x", ["M\ta.txt", "D\tb.txt", "A\tc.txt"], []),
        ("! git loop && git branch && git all", ["M\ta.txt", "D\tb.txt"], ["?? c.txt"]),
        ("git commit -qam x", ["M\ta.txt", "D\tb.txt"], ["?? c.txt"]),
        ("git add c.txt && git commit -qm x a.txt", ["M\ta.txt"], [" D b.txt", "A  c.txt"]),
    ],
)
def test_a_commit_leaves_out_the_persons_work_elsewhere(session, workspace, top, command, committed, left):
    def status(*paths):
        return git(top, "status", "--porcelain", "-z", *paths).replace("packages/my app/", "").split("\0")[:-1]

    make_tree(top, {"README": "staged", "staged.txt": "new"})
    git(top, "add", "README", "staged.txt")
    make_tree(top, {"README": "edited again", "packages/lib/lib.py": "edited", "notes/new.txt": "new"})
    (top / "packages/lib/gone.txt").unlink()
    before = status()
    allow(workspace, "repository")
    assert "are left out" in run(session, f"echo more >> a.txt; rm b.txt; echo c > c.txt; {command}")
    assert last_commit(top) == committed
    assert (status(workspace), status(":!packages/my app")) == (left, before)
    assert git(top, "show", ":README") == "staged"
    assert {line[0] for line in git(top, "ls-files", "-v").splitlines()} == {"H"}


def test_a_package_of_a_linked_worktree_commits(top, tmp_path):
    git(top, "worktree", "add", "-q", tmp_path / "linked")
    allow(package := tmp_path / "linked/packages/my app", "repository")
    with Harness(package) as harness:
        run(harness.session(), "echo more >> a.txt; git commit -qam second")
    assert last_commit(tmp_path / "linked") == ["M\ta.txt"]


def test_a_hidden_secret_is_named_with_its_grant(session, workspace):
    make_tree(workspace, {".env": f"API_KEY={TOKEN}\n", "app.sh": ". ./.env; echo ${API_KEY:?} ${#API_KEY}"})
    assert "moorage allow" not in fails(session, "ls missing", MISSING)
    for output in (run(session, "cat .env"), fails(session, "bash app.sh", "API_KEY")):
        assert output.endswith("run: moorage allow secret .env")
    allow(workspace, "secret", "./.env")
    assert run(session, "bash app.sh") == f"[secret:API_KEY] {len(TOKEN)}"
    with pytest.raises(MoorageError, match="may hold secrets"):
        session.call("read", path=".env")
    allow(workspace, "--remove", "secret", "./.env")
    assert run(session, "cat .env").startswith(HIDDEN)
