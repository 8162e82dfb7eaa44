"""Private Redis and PostgreSQL servers, started from the installed programs."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import distributed
import psutil
import psycopg
import redis


class NotInstalled(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60, ignoring=()):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except ignoring:
            if time.monotonic() > deadline:
                raise
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not true after {seconds} s")
        time.sleep(0.02)


def find_program(name, *folders):
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)])):
        return found
    raise NotInstalled(f"{name} is not installed")


@contextmanager
def frozen(process):
    """It and its children stand still, with their connections open."""
    parent = psutil.Process(process.pid)
    parent.suspend()
    children = parent.children(recursive=True)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.suspend()
    try:
        yield
    finally:
        for each in (*children, parent):
            with suppress(psutil.NoSuchProcess):
                each.resume()


class Redis:
    def __init__(self, password=None):
        self._program, self._port, self._password = (
            find_program("redis-server"),
            free_port(),
            password,
        )
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self._port}"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        options += ["--requirepass", self._password or ""]
        self.process = subprocess.Popen([self._program, *options], stdout=subprocess.DEVNULL)
        eventually(self.client.ping, ignoring=redis.ConnectionError)

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb = Path(find_program("initdb", *debian)).resolve()
        self._program, self._port = initdb.with_name("postgres"), free_port()
        self._folder = tempfile.mkdtemp(prefix="penchant-postgres-")
        self._run_as = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._run_as["user"] = "nobody"
            shutil.chown(self._folder, "nobody")
        options = ["-U", "penchant", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [initdb, "-D", ".", *options], check=True, capture_output=True, **self._run_as
        )
        self.start()

    def url(self, name):
        return f"postgresql://penchant@127.0.0.1:{self._port}/{name}"

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        command = [self._program, "-D", ".", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._run_as)
        eventually(lambda: self.execute("SELECT 1"), ignoring=psycopg.OperationalError)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            return connection.execute(statement).statusmessage


class Dask:
    """A scheduler, and workers that nothing restarts."""

    def __init__(self, folder, worker_count=2):
        self._folder, port = Path(folder), free_port()
        self._folder.mkdir()
        self.address = f"tcp://127.0.0.1:{port}"
        quiet = "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"
        self._scheduler = self._start("scheduler", "--port", port, *quiet)
        options = "--no-nanny", "--nthreads", 1, "--memory-limit", 0, *quiet
        self.workers = [self._start("worker", self.address, *options) for _ in range(worker_count)]
        with distributed.Client(self.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(worker_count, 60)

    def on_workers(self, look):
        with distributed.Client(self.address, set_as_default=False) as client:
            return list(client.run(look).values())

    def close(self):
        for process in (*self.workers, self._scheduler):
            process.kill()
            process.wait()

    def _start(self, *arguments):
        command = [Path(sys.executable).with_name("dask"), *map(str, arguments)]
        variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._folder)}
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(command, stderr=log, env=variables, start_new_session=True)
