"""One retrain under its lease: load, fit, validate, publish."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from penchant.engagement import lessons
from penchant.engagement.outcomes import Judge
from penchant.engagement.studies import each_studied
from penchant.registry import parts
from penchant.store import dataset, jobs, suspects, versions
from penchant.store.database import Database
from penchant.training import rehearsal, retraining
from worker import material, warm_start
from worker.lease import Task


class Wishes(NamedTuple):
    """What one retrain does differently."""

    rating_model: str | None = None
    is_cold: bool = False


AS_SET = Wishes()


def run(task: Task, wishes: Wishes) -> jobs.Job:
    config, database, registry, job, lease = task
    started, report = time.monotonic(), lease.report
    report("loading", 0.02)
    snapshot = dataset.snapshot(database, partial(report, "finishing an import", 0))
    if not snapshot.ratings + snapshot.events:
        return _with_no_model(database, job, snapshot)

    rating_model = wishes.rating_model or snapshot.settings.rating_model
    settings = snapshot.settings.model_copy(update={"rating_model": str(rating_model)})

    def report_part(stage: str, done: float) -> None:
        report(stage, 0.1 + 0.85 * done)

    # The kernels already use every core.
    opening = material.opened(config, database, snapshot, lease.check)
    with opening as (read, screened), threadpool_limits(1):
        if not read.logs.add_up(len):  # They have gone since.
            return _with_no_model(database, job, snapshot)
        tuned_for = warm_start.tuned_for(snapshot, settings, screened.left_out)
        start = (
            warm_start.Start(tuned_for)
            if wishes.is_cold
            else warm_start.choose(database, registry, tuned_for)
        )
        random = np.random.default_rng(start.seed)
        trained = retraining.retrain(read, settings, random, report_part, start.previous)
        rehearsal.refuse_if_worse_than_popular(trained.lists.metrics)
        report("learning from clicks", 0.95)
        levels = trained.lists.recommender.predictor.levels.values.tolist()
        studied = each_studied(database, Judge.of(settings, levels), set(screened.left_out))
        recommender, of_clicks = lessons.taught(trained.lists.recommender, studied)
    report("publishing", 0.97)
    arrays = parts.take_apart("recommender", recommender)
    if trained.ratings:
        arrays |= parts.take_apart("plan", trained.ratings.plan)
    manifest = registry.save(arrays)
    metrics = trained.metrics | {
        "tuned_for": start.tuned_for,
        "last_arrival": snapshot.last_arrival,
        "levels": levels,
        "traffic": of_clicks,
        "left_out": len(screened.left_out),
        "dask_workers": len(read.logs.hosts) if config.dask_scheduler else 0,
        "seconds": round(time.monotonic() - started, 2),
    }
    with database.writing() as transaction:
        learned = snapshot.ratings, snapshot.events, snapshot.data_changes
        version = versions.add(transaction, manifest, metrics, *learned)
        suspects.record(transaction, screened.found)
        return jobs.succeed(transaction, job, model=version, data_changes=snapshot.data_changes)


def _with_no_model(database: Database, job: jobs.Job, snapshot: dataset.Snapshot) -> jobs.Job:
    with database.writing() as transaction:
        return jobs.succeed(transaction, job, data_changes=snapshot.data_changes)
