"""The job queue. A running job is held by a lease, which its worker keeps renewing."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from penchant import times
from penchant.errors import Conflict, NotFound, PenchantError, without_quotations
from penchant.store.tables import jobs
from penchant.store.transaction import Transaction, shared_now

LEASE = 10 * times.SECOND
MAX_ATTEMPTS = 3  # A job that kills its worker, by running out of memory say, must not loop.
KEPT_JOBS = 200  # of each kind
_WAITING = "waiting for a worker"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobKind(StrEnum):
    RETRAIN = "retrain"
    SCRUB = "scrub"
    IMPORT = "import"


# A lane runs one job at a time, oldest first. So a scrub follows any retrain that saw the user.
Lane = tuple[JobKind, ...]
MODELS: Lane = JobKind.RETRAIN, JobKind.SCRUB
FILES: Lane = (JobKind.IMPORT,)


class LeaseLost(PenchantError):
    """The job was cancelled, or another worker has taken it over."""


@dataclass(frozen=True)
class Job:
    """Once claimed, `id` and `started_at` together identify the lease."""

    id: int
    kind: str
    state: str
    stage: str
    progress: float
    attempts: int
    requested_at: int
    started_at: int | None
    finished_at: int | None
    lease_ends_at: int | None
    data_changes: int
    model: int | None
    error: str | None
    options: dict[str, Any] | None = None
    result: dict[str, Any] | None = None


def get(connection: Connection, job_id: int) -> Job:
    if found := _newest(connection, jobs.c.id == job_id):
        return found[0]
    raise NotFound(f"There is no job {job_id}.")


def recent(connection: Connection, limit: int = KEPT_JOBS) -> list[Job]:
    return _newest(connection, limit=limit)


def last(connection: Connection, kind: JobKind) -> Job | None:
    return next(iter(_newest(connection, jobs.c.kind == kind, limit=1)), None)


def unfinished(connection: Connection, lane: Lane = MODELS) -> list[Job]:
    """Oldest first. Only the oldest can be running."""
    return _newest(connection, jobs.c.finished_at.is_(None), jobs.c.kind.in_(lane))[::-1]


def request(transaction: Transaction, kind: JobKind = JobKind.RETRAIN) -> Job:
    """Queue a retrain or a scrub, unless one that is there already will do the same."""
    waiting = unfinished(transaction.connection)
    if kind == JobKind.SCRUB:
        same = [job for job in waiting[-1:] if job.state == State.QUEUED]
    else:
        changes = transaction.counters.data_changes
        same = [job for job in waiting if job.state == State.QUEUED or job.data_changes == changes]
    return next((job for job in same if job.kind == kind), None) or queue(transaction, kind)


def queue(transaction: Transaction, kind: JobKind, options: dict[str, Any] | None = None) -> Job:
    connection, counters = transaction.connection, transaction.counters
    counters.job += 1
    transaction.execute(
        insert(jobs).values(
            id=counters.job,
            kind=kind,
            state=State.QUEUED,
            stage=_WAITING,
            progress=0,
            attempts=0,
            requested_at=shared_now(connection),
            data_changes=counters.data_changes,
            options=options,
        )
    )
    kept = select(jobs.c.id).where(jobs.c.kind == kind).order_by(jobs.c.id.desc()).limit(KEPT_JOBS)
    is_old = jobs.c.id.not_in(kept.correlate(None)), jobs.c.finished_at.is_not(None)
    transaction.execute(delete(jobs).where(jobs.c.kind == kind, *is_old))
    return get(connection, counters.job)


def claimable(connection: Connection, lane: Lane = MODELS) -> Job | None:
    """The oldest unfinished job, unless a live lease holds it."""
    oldest = next(iter(unfinished(connection, lane)), None)
    if oldest is None or (oldest.lease_ends_at or 0) > shared_now(connection):
        return None
    return oldest


def claim(transaction: Transaction, lane: Lane = MODELS) -> Job | None:
    if (job := claimable(transaction.connection, lane)) is None:
        return None
    if job.attempts >= MAX_ATTEMPTS and not job.result:
        error = f"It was interrupted {job.attempts} times; its worker may be short of memory."
        _end(transaction, job, State.FAILED, error=error)
        return claim(transaction, lane)
    now = shared_now(transaction.connection)
    return _update(
        transaction,
        job,
        state=State.RUNNING,
        stage="starting",
        progress=0,
        attempts=job.attempts + 1,
        started_at=now,
        lease_ends_at=now + LEASE,
        data_changes=transaction.counters.data_changes,
    )


def renew(transaction: Transaction, job: Job, stage: str, progress: float) -> None:
    _check_lease(transaction, job)
    ends_at = shared_now(transaction.connection) + LEASE
    _update(transaction, job, stage=stage, progress=progress, lease_ends_at=ends_at)


def note(transaction: Transaction, job: Job, **values: Any) -> Job:
    """Whatever shares this transaction happens only if the job is still ours."""
    _check_lease(transaction, job)
    return _update(transaction, job, **values)


def succeed(transaction: Transaction, job: Job, **values: Any) -> Job:
    note(transaction, job, progress=1, **values)
    return _end(transaction, job, State.SUCCEEDED)


def fail(transaction: Transaction, job: Job, error: str) -> Job:
    _check_lease(transaction, job)
    if get(transaction.connection, job.id).result:  # Its lease will end, and it will be taken up.
        raise LeaseLost(f"Job {job.id} has committed its import, and will go on later. {error}")
    return _end(transaction, job, State.FAILED, error=error)


def release(transaction: Transaction, job: Job) -> Job:
    """Queue the job again, for a worker that is shutting down. It costs the job no attempt."""
    _check_lease(transaction, job)
    waiting = {"state": State.QUEUED, "stage": _WAITING, "progress": 0, "lease_ends_at": None}
    return _update(transaction, job, **waiting, attempts=job.attempts - 1)


def cancel(transaction: Transaction, job_id: int) -> Job:
    job = get(transaction.connection, job_id)
    if job.state in (State.SUCCEEDED, State.FAILED):
        raise Conflict(f"Job {job_id} has already {job.state}.")
    if job.kind == JobKind.SCRUB:
        raise Conflict(f"Job {job_id} completes a user's erasure, and cannot be cancelled.")
    if job.result and job.state != State.CANCELLED:
        raise Conflict(f"Job {job_id} has committed its import, which will now be applied.")
    return job if job.state == State.CANCELLED else _end(transaction, job, State.CANCELLED)


def forget_quoted_rows(transaction: Transaction) -> None:
    """Imports' previews and errors quote their files, and so may quote an erased user."""
    quoting = "preview", "first_problem", "bad_rows", "refusal"
    for job in _newest(transaction.connection, jobs.c.kind == JobKind.IMPORT):
        kept = {name: each for name, each in (job.result or {}).items() if name not in quoting}
        error = job.error and without_quotations(job.error)
        _update(transaction, job, result=kept or None, error=error)


def _check_lease(transaction: Transaction, job: Job) -> None:
    current = get(transaction.connection, job.id)
    if current.state == State.CANCELLED:
        raise LeaseLost(f"Job {job.id} was cancelled.")
    if current.state != State.RUNNING or current.started_at != job.started_at:
        raise LeaseLost(f"Job {job.id} was taken over by another worker.")


def _end(transaction: Transaction, job: Job, state: State, error: str | None = None) -> Job:
    now = shared_now(transaction.connection)
    ending = {"state": state, "stage": "ended", "finished_at": now, "lease_ends_at": None}
    return _update(transaction, job, **ending, error=error)


def _update(transaction: Transaction, job: Job, **values: Any) -> Job:
    statement = update(jobs).where(jobs.c.id == job.id).values(**values).returning(jobs)
    return Job(**transaction.execute(statement).mappings().one())


def _newest(
    connection: Connection, *conditions: ColumnElement[bool], limit: int = KEPT_JOBS
) -> list[Job]:
    query = select(jobs).where(*conditions).order_by(jobs.c.id.desc()).limit(limit)
    return [Job(**row) for row in connection.execute(query).mappings()]
