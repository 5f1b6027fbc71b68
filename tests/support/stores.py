"""Throwaway servers on loopback, and a mount of every kind of source.

A module that imports `stores` (the fixture) can run one test on every source:

    @pytest.mark.parametrize("kind", KINDS)
    def test_x(kind, stores, harness, tmp_path):
        harness.add_mount(stores.mount("data", kind, {"a.txt": "one"}, tmp_path))

`python -m tests.support.stores COMMAND...` starts the servers for the tests that the command runs, as under Wine.
"""

import asyncio
import atexit
import contextlib
import functools
import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moorage import MemorySource, Mount
from moorage.settings import Limits
from moorage.sources.locations import Location, open_location
from tests.support.files import as_bytes, make_tree, make_zip
from tests.support.platforms import IS_WINE, skip_on_windows
from tests.support.wine import linux_path

WRITEABLE_KINDS = ["local", "memory", "sqlite", "postgresql", "s3", "sftp"]
KINDS = [*WRITEABLE_KINDS, "zip", "git"]
KEY_ID, SECRET = "made-up-key-id", "made-up-secret-7f3a"
BUCKET = "files"
_STARTED = "MOORAGE_TEST_STORES"


def free_ports(count=1):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def git(folder, *words, **options):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
    command = ["git", *identity, *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, **options).stdout.strip()


def commit(folder, files):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder.mkdir(exist_ok=True)
    git(make_tree(folder, files), "init", "-q")
    git(folder, "add", "-Af")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


def _postgres_programs():
    folders = [os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    if shutil.which("pg_config"):
        folders.append(subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True).stdout.strip())
    found = shutil.which("initdb", path=os.pathsep.join(folders))
    return Path(found).resolve().parent if found else pytest.skip("PostgreSQL's initdb is not installed")


class Stores:
    """Each server starts when it is first asked for. A test that needs a missing program is skipped."""

    def __init__(self):
        self._stack = contextlib.ExitStack()
        self._started = json.loads(os.environ.get(_STARTED, "{}"))

    def close(self):
        self._stack.close()

    def _folder(self):
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-store-")))

    def _start(self, command, folder, stop, is_ready, **options):
        with open(folder / "log", "wb") as log:
            process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log, **options)
        self._stack.callback(process.wait)
        self._stack.callback(process.send_signal, stop)
        deadline = time.monotonic() + 90
        while True:
            try:
                return is_ready()
            except Exception as error:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError((folder / "log").read_text()[-3000:]) from error
                time.sleep(0.1)

    @functools.cached_property
    def postgres_url(self):
        return self._started.get("postgres_url") or self._start_postgres()

    @functools.cached_property
    def s3_options(self):
        return self._started.get("s3_options") or self._start_s3()

    def _start_postgres(self):
        import psycopg

        skip_on_windows("these tests start PostgreSQL in a way that needs POSIX")
        programs, folder, [port] = _postgres_programs(), self._folder(), free_ports()
        (folder / "password").write_text(SECRET)
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        if user:
            shutil.chown(folder, "nobody")
        setup = ["-D", "data", "-U", "moorage", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            [programs / "initdb", *setup, "--no-locale"], cwd=folder, check=True, capture_output=True, **user
        )
        url = f"postgresql://moorage:{SECRET}@127.0.0.1:{port}/postgres"
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        self._start(command, folder, signal.SIGQUIT, lambda: psycopg.connect(url).close(), **user)
        return url

    def _start_s3(self):
        skip_on_windows("these tests start the S3 server in a way that needs POSIX")
        weed = shutil.which("weed") or pytest.skip("SeaweedFS's weed is not on PATH")
        folder = self._folder()
        keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List", "Tagging"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        command = [
            *(weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *(
                "-master.peers=none",
                "-master.electionTimeout=1s",
                "-master.volumeSizeLimitMB=256",
                "-volume.max=32",
                "-volume.minFreeSpace=0",
            ),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"),
            *("-filer.localSocket=filer.sock", *(f"-{name}={port}" for name, port in ports.items())),
        ]
        options = {
            "endpoint": f"http://127.0.0.1:{ports['s3.port']}",
            "region": "us-east-1",
            "access_key_id": KEY_ID,
            "secret_access_key": SECRET,
        }
        client = s3_client(options, attempts=1)

        def is_ready():
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            for _ in range(2):  # After its first write, a new server holds others back for some 15 s.
                client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")

        for part in ("master", "volume", "filer", "s3"):  # No flag moves these sockets.
            left = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            self._stack.callback(left.unlink, missing_ok=True)
        env = {"HOME": str(folder), "TMPDIR": str(folder)}
        self._start(command, folder, signal.SIGKILL, is_ready, env=env)
        return options

    @functools.cached_property
    def s3(self):
        """A client of the S3 server, for doing what another program would."""
        return s3_client(self.s3_options)

    @functools.cached_property
    def sftp(self):
        """The server's URL and the options that reach it. It serves this machine's files under their own paths."""
        return self._started.get("sftp") or self._start_sftp()

    def sftp_location(self, folder):
        return f"fsspec:{self.sftp[0]}{linux_path(folder) if IS_WINE else folder}"

    def _start_sftp(self):
        skip_on_windows("this SFTP server needs POSIX paths")
        import asyncssh

        class Login(asyncssh.SSHServer):
            def password_auth_supported(self):
                return True

            def validate_password(self, username, password):
                return password == SECRET

        async def listen():
            return await asyncssh.listen(
                "127.0.0.1", 0, server_factory=Login, server_host_keys=[key], sftp_factory=True
            )

        key, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
        self._stack.callback(loop.call_soon_threadsafe, server.close)
        known_hosts = self._folder() / "known_hosts"
        known_hosts.write_text(f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}")
        options = {"known_hosts": str(known_hosts), "allow_agent": False, "look_for_keys": False}
        return f"sftp://test:{SECRET}@127.0.0.1:{server.get_port()}", options

    def location(self, kind, files, folder):
        """The LOCATION and options of a new store that holds `files`. Whatever is local goes below `folder`."""
        name = f"t{uuid.uuid4().hex[:12]}"
        place = folder / name
        if kind == "zip":
            return str(make_zip(place.with_suffix(".zip"), files)), {}
        if kind == "git":
            commit(place, files)
            return f"git:{place}@main", {}
        if kind in ("local", "sftp"):
            place.mkdir()
            make_tree(place, files)
            return (str(place), {}) if kind == "local" else (self.sftp_location(place), self.sftp[1])
        if kind == "s3":
            put = functools.partial(self.s3.put_object, Bucket=BUCKET)
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda path: put(Key=f"{name}/{path}", Body=as_bytes(files[path])), files))
            return f"s3://{BUCKET}/{name}", self.s3_options
        text = f"sqlite:///{place}.db" if kind == "sqlite" else f"{self.postgres_url}?table={name}"
        with contextlib.closing(open_source(text)) as source, source.transaction():
            for path, content in files.items():
                with source.open_write(path) as file:
                    file.write(as_bytes(content))
        return text, {}

    def source(self, kind, files, folder):
        return MemorySource(files) if kind == "memory" else open_source(*self.location(kind, files, folder))

    def mount(self, alias, kind, files, folder, *, writeable=True, **settings):
        source, options = (MemorySource(files), {}) if kind == "memory" else self.location(kind, files, folder)
        return Mount(alias, source, options=options, writeable=writeable, **settings)


def open_source(text, options=None, *, writeable=True, workspace=None, **limits):
    return open_location(Location(text, options or {}, workspace, writeable, Limits(**limits)))


def s3_client(options, attempts=4):
    import boto3
    from botocore.config import Config

    session = boto3.Session(options["access_key_id"], options["secret_access_key"], region_name=options["region"])
    config = Config(retries={"total_max_attempts": attempts}, request_checksum_calculation="when_required")
    return session.client("s3", endpoint_url=options["endpoint"], config=config)


@functools.cache
def _shared():
    """pytest makes a fixture anew for each module that imports it, but the servers are to start once."""
    shared = Stores()
    atexit.register(shared.close)
    return shared


@pytest.fixture(scope="session")
def stores():
    return _shared()


if __name__ == "__main__":
    with contextlib.closing(Stores()) as servers:
        started = json.dumps({name: getattr(servers, name) for name in ("postgres_url", "s3_options", "sftp")})
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {_STARTED: started}).returncode)
