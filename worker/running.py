"""Running a claimed job of any kind to its end."""

import errno
import logging
from functools import partial

from penchant.config import Config
from penchant.errors import DiskFull, PenchantError, Unavailable
from penchant.registry.registry import Registry
from penchant.store import jobs, versions
from penchant.store.database import Database
from penchant.training.fitting import Report
from worker import retrain, scrub, upload
from worker.lease import Lease, Task

log = logging.getLogger(__name__)


def run(
    config: Config,
    database: Database,
    registry: Registry,
    job: jobs.Job,
    watcher: Report = lambda stage, progress: None,
    wishes: retrain.Wishes = retrain.AS_SET,
) -> jobs.Job:
    """Returns it as it ended. Raises `LeaseLost` if it is no longer ours."""
    try:
        with Lease(database, job, watcher) as lease:
            task = Task(config, database, registry, job, lease)
            if job.kind == jobs.JobKind.RETRAIN:
                ended = retrain.run(task, wishes)
            else:
                ended = scrub.run(task) if job.kind == jobs.JobKind.SCRUB else upload.run(task)
    except Exception as error:
        if isinstance(error, jobs.LeaseLost | Unavailable) and not isinstance(error, DiskFull):
            raise
        if not isinstance(error, PenchantError | OSError | MemoryError):
            log.exception("Job %d failed", job.id)
        with database.writing() as transaction:
            ended = jobs.fail(transaction, job, _in_words(error))
    registry.prune(partial(versions.checksums, database), in_redis=True)
    return ended


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "The worker's disk is full; free some space, and ask again."
    return str(error) or type(error).__name__
