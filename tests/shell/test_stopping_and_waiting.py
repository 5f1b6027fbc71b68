import re
import sys

import pytest

from moorage import Harness, MoorageError
from tests.support.shell import alive, git, needs, run, sleepers, until
from tests.support.wire import Server

pytestmark = needs("bwrap")
MODES = pytest.mark.parametrize("mode", ["auto", "unsandboxed"])
IMPATIENT = (
    "import runpy, moorage.faces.mcp.dispatcher as dispatcher; dispatcher.ANSWER_SECONDS = 1;"
    "runpy.run_module('moorage', run_name='__main__')"
)


def start(session, command, **arguments):
    return session.call("bash", command=command, background=True, **arguments).text.split()[1]


@MODES
def test_a_stopped_commit_leaves_no_lock(workspace, mode):
    git(workspace, "init", "-q")
    (workspace / "a").write_text("a")
    git(workspace, "add", "a")
    (hook := workspace / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho checking\nsleep 999\n")
    hook.chmod(0o755)
    with Harness(workspace, shell=mode) as harness:
        session = harness.session()
        id = start(session, "git -c user.name=A -c user.email=a@example.invalid commit -am x")
        session.call("job", id=id, until="checking")
        assert session.call("bash", command="test -e .git/index.lock").text == "exit_code: 0"
        assert session.call("job", id=id, action="kill").text.endswith("exit_code: 143")
    assert not (workspace / ".git/index.lock").exists()


@pytest.mark.parametrize(("mode", "prefix"), [("auto", ""), ("auto", "setsid"), ("unsandboxed", "")])
@pytest.mark.parametrize("ending", ["kill", "close"])
def test_a_process_may_clean_up_after_its_shell_has_gone(workspace, mode, prefix, ending):
    (workspace / "slow.sh").write_text("trap 'sleep 0.2; touch cleaned; exit' TERM; touch ready; sleep 999 & wait")
    with Harness(workspace, shell=mode) as harness:
        session = harness.session()
        id = start(session, f"{prefix} sh slow.sh >/dev/null 2>&1 & exec sleep 999")
        until(lambda: len(sleepers()) == 2)
        if ending == "kill":
            session.call("job", id=id, action="kill")
        else:
            session.close()
        assert (workspace / "cleaned").exists()


@MODES
def test_what_ignores_sigterm_is_killed(workspace, mode):
    with Harness(workspace, shell=mode) as harness:
        session = harness.session()
        id = start(session, "trap '' TERM; sleep 999")
        started = until(sleepers)
        assert session.call("job", id=id, action="kill").text == "exit_code: 137"
        until(lambda: not alive(started))


def test_a_command_that_timed_out_does_not_change_its_shell(session, call, workspace):
    assert call("bash", command="cd /usr; sleep 999", timeout=0.3).endswith("exit_code: 124")
    assert run(session, "pwd") == str(workspace)


def test_wait_returns_at_the_end_of_the_job_or_of_the_time(session, call):
    id = start(session, "echo a; read -r; sleep 0.2; echo b; exit 3")
    assert call("job", id=id, until="a") == "a\nstatus: running"
    assert call("job", id=id, wait=0.05) == "status: running"
    assert call("job", id=id, wait=0.05, until="a") == "note: no new line matched until within 0.05 s\nstatus: running"
    with pytest.raises(MoorageError, match=r"until: .* never closed.*character\.$"):
        call("job", id=id, action="input", text="lost", until="(")
    assert call("job", id=id, action="input", text="go", wait=999, until="never") == "b\nexit_code: 3"


@pytest.mark.parametrize(
    "command",
    [
        r"printf 'ready on'; sleep 0.1; printf ' \e[1m80\e[0m\r\n'",
        "printf 'ready on 80'",
        "seq 100000; echo ready on 80; seq 100000",
    ],
)
@pytest.mark.parametrize("is_printed_already", [False, True])
def test_until_finds_a_line_however_it_comes(session, call, command, is_printed_already):
    id = start(session, f"{command}; sleep 999")
    if is_printed_already:
        until(lambda: any(one.cmdline()[1:] == ["999"] for one in sleepers()))
    text = call("job", id=id, wait=10, until=r"^(ready|up) on \d+$")
    assert text.endswith("status: running") and "no new line" not in text


def test_max_output_keeps_mostly_the_tail_and_spills_the_rest(session, call):
    text = call("bash", command="seq 1000", max_output=600)
    head, tail, path = re.fullmatch(
        r"(?s)(1\n.*)\[…\](.*\n1000)\ntruncated: true\noutput_file: (\S+)\n.*", text
    ).groups()
    assert len(text) <= 600 and len(tail) > 4 * len(head)
    assert call("read", path=path, offset=500, limit=1).startswith("500\t500")
    assert call("bash", command="echo 12345", max_output=5) == "12345\nexit_code: 0"
    assert "\n1000\ntruncated" in call("bash", command="seq 1000", max_output=20)
    assert len(call("bash", command="seq 100000", max_output=10**9)) <= 40_000
    assert len(call("job", id=start(session, "seq 1000", max_output=600), wait=20)) <= 600


@pytest.mark.slow
def test_through_mcp_a_long_command_with_no_timeout_becomes_a_job(workspace):
    with Server(workspace, command=(sys.executable, "-P", "-c", IMPATIENT, "serve")) as server:
        assert server.call("bash", command="sleep 1.2", timeout=20) == "exit_code: 0"
        text = server.call("bash", command="echo early; until [ -e go ]; do sleep 0.05; done; cd /; echo late; exit 5")
        id = re.fullmatch(r"early\nnote: .*\njob_id: (\w+)", text)[1]
        server.call("bash", command="touch go")
        assert server.call("job", id=id, wait=20) == "late\nexit_code: 5"
        assert server.call("bash", command="pwd") == f"{workspace}\nexit_code: 0"


def test_a_command_that_became_a_job_says_what_each_undo_takes_back(workspace):
    with Server(workspace, command=(sys.executable, "-P", "-c", IMPATIENT, "serve")) as server:

        def as_job(before, after):
            text = server.call("bash", command=f"{before}; until rm /tmp/go 2>&-; do sleep 0.05; done; {after}")
            server.call("write", path="/tmp/go", content="")
            return server.call("job", id=text.rpartition("job_id: ")[2], wait=20)

        assert as_job("touch early", ":") == "note: changed 1 files: early\nexit_code: 0"
        id = re.search(r"undo id=(\w+) takes all .* Plain undo covers only", as_job("touch a", "touch b"))[1]
        server.call("undo", id=id)
        assert [path.name for path in workspace.iterdir()] == ["early"]


def test_a_shell_keeps_its_functions_and_the_variables_that_they_name(session):
    run(session, "shopt -s extglob\nf() { case $1 in +(a)) cat <<END\n${list[1]} $text\nEND\nesac; }")
    run(session, r"""list=(a $'b\n)"'); text=$'x\ndeclare -- y="1"'; other=1; cd() { echo no; }; builtin cd /usr""")
    assert run(session, 'f aa; echo "${other-gone} $PWD"') == 'b\n)" x\ndeclare -- y="1"\ngone /usr'
    run(session, "shopt -u extglob")
    assert run(session, "shopt -q extglob || type -t f") == "function"
    assert run(session, "type -t f || echo none", shell="other") == "none"
    run(session, "unset -f f cd")
    assert run(session, "type -t f cd || :") == "builtin"


@needs("python3")
def test_deactivate_leaves_a_virtual_environment(session, workspace):
    before = run(session, 'python3 -m venv --without-pip v; echo "$PATH"')
    run(session, ". v/bin/activate")
    assert run(session, "command -v python") == f"{workspace}/v/bin/python"
    run(session, "deactivate")
    assert run(session, 'echo "$PATH${VIRTUAL_ENV-}"; declare -F deactivate || :') == before
