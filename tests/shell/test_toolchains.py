"""Real package managers download outside the sandbox, and must then work inside it with the source gone."""

import json
import os
import shutil
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from moorage import Harness, MoorageError
from moorage.settings import Settings, Shell
from tests.support.files import make_tree
from tests.support.shell import MISSING, fails, git, needs, run
from tests.support.wire import run_cli

pytestmark = needs("bwrap")
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
BWRAP = shutil.which("bwrap")
HAS_OVERLAY = BWRAP and "--overlay" in subprocess.run([BWRAP, "--help"], capture_output=True, text=True).stdout
NEEDS_OVERLAY = pytest.mark.skipif(not HAS_OVERLAY, reason="bubblewrap has no --overlay")
CACHES = [".cargo/registry", ".cargo/git", "go/pkg/mod", ".npm/_cacache", ".local/share/pnpm/store", ".cache/uv"]
CACHES += [".m2/repository", ".cache/node/corepack"]


@pytest.fixture(autouse=True)
def usual_places(home, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("CARGO_", "UV_", "NPM_CONFIG_", "PNPM_", "PRE_COMMIT", "GOPATH", "GOMODCACHE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    make_tree(home, {".gitconfig": "[user]\nname=A\nemail=a@example.invalid\n"})


def install(folder, name, script, monkeypatch):
    make_tree(folder, {name: f"#!/bin/sh\n{script}\n"})
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.fixture
def old_bubblewrap(tmp_path_factory, monkeypatch):
    script = f'case " $* " in *" --overlay "*) exit 1; esac; exec {BWRAP} "$@"'
    install(tmp_path_factory.mktemp("old"), "bwrap", script, monkeypatch)


@pytest.fixture(params=[pytest.param("new", marks=NEEDS_OVERLAY), "old"])
def any_bubblewrap(request):
    if request.param == "old":
        request.getfixturevalue("old_bubblewrap")


def outside(folder, command):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def unaltered(home):
    def files():
        found = (path for path in Path(home).rglob("*") if ".moorage" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in found}

    before = files()
    yield
    assert files() == before


@needs("cargo", "cc")
@pytest.mark.slow
def test_cargo_builds_from_the_users_cache_without_starting_afresh(any_bubblewrap, session, workspace, home, tmp_path):
    manifest = '[package]\nname="{}"\nversion="1.0.0"\nedition="2021"\n'
    dep = make_tree(tmp_path / "dep", {"Cargo.toml": manifest.format("dep"), "src/lib.rs": "pub const N: u8 = 7;"})
    outside(dep, "git init -q; git add .; git commit -qm 1")
    needs_dep = manifest.format("app") + f'[dependencies]\ndep={{git="{dep.as_uri()}"}}'
    make_tree(workspace, {"Cargo.toml": needs_dep, "src/main.rs": 'fn main() { println!("{}", dep::N) }'})
    outside(workspace, "cargo build")
    shutil.rmtree(dep)
    with unaltered(home):
        printed = run(session, "cargo run")
    assert printed.endswith("\n7") and "Compiling" not in printed and "warning" not in printed


@needs("npm")
@pytest.mark.slow
def test_npm_installs_from_the_users_cache(any_bubblewrap, session, workspace, home, tmp_path):
    package = {
        "package/package.json": json.dumps({"name": "dep", "version": "1.0.0"}),
        "package/index.js": "exports.n=7",
    }
    outside(make_tree(tmp_path / "served", package), "tar czf dep.tgz package")
    make_tree(workspace, {"package.json": "{}", ".npmrc": "audit=false\nupdate-notifier=false\n"})
    with serving(tmp_path / "served") as url:
        outside(workspace, f"npm install {url}/dep.tgz && rm -r node_modules")
    with unaltered(home):
        assert run(session, """npm ci --silent && node -p 'require("dep").n'""") == "7"


@needs("uv", "/usr/bin/python3")
@pytest.mark.slow
def test_uv_installs_from_the_users_cache(any_bubblewrap, session, workspace, home, tmp_path):
    (served := tmp_path / "served").mkdir()
    with zipfile.ZipFile(served / (name := "dep-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("dep.py", "print(7)")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    with serving(served) as url:
        command = f"uv venv -q -p /usr/bin/python3 && uv pip install -p .venv --no-index {url}/{name}"
        outside(workspace, f"{command} && rm -r .venv")
    with unaltered(home):
        printed = run(session, f"{command} --offline && .venv/bin/python -m dep")
    assert printed.endswith("\n7") and "hardlink" not in printed


def hook_against_todo(folder, workspace):
    """Makes a repository of hooks in the folder, and a config that names it in the workspace."""
    hook = [{"id": "no-todo", "name": "no-todo", "language": "pygrep", "entry": "TODO", "files": "txt$"}]
    make_tree(folder, {".pre-commit-hooks.yaml": json.dumps(hook)})
    outside(folder, "git init -q; git add .; git commit -qm 1; git tag v1")
    config = {"repos": [{"repo": folder.as_uri(), "rev": "v1", "hooks": [{"id": "no-todo"}]}]}
    make_tree(workspace, {".pre-commit-config.yaml": json.dumps(config)})
    return folder


@needs("pre-commit")
@pytest.mark.slow
def test_hooks_that_a_command_installed_serve_later_sessions(session, workspace):
    hooks = hook_against_todo(workspace / "hooks", workspace)
    run(session, "git init -q; pre-commit install-hooks")
    shutil.rmtree(hooks)
    fails(session.child("other"), "echo TODO > a.txt; git add .; pre-commit run", "a.txt:1:TODO")


@needs("pre-commit")
@pytest.mark.slow
def test_a_commit_runs_the_hooks_that_pre_commit_installed(any_bubblewrap, session, workspace, home, tmp_path):
    hooks = hook_against_todo(tmp_path / "hooks", workspace)
    outside(workspace, "git init -q; git add .; pre-commit install --install-hooks")
    shutil.rmtree(hooks)
    make_tree(home, {".cache/pre-commit/patch1-2": "another project's work"})
    with unaltered(home):
        fails(session, "echo TODO > a.txt; git add .; git commit -m 1", "a.txt:1:TODO")
        run(session, "echo done > a.txt; git commit -am 2")
        fails(session, f"cat {home}/.cache/pre-commit/patch1-2", MISSING)
    assert git(workspace, "log", "--format=%s") == "2\n"


def test_caches_are_read_but_not_altered_and_logins_stay_out(any_bubblewrap, session, home):
    logins = [".cargo/credentials.toml", ".cargo/config.toml", ".npmrc", ".m2/settings.xml", ".npm/_logs/a.log"]
    make_tree(home, {f"{cache}/a": "kept" for cache in CACHES} | dict.fromkeys(logins, "token=made-up"))
    with unaltered(home):
        for cache in CACHES:
            assert run(session, f"cat {home}/{cache}/a") == "kept"
        assert run(session, "cat ~/.cargo/registry/a") == "kept"
        run(session, "".join(f"(cd {home}/{cache} && echo x >a; touch b; rm a); " for cache in CACHES) + ":")
        assert "made-up" not in run(session, "".join(f"cat {home}/{login}; " for login in logins) + ":")
    assert run(session.child("other"), 'cat "$GOMODCACHE/a" ~/.m2/repository/a') == "keptkept"


@NEEDS_OVERLAY
def test_what_is_added_to_a_cache_stays_in_the_session_even_beside_a_job(session, call, home):
    make_tree(home, {"go/pkg/mod/a": "a", "go/pkg/mod/b": "b"})
    id = call("bash", command='echo up; read -r; echo 1 >>"$GOMODCACHE/a"', background=True).split()[1]
    call("job", id=id, until="up")
    run(session, 'echo 2 >>"$GOMODCACHE/b"')
    assert call("job", id=id, action="input", text="go", wait=20) == "exit_code: 0"
    assert run(session, 'cat "$GOMODCACHE"/*') == "a1\nb2"
    assert run(session.child("other"), 'cat "$GOMODCACHE"/*') == "ab"


def test_what_go_compiles_is_kept_for_later_sessions_of_that_project_alone(workspace, home, tmp_path, monkeypatch):
    install(
        tmp_path / "bin", "go", 'mkdir -p "$GOCACHE" && cd "$GOCACHE" && echo "$1" >> built && cat built', monkeypatch
    )
    make_tree(home, {".cache/go-build/built": "another project's code\n"})
    other = make_tree(tmp_path / "other", {"a": ""})
    with unaltered(home):
        for folder, word, built in [(workspace, "a", "a"), (workspace, "b", "a\nb"), (other, "c", "c")]:
            with Harness(folder) as harness:
                assert run(harness.session(word), f"go {word}") == built


def test_a_program_that_a_command_installs_in_its_home_is_found_but_hides_no_other(session):
    for number, folder in enumerate(("~/.local/bin", "~/go/bin", "~/.cargo/bin")):
        run(session, f"mkdir -p {folder}; cp /bin/echo {folder}/tool{number}; cp /bin/false {folder}/uname")
        assert run(session, f"uname > /dev/null && tool{number} found") == "found"


def test_without_overlays_a_session_that_can_download_has_caches_of_its_own(old_bubblewrap, workspace, home):
    make_tree(home, {"go/pkg/mod/a": "a", ".npm/_cacache/index-v5/a": "a"})
    with Harness(workspace) as harness:
        run(harness.session("s"), "test -f ~/.npm/_cacache/index-v5/a")
    with Harness(workspace, settings=Settings(shell=Shell(network=True))) as harness, unaltered(home):
        run(harness.session("s"), 'test -z "${GOMODCACHE-}" && mkdir -p ~/.npm/_cacache/index-v5/b')


def test_a_cache_that_is_listed_as_writable_is_written(workspace, home):
    make_tree(home, {".cache/uv/a": "a"})
    with Harness(workspace, settings=Settings(shell=Shell(writable=("~/.cache/uv",)))) as harness:
        run(harness.session(), 'touch "$UV_CACHE_DIR/b"')
    assert (home / ".cache/uv/b").exists()


def test_a_variable_that_names_home_as_a_cache_does_not_open_it(session, home, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(home))
    fails(session, f"env cat {home}/.gitconfig", MISSING)


def test_doctor_runs_each_tool_in_the_sandbox(workspace, home, tmp_path, monkeypatch):
    make_tree(home, {".go-settings": "go version 1"})
    for name in ("bash", "bwrap", "cat"):
        make_tree(tmp_path / "bin", {name: f'#!/bin/sh\nexec {shutil.which(name)} "$@"'})
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", "/nowhere")
    for name, script in {"node": "echo v1", "go": f"cat {home}/.go-settings", "mvn": "echo no Java; exit 1"}.items():
        install(tmp_path / "bin", name, script, monkeypatch)
    done = run_cli("doctor", cwd=workspace)
    assert "ok   tool node: runs in the sandbox: v1" in done.stdout
    assert "ok   tool mvn: not usable, outside the sandbox either (no Java)" in done.stdout
    assert "FAIL tool go: it fails in the sandbox (" in done.stdout and done.returncode == 1


def test_commands_and_file_tools_have_one_tmp(session, call, workspace):
    run(session, "echo printed > /tmp/out.txt")
    assert "printed" in call("read", path="/tmp/out.txt")
    assert "@session/tmp/out.txt" in call("grep", pattern="printed", path="/tmp")
    assert "@session/tmp/new/a" in call("write", path="/tmp/new/a", content="written")
    assert run(session, "cat /tmp/new/a") == "written"
    with pytest.raises(MoorageError, match=r"@session/tmp/out\.txt"):
        session.child("other").call("read", path="/tmp/out.txt")
    call("write", path=f"{workspace}/a", content="in the root")
    assert (workspace / "a").read_text() == "in the root"
    with pytest.raises(MoorageError, match="outside the workspace"):
        call("write", path=f"{workspace.parent}/a", content="beside the root")


def test_unsandboxed_commands_have_the_real_tmp_so_the_tools_take_it_for_no_other(workspace):
    with Harness(workspace, shell="unsandboxed") as harness, pytest.raises(MoorageError, match="outside the workspace"):
        harness.session().call("read", path="/tmp/out.txt")
