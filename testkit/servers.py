"""Real Redis, PostgreSQL and S3 servers on loopback, which can be stopped and started again."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import boto3
import psutil
import psycopg
import redis
from botocore.config import Config

PATIENCE = 120  # seconds; only a failing test waits this long
_given_ports = set()


def until(condition, seconds=PATIENCE, ignore=()):
    """Poll until `condition` gives something true, and return that."""
    deadline, answer = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if answer := condition():
                return answer
        except ignore as error:
            answer = error
        time.sleep(0.05)
    raise AssertionError(f"gave up after {seconds} s; the last answer was {answer!r}")


def free_port():
    """Below the range of outgoing connections, so that it is still free for a restart."""
    share = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 8  # none is another's
    while True:
        port = random.SystemRandom().randrange(20000 + share, 32000, 8)
        if port not in _given_ports:
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                _given_ports.add(port)
                return port


def program(name, path=None):
    found = shutil.which(name, path=path)
    assert found, f"the tests need the program {name}"
    return found


def kill_tree(process):
    """SIGKILL a process that we started, with all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)] if process.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Server:
    user = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mammoqc-test-"))
        self.port, self.process = free_port(), None

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [str(part) for part in self.command()],
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
            )
        until(self._started)

    def stop(self):
        kill_tree(self.process)

    def _started(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with suppress(Exception):
            return self.answers()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)


class Redis(Server):
    """Saves nothing, so it comes back empty."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def client(self):
        return redis.Redis.from_url(self.url)

    def answers(self):
        with self.client() as client:
            return client.ping()


class PostgreSQL(Server):
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root

    def __init__(self):
        super().__init__()
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
        self._bin = Path(program("initdb", os.pathsep.join([*debian, os.environ["PATH"]]))).parent
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        self.run("initdb", *options, "--locale=C")

    def run(self, name, *arguments):
        command = [self._bin / name, *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)

    def url(self, database="postgres"):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def command(self):
        return [self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def answers(self):
        with psycopg.connect(self.url()):
            return True

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def stop(self):
        """As in a crash: no checkpoint, and recovery at the next start."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


class PgBouncer(Server):
    """In transaction mode, with one connection to the server for all its clients."""

    user = PostgreSQL.user

    def __init__(self, postgresql):
        super().__init__()
        self.url = postgresql.new_database().replace(f":{postgresql.port}/", f":{self.port}/")
        (self.folder / "users").write_text('"test" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgresql.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        for path in (self.folder, *self.folder.iterdir()) if self.user else ():
            shutil.chown(path, self.user)

    def command(self):
        return [program("pgbouncer", f"/usr/sbin:{os.environ['PATH']}"), "pgbouncer.ini"]

    def answers(self):
        with psycopg.connect(self.url):
            return True


class S3(Server):
    """SeaweedFS, with one bucket."""

    bucket = "spool"
    credentials = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        parts = ("master.port", "volume.port", "filer.port")
        self._ports = {name: free_port() for part in parts for name in (part, f"{part}.grpc")}
        self._ports |= {"s3.port": self.port, "s3.port.grpc": free_port(), "s3.port.iceberg": 0}
        key, secret = self.credentials.values()
        keys = [{"accessKey": key, "secretKey": secret}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            config=Config(read_timeout=3, retries={"total_max_attempts": 1}),
        )

    def command(self):
        return [
            *(program("weed"), "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-s3.config=s3.json"),
            *("-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=1s"),
            *("-master.volumeSizeLimitMB=1000", "-volume.max=50", "-volume.minFreeSpace=0"),
            *(f"-{part}.localSocket={self.folder / part}.sock" for part in ("filer", "s3")),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]

    def answers(self):
        if not self.client.list_buckets()["Buckets"]:
            self.client.create_bucket(Bucket=self.bucket)
        return self.client.put_object(Bucket=self.bucket, Key="probe", Body=b"probe")

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2")
        found = pages.paginate(Bucket=self.bucket, Prefix=prefix)
        return [item["Key"] for page in found for item in page.get("Contents", ())]


class Nginx(Server):
    """With this `location` block, and a file `users` of these names and passwords."""

    def __init__(self, location, passwords):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        users = "".join(f"{name}:{{PLAIN}}{word}\n" for name, word in passwords.items())
        (self.folder / "users").write_text(users)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {}\n"
            f"http {{ access_log off; {folders}\n"
            f"server {{ listen 127.0.0.1:{self.port};\n{location}}} }}"
        )

    def command(self):
        nginx = program("nginx", f"/usr/sbin:{os.environ['PATH']}")
        return [nginx, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def answers(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True
