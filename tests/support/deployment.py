"""Penchant as its users run it: the installed command, in processes of its own."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.support.servers import eventually

ADMIN_KEY = "an-admin-key-for-tests"
PENCHANT = Path(sys.executable).with_name("penchant")


class Deployment:
    """One host. Keyword arguments are `PENCHANT_` variables in lower case; None unsets one."""

    def __init__(self, folder, program=PENCHANT, **variables):
        self.folder, self.program = Path(folder), program
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        self.variables = {"home": self.home, "admin_key": ADMIN_KEY, "retrain_every": 0} | variables
        self._processes, self._clients = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        for process in self._processes:
            kill(process)

    @property
    def environment(self):
        others = {name: value for name, value in os.environ.items() if "PENCHANT" not in name}
        given = {name: value for name, value in self.variables.items() if value is not None}
        return others | {f"PENCHANT_{name.upper()}": str(value) for name, value in given.items()}

    def run(self, *arguments, succeeds=True, stdin=None):
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(
            command,
            env=self.environment,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def start(self, *arguments, prefix=()):
        """A process in a group of its own. What it prints is in its `log` file."""
        log = self.folder / f"process-{len(self._processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*prefix, self.program, *map(str, arguments)],
                env=self.environment,
                cwd=self.folder,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.log = log
        self._processes.append(process)
        return process

    def serve(self, *options, command="serve", prefix=()):
        """A client with the admin key, whose `process` is the server."""
        process = self.start(command, "--port", 0, *options, prefix=prefix)

        def address():
            assert process.poll() is None, process.log.read_text()
            return re.search(r"curl .*(http://[\d.:]+)/", process.log.read_text())

        headers = {"Authorization": f"Bearer {self.variables['admin_key']}"}
        client = httpx2.Client(base_url=eventually(address)[1], headers=headers, timeout=120)
        self._clients.append(client)
        client.process = process
        client.get("/ready").raise_for_status()
        return client


def kill(process):
    """kill -9 the process and its children."""
    if not getattr(process, "was_killed", False):
        process.was_killed = True
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def retrain(client, seconds=120):
    job = client.post("/jobs", json={"kind": "retrain"}).raise_for_status().json()
    return finished(client, job["id"], seconds)


def finished(client, job_id, seconds=120):
    def ended():
        job = client.get(f"/jobs/{job_id}").json()
        return job if job["finished_at"] else None

    return eventually(ended, seconds)
