"""When a job is due without anyone asking."""

from penchant import times
from penchant.store.jobs import Job, State
from penchant.store.versions import Version

SCRUB_AGAIN_AFTER = 10 * times.MINUTE


def is_due(
    every_seconds: float,
    now: int,
    data_changes: int,
    newest: Version | None,
    last_job: Job | None,
    *,
    is_model_lost: bool = False,
) -> bool:
    if every_seconds == 0 or (last_job and last_job.finished_at is None):
        return False
    if last_job is None:
        return data_changes > 0
    learned = last_job.data_changes if last_job.state == State.SUCCEEDED else -1
    has_waited = now - (last_job.finished_at or 0) >= every_seconds * times.SECOND
    # Counted from the last attempt, so that a failed or cancelled job is not repeated at once.
    size = newest.ratings + newest.events if newest else 1
    has_doubled = data_changes - last_job.data_changes >= size
    if is_model_lost and last_job.model is not None:
        return True
    return data_changes != learned and (has_waited or has_doubled)


def is_scrub_due(now: int, last_scrub: Job | None) -> bool:
    """An erasure asks for one. Only a failed one has to be asked for again."""
    if last_scrub is None or last_scrub.state != State.FAILED:
        return False
    return now - (last_scrub.finished_at or 0) >= SCRUB_AGAIN_AFTER
