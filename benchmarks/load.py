"""Load on a server. The server has one core, and the load the other."""

import asyncio
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import psutil

from tests.support.deployment import ADMIN_KEY
from tests.support.servers import eventually, free_port

ON_SERVER_CORE, ON_CLIENT_CORE = ("taskset", "-c", "0"), ("taskset", "-c", "1")
SECONDS = 3
PLAIN = "/recommend/{}?k=10"


class Wrk:
    def __init__(self, url, users, *mode, seconds=SECONDS, path=PLAIN, connections=16):
        """`users.lua` has the modes."""
        script = Path(__file__).with_name("users.lua")
        options = "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script
        command = [*ON_CLIENT_CORE, "wrk", *options, url, "--", users, ADMIN_KEY, path, *mode]
        self._process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        return self.figures()

    def figures(self, may_refuse=False):
        printed, _ = self._process.communicate()
        found = {name: float(value) for name, value in re.findall(r"(?m)^(\w+) ([\d.]+)$", printed)}
        assert not found["errors"], printed
        assert may_refuse or not found["refused_rate"], printed
        return found | {"rate": found.get("first_pass_rate", found["rate"] - found["refused_rate"])}


def load(url, users, *mode, **options):
    return Wrk(url, users, *mode, **options).figures()


def paced(url, users, rate, seconds=SECONDS):
    """Requests fall due at random, whatever became of earlier ones, and wait from then on."""
    return asyncio.run(_paced(httpx2.URL(url), users, rate, seconds))


async def _paced(url, users, rate, seconds):
    idle, waits, running = asyncio.Queue(), [], set()
    for _ in range(16):
        idle.put_nowait(await asyncio.open_connection(url.host, url.port))

    async def ask(due):
        reader, writer = connection = await idle.get()
        path = PLAIN.format(random.randint(1, users))
        headers = f"Host: {url.host}\r\nAuthorization: Bearer {ADMIN_KEY}"
        writer.write(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        waits.append(time.perf_counter() - due)
        idle.put_nowait(connection)

    gaps = np.random.default_rng(0).exponential(1 / rate, int(rate * seconds))
    for due in (time.perf_counter() + np.cumsum(gaps)).tolist():
        while time.perf_counter() < due:
            await asyncio.sleep(0)
        running.add(asyncio.create_task(ask(due)))
    await asyncio.gather(*running)
    while not idle.empty():
        idle.get_nowait()[1].close()
    return {"rate": rate, "p99_ms": 1000 * np.quantile(waits, 0.99)}


@contextmanager
def peer(module, argument):
    """The address of a server in `benchmarks`."""
    port = free_port()
    command = [*ON_SERVER_CORE, sys.executable, "-m", f"benchmarks.{module}", argument, str(port)]
    with subprocess.Popen(command) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            eventually(lambda: httpx2.get(url), 600, ignoring=httpx2.ConnectError)
            yield url
        finally:
            process.terminate()


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def resident_gb(process):
    """Of a process and all its children. Mapped files count, as far as they are paged in."""
    try:
        return sum(each.memory_info().rss for each in family(process)) / 1e9
    except psutil.NoSuchProcess:
        return 0
