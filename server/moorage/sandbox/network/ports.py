"""Plain TCP between a session's loopback and this machine's, in both directions, on granted ports."""

import socket
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

from moorage.errors import MoorageError
from moorage.sandbox.network.hosts import Destination, HostRule, as_address, is_this_machine
from moorage.sandbox.network.listeners import Listeners
from moorage.sandbox.network.outbound import Dial
from moorage.sandbox.network.streams import relay, without_delay
from moorage.sandbox.profile import Loopback

Key = TypeVar("Key")
LOCALHOST = "127.0.0.1"
_CONNECT_SECONDS = 10


def local_services(rules: Iterable[HostRule]) -> dict[tuple[str, int], Destination]:
    """The granted services of this machine, by the address and port at which commands look for them."""
    return {
        (rule.host if as_address(rule.host) else LOCALHOST, port): Destination(rule.host, port)
        for rule in rules
        if is_this_machine(rule.host) and not rule.is_wildcard
        for port in rule.ports
    }


def bound(new: socket.socket, address: tuple[str, int]) -> socket.socket:
    """Closes the socket if it can't be bound."""
    try:
        new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        new.bind(address)
    except OSError:
        new.close()
        raise
    return new


def connect_inside(loopback: Loopback, destination: Destination) -> socket.socket | None:
    """A connection to a server that a command runs. None if the destination names no such server."""
    host, port = destination
    address = as_address(host)
    if not (is_this_machine(host) or (address and address.is_unspecified)):
        return None
    # A server that is told to listen on localhost may have chosen either address.
    for candidate in [host] if address else [LOCALHOST, "::1"]:
        with suppress(OSError), ExitStack() as on_failure:
            family = socket.AF_INET6 if ":" in candidate else socket.AF_INET
            server = on_failure.enter_context(loopback.new_socket(family))
            server.settimeout(_CONNECT_SECONDS)
            server.connect((candidate, port))
            on_failure.pop_all()
            return without_delay(server)
    return None


class PortForwards:
    """For one thread at a time. Its methods give a note for each port that could not be opened."""

    def __init__(self, loopback: Loopback, listeners: Listeners, dial: Dial) -> None:
        self._loopback, self._listeners, self._dial = loopback, listeners, dial
        self._services: dict[Destination, socket.socket] = {}
        self._published: dict[int, socket.socket] = {}
        self._taken_inside: set[Destination] = set()

    @property
    def service_ports(self) -> set[int]:
        return {destination.port for destination in self._services}

    def offer_services(self, rules: Iterable[HostRule]) -> list[str]:
        """Makes this machine's granted services, and no others, answer inside the sandbox."""
        wanted = {destination: address for address, destination in local_services(rules).items()}
        self._close(self._services, keep=wanted)
        notes = []
        for destination in wanted.keys() - self._services.keys():
            if destination in self._taken_inside and destination.port in self._loopback.listening_ports():
                continue
            host, _port = address = wanted[destination]
            try:
                listener = bound(self._loopback.new_socket(socket.AF_INET6 if ":" in host else socket.AF_INET), address)
            except OSError as error:
                self._taken_inside.add(destination)
                notes.append(f"{destination} is granted, but can't be offered in the sandbox: {error.strerror}")
                continue
            self._listeners.add(listener, partial(self._to_service, destination))
            self._services[destination] = listener
        return notes

    def publish(self, ports: Collection[int]) -> list[str]:
        """Holds a port of this machine only while a command serves on it, so that it is otherwise free for others."""
        served = (self._loopback.listening_ports() & set(ports)) - self.service_ports if ports else set()
        self._close(self._published, keep=served)
        notes = []
        for port in served - self._published.keys():
            try:
                listener = bound(socket.socket(), (LOCALHOST, port))
            except OSError as error:
                notes.append(f"port {port} is granted, but can't be opened on the user's machine: {error.strerror}")
                continue
            self._listeners.add(listener, partial(self._to_command, port))
            self._published[port] = listener
        return notes

    def _close(self, listeners: dict[Key, socket.socket], *, keep: Collection[Key]) -> None:
        for key in [key for key in listeners if key not in keep]:
            self._listeners.remove(listeners.pop(key))

    def _to_service(self, destination: Destination, client: socket.socket) -> None:
        with suppress(MoorageError), self._dial(destination, False) as service:
            relay(client, service.socket)

    def _to_command(self, port: int, client: socket.socket) -> None:
        if server := connect_inside(self._loopback, Destination("localhost", port)):
            with server:
                relay(client, server)
