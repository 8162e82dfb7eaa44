import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from penchant import times
from penchant.activity import Log
from penchant.registry.registry import Registry
from penchant.store import dataset, jobs, schema, versions, workers
from penchant.training import fitting
from tests.support.in_process import as_csv, import_text, two_camps
from tests.support.servers import eventually
from tests.support.shops import SERIES, as_rows
from worker import loop, running, schedule

RETRAIN = {"kind": "retrain"}


@pytest.fixture
def run(config, database):
    import_text(database, as_csv(two_camps()))
    with closing(Registry(config, schema.installation(database))) as registry:
        yield lambda job, *watcher: running.run(config, database, registry, job, *watcher)


def write(database, action, *arguments):
    with database.writing() as transaction:
        return action(transaction, *arguments)


def test_repeated_requests_merge(api, database):
    first = api.post("/jobs", json=RETRAIN)
    assert (first.status_code, first.json()["state"]) == (202, "queued")
    assert api.ok("POST", "/jobs", RETRAIN)["id"] == 1
    write(database, jobs.claim)
    assert api.ok("POST", "/jobs", RETRAIN)["id"] == 1
    api.rate(("u", "i", 1))  # The running job may not have seen this.
    assert [api.ok("POST", "/jobs", RETRAIN)["id"] for _ in range(2)] == [2, 2]
    assert [job["state"] for job in api.ok("GET", "/jobs")["jobs"]] == ["queued", "running"]
    assert write(database, jobs.claim) is None


def test_only_one_of_many_workers_gets_a_job(database):
    write(database, jobs.request)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: write(database, jobs.claim), range(8)))
    assert claims.count(None) == 7


def test_a_worker_that_lost_its_lease_cannot_publish(database, run, monkeypatch):
    write(database, jobs.request)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "LEASE", 0)
        paused = write(database, jobs.claim)
    successor = write(database, jobs.claim)
    assert (successor.id, successor.attempts) == (paused.id, 2)
    with pytest.raises(jobs.LeaseLost, match="taken over"):
        run(paused)
    assert run(successor).model == 1


def test_a_job_that_keeps_killing_its_worker_fails(api, database, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE", 0)
    write(database, jobs.request)
    assert [bool(write(database, jobs.claim)) for _ in range(4)] == [True, True, True, False]
    assert "interrupted 3 times" in api.ok("GET", "/jobs/1")["error"]


def test_a_running_job_reports_progress_and_can_be_cancelled(api, database, run):
    def cancel_once_seen(stage, progress):
        if stage == "tuning" and api.ok("GET", "/jobs/1")["state"] == "running":
            eventually(lambda: api.ok("GET", "/jobs/1")["progress"] == progress)
            assert api.ok("DELETE", "/jobs/1")["state"] == "cancelled"

    write(database, jobs.request)
    with pytest.raises(jobs.LeaseLost, match="cancelled"):
        run(write(database, jobs.claim), cancel_once_seen)
    assert api.ok("GET", "/jobs/1")["progress"] > 0
    assert api.ok("GET", "/models") == {"models": []}


def test_a_finished_job_cannot_be_cancelled(api):
    api.train()
    assert [api.delete(f"/jobs/{number}").status_code for number in (1, 2)] == [409, 404]


def test_a_model_with_nan_fails_its_job(database, run, monkeypatch):
    def spoiled_fit(*arguments, fit=fitting.fit):
        trained = fit(*arguments)
        trained.predictor.model.factorization.item_vectors[0, 0] = float("nan")
        return trained

    monkeypatch.setattr(fitting, "fit", spoiled_fit)
    write(database, jobs.request)
    job = run(write(database, jobs.claim))
    assert job.state == "failed"
    assert job.error.endswith("item_vectors hold NaN or infinity.")
    assert database.fetch("SELECT * FROM model_versions") == []


DONE = jobs.Job(1, "retrain", "succeeded", "ended", 1, 1, 0, 0, 0, None, 100, 1, None)
MODEL = versions.Version(1, 0, None, {}, 60, 40, 100, True, False)


@pytest.mark.parametrize(
    ("every", "seconds", "changes", "model", "job", "is_due"),
    [
        (60, 0, 0, None, None, False),
        (60, 0, 1, None, None, True),
        (0, 999, 1, None, None, False),
        (60, 999, 100, MODEL, DONE, False),
        (60, 59, 101, MODEL, DONE, False),
        (60, 60, 101, MODEL, DONE, True),
        (60, 1, 199, MODEL, DONE, False),
        (60, 1, 200, MODEL, DONE, True),
        (60, 999, 999, MODEL, replace(DONE, state="running", finished_at=None), False),
        (60, 1, 100, None, replace(DONE, state="cancelled"), False),
        (60, 1, 100, MODEL, replace(DONE, state="failed"), False),
        (60, 60, 100, MODEL, replace(DONE, state="failed"), True),
    ],
)
def test_the_schedule(every, seconds, changes, model, job, is_due):
    assert schedule.is_due(every, seconds * times.SECOND, changes, model, job) == is_due


def test_a_model_is_trained_again_only_when_no_worker_has_it(
    config, database, api, monkeypatch, tmp_path
):
    for name, seconds in (("HEARTBEAT", 0.05), ("CHORE", 0.05), ("LOST_AFTER", 1)):
        monkeypatch.setattr(loop, f"{name}_SECONDS", seconds)
    api.rate(("u", "i", 1))
    api.train()
    with database.writing() as transaction:
        workers.beat(transaction, "another host", 1, model=1)
    elsewhere = config.model_copy(update={"home": tmp_path / "elsewhere"})
    worker = loop.Worker(elsewhere, database, Registry(elsewhere, schema.installation(database)))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(worker.run)
        try:
            time.sleep(2)
            assert len(api.ok("GET", "/jobs")["jobs"]) == 1
            write(database, workers.leave, "another host", 1)
            eventually(lambda: len(api.ok("GET", "/models")["models"]) == 2)
            time.sleep(2)
            assert len(api.ok("GET", "/jobs")["jobs"]) == 2
        finally:
            worker.stop()


def test_small_changes_add_up_to_a_cold_start_with_events_alone(api):
    rows = [row | {"type": "like"} for row in as_rows(SERIES) if row.pop("rating") == 5]
    are_warm, sent = [], 0
    for end in (2000, 2300, 2600):
        api.ok("POST", "/events", rows[sent:end])
        are_warm.append("warm_start" in api.train().metrics["lists"])
        sent = end
    assert are_warm == [False, True, False]


def test_rows_that_go_while_they_are_read_leave_no_model(database, run, monkeypatch):
    monkeypatch.setattr(dataset, "read_log", lambda *_: Log.empty())
    write(database, jobs.request)
    job = run(write(database, jobs.claim))
    assert (job.state, job.model) == ("succeeded", None)
