"""Penchant's own processes, killed and stopped while they work."""

import os
import signal
import sqlite3
import sys
import time
from contextlib import closing

import polars as pl
import pytest

from penchant import synthetic
from tests.support import accuracy
from tests.support.deployment import finished, kill
from tests.support.in_process import as_csv, two_camps
from tests.support.ledger import Ledger, meanwhile
from tests.support.servers import eventually
from tests.support.shops import SERIES, as_rows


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


def status(client):
    return client.get("/status").raise_for_status().json()


def test_acknowledged_writes_survive_kill_9(deployment):
    deployment.run("import", "-", stdin=as_csv(two_camps()))
    first, second = (deployment.serve("--no-worker") for _ in range(2))
    with Ledger(first, may_fail=True).running(pause=0.001) as ledger:
        ledger.advance(count=200)
        kill(first.process)
        ledger.advance("broken")
        ledger.clients = [second]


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


def test_a_service_under_load_finishes_an_import_that_was_killed(deployment, database, large):
    path, count = large

    def stored():
        return database.fetch("SELECT count(*) FROM ratings WHERE time < 0")[0][0] - len(
            two_camps()
        )

    deployment.run("import", "-", stdin=as_csv(two_camps()))
    with Ledger(deployment.serve("--no-worker")).running(pause=0.05) as ledger:
        importer = deployment.start("import", path)
        eventually(stored)
        kill(importer)
        assert stored() < count
        eventually(lambda: stored() == count)
    assert ledger.acknowledged


def test_sigterm_hands_a_running_job_back(deployment, large):
    deployment.run("import", large[0])
    accuracy.without_lists(deployment)  # The job is still long enough to interrupt.
    client, first = deployment.serve("--no-worker"), deployment.start("worker")
    client.post("/jobs", json={"kind": "retrain"})
    eventually(lambda: client.get("/jobs/1").json()["state"] == "running")
    first.terminate()
    first.wait(30)
    deployment.start("worker")
    job = finished(client, 1)
    assert (job["state"], job["attempts"], job["model"]) == ("succeeded", 1, 1)


# A worker that signals itself as a stage begins. Its lease is short, and its attempts many.
DOOMED_WORKER = """
import os, signal, sys
from cli.main import main
from penchant.registry.registry import Registry
from penchant.store import jobs
from worker import lease

_, ending, wanted, *sys.argv = sys.argv
jobs.LEASE, jobs.MAX_ATTEMPTS, lease.RENEW_EVERY_SECONDS = 700_000, 99, 0.1

def watch(owner, name, stage_of):
    def watched(*given, original=getattr(owner, name)):
        global wanted
        result = original(*given)
        if stage_of(given) == wanted:
            wanted = None
            print("signalled", flush=True)
            os.kill(os.getpid(), getattr(signal, ending))
        return result
    setattr(owner, name, watched)

watch(lease.Lease, "report", lambda given: given[1])
watch(os, "fsync", lambda given: "half saved")
watch(Registry, "save", lambda given: "saved")
main()
"""
STAGES = "loading", "tuning", "fitting lists", "blending", "refitting lists", "publishing"


def doomed_worker(deployment, ending, stage):
    return deployment.start("worker", prefix=[sys.executable, "-c", DOOMED_WORKER, ending, stage])


@pytest.fixture
def serving(deployment):
    """A client of an API with model 1, whose next retrain will be a cold one."""
    deployment.run("import", "-", stdin=pl.DataFrame(as_rows(SERIES)).write_csv())
    deployment.run("train")
    client = deployment.serve("--no-worker")
    client.patch("/settings", json={"list_effort": 0.5}).raise_for_status()
    client.post("/jobs", json={"kind": "retrain"}).raise_for_status()
    return client


def test_a_worker_killed_at_each_stage_publishes_nothing(deployment, serving):
    with Ledger(serving).running(pause=0.2) as ledger:
        for stage in (*STAGES, "half saved", "saved"):
            assert doomed_worker(deployment, "SIGKILL", stage).wait(60) == -signal.SIGKILL
            assert serving.get("/jobs/2").json()["state"] == "running"
        assert (ledger.models, len(serving.get("/models").json()["models"])) == ({1}, 1)
        doomed_worker(deployment, "SIGKILL", "never")
        assert finished(serving, 2)["model"] == 2
        eventually(lambda: 2 in ledger.models)
    eventually(lambda: len(list(deployment.home.glob("models/*/[0-9a-f]*"))) == 2)


def test_a_worker_paused_past_its_lease_cannot_publish_over_a_newer_model(deployment, serving):
    with Ledger(serving).running(pause=0.2):
        paused = doomed_worker(deployment, "SIGSTOP", "saved")
        eventually(lambda: "signalled" in paused.log.read_text())
        deployment.start("worker")
        assert finished(serving, 2, seconds=200)["attempts"] == 2
        newer = serving.get("/models").json()
        paused.send_signal(signal.SIGCONT)
        eventually(lambda: "taken over" in paused.log.read_text())
    assert (serving.get("/models").json(), status(serving)["model"]) == (newer, 2)


def test_sigterm_lets_a_request_in_flight_finish(deployment, database):
    client = deployment.serve("--no-worker")

    def slowly():
        yield b'{"user": "u", "item": "i", '
        time.sleep(0.3)
        client.process.terminate()
        time.sleep(1)
        yield b'"rating": 4}'

    assert client.post("/ratings", content=slowly()).json() == {"accepted": 1}
    assert (client.process.wait(20), len(database.fetch("SELECT * FROM ratings"))) == (0, 1)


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
