"""Secrets and denied files in git's history and in archives stay out of results, and git gives true ones."""

import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage import Harness
from moorage.errors import MoorageError
from moorage.sandbox.stored import history
from moorage.settings import Policy, Settings
from moorage.text.replacements import Replacements
from tests.support.files import make_tree, make_zip
from tests.support.secrets import PRIVATE_KEY, SERVICE_ACCOUNT, TOKEN
from tests.support.shell import git, needs, run, until

pytestmark = needs("bwrap", "git")
TEMPLATE = "APP_NAME=Harbour\n"


def commit(folder, files):
    git(make_tree(folder, files), "add", "-A")
    git(folder, "commit", "-m", "more")


@pytest.fixture
def repository(workspace, home):
    make_tree(home, {".gitconfig": "[user]\nname = Ann\nemail = ann@example.com"})
    git(workspace, "init")
    commit(workspace, {".env.example": TEMPLATE, "a.txt": "postgres\n"})
    return workspace


def remove_in_a_commit(folder, *paths):
    git(folder, "rm", "-r", *paths)
    git(folder, "commit", "-m", "less")


def test_git_prints_no_version_of_a_secret_but_the_committed_one(session, repository):
    commit(repository, {".env": "PASSWORD=first-word\r\n", "old/a.pem": PRIVATE_KEY, "gcp.json": SERVICE_ACCOUNT})
    git(repository, "rm", "-r", "old", "gcp.json")
    commit(repository, {".env": f"{TEMPLATE}PASSWORD=second-word\nDB_USER=postgres\nDEBUG=true\nHOST=db.example"})
    commit(repository, {".env": "HOST=db.example\n"})
    git(make_tree(repository, {".env": "PASSWORD=stashed-word\n"}), "stash")
    git(make_tree(repository, {".env": "PASSWORD=staged-word\n"}), "add", ".env")
    for command in (
        *("git log -p --all --color=always", "git diff --cached --word-diff", "git grep --color=always PASS HEAD~"),
        *("cat .env", "git stash show -p", "git blame HEAD~ -- .env", "git archive HEAD~2 | tar -xO"),
    ):
        output = run(session, command)
        assert "PASSWORD=[secret:PASSWORD]" in output and "-word" not in output and TOKEN not in output, command
    shown, note = run(session, "cat a.txt; git show HEAD~:.env").split("\nnote: ")
    hidden = "PASSWORD=[secret:PASSWORD]\nDB_USER=[secret:DB_USER]"
    assert shown == f"postgres\n{TEMPLATE}{hidden}\nDEBUG=true\nHOST=db.example"
    assert "may not read" in note


def test_a_secret_of_the_current_commit_shows_as_it_is_committed(session, repository):
    for value in ("for-tests", "for-everyone"):
        commit(repository, {"web/.env.development": f"API_KEY={value}\n"})
        make_tree(repository, {"web/.env.development": f"API_KEY={TOKEN}\n"})
        assert run(session, "cat web/.env.development").splitlines()[0] == f"API_KEY={value}"


def test_a_line_shows_once_a_readable_file_is_committed_with_it(session, repository):
    commit(repository, {".env": f"REGION=north-west\nKEY={TOKEN}\n"})
    remove_in_a_commit(repository, ".env")
    assert run(session, "git show HEAD~:.env").startswith("REGION=[secret:REGION]\n")
    commit(repository, {"deploy.sh": "REGION=north-west\n"})
    assert run(session, "cat deploy.sh; git show HEAD~2:.env | tail -1").startswith(
        "REGION=north-west\nKEY=[secret:KEY]"
    )


def test_a_diff_shows_no_long_line_in_the_header_of_a_hunk(session, repository):
    for last in "ab":
        commit(repository, {".env": f"KEY={TOKEN * 3}\n" + "#\n" * 5 + last})
    remove_in_a_commit(repository, ".env")
    assert "@@ KEY=[secret:KEY]\n" in run(session, "git show HEAD~")


def test_an_edit_of_a_tracked_secret_during_a_command_is_not_shown(session, repository):
    commit(repository, {".env": "A=1\n"})
    with ThreadPoolExecutor() as pool:
        output = pool.submit(run, session, "touch started; until [ -e go ]; do sleep 0.02; done; cat .env")
        until((repository / "started").exists)
        make_tree(repository, {".env": f"KEY={TOKEN}\n", "go": ""})
        assert output.result().startswith("KEY=[secret:KEY]\n")


def test_programs_get_the_real_text_but_no_tool_shows_it(session, repository):
    commit(repository, {".env": f"KEY={TOKEN}\n"})
    remove_in_a_commit(repository, ".env")
    assert run(session, "git show HEAD~:.env | tee copy.txt | cut -d= -f2").startswith("[secret:KEY]\n")
    assert (repository / "copy.txt").read_text() == f"KEY={TOKEN}\n"
    run(session, f"git grep --color=always {TOKEN[5:8]} HEAD~ > coloured.txt")
    assert "KEY=[secret:KEY]" in session.call("read", path="coloured.txt").text
    for tool, arguments in [("read", {"path": "copy.txt"}), ("grep", {"pattern": "KEY"}), ("changes", {"diff": True})]:
        text = session.call(tool, **arguments).text
        assert "copy.txt" in text + str(arguments) and TOKEN not in text


def test_a_refusal_shows_no_hidden_text_and_write_saves_no_marker(session, repository):
    commit(repository, {".env": f"KEY=live_{TOKEN}\n"})
    remove_in_a_commit(repository, ".env")
    run(session, "git show HEAD~:.env > copy.txt")
    with pytest.raises(MoorageError, match=r"nearest is:\n1\tKEY=\[secret:KEY\]\n"):
        session.call("edit", path="copy.txt", old_string="KEY=live_ ", new_string="")
    session.call("read", path="copy.txt")
    with pytest.raises(MoorageError, match="only stands for text"):
        session.call("write", path="copy.txt", content="KEY=[secret:KEY]\nMORE=1\n")
    assert (repository / "copy.txt").read_text() == f"KEY=live_{TOKEN}\n"
    session.call("write", path="a.txt", content="Output has KEY=[secret:KEY]\n", overwrite=True)


def test_the_agents_own_lines_are_shown_though_a_denied_file_has_them(repository):
    lines = ["import collections", "raise NotImplementedError", "return self.value", "price = cost * 3"]
    commit(repository, {"private/a.py": "\n".join(lines)})
    with Harness(repository, settings=Settings(policy=Policy(deny=("/private/",)))) as harness:
        session = harness.session()
        session.call("write", path="b.txt", content=f"{lines[0]}\nTODO\n")
        run(session, f"echo '{lines[2]}' >> b.txt")
        session.call("edit", path="b.txt", old_string="TODO", new_string=lines[1])
        assert session.call("read", path="b.txt").text == "1\t{}\n2\t{}\n3\t{}".format(*lines)
        assert run(session, "git show HEAD:private/a.py").splitlines()[:4] == [*lines[:3], "[denied]"]


def test_new_commits_and_a_restart_are_followed(session, repository, home, monkeypatch):
    monkeypatch.setattr(history, "_FIRST_COMMITS", 1)
    assert run(session, "echo ready") == "ready"
    for number in range(3):
        commit(repository, {".env": f"KEY={TOKEN}{number}\n"})
    git(repository, "reset", "--hard", "HEAD~3")
    assert run(session, "git log -p --reflog").count("+KEY=[secret:KEY]\n") == 3
    with Harness(repository) as restarted:
        assert run(restarted.session(), "git log -p --reflog").count("+KEY=[secret:KEY]\n") == 3
    records = [path.read_text() for path in (home / ".moorage/cache/stored-secrets").iterdir()]
    assert records and TOKEN not in "".join(records)


def test_the_policy_decides_also_in_a_linked_worktree(repository, tmp_path):
    commit(repository, {"customers/a.csv": "Ann Lee,Oslo\nAPP_NAME=Harbour\n", "open.env": "NAME=anybody\n"})
    git(repository, "worktree", "add", linked := tmp_path / "linked")
    with Harness(linked, settings=Settings(policy=Policy(deny=("/customers/",), allow=("open.env",)))) as harness:
        output = run(harness.session(), "git show HEAD:customers/a.csv HEAD:open.env")
    assert output.startswith(f"[denied]\n{TEMPLATE}NAME=anybody\n")


def test_an_archive_prints_no_secret(session, workspace, tmp_path):
    make_zip(workspace / "a.zip", {"app/.env": "PASSWORD=zipped-word\n", "app/a.txt": "plain enough\n"})
    (workspace / "damaged.zip").write_text("PK")
    unzip = "python3 -m zipfile -e a.zip /tmp && cat /tmp/app/{a.txt,.env}"
    assert run(session, unzip).startswith("plain enough\nPASSWORD=[secret:PASSWORD]\n")
    with tarfile.open(workspace / "b.tar.gz", "w:gz") as archive:
        archive.add(make_tree(tmp_path / "keys", {"server.key": PRIVATE_KEY}), "keys")
    assert run(session, "tar -xOf b.tar.gz").startswith(PRIVATE_KEY.replace(TOKEN, "[secret:server.key]"))


TEXT = st.text("ab", min_size=1, max_size=5).map(str.encode)


@settings(derandomize=True, deadline=None)
@given(texts=st.lists(TEXT, max_size=4), pieces=st.lists(TEXT, max_size=6))
def test_output_in_pieces_is_replaced_as_it_is_whole(texts, pieces):
    replacements, shown, held = Replacements({text: text.upper() + b"." for text in texts}), b"", b""
    for piece in pieces:
        more, held = replacements.replace(held + piece, is_whole=False)
        shown += more
    assert shown + replacements.replace(held)[0] == replacements.replace(b"".join(pieces))[0]
