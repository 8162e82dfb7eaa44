"""Retrains on a real Dask scheduler, with two worker processes."""

from contextlib import closing

import pytest

from cli import foreground
from penchant.errors import UnusableModel
from penchant.registry.registry import Registry
from penchant.store import jobs, schema, versions
from tests.support.deployment import kill
from tests.support.in_process import import_text
from tests.support.servers import Dask, eventually, free_port
from tests.support.shops import series
from worker import cluster, retrain, running

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
LOG = series(user_count=1200)


@pytest.fixture
def dask(tmp_path):
    with closing(Dask(tmp_path / "dask")) as started:
        yield started


@pytest.fixture
def rated(database):
    columns = LOG.users, LOG.items, LOG.values, LOG.times // 10**6
    import_text(
        database, "".join(f"{u},{i},{r},{t}\n" for u, i, r, t in zip(*columns, strict=True))
    )


def rows_held(dask_worker):
    """Of the log, by each host that this worker has."""
    kept = [actor._host._kept for actor in dask_worker.state.actors.values()]
    return [sum(map(len, each[min(each)])) for each in kept]


@on_postgres
def test_a_retrain_matches_the_local_one_though_a_worker_is_killed(config, database, rated, dask):
    local, held = foreground.train(config, database).metrics, []

    def kill_one_while_tuning(stage, progress):
        if stage == "tuning" and not held:
            held.extend(dask.on_workers(rows_held))
            kill(dask.workers[0])

    config = config.model_copy(update={"dask_scheduler": dask.address})
    with database.writing() as transaction:
        jobs.request(transaction)
        job = jobs.claim(transaction)
    with closing(Registry(config, schema.installation(database))) as registry:
        wishes = retrain.Wishes(is_cold=True)
        job = running.run(config, database, registry, job, kill_one_while_tuning, wishes)
    assert (job.state, job.model, job.attempts) == ("succeeded", 2, 1)
    [[one], [other]] = held
    assert one + other == len(LOG)
    assert abs(one - other) < 0.05 * len(LOG)
    with database.reading() as connection:
        spread = versions.kept(connection)[0].metrics
    assert (local["dask_workers"], spread["dask_workers"]) == (0, 2)
    assert spread["rmse"] == pytest.approx(local["rmse"], abs=0.002)
    assert spread["lists"]["ndcg"] == pytest.approx(local["lists"]["ndcg"], rel=0.03)
    eventually(lambda: dask.on_workers(lambda dask_worker: len(dask_worker.state.actors)) == [0])


def test_a_cluster_needs_postgres(embedded):
    embedded.variables["dask_scheduler"] = "tcp://127.0.0.1:8786"
    assert (
        "PENCHANT_DASK_SCHEDULER: needs PostgreSQL" in embedded.run("serve", succeeds=False).stderr
    )


@on_postgres
def test_a_cluster_that_cannot_be_used_fails_the_job_clearly(config, database, rated, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    config = config.model_copy(update={"dask_scheduler": f"tcp://127.0.0.1:{free_port()}"})
    with pytest.raises(UnusableModel, match="no scheduler"):
        foreground.train(config, database)
