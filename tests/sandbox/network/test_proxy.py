"""Real programs in the sandbox, against servers on loopback."""

import base64
import hashlib
import json
import os
import shlex
import socket
import subprocess
import sys
import tarfile

import pytest

from moorage import Harness
from moorage.settings import Settings, Shell
from moorage.state.grants import Grant, GrantStore
from moorage.state.home import Home
from tests.support.files import make_tree, make_zip
from tests.support.shell import fails, git, needs, run, until
from tests.support.stores import commit, free_ports
from tests.support.wire import run_cli

pytestmark = needs("bwrap", "nsenter", "curl")
WAYS = {"http": "", "connect": "--proxytunnel", "socks": "--socks5-hostname ${HTTP_PROXY#http://}"}
OTHER_REFUSED = "moorage allow host other.example.com"


@pytest.fixture
def harness(workspace):
    with Harness(workspace, settings=Settings(shell=Shell(hosts=("pkgs.example.com",)))) as harness:
        yield harness


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_host_is_reached_from_its_grant_until_that_is_taken_back(session, site, dns, allow, way):
    dns.answers["app.test"] = "127.0.0.1"
    host = f"app.test:{site.port}"
    fetch = f"curl -fsS {way} http://APP.test.:{site.port}/a.txt"
    assert f"run: moorage allow host {host}" in fails(session, fetch, "403|SOCKS5")
    assert (dns.asked, site.requests) == ([], [])
    assert f"moorage allow host {host}" in allow().partition("Lately refused:")[2]
    allow("host", host)
    assert run(session, fetch) == "served"
    assert dns.asked == ["app.test"]
    assert "Lately refused" not in allow()
    allow("--remove", "host", host)
    fails(session, fetch, "403|SOCKS5")


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_granted_public_name_that_leads_to_this_machine_is_refused(workspace, site, dns, way):
    dns.answers["a.example.com"] = "127.0.0.1"
    with Harness(workspace, settings=Settings(shell=Shell(hosts=(f"*.example.com:{site.port}",)))) as harness:
        output = fails(harness.session(), f"curl -fsS {way} http://a.example.com:{site.port}/a.txt", "403|SOCKS5")
    assert "it leads to 127.0.0.1, which is this machine" in output
    assert not site.requests


def test_plain_http_keeps_its_meaning(session, internet, site, workspace):
    (workspace / "upload").write_bytes(data := os.urandom(3_000_000))
    url = "http://pkgs.example.com"
    assert run(session, f"curl -sS --data-binary @./upload {url} | sha1sum").startswith(hashlib.sha1(data).hexdigest())
    assert run(session, f"curl -sS {url}/chunked; curl -sS --http1.0 {url}/chunked") == "in partsin parts"
    assert "Content-Length: 6" in run(session, f"curl -sSI {url}/a.txt")
    assert run(session, f"curl -sS -o /dev/null -w %{{http_code}} {url}/missing") == "404"
    run(session, f"curl -sS -H 'Host: other.example.com' {url}/a.txt?b=1")
    path, headers = site.requests[-1]
    assert (path, headers["Host"]) == ("/a.txt?b=1", "pkgs.example.com")


def test_each_request_on_one_connection_is_judged(session, internet):
    fetch = "curl -s -w ' %{http_code} %{num_connects}\n' http://pkgs.example.com/a.txt http://other.example.com/a.txt"
    lines = run(session, fetch).splitlines()
    assert (lines[0], lines[2]) == ("served 200 1", " 403 0")
    assert internet.hosts() == {"pkgs.example.com"}


def test_the_servers_proxy_gets_its_login_and_commands_do_not(session, internet, monkeypatch):
    assert run(session, "curl -sS https://pkgs.example.com/a.txt") == "served"
    [(target, headers)] = internet.requests
    assert target == "pkgs.example.com:443"
    assert base64.b64decode(headers["Proxy-Authorization"].split()[1]) == b"ann:made up"
    assert "made%20up" not in run(session, "env")
    monkeypatch.setenv("NO_PROXY", ".example.com")
    assert "is granted, but could not be reached: Name or" in fails(session, "curl -sS https://pkgs.example.com", "502")
    assert len(internet.requests) == 1


def test_nothing_but_the_granted_host_is_reached(session, internet, site, dns, workspace):
    assert OTHER_REFUSED in fails(session, "curl -sS https://other.example.com/a.txt", "403")
    redirected = "curl -sSL https://pkgs.example.com/to/https://other.example.com/a.txt"
    assert OTHER_REFUSED in fails(session, redirected, "403")
    assert "host pkgs.example.com:22" in fails(session, "curl -sS https://pkgs.example.com:22", "403")
    for port in (site.port, internet.server_port):
        direct = fails(session, f"curl -sS http://127.0.0.1:{port}/a.txt", "Failed to connect")
        assert f"moorage allow host 127.0.0.1:{port}" in direct
        fails(session, f"curl -fsS --noproxy '' http://127.0.0.1:{port}/a.txt", "403")
    assert run(session, "tail -n+3 /proc/net/dev | cut -d: -f1 | grep -cw lo; tail -n+2 /proc/net/route") == "1"
    with socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind(("127.0.0.1", 0))
        run(session, f"echo query > /dev/udp/127.0.0.1/{name_server.getsockname()[1]}")
        with pytest.raises(BlockingIOError):
            name_server.recv(99, socket.MSG_DONTWAIT)
    assert internet.hosts() == set(dns.asked) == {"pkgs.example.com"}
    assert not site.requests


def test_a_test_that_trips_over_the_proxys_variables_is_told_a_way_that_works(session):
    test = """python3 -c 'import urllib.request as u; assert not u.getproxies(), "http_proxy is set"'"""
    advice = fails(session, test, "AssertionError").rpartition("another name: ")[2]
    run(session, advice, shell="tests")
    run(session, test, shell="tests")
    assert "note:" not in run(session, "env | grep -i _proxy")


RELAY = """
import os, socket, sys, threading
with socket.create_server(("127.0.0.1", 8899)) as listener:
    print("ready")
    while client := listener.accept()[0]:
        proxy = socket.create_connection(("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2])))
        proxy.sendall(client.recv(9999))
        client.sendall(proxy.recv(9999))
"""


def test_a_relay_in_the_sandbox_gets_no_further_and_each_command_has_its_own_record(session, call, internet):
    id = call("bash", command=f"python3 -c {shlex.quote(RELAY)}", background=True).split()[1]
    call("job", id=id, wait=20, until="ready")
    assert "note:" not in fails(session, "curl -sS -x 127.0.0.1:8899 https://other.example.com", "403")
    assert OTHER_REFUSED in call("job", id=id)
    other = call("bash", command="curl -sS https://pkgs.example.com/a.txt", background=True).split()[1]
    call("job", id=other, wait=20)
    call("job", id=id, action="kill")
    assert session.parts.shells.job(id).log_notes == ["refused other.example.com:443"]
    assert session.parts.shells.job(other).log_notes == ["reached pkgs.example.com:443"]
    assert internet.hosts() == {"pkgs.example.com"}


@pytest.mark.parametrize("request_line", ["nonsense", "GET /a.txt HTTP/1.1", "CONNECT a..b:443 HTTP/1.1"])
def test_a_bad_request_is_told_so(session, request_line):
    send = (
        f"exec 3<>/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; printf '{request_line}\\r\\nHost: a\\r\\n\\r\\n' >&3; cat <&3"
    )
    assert run(session, send).startswith("HTTP/1.1 400 Bad Request")


@pytest.mark.slow
@needs("git")
def test_git_clones(session, internet, site):
    commit(site.folder / "repository", {"a.txt": "cloned"})
    git(site.folder / "repository", "update-server-info")
    assert run(session, "git clone -q https://pkgs.example.com/repository/.git a && cat a/a.txt") == "cloned"
    assert OTHER_REFUSED in fails(session, "git clone -q https://other.example.com/repository/.git b", "403")


@pytest.fixture
def python_index(site):
    info = "tiny-1.0.dist-info"
    files = {"tiny.py": "print('installed')", f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"}
    files |= {f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", f"{info}/RECORD": ""}
    (site.folder / "simple/tiny").mkdir(parents=True)
    make_zip(site.folder / "simple/tiny/tiny-1.0-py3-none-any.whl", files)
    return "https://ann:made-up-word@pkgs.example.com/simple"


@pytest.mark.slow
def test_pip_installs_from_the_users_index(session, internet, python_index, home):
    make_tree(home, {".config/pip/pip.conf": f"[global]\nindex-url = {python_index}\n"})
    pip = f"{os.path.realpath(sys.executable)} -m pip"
    if subprocess.run([*pip.split(), "--version"], capture_output=True).returncode:
        pytest.skip("this Python has no pip")
    install = f"{pip} install -q --disable-pip-version-check --retries 0 --target"
    assert run(session, f"{install} a tiny && python3 a/tiny.py").endswith("installed")
    assert OTHER_REFUSED in fails(session, f"{install} b -i https://other.example.com/simple tiny", "No matching")


@pytest.mark.slow
@needs("uv")
def test_uv_installs_from_the_users_index(session, internet, python_index, home):
    make_tree(home, {".config/uv/uv.toml": f'[[index]]\nurl = "{python_index}"\ndefault = true\n'})
    install = f"uv pip install -q --python {os.path.realpath(sys.executable)} --target a tiny"
    assert run(session, f"{install} && python3 a/tiny.py").endswith("installed")


@pytest.mark.slow
@needs("npm")
def test_npm_installs_from_the_users_registry_and_node_fetches(session, internet, site, home, tmp_path, workspace):
    manifest = {"name": "tiny", "version": "1.0.0"}
    package = make_tree(tmp_path / "tiny", {"package.json": json.dumps(manifest), "index.js": "console.log('here')"})
    with tarfile.open(site.folder / "tiny.tgz", "w:gz") as archive:
        archive.add(package, "package")
    version = manifest | {"dist": {"tarball": "https://pkgs.example.com/tiny.tgz"}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (site.folder / "tiny").write_text(json.dumps(listing))
    (home / ".npmrc").write_text("registry=https://pkgs.example.com/\n//pkgs.example.com/:_authToken=made-up-word\n")
    (workspace / "package.json").write_text("{}")
    install = "npm install --no-audit --no-update-notifier"
    assert run(session, f"{install} --silent tiny && node -e 'require(\"tiny\")'") == "here"
    assert OTHER_REFUSED in fails(session, f"{install} --registry https://other.example.com more", "E403")
    if int(run(session, "node -p 'parseInt(process.versions.node)'")) >= 24:
        fetch = "fetch('https://pkgs.example.com/a.txt').then(got => got.text()).then(console.log)"
        assert run(session, f'node -e "{fetch}"') == "served"


def test_package_settings_are_carried_without_credentials(session, home, monkeypatch):
    url, shown = "https://ann:made/up-word@pkgs.example.com/a?token=made-up-word", "https://pkgs.example.com/a"
    key = "-----BEGIN PRIVATE KEY-----\nmade-up-word\n-----END PRIVATE KEY-----\n"
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
    files = {
        ".config/pip/pip.conf": f"\ufeff[global]\r\nINDEX_URL = {url}\r\nproxy = http://made-up-word\r\n",
        ".config/uv/uv.toml": f'publish-url = "made-up-word"\n[pip]\nindex-url = "{url}"\n',
        ".npmrc": f" @a:registry = {url}\r\n_auth=made-up-word\r\ncafile=~/both.pem",
        ".cargo/config.toml": f'[registries.a]\nindex = "{url}"\ntoken = "made-up-word"\n',
        ".config/go/env": f"GOPROXY={url},{url},direct\nGOAUTH=made-up-word\n",
        ".m2/settings.xml": '<settings xmlns="urn:a"><servers><server><password>made-up-word</password></server>'
        f"</servers><mirrors><mirror><id>a</id><url>{url}</url></mirror></mirrors></settings>",
    }
    make_tree(home, files | {"both.pem": key + certificate})
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{url} {url}")
    monkeypatch.setenv("UV_INDEX_A_PASSWORD", "made-up-word")
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "both.pem"))
    for path in files:
        assert shown in (carried := run(session, f"cat ~/{path}"))
        assert "up-word" not in carried
    assert run(session, "cat ~/.config/go/env") == f"GOPROXY={shown},{shown},direct"
    assert run(session, "echo $PIP_EXTRA_INDEX_URL") == f"{shown} {shown}"
    assert run(session, "cat $SSL_CERT_FILE") == run(session, "cat $(sed -n s/cafile=//p ~/.npmrc)") == certificate
    assert "up-word" not in run(session, "env")


@pytest.mark.parametrize("token", ["1aB2c3-XyZ9qRs7TuVwK", "0f3a9c1e77b24d5e8a6c0b1d2e3f4a5b", "kQzRtWmPxLaBcDeF"])
def test_a_token_in_the_path_of_an_index_is_hidden_until_its_host_is_granted(session, home, monkeypatch, allow, token):
    url, plain = f"https://own.example.com/{token}/team/", "https://other.example.com/my-pypi-v2-eu-west-1/simple"
    (home / ".npmrc").write_text(f"registry={url}\n")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{url} {plain}")
    command = "cat ~/.npmrc; echo $PIP_EXTRA_INDEX_URL"
    hidden = url.replace(token, "hidden-until-moorage-allow-host")
    assert run(session, command) == f"registry={hidden}\n{hidden} {plain}"
    allow("host", "own.example.com")
    assert run(session, command) == f"registry={url}\n{url} {plain}"
    allow("--remove", "host", "own.example.com")
    assert token not in run(session, command)


def test_a_granted_service_that_is_down_is_told_apart(session, allow):
    [port] = free_ports()
    allow("host", f"127.0.0.1:{port}")
    output = fails(session, f"curl -sS http://127.0.0.1:{port}", "Empty reply|reset")
    assert f"127.0.0.1:{port} is granted, but could not be reached: Connection refused" in output


def test_taking_a_grant_back_ends_its_connections(call, allow):
    with socket.create_server(("127.0.0.1", 0)) as service:
        allow("host", host := f"127.0.0.1:{service.getsockname()[1]}")
        id = call("bash", command=f"cat </dev/tcp/{host.replace(':', '/')}", background=True).split()[1]
        with service.accept()[0]:
            allow("--remove", "host", host)
            until(lambda: "exit_code" in call("job", id=id))


def test_a_server_for_many_users_takes_grants_from_its_config_alone(workspace, internet):
    GrantStore(Home()).add(Grant("host", "other.example.com"))
    settings = Settings(shell=Shell(hosts=("pkgs.example.com",)))
    with Harness(workspace, settings=settings, home=Home(cloud=True)) as harness:
        session = harness.session("a", user="ann")
        assert run(session, "curl -sS https://pkgs.example.com/a.txt") == "served"
        assert "add other.example.com to shell.hosts" in fails(session, "curl -sS https://other.example.com", "403")


def test_the_log_shows_the_hosts_of_a_command_that_changed_no_file(session, internet, workspace):
    run(session, "curl -s https://pkgs.example.com/a.txt https://other.example.com; true")
    command, *hosts = run_cli("log", cwd=workspace, check=True).stdout.splitlines()
    assert "curl" in command
    assert [line.strip() for line in hosts] == ["reached pkgs.example.com:443", "refused other.example.com:443"]
