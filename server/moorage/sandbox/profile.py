"""A sandbox as data, which each back end turns into its own words."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from moorage.paths import is_inside, within


class Access(IntEnum):
    WRITE = 0
    READ = 1
    HIDDEN = 2


class Layer(NamedTuple):
    """What holds at a path and below it, until a deeper layer says otherwise. Whatever no layer covers is hidden."""

    path: str
    access: Access
    system: bool = False
    """A system or toolchain folder. No command can change it, so the links on its path may be followed."""
    stand_in: str | None = None
    """The real path of a file or folder to show in its place. For a hidden one it is read-only as a rule."""
    overlay: str | None = None
    """For a read-only system folder: a folder that takes what is written to it, so that it seems writable."""
    is_stand_in_writable: bool = False
    """For a hidden file: whether a program may write to its stand-in."""


class Off:
    """No network but a loopback of the program's own."""


class Loopback(ABC):
    """A network with no way out, which several programs share, and in which the server can listen and connect."""

    descriptors: list[int]
    """Those that `entering` must inherit."""
    entering: list[str]
    """The words that run a command line in it."""

    @abstractmethod
    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """A TCP socket that belongs to this network."""

    @abstractmethod
    def listening_ports(self) -> set[int]: ...

    @abstractmethod
    def close(self) -> None: ...


class LocalPorts(NamedTuple):
    """Some ports of the machine's own loopback, for a back end that can't give programs one of their own."""

    connect: tuple[int, ...]
    listen: tuple[int, ...]


class Open:
    """The machine's own network."""


Network = Off | Loopback | LocalPorts | Open


class Profile(NamedTuple):
    folder: str
    """Where the program starts."""
    environment: Mapping[str, str]
    layers: Sequence[Layer] = ()
    """Outermost first. The path of a layer can't be renamed or removed."""
    tmp: str = ""
    blank: str = ""
    """An empty file that nobody may read."""
    network: Network = Off()
    links: Mapping[str, str] = {}
    """Targets by path, of links to show where no layer shows anything. A back end may be unable to."""


def stacked(layers: Iterable[Layer], pins: Iterable[str] = ()) -> list[Layer]:
    """The layers that make a difference, in order. Of two on one path the later holds.

    A pin is a folder that must keep its name, because the protection of something below depends on that name.
    """
    by_path = {layer.path: layer for layer in layers}
    kept: list[Layer] = []
    above: list[Layer] = []
    for path in sorted({*by_path, *pins}, key=lambda path: path.split("/")):
        while above and within(above[-1].path, path) is None:
            above.pop()
        inherited = above[-1].access if above else Access.HIDDEN
        if path not in by_path and above and above[-1].stand_in:
            continue  # A pin would bring the real folder back.
        layer = by_path.get(path, Layer(path, inherited))
        if layer.access is not inherited or inherited is Access.WRITE or layer.overlay:
            kept.append(layer)
            above.append(layer)
    return kept


def with_read_only(layers: list[Layer], paths: Sequence[str]) -> list[Layer]:
    """Stacked layers, changed so that nothing at or below these paths can be written. Nothing comes into view."""
    if not paths:
        return layers
    closed = []
    for path in paths:
        above = [layer for layer in layers if within(layer.path, path) is not None]
        if above and above[-1].access is Access.WRITE:
            closed.append(Layer(path, Access.READ))
    kept = [layer for layer in layers if layer.access is not Access.WRITE or not is_inside(layer.path, paths)]
    return stacked([*kept, *closed])
