"""The job queue. A running job is held by a lease, which its worker keeps renewing."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from penchant import times
from penchant.errors import Conflict, NotFound, PenchantError
from penchant.store.tables import jobs
from penchant.store.transaction import Transaction, shared_now

LEASE = 10 * times.SECOND
MAX_ATTEMPTS = 3  # A job that kills its worker, by running out of memory say, must not loop.
KEPT_JOBS = 200
_WAITING = "waiting for a worker"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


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


def get(connection: Connection, job_id: int) -> Job:
    if found := _newest(connection, jobs.c.id == job_id):
        return found[0]
    raise NotFound(f"There is no job {job_id}.")


def recent(connection: Connection, limit: int = KEPT_JOBS) -> list[Job]:
    return _newest(connection, limit=limit)


def unfinished(connection: Connection) -> list[Job]:
    """Oldest first. Only the oldest can be running."""
    return _newest(connection, jobs.c.state.in_([State.QUEUED, State.RUNNING]))[::-1]


def request(transaction: Transaction) -> Job:
    """Queue a retrain, unless one that is waiting or running will already see today's data."""
    connection, counters = transaction.connection, transaction.counters
    for job in unfinished(connection):
        if job.state == State.QUEUED or job.data_changes == counters.data_changes:
            return job
    counters.job += 1
    transaction.execute(
        insert(jobs).values(
            id=counters.job,
            kind="retrain",
            state=State.QUEUED,
            stage=_WAITING,
            progress=0,
            attempts=0,
            requested_at=shared_now(connection),
            data_changes=counters.data_changes,
        )
    )
    transaction.execute(delete(jobs).where(jobs.c.id <= counters.job - KEPT_JOBS))
    return get(connection, counters.job)


def claimable(connection: Connection) -> Job | None:
    """The oldest unfinished job, unless a live lease holds it: only one runs at a time."""
    oldest = next(iter(unfinished(connection)), None)
    if oldest is None or (oldest.lease_ends_at or 0) > shared_now(connection):
        return None
    return oldest


def claim(transaction: Transaction) -> Job | None:
    if (job := claimable(transaction.connection)) is None:
        return None
    if job.attempts >= MAX_ATTEMPTS:
        error = f"It was interrupted {job.attempts} times; its worker may be short of memory."
        _end(transaction, job, State.FAILED, error=error)
        return claim(transaction)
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


def succeed(transaction: Transaction, job: Job, model: int | None, data_changes: int) -> Job:
    _check_lease(transaction, job)
    _update(transaction, job, progress=1, model=model, data_changes=data_changes)
    return _end(transaction, job, State.SUCCEEDED)


def fail(transaction: Transaction, job: Job, error: str) -> Job:
    _check_lease(transaction, job)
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
    return job if job.state == State.CANCELLED else _end(transaction, job, State.CANCELLED)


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


def _newest(connection: Connection, *conditions: ColumnElement[bool], limit: int = 10) -> list[Job]:
    query = select(jobs).where(*conditions).order_by(jobs.c.id.desc()).limit(limit)
    return [Job(**row) for row in connection.execute(query).mappings()]
