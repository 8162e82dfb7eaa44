"""A retrain in the foreground, under the same lease as a worker's."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from cli import output, processes
from penchant.config import Config
from penchant.errors import Conflict, UnusableModel
from penchant.registry.registry import Registry
from penchant.store import jobs, schema, versions
from penchant.store.database import Database
from worker import retrain, running


def train(
    config: Config, database: Database, wishes: retrain.Wishes = retrain.AS_SET
) -> versions.Version | None:
    """The version published, or None if there are no ratings or events."""
    with ExitStack() as stack:
        registry = stack.enter_context(closing(Registry(config, schema.installation(database))))
        report = stack.enter_context(output.progress())
        while True:  # A scrub may stand ahead of it.
            claimed = _claim(database, report)
            work = partial(running.run, config, database, registry, claimed, report, wishes)
            job = processes.stoppable(work, partial(_cancel, stack, database, claimed), status=1)
            if job.kind == jobs.JobKind.RETRAIN:
                break
    if job.error:
        raise UnusableModel(job.error)
    with database.reading() as connection:
        return next((each for each in versions.kept(connection) if each.version == job.model), None)


def _cancel(stack: ExitStack, database: Database, job: jobs.Job) -> None:
    """Whoever stops it wants no worker to go on."""
    with stack, suppress(Conflict), database.writing() as transaction:
        jobs.cancel(transaction, job.id)


def _claim(database: Database, report: Callable[[str, float], None]) -> jobs.Job:
    while True:
        with database.writing() as transaction:
            if not jobs.unfinished(transaction.connection, (jobs.JobKind.RETRAIN,)):
                jobs.request(transaction)
            if job := jobs.claim(transaction):
                return job
        report("waiting for a job that is running", 0)
        time.sleep(0.2)
