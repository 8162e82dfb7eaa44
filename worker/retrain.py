"""One retrain under its lease: load, fit, validate, publish."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from penchant.registry import parts
from penchant.store import dataset, jobs, versions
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
    tuned_for, previous = warm_start.tuned_for(snapshot, settings), retraining.COLD
    with database.reading() as connection:
        active = next((each for each in versions.kept(connection) if each.active), None)
    if active and not wishes.is_cold:
        previous = warm_start.load(registry, active, tuned_for)
        if previous.ratings or previous.lists:  # Changes go on adding up from the last cold start.
            tuned_for = active.metrics["tuned_for"]

    def report_part(stage: str, done: float) -> None:
        report(stage, 0.1 + 0.85 * done)

    # The kernels already use every core.
    with material.opened(config, database, snapshot, lease.check) as read, threadpool_limits(1):
        if not read.logs.add_up(len):  # They have gone since.
            return _with_no_model(database, job, snapshot)
        random = np.random.default_rng(active.version if previous.lists and active else 0)
        trained = retraining.retrain(read, settings, random, report_part, previous)
    rehearsal.refuse_if_worse_than_popular(trained.lists.metrics)
    report("publishing", 0.95)
    arrays = parts.take_apart("recommender", trained.lists.recommender)
    if trained.ratings:
        arrays |= parts.take_apart("plan", trained.ratings.plan)
    manifest = registry.save(arrays)
    metrics = trained.metrics | {"tuned_for": tuned_for, "last_arrival": snapshot.last_arrival}
    metrics["dask_workers"] = len(read.logs.hosts) if config.dask_scheduler else 0
    metrics["seconds"] = round(time.monotonic() - started, 2)
    with database.writing() as transaction:
        learned = snapshot.ratings, snapshot.events, snapshot.data_changes
        version = versions.add(transaction, manifest, metrics, *learned)
        return jobs.succeed(transaction, job, model=version, data_changes=snapshot.data_changes)


def _with_no_model(database: Database, job: jobs.Job, snapshot: dataset.Snapshot) -> jobs.Job:
    with database.writing() as transaction:
        return jobs.succeed(transaction, job, data_changes=snapshot.data_changes)
