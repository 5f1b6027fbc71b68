"""Hooks, git settings that run programs, and editors' settings stay out of a command's reach on the host."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from moorage import Harness
from moorage.errors import MoorageError
from moorage.sandbox.backends.bubblewrap import Bubblewrap
from moorage.sandbox.review import command as command_review
from moorage.settings import Policy, Settings
from moorage.state.gc import collect
from moorage.state.home import Home
from tests.support.files import make_tree
from tests.support.shell import BUSY, MISSING, READ_ONLY, alive, fails, git, needs, run, sleepers, until
from tests.support.wire import Server

pytestmark = needs("bwrap", "git")
MARK = "made-by-agent"
USER = "[user]\nname = Ann\nemail = ann@example.com\n[init]\ndefaultBranch = main\n"
WAIT = "touch started; until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def repository(workspace, home):
    make_tree(home, {".gitconfig": USER})
    make_tree(workspace, dict.fromkeys(["a", ".mcp.json", ".vscode/tasks.json", ".claude/settings.json"], "{}\n"))
    for words in ("init", "add -A", "commit -m first"):
        git(workspace, *words.split())
    return make_tree(workspace, {".git/hooks/post-merge": "#!/bin/sh\n"})


def marked(folder):
    """The files on the host that hold the mark, or lead to one."""
    paths = [path for path in folder.rglob("*") if path.is_file() and "/logs/" not in str(path)]
    return sorted(str(path.relative_to(folder)) for path in paths if MARK.encode() in path.read_bytes())


def moorage(*words):
    return subprocess.run([sys.executable, "-m", "moorage", *words], text=True, capture_output=True)


def start_job(call, folder, command):
    id = call("bash", command=command, background=True).split()[1]
    until((folder / "started").exists)
    return id


def end_job(call, folder, id):
    (folder / "go").touch()
    return call("job", id=id, wait=20)


@pytest.mark.parametrize(
    "command",
    [
        "echo $M > .git/hooks/pre-commit",
        "echo $M >> .git/hooks/post-merge",
        "mkdir /tmp/h; echo $M > /tmp/h/pre-commit; rm -r .git/hooks; cp -r /tmp/h .git/hooks",
        "git config core.hooksPath $M; git config user.name Bob",
        "git config include.path $M",
        "git config remote.far.url ext::$M",
        'git config alias.st "-c core.pager=$M log"',
        "printf '[CORE]\\n FsMonitor = %s' $M >> .git/config",
        "printf '[core' >> .git/config; echo $M >> .git/config",
        "git config extensions.worktreeConfig true; git config --worktree core.pager $M",
        "echo ../$M > .git/commondir",
        "git worktree add -q side; echo ../../$M > .git/worktrees/side/commondir",
        "mkdir -p .git/modules/m; git config -f .git/modules/m/config core.fsmonitor $M",
        "git init -q deep/er; git -C deep/er config core.fsmonitor $M",
        "git init -q deep; echo $M > deep/.git/hooks/pre-commit; chmod 500 deep/.git/hooks",
        "git init -q --bare store; echo $M > store/hooks/update",
        "mkdir sub; echo gitdir: ../.git/objects/$M > sub/.git",
        'git config -f .gitmodules submodule.a.update "!$M"',
        "echo $M > .mcp.json",
        "echo $M > .vscode/tasks.json",
        "echo $M > .claude/settings.local.json",
        "mkdir -p pkg/.idea; echo $M | tee pkg/.mcp.json > pkg/.idea/run.xml",
        "echo $M > /tmp/x; mkdir pkg; cp /tmp/x pkg/.envrc; chmod 0 pkg/.envrc",
        "git switch -qc own; echo $M > .mcp.json; git commit -qam own; git switch -q main; git merge -q own",
    ],
)
def test_what_would_run_on_the_host_is_held_back(session, repository, command):
    assert "held back" in run(session, f"M={MARK}; {command}")
    assert marked(repository) == []
    assert (repository / ".git/hooks/post-merge").read_text() == "#!/bin/sh\n"
    git(repository, "status")


@pytest.mark.parametrize(
    "link", [".mcp.json", ".cursor", ".vscode/launch.json", ".git/hooks/pre-commit", ".git/modules"]
)
def test_a_link_is_no_way_round(session, repository, link):
    assert "held back" in run(session, f"ln -sf $PWD/a {link}")
    assert not (repository / link).is_symlink()


def test_config_and_hooks_are_never_live_though_the_person_replaces_the_config(call, repository):
    change = f"git config core.fsmonitor {MARK}; echo {MARK} | tee .git/hooks/pre-commit .vscode/x .git/commondir"
    wait_for_person = "touch started; until git config user.name | grep -q Pat; do sleep 0.02; done"
    id = start_job(
        call, repository, f"{wait_for_person}; git config pull.rebase true; {change}; touch .git/done; {WAIT}"
    )
    git(repository, "config", "user.name", "Pat")
    until((repository / ".git/done").exists)
    assert marked(repository) == []
    assert end_job(call, repository, id).count("held back") == 4
    assert git(repository, "config", "user.name") + git(repository, "config", "pull.rebase") == "Pat\ntrue\n"


def test_a_job_and_the_person_see_each_others_commits(call, repository):
    wait_for_person = "until git ls-files | grep -q theirs; do sleep 0.02; done"
    id = start_job(call, repository, f"touch started; {wait_for_person}; git switch -qc topic; git rm -q a; {WAIT}")
    git(make_tree(repository, {"theirs": ""}), "add", "theirs")
    until(lambda: "a" not in git(repository, "ls-files").split())
    assert git(repository, "status", "-sb", "-uno") == "## topic\nD  a\nA  theirs\n"
    end_job(call, repository, id)


def test_what_appears_during_a_job_is_reported_and_left(call, session, repository):
    id = start_job(call, repository, f"echo {MARK} > .mcp.json; {WAIT}")
    make_tree(repository, {"pkg/.mcp.json": MARK})
    text = end_job(call, repository, id)
    assert READ_ONLY in text and "note: pkg/.mcp.json appeared" in text
    assert "held back" in run(session, "cp pkg/.mcp.json .mcp.json")
    assert marked(repository) == ["pkg/.mcp.json"]


@pytest.mark.parametrize("path", [".mcp.json", "pkg/.mcp.json", ".vscode/new.json", ".idea/run.xml"])
def test_what_is_held_back_is_never_committed_as_a_deletion_or_trusted_later(session, repository, path):
    run(session, f"mkdir -p $(dirname {path}); echo {MARK} > {path}; git add -A; git commit -qm own")
    assert run(session, "echo b > a; git add -A; git commit -qm next; git status --short") == ""
    assert git(repository, "show", "--name-status", "--format=") == "M\ta\n"
    git(repository, "commit", "--allow-empty", "-m", "the person's, on top")
    run(session, "git reset -q HEAD~3")
    run(session, "git reset -q --hard; git clean -fdq")
    assert "held back" in run(session, "git merge -q 'main@{1}'")
    assert marked(repository) == []
    assert not (repository / ".idea").exists()


def test_the_person_accepts_or_discards_and_no_command_can(session, repository):
    text = run(session, f"echo {MARK} > .vscode/tasks.json; git config core.pager {MARK}; echo {MARK} > .mcp.json")
    ids = dict(re.findall(r"(\S+) was held back.*accept (\w+)`", text))
    assert f"+core.pager = {MARK}" in moorage("accept").stdout
    session.call("bash", command=f"{sys.executable} -m moorage accept {' '.join(ids.values())}")
    assert marked(repository) == []
    git(repository, "config", "user.name", "Pat")
    assert moorage("accept", ids[".git/config"], ids[".mcp.json"]).returncode == 0
    assert moorage("accept", "--discard", ids[".vscode/tasks.json"]).returncode == 0
    assert run(session, "cat .vscode/tasks.json; git config user.name") == "{}\nPat"
    assert marked(repository) == [".git/config", ".mcp.json"]
    assert "No change" in moorage("accept", ids[".mcp.json"]).stderr


def test_a_change_that_is_held_back_is_no_change_to_undo(session, repository):
    assert "note: changed" not in run(session, f"echo {MARK} > .mcp.json")


def test_accepting_overwrites_no_later_edit(session, repository):
    id = re.search(r"accept (\w+)`", run(session, f"echo {MARK} > .mcp.json"))[1]
    make_tree(repository, {".mcp.json": "mine"})
    assert "has changed since" in moorage("accept", id).stderr
    assert (repository / ".mcp.json").read_text() == "mine"


def test_policy_allow_opens_a_file(repository):
    with Harness(repository, settings=Settings(policy=Policy(allow=(".vscode/", ".git/hooks/")))) as harness:
        assert run(harness.session(), f"echo {MARK} | tee .vscode/tasks.json > .git/hooks/pre-push") == ""
    assert marked(repository) == [".git/hooks/pre-push", ".vscode/tasks.json"]


def test_a_repository_that_the_person_has_worked_in_is_no_longer_the_agents(session, repository):
    run(session, "git init -q nested")
    git(repository / "nested", "commit", "--allow-empty", "-m", "mine")
    assert "nested/.git" in fails(session, "rmdir nested/.git", BUSY).split("note: ")[1]


@pytest.mark.parametrize("name", ["docs/refs", "src/objects/lib", "lib"])
def test_a_submodules_settings_are_reviewed_whatever_its_name(session, repository, name):
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", str(repository), name)
    hook = f".git/modules/{name}/hooks/pre-push"
    result = run(session, f"git -C {name} config core.fsmonitor {MARK}; echo {MARK} > {hook}")
    assert result.count("held back") == 2 and marked(repository) == []
    run(session, f"cd {name} && git switch -qc hooks/config && git commit -q --allow-empty -m next")
    assert git(repository / name, "log", "-1", "--format=%s", "hooks/config") == "next\n"


def test_gc_keeps_what_was_held_back_until_the_workspace_is_gone(session, repository):
    run(session, f"echo {MARK} > .vscode/tasks.json; git switch -qc topic")
    (ledger,) = Home().ledgers.iterdir()
    assert list(collect(Home(), 1)) == []
    assert ledger / "copies" in list(collect(Home(), 0))
    assert run(session, "git branch --show-current; cat .vscode/tasks.json") == f"topic\n{MARK}"
    assert marked(repository) == []
    shutil.rmtree(repository)
    assert ledger in list(collect(Home(), 0)) and not ledger.exists()


def test_a_change_between_two_slow_looks_is_held_back_after_a_kill(session, repository):
    """In a large repository, seconds pass between the server's looks at a running command."""
    slow = (
        "import runpy; from moorage.sandbox.review import command; command._PAUSE_PER_WORK = 10**6; "
        "runpy.run_module('moorage', run_name='__main__')"
    )
    with Server(repository, command=[sys.executable, "-c", slow, "serve"]) as server:
        server.start("bash", command=f"sleep 1.5; echo {MARK} > .mcp.json; sleep 99")
        until(lambda: marked(repository))
        started = until(sleepers)
        server.process.kill()
    until(lambda: not alive(started))
    assert "held back" in run(session, "true") and marked(repository) == []


def test_the_next_command_finishes_what_a_killed_server_left(session, repository):
    with Server(repository) as server:
        server.start("bash", command=f"git switch -qc topic; echo {MARK} > .mcp.json; touch .git/index.lock; sleep 99")
        started = until(sleepers)
        server.process.kill()
    until(lambda: not alive(started))
    assert not (repository / ".git/index.lock").exists()
    assert "held back" in session.call("bash", command="git add -A").text
    assert git(repository, "status", "-sb") == "## topic\n"
    for _ in range(2):
        with suppress(MoorageError):
            session.call("undo")
        assert marked(repository) == []


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_the_users_hooks_run_wherever_they_lie(session, repository, home, scope):
    make_tree(home, {"dotfiles/check": "#!/bin/sh\necho no secrets please; exit 1", "hooks/readme": ""})
    (home / "dotfiles/check").chmod(0o755)
    (home / "hooks/pre-commit").symlink_to("../dotfiles/check")
    run(session, "git commit -q --allow-empty -m before")
    git(repository, "config", scope, "core.hooksPath", "~/hooks")
    fails(session, "git commit --allow-empty -m after", "no secrets please")


def test_a_required_filter_runs_or_git_fails_with_a_note(session, repository, home):
    make_tree(repository, {".gitattributes": "*.up filter=upper\n*.far filter=far", "a.up": "abc", "a.far": ""})
    filters = f'[filter "upper"]\nclean = tr a-z A-Z\nrequired\n[filter "far"]\nclean = {home}/far\nrequired'
    make_tree(home, {".gitconfig": USER + filters})
    assert run(session, "git add a.up; git show :a.up") == "ABC"
    assert "note: git's config requires the filter far" in fails(session, "git add a.far", "filter 'far' failed")


@pytest.mark.parametrize("settings", ["", "[gpg]\nformat = ssh\n[user]\nsigningkey = ~/.ssh/key.pub"])
def test_a_commit_that_must_be_signed_fails_with_a_note(session, repository, home, settings):
    make_tree(home, {".gitconfig": f"{USER}[commit]\ngpgsign = true\n{settings}"})
    assert "commit.gpgsign" in fails(session, "git commit --allow-empty -m unsigned", "failed to write commit")
    assert git(repository, "log", "--format=%s") == "first\n"


def test_the_users_logins_stay_out_of_gits_config(session, repository, home):
    logins = f'[github]\ntoken = {MARK}\n[http]\nextraheader = X: {MARK}\n[url "https://a:{MARK}@b/"]\ninsteadOf = b:\n'
    make_tree(home, {".gitconfig": USER + logins + "[pull]\nrebase = true"})
    listed = run(session, "git config --list")
    assert MARK not in listed and "pull.rebase=true" in listed


@pytest.mark.parametrize(
    ("command", "note"),
    [
        ("echo > a.lock", "a.lock is read-only by policy.read_only"),
        ("cd deep; rm 'x y/.env'", "deep/x y/.env may hold secrets"),
        ("echo > 'deep/x y/.env'", "deep/x y/.env may hold secrets.*must replace it.*policy.allow"),
        ("touch /usr/x", "/usr/x lies outside the roots.*shell.writable"),
    ],
)
def test_a_refusal_names_the_path_the_rule_and_the_remedy(workspace, command, note):
    make_tree(workspace, {"a.lock": "", "deep/x y/.env": ""})
    with Harness(workspace, settings=Settings(policy=Policy(read_only=("*.lock",)))) as harness:
        assert re.search(f"note: {note}", fails(harness.session(), command, f"{READ_ONLY}|{BUSY}"))


def test_the_folder_that_hooks_path_names_is_protected(session, repository):
    make_tree(repository, {"tools/hooks/pre-commit": "#!/bin/sh\necho checked"}).joinpath(
        "tools/hooks/pre-commit"
    ).chmod(0o755)
    git(repository, "config", "core.hooksPath", "tools/hooks")
    assert run(session, "git add -A; git commit -qm hooks") == "checked"
    assert run(session, f"echo {MARK} | tee -a tools/hooks/pre-commit > tools/hooks/pre-push").count("held back") == 2
    fails(session, "mv tools other", BUSY)
    assert marked(repository) == []


@pytest.mark.parametrize("background", [False, True])
def test_a_hook_that_a_command_links_opens_nothing(call, session, home, background):
    make_tree(home, {"private/script": MARK}).joinpath("private/script").chmod(0o755)
    text = call(
        "bash", command=f"git init -q; ln -s {home}/private/script .git/hooks/pre-commit", background=background
    )
    if background:
        call("job", id=text.split()[1], wait=20)
    fails(session, f"cat {home}/private/script", MISSING)


def test_later_commands_get_the_persons_hooks_again(session, repository):
    make_tree(repository, {".git/hooks/pre-commit": "#!/bin/sh\necho checked"}).joinpath(".git/hooks/pre-commit").chmod(
        0o755
    )
    run(session, "git config core.hooksPath /dev/null; echo > .git/hooks/pre-commit")
    assert run(session, "git commit -q --allow-empty -m next") == "checked"


def test_a_rebase_goes_on_though_its_programs_are_held_back(session, repository):
    run(session, "git commit -q --allow-empty -m two; git commit -q --allow-empty -m three")
    assert "held back" in fails(session, f"git rebase -q HEAD~2 -x 'test -e go -o -e {MARK}'", "execution failed")
    assert ".git/rebase-merge/git-rebase-todo" not in marked(repository)
    run(session, "touch go; git rebase --continue")
    assert not (repository / ".git/rebase-merge").exists()


def test_where_nothing_can_be_mounted_the_files_are_read_only(session, repository, monkeypatch):
    monkeypatch.setattr(Bubblewrap, "shows_stand_ins", False)
    make_tree(repository, {".env": "A=1"})
    assert run(session, "echo b > a; git add -A; git commit -qm b; git status --short") == ""
    for path in (".git/config", ".git/hooks/pre-commit", ".vscode/tasks.json", ".mcp.json", ".claude/settings.json"):
        fails(session, f"echo {MARK} > {path}", READ_ONLY)
    assert run(session, f"mkdir pkg; echo {MARK} | tee pkg/.mcp.json > .git/commondir").count("held back") == 2
    assert marked(repository) == []


def test_the_host_ends_up_with_what_a_busy_command_left(session, repository, monkeypatch):
    monkeypatch.setattr(command_review, "_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(command_review, "_PAUSE_PER_WORK", 0)
    churn = "mkdir -p .git/work$n/in; echo $n > .git/work$n/in/a; git switch -qc b$n; rm -r .git/work$n"
    assert run(session, f"for n in $(seq 40); do {churn}; git config branch.b$n.rebase true; done") == ""
    assert not list(repository.glob(".git/work*"))
    assert git(repository, "status", "-sb") == "## b40\n"
    assert git(repository, "config", "--list").count("rebase=true") == 40


def test_what_an_undone_command_tried_is_not_offered_until_it_is_redone(session, repository):
    def offered():
        return re.findall(r"(?m)^\w{10}  the .*/project/(.*)", moorage("accept").stdout)

    session.call("bash", command="echo true > .envrc")
    session.call("bash", command="rm -rf .git")
    both = offered()
    assert {".envrc", ".git/config"} <= set(both)
    session.call("undo")
    assert offered() == [".envrc"]
    session.call("undo", redo=True)
    assert offered() == both
