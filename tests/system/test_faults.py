"""Real processes and servers, killed and stopped while they work."""

import itertools
import os
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import httpx2
import polars as pl
import pytest

from penchant import synthetic
from tests.support import accuracy, servers
from tests.support.deployment import Deployment, finished, kill, retrain
from tests.support.in_process import as_csv, two_camps
from tests.support.servers import eventually


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A file that takes long enough to import and train on that both can be interrupted."""
    ratings, path = (
        synthetic.generate(4000, 2000, 60).ratings,
        tmp_path_factory.mktemp("large") / "r.csv",
    )
    pl.DataFrame(list(vars(ratings).values())[:3], schema=["user", "item", "rating"]).write_csv(
        path
    )
    return path, len(ratings)


@contextmanager
def meanwhile(action, threads=3):
    """Repeat `action(number)` during the block. Its first failure is raised afterwards."""
    stopping, numbers = threading.Event(), itertools.count()

    def repeat():
        while not stopping.wait(0.005):
            action(next(numbers))

    with ThreadPoolExecutor(threads) as pool:
        runs = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            stopping.set()
    for run in runs:
        run.result()
    assert next(numbers) > threads


def status(client):
    return client.get("/status").raise_for_status().json()


def test_acknowledged_writes_survive_kill_9(deployment):
    client, acknowledged = deployment.serve("--no-worker"), set()

    def write(number):
        rows = [{"user": "u", "item": f"{number}-{half}", "rating": 3} for half in "ab"]
        with suppress(httpx2.TransportError):
            client.post("/ratings", json=rows).raise_for_status()
            acknowledged.update(row["item"] for row in rows)

    with meanwhile(write):
        eventually(lambda: len(acknowledged) > 200)
        kill(client.process)
    found = deployment.serve("--no-worker").get("/ratings?limit=10000").json()["ratings"]
    stored = {each["item"] for each in found}
    assert stored >= acknowledged
    assert stored == {item[:-1] + half for item in stored for half in "ab"}


def test_writers_in_several_processes_beside_two_imports(deployment, large):
    path, count = large
    one, two = deployment.serve("--no-worker", "--workers", 2), deployment.serve("--no-worker")
    written = []

    def write_here_and_read_there(number):
        writer, reader = (one, two) if number % 2 else (two, one)
        rows = [{"user": f"live-{number}", "item": item, "rating": 3} for item in ("x", "y")]
        writer.post("/ratings", json=rows[0] | {"item": "first"}).raise_for_status()
        reader.get(f"/recommend/live-{number}").raise_for_status()  # Now the user is cached.
        writer.post("/ratings", json=rows[:: 1 if number % 3 else -1]).raise_for_status()
        top = reader.get(f"/recommend/live-{number}?k=1000").raise_for_status().json()["items"]
        assert not {"x", "y"} & {each["item"] for each in top}
        written.append(number)

    with meanwhile(write_here_and_read_there):
        importers = [deployment.start("import", path) for _ in range(2)]
        assert [importer.wait(200) for importer in importers] == [0, 0]
    assert status(one)["ratings"] == count + 3 * len(written)
    counted = 'seconds_count{method="POST",route="/ratings",status="200"}'
    assert f"{counted} {2 * sum(number % 2 for number in written)}.0" in one.get("/metrics").text


def test_the_next_command_finishes_an_import_that_was_killed(deployment, database, large):
    path, count = large

    def stored():
        return database.fetch("SELECT count(*) FROM ratings")[0][0]

    importer = deployment.start("import", path)
    eventually(stored)
    kill(importer)
    assert stored() < count
    deployment.run("keys", "list")
    assert stored() == count


@pytest.mark.parametrize(("ending", "attempts"), [(signal.SIGKILL, 2), (signal.SIGTERM, 1)])
def test_a_stopped_workers_job_is_taken_up_again(deployment, large, ending, attempts):
    deployment.run("import", large[0])
    accuracy.without_lists(deployment)  # The job is still long enough to interrupt.
    client, first = deployment.serve("--no-worker"), deployment.start("worker")
    client.post("/jobs", json={"kind": "retrain"})
    eventually(lambda: client.get("/jobs/1").json()["state"] == "running")
    first.send_signal(ending)
    first.wait(30)
    deployment.start("worker")
    job = finished(client, 1)
    assert (job["state"], job["attempts"], job["model"]) == ("succeeded", attempts, 1)


DEAF_RETRAIN = """
import sys, time
from cli.main import main
from penchant.training import fitting

def fit(*arguments):
    print("fitting", flush=True)
    while True:
        try:
            time.sleep(1)
        except BaseException:
            pass

fitting.fit = fit
del sys.argv[0]
main()
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize(("command", "state"), [("worker", "queued"), ("train", "cancelled")])
def test_a_signal_stops_work_that_swallows_exceptions(embedded, command, state, ending):
    """Compilers' and drivers' callbacks do so."""
    embedded.run("import", "-", stdin="u,i,4")
    process = embedded.start(command, prefix=[sys.executable, "-c", DEAF_RETRAIN])
    eventually(lambda: "fitting" in process.log.read_text())
    process.send_signal(ending)
    assert process.wait(30) == (command == "train")
    with closing(sqlite3.connect(embedded.home / "penchant.db")) as connection:
        assert connection.execute("SELECT state FROM jobs").fetchall() == [(state,)]


def test_a_signal_that_another_thread_receives_stops_work_too(embedded):
    to_this_thread = "signal.pthread_kill(threading.get_ident(), signal.SIGTERM)"
    script = DEAF_RETRAIN.replace(
        'print("fitting", flush=True)', f"time.sleep(0.1); {to_this_thread}"
    )
    embedded.run("import", "-", stdin="u,i,4")
    process = embedded.start(
        "worker", prefix=[sys.executable, "-c", f"import signal, threading{script}"]
    )
    assert process.wait(30) == 0


def test_serve_restarts_its_worker_and_never_leaves_one_behind(deployment, database):
    def workers():
        return {process for (process,) in database.fetch("SELECT process FROM workers")}

    client = deployment.serve()
    [first] = eventually(workers)
    os.kill(first, signal.SIGKILL)
    [second] = eventually(lambda: workers() - {first})
    client.process.kill()
    eventually(lambda: second not in workers())


def test_lists_never_fail_through_swaps_and_the_loss_of_redis(deployment, redis, tmp_path):
    deployment.variables["redis_url"] = redis.url
    deployment.run("import", "-", stdin=as_csv(two_camps()))
    deployment.run("train")
    deployment.start("worker")
    with Deployment(tmp_path / "api", **deployment.variables | {"home": tmp_path / "api"}) as host:
        client = host.serve("--no-worker")

        def ask(number):
            answer = (
                client.get(f"/recommend/horror-fan-{number % 20}?k=2").raise_for_status().json()
            )
            assert (answer["source"], len(answer["items"])) == ("personal", 2)

        def publish():
            client.post(
                "/ratings", json={"user": os.urandom(4).hex(), "item": "horror-0", "rating": 5}
            )
            return retrain(client)["model"]

        with meanwhile(ask):
            assert [publish(), publish()] == [2, 3]
            eventually(lambda: status(client)["model"] == 3)
            redis.client.flushall()
            eventually(lambda: len(redis.client.keys("*:model:*")) == 3)
            redis.stop()
            assert publish() == 4
            eventually(lambda: status(client)["degraded"])
            assert status(client)["model"] == 3
            redis.start()
            eventually(lambda: status(client)["model"] == 4)
        assert status(client)["degraded"] is None


def test_a_stopped_database_gives_503_and_recovery_needs_no_restart(tmp_path, request):
    postgres = servers.Postgres()
    request.addfinalizer(postgres.remove)
    with Deployment(tmp_path, database_url=postgres.new_database()) as deployment:
        client, rating = deployment.serve(), {"user": "u", "item": "i", "rating": 1}
        client.post("/ratings", json=rating).raise_for_status()
        postgres.stop()
        answers = [
            client.get("/recommend/u"),
            client.get("/ready"),
            client.post("/ratings", json=rating),
        ]
        assert [answer.status_code for answer in answers] == [503] * 3
        assert client.get("/health").is_success
        postgres.start()
        assert client.get("/recommend/v").json()["items"][0]["item"] == "i"
        assert retrain(client)["state"] == "succeeded"
