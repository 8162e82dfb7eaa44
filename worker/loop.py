"""The worker's life: look after the store, queue what is due, run what is queued."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from penchant.config import Config
from penchant.errors import Unavailable
from penchant.registry.registry import Registry
from penchant.store import imports, jobs, versions, workers
from penchant.store.database import Database
from penchant.store.transaction import Counters, shared_now
from worker import retrain, schedule

POLL_SECONDS = 0.2
CHORE_SECONDS = 1.0
HEARTBEAT_SECONDS = 5.0
LOST_AFTER_SECONDS = 3 * HEARTBEAT_SECONDS

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: Config, database: Database, registry: Registry) -> None:
        self._config, self._database, self._registry = config, database, registry
        self._name = socket.gethostname(), os.getpid()
        self._stopping = threading.Event()
        self._job: jobs.Job | None = None  # the last one claimed
        self._model_held: int | None = None
        self._missing: tuple[int, float] | None = None  # a version, and since when

    def run(self) -> None:
        """Until another thread calls `stop`."""
        for chore, seconds in ((self._beat, HEARTBEAT_SECONDS), (self._replicate, CHORE_SECONDS)):
            threading.Thread(target=self._repeat, args=(chore, seconds), daemon=True).start()
        log.info("The worker is running")
        self._repeat(self._work, POLL_SECONDS)

    def stop(self) -> None:
        """Sign off, and hand a running job back for the next worker, without waiting for it."""
        self._stopping.set()  # Writers take turns, so no claim or beat can follow this write.
        with suppress(Unavailable), self._database.writing() as transaction:
            workers.leave(transaction, *self._name)
            if self._job:
                with suppress(jobs.LeaseLost):
                    jobs.release(transaction, self._job)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                chore()
            except Exception as error:
                log.warning("%s", error, exc_info=not isinstance(error, Unavailable | OSError))
                self._stopping.wait(2)
            self._stopping.wait(seconds)

    def _beat(self) -> None:
        with self._database.writing() as transaction:
            if not self._stopping.is_set():
                workers.beat(transaction, *self._name, self._model_held)

    def _replicate(self) -> None:
        """Keep every kept version both on this host and in Redis, whichever lost it."""
        with self._database.reading() as connection:
            kept = versions.kept(connection)
        held = [each.version for each in kept if self._registry.replicate(each.manifest)]
        self._model_held = max(held, default=None)
        self._registry.prune_files([each.manifest for each in kept])

    def _work(self) -> None:
        imports.finish_abandoned(self._database)
        with self._database.reading() as connection:
            newest = next(iter(versions.kept(connection)), None)
            is_due = not imports.pending(connection) and schedule.is_due(
                self._config.retrain_every,
                shared_now(connection),
                Counters.read(connection).data_changes,
                newest,
                next(iter(jobs.recent(connection, 1)), None),
                is_model_lost=self._is_lost(newest, workers.live(connection)),
            )
            if not (is_due or jobs.claimable(connection)):
                return
        with self._database.writing() as transaction:
            if is_due:
                jobs.request(transaction)
            self._job = None if self._stopping.is_set() else jobs.claim(transaction)
        if self._job:
            self._run(self._job)

    def _is_lost(self, newest: versions.Version | None, live: list[workers.LiveWorker]) -> bool:
        """No live worker has had a copy of the newest version for a while."""
        if newest is None or any(each.model == newest.version for each in live):
            self._missing = None
        elif self._missing is None or self._missing[0] != newest.version:
            self._missing = newest.version, time.monotonic()
        return bool(self._missing and time.monotonic() - self._missing[1] > LOST_AFTER_SECONDS)

    def _run(self, job: jobs.Job) -> None:
        log.info("Job %d: retraining", job.id)
        try:
            ended = retrain.run(self._config, self._database, self._registry, job)
        except jobs.LeaseLost as lost:
            log.info("%s", lost)
        else:
            outcome = f"model {ended.model}" if ended.model else "there are no ratings or events"
            log.info("Job %d %s: %s", job.id, ended.state, ended.error or outcome)
