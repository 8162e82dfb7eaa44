"""Workers' heartbeats."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from penchant import times
from penchant.store.tables import workers
from penchant.store.transaction import Transaction, shared_now

SILENT_AFTER = 20 * times.SECOND


def beat(transaction: Transaction, host: str, process: int, model: int | None) -> None:
    now = shared_now(transaction.connection)
    leave(transaction, host, process)
    transaction.execute(delete(workers).where(workers.c.seen_at < now - SILENT_AFTER))
    transaction.execute(
        insert(workers).values(host=host, process=process, seen_at=now, model=model)
    )


def leave(transaction: Transaction, host: str, process: int) -> None:
    transaction.execute(delete(workers).where(workers.c.host == host, workers.c.process == process))


class LiveWorker(NamedTuple):
    host: str
    model: int | None


def live(connection: Connection) -> list[LiveWorker]:
    is_live = workers.c.seen_at >= shared_now(connection) - SILENT_AFTER
    found = connection.execute(select(*workers.c[LiveWorker._fields]).where(is_live))
    return [LiveWorker(*row) for row in found]
