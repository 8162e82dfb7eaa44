"""The state of the watch for drift, which all workers share."""

from sqlalchemy import Connection, delete, insert, select

from penchant.evaluation.drift import Watch
from penchant.store.tables import drift
from penchant.store.versions import Version


def read(connection: Connection, active: Version | None) -> Watch | None:
    """It begins anew with each model that started cold.

    None if no errors were held out; or while a pin holds, since no retrain could end an alarm.
    """
    if active is None or active.pinned or "errors" not in active.metrics:
        return None
    row, metrics = connection.execute(select(drift)).first(), active.metrics
    stored, tuning = row and Watch(**row.watch), metrics["tuned_for"]["data_changes"]
    if row and stored and row.tuning == tuning:
        return stored
    return Watch(metrics["errors"], alarmed_at=stored.alarmed_at if stored else None)


def write(connection: Connection, active: Version, watch: Watch) -> None:
    tuning = active.metrics["tuned_for"]["data_changes"]
    connection.execute(delete(drift))
    connection.execute(insert(drift).values(tuning=tuning, watch=watch._asdict()))
