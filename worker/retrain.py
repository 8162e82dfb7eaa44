"""One retrain under its lease: load, fit, validate, publish."""

import logging
import time
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from penchant.config import Config
from penchant.errors import PenchantError, Unavailable
from penchant.registry import parts
from penchant.registry.registry import Registry
from penchant.store import dataset, jobs, versions
from penchant.store.database import Database
from penchant.training import fitting, rehearsal, retraining
from worker import material, warm_start
from worker.lease import Lease

log = logging.getLogger(__name__)


class Wishes(NamedTuple):
    """What one retrain does differently."""

    rating_model: str | None = None
    is_cold: bool = False


AS_SET = Wishes()


def run(
    config: Config,
    database: Database,
    registry: Registry,
    job: jobs.Job,
    watcher: fitting.Report = lambda stage, progress: None,
    wishes: Wishes = AS_SET,
) -> jobs.Job:
    """Run a claimed job, and return it as it ended. Raises `LeaseLost` if it is no longer ours."""
    try:
        with Lease(database, job, watcher) as lease:
            return _retrain(config, database, registry, job, lease, wishes)
    except (jobs.LeaseLost, Unavailable):
        raise
    except Exception as error:
        is_expected = isinstance(error, PenchantError | OSError | MemoryError)
        if not is_expected:
            log.exception("Job %d failed", job.id)
        with database.writing() as transaction:
            return jobs.fail(transaction, job, str(error) or type(error).__name__)


def _retrain(
    config: Config,
    database: Database,
    registry: Registry,
    job: jobs.Job,
    lease: Lease,
    wishes: Wishes,
) -> jobs.Job:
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
        finished = jobs.succeed(transaction, job, version, snapshot.data_changes)
        kept = [each.manifest for each in versions.kept(transaction.connection)]
    registry.prune_files(kept)
    registry.prune_redis(kept)
    return finished


def _with_no_model(database: Database, job: jobs.Job, snapshot: dataset.Snapshot) -> jobs.Job:
    with database.writing() as transaction:
        return jobs.succeed(transaction, job, None, snapshot.data_changes)
