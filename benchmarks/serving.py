"""/recommend under wrk, beside the baseline. Each server has one core, and wrk has the other."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx2
import numpy as np
import polars as pl

from benchmarks.bench import STORES, heading, row
from tests.support.deployment import ADMIN_KEY, kill, retrain
from tests.support.servers import eventually, free_port

ON_SERVER_CORE, ON_CLIENT_CORE = ("taskset", "-c", "0"), ("taskset", "-c", "1")
SECONDS = 10
PLAIN = "/recommend/{}?k=10"


def against_baseline(bench):
    users = bench.movielens["user"].max()
    heading("/recommend on MovieLens 1M", "Server", "Requests a second", "To baseline", "p99")
    for store in STORES:
        with bench.deployment(store) as deployment, _baseline(bench, deployment.folder) as baseline:
            deployment.run("import", bench.movielens_file)
            deployment.run("train")
            deployment.start("worker")  # on both cores
            runs = {"Baseline": [], "cold cache": [], "warm cache": [], "during a retrain": []}
            load(baseline, users, seconds=2)
            for _ in range(bench.repeats):
                runs["Baseline"].append(load(baseline, users))
                client = deployment.serve("--no-worker", prefix=ON_SERVER_CORE)
                runs["cold cache"].append(load(client.base_url, users, "once", seconds=6))
                runs["warm cache"].append(load(client.base_url, users))
                runs["during a retrain"].append(_load_during_retrain(client, users))
                kill(client.process)
        baseline_rate = median(run["rate"] for run in runs["Baseline"])
        for name, each in runs.items():
            rate, p99 = (median(run[figure] for run in each) for figure in ("rate", "p99_ms"))
            label = name if name == "Baseline" else f"{store}, {name}"
            row(label, f"{rate:,.0f}", f"{rate / baseline_rate:.2f}x", f"{p99:.1f} ms")


def _load_during_retrain(client, users):
    """From the request for a retrain until its model has been swapped in."""
    # A new setting rules out a warm start, which would be over much sooner.
    client.patch("/settings", json={"ignored_attributes": [str(time.time())]}).raise_for_status()
    wrk = _start_wrk(client.base_url, users, PLAIN, seconds=600)
    job = retrain(client)
    eventually(lambda: client.get("/recommend/1").json()["model"] == job["model"])
    time.sleep(2)
    wrk.send_signal(signal.SIGINT)
    return _figures(wrk)


def load(url, users, *arguments, seconds=SECONDS, path=PLAIN):
    return _figures(_start_wrk(url, users, path, *arguments, seconds=seconds))


def _start_wrk(url, users, *arguments, seconds):
    script = Path(__file__).with_name("users.lua")
    options = ["-t1", "-c16", f"-d{seconds}s", "-s", script, str(url), "--", str(users), ADMIN_KEY]
    command = [*ON_CLIENT_CORE, "wrk", *options, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def _figures(wrk):
    printed, _ = wrk.communicate()
    figures = {name: float(value) for name, value in re.findall(r"(?m)^(\w+) ([\d.]+)$", printed)}
    assert figures["errors"] == 0, printed
    return figures | {"rate": figures.get("first_pass_rate", figures["rate"])}


@contextmanager
def _baseline(bench, folder):
    pairs, port = folder / "pairs.npy", free_port()
    np.save(pairs, bench.movielens.select("user", pl.col("item").rank("dense") - 1).to_numpy())
    command = [*ON_SERVER_CORE, sys.executable, "-m", "benchmarks.baseline", pairs, str(port)]
    with subprocess.Popen(command) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            eventually(
                lambda: httpx2.get(f"{url}/recommend/1").is_success, ignoring=httpx2.ConnectError
            )
            yield url
        finally:
            process.terminate()
