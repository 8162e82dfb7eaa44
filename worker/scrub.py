"""The job that completes an erasure, in every kept model and in the database's own files."""

import time
from collections import defaultdict
from functools import cache, partial

import numpy as np

from penchant.described import Described
from penchant.errors import Conflict, UnusableModel
from penchant.models.encoding import FEWEST_USES, Encoding
from penchant.ranking.recommender import Recommender
from penchant.ranking.scrubbing import scrubbed
from penchant.registry import parts
from penchant.store import entities, events, imports, jobs, tables, versions
from penchant.store.database import Database
from worker.lease import Task

LOG_TRIES, LOG_SECONDS = 30, 2.0  # Each try at the write-ahead log holds writers up.


def run(task: Task) -> jobs.Job:
    database = task.database
    imports.finish(database, partial(task.report, "finishing an import", 0))
    problems = _scrub_models(task)
    task.registry.prune(partial(versions.checksums, database, task.job.id), in_redis=True)
    with database.writing() as transaction:
        jobs.forget_quoted_rows(transaction)
    if not _empty_log(task):
        problems.append(
            "Something keeps a read of the database open, so its log still has old rows."
        )
    if problems:
        raise Conflict(" ".join(problems))
    with database.writing() as transaction:
        return jobs.succeed(transaction, task.job)


def _empty_log(task: Task) -> bool:
    for _ in range(LOG_TRIES):
        if task.database.empty_write_ahead_log():
            return True
        task.report("waiting for a long read to end", 1)
        time.sleep(LOG_SECONDS)
    return False


def _scrub_models(task: Task) -> list[str]:
    """Returns what went wrong."""
    with task.database.reading() as connection:
        kept = versions.kept(connection)
        users = Described.of(entities.each_described(connection, tables.users) if kept else ())
    common = {
        name: Encoding.learn(column.values, np.bincount(column.codes))
        for name, column in users.columns.items()
    }
    contexts, problems = cache(partial(_common_contexts, task.database)), []
    for done, version in enumerate(kept):
        task.report(f"scrubbing model {version.version}", done / len(kept))
        try:
            arrays = task.registry.load(version.manifest)
        except UnusableModel as error:
            problems.append(f"Model {version.version} could not be scrubbed. {error}")
            continue
        recommender = parts.put_together("recommender", Recommender, arrays)
        clean = parts.take_apart("recommender", scrubbed(recommender, common, contexts))
        rebuilt = {name: each for name, each in clean.items() if each is not arrays[name]}
        if not all(np.array_equal(each, arrays[name]) for name, each in rebuilt.items()):
            manifest = task.registry.save(arrays | rebuilt)
            with task.database.writing() as transaction:
                jobs.note(transaction, task.job, progress=(done + 1) / len(kept))
                versions.rewrite(transaction, version.version, manifest)
    return problems


def _common_contexts(database: Database) -> set[str]:
    people: dict[str, set[int]] = defaultdict(set)
    with database.reading() as connection:
        for user, context in events.contexts(connection):
            for name in context:
                if len(people[name]) < FEWEST_USES:
                    people[name].add(user)
    return {name for name, own in people.items() if len(own) >= FEWEST_USES}
