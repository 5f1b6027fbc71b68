"""One session's network: a loopback that its commands share, with the proxy and the granted ports on it."""

import errno
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from moorage.errors import Unavailable, Unsupported
from moorage.mounts.table import MountManager
from moorage.sandbox.backends.base import Backend
from moorage.sandbox.network import hints
from moorage.sandbox.network.gate import Gate
from moorage.sandbox.network.hosts import Destination
from moorage.sandbox.network.listeners import Listeners
from moorage.sandbox.network.outbound import Outbound
from moorage.sandbox.network.ports import LOCALHOST, PortForwards, bound, connect_inside, local_services
from moorage.sandbox.network.proxy import serve_proxy_client
from moorage.sandbox.network.traffic import Traffic
from moorage.sandbox.network.variables import proxy_variables
from moorage.sandbox.profile import LocalPorts, Loopback, Off, Profile
from moorage.state.grants import Grant

# Below the ports that the system hands out, and the same in every session, since a tool may save its proxy's address.
_PROXY_PORTS = range(31280, 32768)
# npm and pnpm would try a refused connection again for over a minute, and print nothing meanwhile.
_NO_RETRIES = {"npm_config_fetch_retries": "0", "pnpm_config_fetch_retries": "0"}
_NO_LOOPBACK = (
    "commands can reach no host here, granted or not: that needs nsenter, from util-linux, and leave to enter a user "
    "namespace. The user can set network = true under [shell]"
)


@dataclass
class _ProxyPort:
    """Each running command has a port of the proxy to itself, which tells whose a connection is."""

    number: int
    user: Traffic | None = None


class SessionNetwork:
    def __init__(self, backend: Backend, mounts: MountManager, user: str | None) -> None:
        self._backend, self._mounts = backend, mounts
        self._gate = Gate(mounts, user)
        self._lock = threading.RLock()
        self._has_started = self._closed = False
        self._loopback: Loopback | None = None
        self._listeners: Listeners | None = None
        self._forwards: PortForwards | None = None
        self._proxy_ports: list[_ProxyPort] = []
        self._mentioned_ports: set[int] = set()

    @contextmanager
    def connected(self, profile: Profile, traffic: Traffic, index_ports: Collection[int]) -> Iterator[Profile]:
        """The profile on this network, for a command that runs during the block.

        `index_ports` are those of the user's package indexes on this machine.
        """
        if not (self._backend.confines and isinstance(profile.network, Off)):
            yield profile
            return
        with self._lock:
            port = self._take_proxy_port(traffic)
        if port is None:
            yield profile
            return
        try:
            self._follow_grants(publish=False)
            environment = {**profile.environment, **proxy_variables(port.number, profile.environment)}
            if set(index_ports) - self._granted_service_ports():
                environment = _NO_RETRIES | environment
            yield profile._replace(network=self._loopback or self._local_ports(port), environment=environment)
        finally:
            self._give_back(port)
            traffic.questions.close()

    def fault(self) -> str | None:
        """Why no host can be reached here, if none can."""
        with self._lock:
            self._start()
        return None if self._listeners else _NO_LOOPBACK

    def publish_ports(self) -> None:
        """Done a few times a second anyway. A caller who has read that a server is up must find it so at once."""
        self._follow_grants(publish=True)

    def explain(self, output: str, *, is_running: bool, awaited_indexes: Collection[int]) -> list[str]:
        """Notes on what a command has printed. It may be retrying package indexes at the `awaited_indexes` ports."""
        shell, home = self._mounts.table.settings.shell, self._mounts.home
        if shell.network or not self._backend.confines:
            return []
        if self._listeners is None:
            return [_NO_LOOPBACK] if hints.seems_offline(output) else []
        notes = []
        if hints.seems_offline(output):
            advice = hints.how_to_grant(Grant("host", "NAME"), home)
            notes.append(f"commands have no network but for granted hosts, through the proxy in $HTTPS_PROXY. {advice}")
        if hints.seems_upset_by_proxy(output):
            notes.append(hints.WITHOUT_PROXY)
        granted = self._granted_service_ports()
        if port := hints.refused_local_port(output, granted):
            advice = self._advice_for_service(port)
            notes.append(f"the sandbox has a {LOCALHOST} of its own, without the services of the machine. {advice}")
        elif awaited_indexes and self._loopback:
            for port in sorted(set(awaited_indexes) - granted - self._loopback.listening_ports()):
                advice = self._advice_for_service(port)
                notes.append(f"the user's package index on port {port} is out of reach of commands. {advice}")
        announced = hints.announced_ports(output) - {*shell.ports, *granted, *self._mentioned_ports}
        if is_running and announced and self._loopback:
            for port in sorted(announced & self._loopback.listening_ports()):
                self._mentioned_ports.add(port)
                advice = hints.how_to_grant(Grant("port", str(port)), home)
                notes.append(f"other commands reach port {port}, but the user's browser does not. {advice}")
        return notes

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for part in (self._listeners, self._gate, self._loopback):
                if part:
                    part.close()

    def _advice_for_service(self, port: int) -> str:
        """`moorage allow` then lists it too, as it does the hosts that the proxy has refused."""
        grant, mounts = Grant("host", f"{LOCALHOST}:{port}"), self._mounts
        if not mounts.home.cloud:
            mounts.grant_store.note_refusals(mounts.table.workspace_location, [grant])
        return hints.how_to_grant(grant, mounts.home)

    def _start(self) -> None:
        if self._has_started:
            return
        self._has_started, self._loopback = True, self._backend.open_loopback()
        if self._loopback or self._backend.uses_machines_loopback:
            self._listeners = Listeners(on_tick=self.publish_ports)
        if self._loopback and self._listeners:
            self._forwards = PortForwards(self._loopback, self._listeners, partial(self._dial, None))

    def _take_proxy_port(self, traffic: Traffic) -> _ProxyPort | None:
        """None if there can be no proxy here."""
        if self._closed:
            raise Unsupported("The session has ended. Start another.")
        self._start()
        if self._listeners is None:
            return None
        port = next((port for port in self._proxy_ports if port.user is None), None)
        if port is None:
            try:
                listener = self._bind_proxy_port()
            except OSError as error:
                raise Unavailable(f"The sandbox's proxy can't listen: {error.strerror}. Kill a job.") from None
            self._proxy_ports.append(port := _ProxyPort(listener.getsockname()[1]))
            self._listeners.add(listener, partial(self._serve_proxy, port))
        port.user = traffic
        self._listeners.wanted.set()
        return port

    def _bind_proxy_port(self) -> socket.socket:
        if self._loopback is None:
            return bound(socket.socket(), (LOCALHOST, 0))
        taken = self._loopback.listening_ports() if self._proxy_ports else set()
        for number in _PROXY_PORTS:
            if number not in taken:
                return bound(self._loopback.new_socket(socket.AF_INET), (LOCALHOST, number))
        raise OSError(errno.EADDRINUSE, "its ports are in use")

    def _give_back(self, port: _ProxyPort) -> None:
        with self._lock:
            port.user = None
            if self._listeners and not self._closed and not self._running():
                self._listeners.wanted.clear()
                if self._forwards:
                    self._forwards.publish(())

    def _granted_service_ports(self) -> set[int]:
        return {port for _host, port in local_services(self._gate.rules())}

    def _local_ports(self, proxy: _ProxyPort) -> LocalPorts:
        services = sorted(self._granted_service_ports())
        served = self._mounts.table.settings.shell.ports
        return LocalPorts(connect=(proxy.number, *services, *served), listen=tuple(served))

    def _running(self) -> list[Traffic]:
        return [user for port in list(self._proxy_ports) if (user := port.user)]

    def _serve_proxy(self, port: _ProxyPort, client: socket.socket) -> None:
        serve_proxy_client(client, partial(self._dial_for_proxy, port.user))

    @contextmanager
    def _dial_for_proxy(
        self, sender: Traffic | None, destination: Destination, is_plain_http: bool
    ) -> Iterator[Outbound]:
        """NO_PROXY can't list every name of the session's own loopback, such as 0.0.0.0, [::1] or app.localhost."""
        own_ports = {*self._granted_service_ports(), *(port.number for port in self._proxy_ports)}
        if (
            self._loopback
            and destination.port not in own_ports
            and (server := connect_inside(self._loopback, destination))
        ):
            with server:
                yield Outbound(server)
        else:
            with self._dial(sender, destination, is_plain_http) as outbound:
                yield outbound

    def _dial(
        self, sender: Traffic | None, destination: Destination, is_plain_http: bool
    ) -> AbstractContextManager[Outbound]:
        return self._gate.dial([sender] if sender else self._running(), destination, is_plain_http)

    def _follow_grants(self, *, publish: bool) -> None:
        with self._lock:
            if self._closed or not (running := self._running()):
                return
            self._gate.cut_ungranted()
            if self._forwards is None:
                return
            notes = self._forwards.offer_services(self._gate.rules())
            if publish:
                notes += self._forwards.publish(self._mounts.table.settings.shell.ports)
        for traffic in running:
            for note in notes:
                traffic.note(note)
