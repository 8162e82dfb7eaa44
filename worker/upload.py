"""The job that imports a posted file."""

from functools import partial
from typing import Any

from pydantic import TypeAdapter

from penchant import importing, limits
from penchant.files.options import Options
from penchant.files.table import Table
from penchant.store import imports, jobs, uploads
from worker.lease import Task

SHOWN_BAD_ROWS = 100


def run(task: Task) -> jobs.Job:
    if task.job.result is None:
        outcome = _import(task)
    else:  # An earlier attempt committed it.
        outcome = {}
        imports.finish(task.database, partial(task.report, "writing", 0.5))
    with task.database.writing() as transaction:
        # As it is stored now, since a scrub may have been over it.
        committed = jobs.get(transaction.connection, task.job.id).result or {}
        return jobs.succeed(transaction, task.job, result=committed | outcome)


def _import(task: Task) -> dict[str, Any]:
    task.report("reading", 0)
    given = task.job.options or {}
    with task.database.reading() as connection:
        content = uploads.read(connection, given["upload"], given["pieces"])
    options = TypeAdapter(Options).validate_python(given["reading"])
    table = Table(content, options, limits.UPLOAD_BYTES)
    del content
    plan = importing.plan(task.database, table)
    summary = plan.summary() | {"bad_rows": table.bad_rows(SHOWN_BAD_ROWS)}
    if given["dry_run"]:
        return summary | {"dry_run": True, "preview": plan.preview(), "refusal": plan.refusal()}
    return plan.run(
        partial(task.report, "writing"), partial(jobs.note, job=task.job, result=summary)
    )
