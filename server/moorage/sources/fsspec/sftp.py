"""SFTP as an fsspec file system. Unlike fsspec's own, it checks the host's key, shows links and keeps permissions."""

import socket
import stat
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import paramiko  # type: ignore[import-untyped,unused-ignore]
from fsspec import AbstractFileSystem

from moorage.errors import Denied

_TYPES = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}


class _RefuseUnknownHost(paramiko.MissingHostKeyPolicy):  # type: ignore[misc,unused-ignore]
    def missing_host_key(self, *_: Any, **__: Any) -> None:
        raise Denied("The sftp server's host key is not known. Ask the user to connect once with ssh, and accept it.")


class _Sftp(AbstractFileSystem):  # type: ignore[misc]
    """Only what `FsspecConnection` calls. Paths are never URLs, so `?` and `#` in a name stay."""

    protocol = "sftp", "ssh"
    cachable = False

    def __init__(
        self, host: str | None, temppath: object = None, host_key_policy: object = None, **options: Any
    ) -> None:
        """`options` are those of paramiko's `connect`. The two that only fsspec's SFTP knows have no effect."""
        super().__init__()
        self.client = paramiko.SSHClient()
        self.client.load_system_host_keys(options.pop("known_hosts", None))
        self.client.set_missing_host_key_policy(_RefuseUnknownHost())
        try:
            self.client.connect(host, **options)
            transport: Any = self.client.get_transport()
            transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each large request waits 40 ms.
            self.ftp = self.client.open_sftp()
        except BaseException as error:
            self.client.close()
            if isinstance(error, paramiko.BadHostKeyException):
                raise Denied("The sftp server's host key has changed. Ask the user to check known_hosts.") from None
            raise

    def _describe(self, path: str, found: Any) -> dict[str, Any]:
        kind, mode = _TYPES.get(stat.S_IFMT(found.st_mode), "other"), stat.S_IMODE(found.st_mode)
        info = {"name": path, "type": kind, "size": found.st_size, "mtime": found.st_mtime, "mode_bits": mode}
        return info | {"owner_ids": (found.st_uid, found.st_gid)}

    def info(self, path: str) -> dict[str, Any]:
        info = self._describe(path, self.ftp.lstat(path))
        return info | {"destination": self.ftp.readlink(path)} if info["type"] == "link" else info

    def ls(self, path: str, detail: bool = True) -> list[dict[str, Any]]:
        return [self._describe(f"{path}/{found.filename}", found) for found in self.ftp.listdir_attr(path)]

    def cat_file(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        with self.ftp.open(path) as file:
            file.seek(start)
            return bytes(file.read(None if end is None else end - start))

    def open(self, path: str, mode: str) -> Any:
        return self.ftp.open(path, mode)

    def mv(self, source: str, destination: str) -> None:
        self.ftp.posix_rename(source, destination)

    def rmdir(self, path: str) -> None:
        self.ftp.rmdir(path)

    def makedirs(self, path: str, exist_ok: bool = True) -> None:
        self.ftp.mkdir(path)

    def rm_file(self, path: str) -> None:
        self.ftp.remove(path)

    def chmod(self, path: str, mode: int) -> None:
        self.ftp.chmod(path, mode)

    def chown(self, path: str, user: int, group: int, mode: int) -> None:
        self.ftp.chown(path, user, group)
        self.ftp.chmod(path, mode)  # A new owner clears the setuid and setgid bits.


def connect(url: str, options: Mapping[str, Any], seconds: int) -> tuple[Any, str]:
    """The file system, and the path in it that the URL names."""
    parts = urlsplit(url)
    login = {name: unquote(value) for name in ("username", "password") if (value := getattr(parts, name))}
    waits = dict.fromkeys(("timeout", "banner_timeout", "auth_timeout"), seconds + 1)
    return _Sftp(parts.hostname, **{"port": parts.port or 22, **waits, **login, **options}), unquote(parts.path) or "."
