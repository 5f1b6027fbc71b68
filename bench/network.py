"""What the proxy costs: python -m bench.network. sandbox-runtime needs socat and rg."""

import http.server
import os
import statistics
import subprocess
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from bench.support import PEERS, install_peers, once_ms, print_table, scratch
from moorage import Harness
from moorage.settings import Settings, Shell
from tests.support.web import serving
from tests.support.wire import Server

MEGABYTES = 200
BLOCK = bytes(1_000_000)
WAYS = {"plain HTTP": "", "CONNECT": "--proxytunnel"}


class Zeros(http.server.BaseHTTPRequestHandler):
    """`/N` is N megabytes."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        count = int(self.path[1:].partition("?")[0])
        self.send_response(200)
        self.send_header("Content-Length", str(count * len(BLOCK)))
        self.end_headers()
        for _ in range(count):
            self.wfile.write(BLOCK)

    def log_message(self, *_):
        pass


def alternating(actions, runs):
    """The median of what each action gives, when they take turns. The first round is a warm-up."""
    rounds = [[action() for action in actions] for _ in range(runs + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


@contextmanager
def sandbox_runtime(folder):
    argv = ["node", PEERS / "sandbox-runtime.mjs", "localhost"]
    with subprocess.Popen(argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def run(command):
            print(command, file=peer.stdin, flush=True)
            return peer.stdout.readline()

        yield run


def downloads(folder):
    with serving(Zeros) as site:
        url = f"http://localhost:{site.server_port}"
        (config := folder / "config.toml").write_text(f'[shell]\nhosts = ["localhost:{site.server_port}"]')
        with Server(folder / "project", "--config", config) as server, sandbox_runtime(folder / "project") as peer:
            runners = [lambda command: server.call("bash", command=command).rpartition("\n")[0], peer]

            def seconds(run, flags, path, size):
                """By curl's own clock, so that starting a sandbox is no part of it."""
                report = "-w '%{size_download} %{time_total} '"
                figures = run(f"curl -fsS --noproxy '' {flags} -o /dev/null {report} '{url}/{path}'").split()
                assert figures and all(int(figure) == size for figure in figures[::2]), figures
                return sum(map(float, figures[1::2]))

            def compare(*request):
                return alternating([lambda run=run: seconds(run, *request) for run in runners], 7)

            for way, flags in WAYS.items():
                large = compare(flags, MEGABYTES, MEGABYTES * len(BLOCK))
                yield f"{MEGABYTES} MB by {way}, MB/s", *(MEGABYTES / time for time in large)
                yield f"an empty file by {way}, ms", *(time * 10 for time in compare(flags, "0?[1-100]", 0))
            whole = [lambda run=run: once_ms(lambda: run("true")) for run in runners]
            yield "the whole command `true`, ms", *alternating(whole, 100)


def unused_network(folder):
    """The same command on the session's network, and in an empty namespace of its own with no proxy."""
    with Harness(folder / "project", settings=Settings(shell=Shell(hosts=("example.com",)))) as harness:
        with_proxy, without = harness.session(), harness.session()
        with patch.object(without.parts.network, "connected", lambda profile, *_: nullcontext(profile)):
            times = [lambda one=one: once_ms(lambda: one.call("bash", command="true")) for one in (with_proxy, without)]
            return alternating(times, 300)


def main():
    install_peers()
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        del os.environ[name]
    with scratch() as folder:
        (folder / "project").mkdir()
        print_table(["work", "Moorage", "sandbox-runtime"], list(downloads(folder)))
        with_proxy, without = unused_network(folder)
        print_table(["`true` with the proxy, ms", "without", "cost"], [(with_proxy, without, with_proxy - without)])


if __name__ == "__main__":
    main()
