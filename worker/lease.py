"""Holding a job: a thread renews its lease and records progress while the work goes on."""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple, Self

from penchant.config import Config
from penchant.errors import Unavailable
from penchant.registry.registry import Registry
from penchant.store import jobs
from penchant.store.database import Database

RENEW_EVERY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Lease:
    def __init__(
        self, database: Database, job: jobs.Job, watcher: Callable[[str, float], None]
    ) -> None:
        self._database, self._job, self._watcher = database, job, watcher
        self._progress = job.stage, job.progress
        self._lost: jobs.LeaseLost | None = None
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="lease", daemon=True)

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._renewer.join()

    def check(self) -> None:
        if self._lost:
            raise self._lost

    def report(self, stage: str, progress: float) -> None:
        """The work calls this often, and it is where a cancelled job stops."""
        self.check()
        self._progress = stage, progress
        self._watcher(stage, progress)

    def _keep_renewing(self) -> None:
        while not self._lost and not self._ended.wait(RENEW_EVERY_SECONDS):
            try:
                with self._database.writing() as transaction:
                    jobs.renew(transaction, self._job, *self._progress)
            except jobs.LeaseLost as lost:
                self._lost = lost
            except Unavailable as error:
                log.warning("Could not renew the lease on job %d. %s", self._job.id, error)


class Task(NamedTuple):
    """What the work of any job is given."""

    config: Config
    database: Database
    registry: Registry
    job: jobs.Job
    lease: Lease

    def report(self, stage: str, progress: float) -> None:
        self.lease.report(stage, progress)
