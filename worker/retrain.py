"""One retrain under its lease: load, fit, validate, publish."""

import logging
import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from penchant.errors import PenchantError, Unavailable
from penchant.feedback import Ratings
from penchant.registry.registry import Registry
from penchant.store import imports, jobs, ratings, versions
from penchant.store.database import Database
from penchant.store.transaction import Counters
from worker import fitting
from worker.lease import Lease

log = logging.getLogger(__name__)


def run(
    database: Database,
    registry: Registry,
    job: jobs.Job,
    watcher: fitting.Report = lambda stage, progress: None,
) -> jobs.Job:
    """Run a claimed job, and return it as it ended. Raises `LeaseLost` if it is no longer ours."""
    try:
        with Lease(database, job, watcher) as lease:
            return _retrain(database, registry, job, lease.report)
    except (jobs.LeaseLost, Unavailable):
        raise
    except Exception as error:
        is_expected = isinstance(error, PenchantError | OSError | MemoryError)
        if not is_expected:
            log.exception("Job %d failed", job.id)
        with database.writing() as transaction:
            return jobs.fail(transaction, job, str(error) or type(error).__name__)


def _retrain(
    database: Database, registry: Registry, job: jobs.Job, report: fitting.Report
) -> jobs.Job:
    started = time.monotonic()
    stored, rating_changes = _load(database, report)
    if not len(stored):
        with database.writing() as transaction:
            return jobs.succeed(transaction, job, None, rating_changes)

    with threadpool_limits(1):  # The kernels already use every core.
        recommender, metrics = fitting.fit(stored, np.random.default_rng(0), report)
    report("publishing", 0.95)
    manifest = registry.save(recommender.to_arrays())
    metrics["seconds"] = round(time.monotonic() - started, 2)
    with database.writing() as transaction:
        version = versions.add(transaction, manifest, metrics, len(stored))
        finished = jobs.succeed(transaction, job, version, rating_changes)
        kept = [each.manifest for each in versions.kept(transaction.connection)]
    registry.prune_files(kept)
    registry.prune_redis(kept)
    return finished


def _load(database: Database, report: fitting.Report) -> tuple[Ratings, int]:
    """All ratings, at a moment when no import is half applied."""
    while True:
        with database.reading() as connection:
            if not imports.pending(connection):
                report("loading", 0.02)
                return ratings.read_all(connection), Counters.read(connection).rating_changes
        imports.finish(database, partial(report, "finishing an import", 0))
