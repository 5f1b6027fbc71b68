"""Notes for what the proxy never sees, and that shows only in a command's output."""

import re
from collections.abc import Collection

from moorage.state.grants import Grant
from moorage.state.home import Home

_OFFLINE = re.compile(
    r"Could not resolve host|Network is unreachable|failure in name resolution|EAI_AGAIN|ENETUNREACH", re.IGNORECASE
)
_REFUSED = re.compile(r"Connection refused|ECONNREFUSED|Could(?:n't| not) connect|Failed to connect", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1)(?:[:/]|\W{1,3}port[ =])(\d{1,5})\b")
_SERVED_PORT = re.compile(r"://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d{1,5})\b")
_PACKAGE_MANAGER = re.compile(r"\b(?:npm|npx|pnpm|yarn|pip3?|uvx?|cargo|go|mvn)\s")
_PROXY_VARIABLE = re.compile(r"\b(?:https?|all|no)_proxy\b", re.IGNORECASE)
_FAILED_TEST = re.compile(r"AssertionError|^FAILED |^ *--- FAIL|\d+ fail(?:ed|ing)\b", re.MULTILINE)
WITHOUT_PROXY = (
    "the sandbox sets HTTP_PROXY and the like, which can upset tests of proxies or of made-up hosts. To run those "
    "without, first run in a shell of another name: unset $(compgen -e | grep -i '_proxy$')"
)
_CONFIG_KEYS = {"host": "shell.hosts", "port": "shell.ports", "secret": "policy.use"}


def how_to_grant(grant: Grant, home: Home) -> str:
    """A sentence that ends with the command, so that it can be copied whole."""
    if home.cloud:
        return f"The server's owner can add {grant.value} to {_CONFIG_KEYS[grant.kind]} in the config file"
    return f"To allow it, the user can run: {grant.command}"


def seems_offline(output: str) -> bool:
    return _OFFLINE.search(output) is not None


def seems_upset_by_proxy(output: str) -> bool:
    """Whether tests have failed, and the output names one of the proxy's variables."""
    return bool(_PROXY_VARIABLE.search(output) and _FAILED_TEST.search(output))


def refused_local_port(output: str, granted: Collection[int]) -> int | None:
    """The port of a failed connection to 127.0.0.1, which may have been meant for a service outside the sandbox."""
    if not _REFUSED.search(output):
        return None
    # uv, pip and cargo give the address on another line than the cause.
    lines = [line for line in output.splitlines() if _REFUSED.search(line)]
    ports = local_ports("\n".join(lines)) or local_ports(output)
    return next((port for port in ports if port not in granted), None)


def local_ports(text: str) -> list[int]:
    """Those that it names on 127.0.0.1."""
    return [port for port in map(int, _LOCAL_PORT.findall(text)) if 0 < port <= 65535]


def runs_package_manager(command: str) -> bool:
    return _PACKAGE_MANAGER.search(command) is not None


def announced_ports(output: str) -> set[int]:
    """As in a development server's "Listening on http://localhost:5173"."""
    return set(map(int, _SERVED_PORT.findall(output)))
