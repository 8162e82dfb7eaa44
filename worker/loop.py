"""The worker's life: look after the store, queue what is due, run what is queued."""

import itertools
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from penchant.config import Config
from penchant.errors import Unavailable, UnusableModel, without_quotations
from penchant.registry.registry import Registry
from penchant.store import imports, jobs, uploads, versions, workers
from penchant.store.database import Database
from penchant.store.transaction import Counters, shared_now
from worker import drift, running, schedule
from worker.retention import ListRetention, Retention

POLL_SECONDS = 0.2
CHORE_SECONDS = 1.0
REDIS_PRUNED_EVERY = 60  # rounds of chores, as it takes a scan of all keys
HEARTBEAT_SECONDS = 5.0
LOST_AFTER_SECONDS = 3 * HEARTBEAT_SECONDS

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: Config, database: Database, registry: Registry) -> None:
        self._config, self._database, self._registry = config, database, registry
        self._name = socket.gethostname(), os.getpid()
        self._stopping = threading.Event()
        self._claimed: dict[jobs.Lane, jobs.Job | None] = {}  # the last of each lane
        self._model_held: int | None = None
        self._rounds = itertools.count()
        self._missing: tuple[int, float] | None = None  # a version, and since when

    def run(self) -> None:
        """Until another thread calls `stop`."""
        for chore, seconds in (
            (self._beat, HEARTBEAT_SECONDS),
            (self._replicate, CHORE_SECONDS),
            (Retention(self._database).enforce, CHORE_SECONDS),
            (ListRetention(self._database).enforce, CHORE_SECONDS),
            (drift.Lookout(self._config, self._database, self._registry).look, drift.EVERY_SECONDS),
            (self._work_on_files, POLL_SECONDS),
        ):
            threading.Thread(target=self._repeat, args=(chore, seconds), daemon=True).start()
        log.info("The worker is running")
        self._repeat(self._work_on_models, POLL_SECONDS)

    def stop(self) -> None:
        """Sign off, and hand running jobs back for the next worker, without waiting for them."""
        self._stopping.set()  # Writers take turns, so no claim or beat can follow this write.
        with suppress(Unavailable), self._database.writing() as transaction:
            workers.leave(transaction, *self._name)
            for job in filter(None, self._claimed.values()):
                with suppress(jobs.LeaseLost):
                    jobs.release(transaction, job)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                chore()
            except Exception as error:
                log.warning(
                    "%s",
                    error,
                    exc_info=not isinstance(error, Unavailable | UnusableModel | OSError),
                )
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
        is_turn = next(self._rounds) % REDIS_PRUNED_EVERY == 0
        self._registry.prune(partial(versions.checksums, self._database), in_redis=is_turn)

    def _work_on_models(self) -> None:
        imports.finish_abandoned(self._database)
        with self._database.reading() as connection:
            newest, now = next(iter(versions.kept(connection)), None), shared_now(connection)
            is_retrain_due = not imports.pending(connection) and schedule.is_due(
                self._config.retrain_every,
                now,
                Counters.read(connection).data_changes,
                newest,
                jobs.last(connection, jobs.JobKind.RETRAIN),
                is_model_lost=self._is_lost(newest, workers.live(connection)),
            )
            is_scrub_due = schedule.is_scrub_due(now, jobs.last(connection, jobs.JobKind.SCRUB))
        for kind, is_due in (
            (jobs.JobKind.RETRAIN, is_retrain_due),
            (jobs.JobKind.SCRUB, is_scrub_due),
        ):
            if is_due:
                with self._database.writing() as transaction:
                    jobs.request(transaction, kind)
        self._work(jobs.MODELS)

    def _work_on_files(self) -> None:
        with self._database.reading() as connection:
            forsaken = uploads.forsaken(connection)
        for upload_id in forsaken:
            uploads.remove(self._database, upload_id)
        self._work(jobs.FILES)

    def _work(self, lane: jobs.Lane) -> None:
        with self._database.reading() as connection:
            if not jobs.claimable(connection, lane):
                return
        with self._database.writing() as transaction:
            job = None if self._stopping.is_set() else jobs.claim(transaction, lane)
            self._claimed[lane] = job
        if job:
            self._run(job)

    def _is_lost(self, newest: versions.Version | None, live: list[workers.LiveWorker]) -> bool:
        """No live worker has had a copy of the newest version for a while."""
        if newest is None or any(each.model == newest.version for each in live):
            self._missing = None
        elif self._missing is None or self._missing[0] != newest.version:
            self._missing = newest.version, time.monotonic()
        return bool(self._missing and time.monotonic() - self._missing[1] > LOST_AFTER_SECONDS)

    def _run(self, job: jobs.Job) -> None:
        about: dict[str, object] = {"job": job.id, "kind": job.kind}
        log.info("Job %d began", job.id, extra=about)
        try:
            ended = running.run(self._config, self._database, self._registry, job)
        except jobs.LeaseLost as lost:
            log.info("%s", lost, extra=about)
        else:
            # An error may quote a file's rows, which must not outlive an erasure in a log.
            about |= {
                "model": ended.model,
                "error": ended.error and without_quotations(ended.error),
            }
            log.log(
                logging.WARNING if ended.error else logging.INFO,
                "Job %d %s",
                job.id,
                ended.state,
                extra=about,
            )
