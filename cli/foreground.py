"""A retrain in the foreground, under the same lease as a worker's."""

import time
from collections.abc import Callable
from contextlib import closing, suppress

from cli import output
from penchant.config import Config
from penchant.errors import Conflict, UnusableModel
from penchant.registry.registry import Registry
from penchant.store import jobs, schema, versions
from penchant.store.database import Database
from worker import retrain


def train(config: Config, database: Database) -> versions.Version | None:
    """The version published, or None if there are no ratings."""
    registry = Registry(config, schema.installation(database))
    with closing(registry), output.progress() as report:
        job = _claim(database, report)
        try:
            job = retrain.run(database, registry, job, report)
        except (KeyboardInterrupt, SystemExit):  # Whoever stops it wants no worker to go on.
            with suppress(Conflict), database.writing() as transaction:
                jobs.cancel(transaction, job.id)
            raise
    if job.error:
        raise UnusableModel(job.error)
    with database.reading() as connection:
        return next((each for each in versions.kept(connection) if each.version == job.model), None)


def _claim(database: Database, report: Callable[[str, float], None]) -> jobs.Job:
    while True:
        with database.writing() as transaction:
            if not jobs.unfinished(transaction.connection):
                jobs.request(transaction)
            if job := jobs.claim(transaction):
                return job
        report("waiting for a retrain that is running", 0)
        time.sleep(0.2)


def describe(version: versions.Version | None) -> str:
    if version is None:
        return "There are no ratings to train on; `penchant import FILE` loads some."
    metrics = version.metrics
    lines = [
        f"Published model {version.version}, "
        f"trained on {version.ratings:,} ratings in {metrics['seconds']:.1f} s."
    ]
    if "rmse" in metrics:
        lines.append(
            f"  Held-out RMSE {metrics['rmse']:.4f}; biases alone {metrics['rmse_of_biases']:.4f}, "
            f"the mean {metrics['rmse_of_mean']:.4f}"
        )
    if not version.active:
        lines.append("  It is not served, as an older version is pinned.")
    return "\n".join(lines)
