"""Plain TCP into the sandbox and out of it."""

import shlex
import socket
import subprocess
import urllib.request
from urllib.parse import urlsplit

import psutil
import pytest

from moorage import Harness
from tests.support.shell import fails, needs, run, until
from tests.support.stores import free_ports

pytestmark = needs("bwrap", "nsenter")
WEBSOCKET_SERVER = """
require("http").createServer().on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = require("crypto").createHash("sha1").update(key).digest("base64");
  socket.write("HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n");
  socket.write(`Sec-WebSocket-Accept: ${accept}\\r\\n\\r\\n`);
  socket.once("data", frame => {
    const text = frame.subarray(6).map((byte, index) => byte ^ frame[2 + index % 4]);
    socket.write(Buffer.concat([Buffer.from([0x81, text.length]), text.reverse()]));
  });
}).listen(process.argv[1], "localhost", () => console.log("ready"));
"""
WEBSOCKET_CLIENT = """
const socket = new WebSocket(process.argv[1]);
socket.onopen = () => socket.send("abc");
socket.onmessage = message => { console.log(message.data); process.exit(); };
"""


def serve(call, port, address="127.0.0.1"):
    """The job's id, and its first output."""
    id = call("bash", command=f"python3 -m http.server -b {address} {port}", background=True).split()[1]
    return id, call("job", id=id, wait=20, until="Serving.*/\\) ")


def fetch(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/a.txt") as response:
        return response.read()


def is_open(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_jobs_server_is_opened_from_outside_only_while_it_is_granted_and_runs(call, allow, workspace):
    (workspace / "a.txt").write_text("inside")
    [port] = free_ports()
    id, output = serve(call, port)
    assert f"run: moorage allow port {port}" in output
    assert not is_open(port)
    allow("port", port)
    until(lambda: is_open(port))
    assert [fetch(port) for _ in range(40)] == [b"inside"] * 40
    allow("--remove", "port", port)
    until(lambda: not is_open(port))
    allow("port", port)
    until(lambda: is_open(port))
    call("job", id=id, action="kill")
    assert not is_open(port)


@needs("curl")
def test_a_jobs_server_answers_to_every_name_of_the_sessions_own_loopback(session, call, site, workspace):
    (workspace / "a.txt").write_text("inside")
    serve(call, site.port, "0.0.0.0")  # Outside, the site has this port.
    for host in ("0.0.0.0", "127.0.0.2", "app.localhost"):
        for way in ("", "--proxytunnel"):
            assert run(session, f"curl -fsS --noproxy '' {way} http://{host}:{site.port}/a.txt") == "inside"
    fails(session.child("other"), f"curl -fsS --noproxy '' http://127.0.0.1:{site.port}/a.txt", "403")
    assert not site.requests


@needs("curl")
def test_a_service_that_a_command_missed_is_listed_as_refused(session, allow, site):
    fails(session, f"curl -sS http://127.0.0.1:{site.port}", "Failed to connect")
    assert f"host 127.0.0.1:{site.port}" in allow()


def test_a_port_that_is_in_use_outside_is_left_alone_with_a_note(call, allow, site):
    allow("port", site.port)
    _, output = serve(call, site.port)
    assert f"port {site.port} is granted, but can't be opened on the user's machine: Address already" in output
    assert fetch(site.port) == b"served"


@needs("node")
def test_a_websocket_is_opened_from_outside(call, allow):
    if subprocess.run(["node", "-e", "WebSocket"], capture_output=True).returncode:
        pytest.skip("this Node has no WebSocket client")
    [port] = free_ports()
    allow("port", port)
    id = call("bash", command=f"node -e {shlex.quote(WEBSOCKET_SERVER)} {port}", background=True).split()[1]
    call("job", id=id, wait=20, until="ready")
    assert subprocess.check_output(["node", "-e", WEBSOCKET_CLIENT, f"ws://127.0.0.1:{port}"], timeout=20) == b"cba\n"


@pytest.mark.slow
@needs("psql")
def test_postgresql_on_this_machine_is_reached_at_its_own_address(session, allow, stores):
    query = f"psql {stores.postgres_url} -Atc 'select 6 * 7'"
    host = f"127.0.0.1:{urlsplit(stores.postgres_url).port}"
    assert f"run: moorage allow host {host}" in fails(session, query, "Connection refused")
    allow("host", host)
    assert run(session, query) == "42"


@needs("curl")
def test_a_closed_session_leaves_no_descriptor(workspace, allow, site):
    allow("host", f"localhost:{site.port}")

    def open_after_a_session():
        with Harness(workspace) as harness:
            assert run(harness.session(), f"curl -sS http://localhost:{site.port}/a.txt") == "served"
        return psutil.Process().num_fds()

    first = open_after_a_session()
    open_after_a_session()
    until(lambda: psutil.Process().num_fds() <= first)


@needs("npm")
def test_npm_fails_at_once_at_an_index_on_this_machine_until_it_is_granted(session, home, site, allow):
    (home / ".npmrc").write_text(f"registry=http://127.0.0.1:{site.port}/\n")
    assert run(session, "npm config get fetch-retries") == "0"
    assert f"moorage allow host 127.0.0.1:{site.port}" in fails(session, "npm install left-pad", "ECONNREFUSED")
    allow("host", f"127.0.0.1:{site.port}")
    assert run(session, "npm config get fetch-retries") != "0"


def test_an_install_that_waits_for_an_index_on_this_machine_names_its_grant(session, home, site):
    (home / ".npmrc").write_text(f"registry=http://127.0.0.1:{site.port}/\n")
    result = session.call("bash", command="yarn() { sleep 9; }; yarn install", timeout=0.1).text
    assert f"moorage allow host 127.0.0.1:{site.port}\n" in result
    assert "moorage allow" not in session.call("bash", command="sleep 9", timeout=0.1).text


@needs("uv")
def test_a_refused_service_is_named_though_its_address_is_on_another_line(session, site):
    command = f"echo six | UV_HTTP_RETRIES=0 uv pip compile --index-url http://127.0.0.1:{site.port}/ -"
    assert f"moorage allow host 127.0.0.1:{site.port}" in fails(session, command, "Connection refused")
