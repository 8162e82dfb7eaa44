"""Workers' heartbeats."""

from sqlalchemy import Connection, delete, insert, select

from penchant import times
from penchant.store.tables import workers
from penchant.store.transaction import Transaction, shared_now

SILENT_AFTER = 20 * times.SECOND


def beat(transaction: Transaction, host: str, process: int) -> None:
    now = shared_now(transaction.connection)
    leave(transaction, host, process)
    transaction.execute(delete(workers).where(workers.c.seen_at < now - SILENT_AFTER))
    transaction.execute(insert(workers).values(host=host, process=process, seen_at=now))


def leave(transaction: Transaction, host: str, process: int) -> None:
    transaction.execute(delete(workers).where(workers.c.host == host, workers.c.process == process))


def live_hosts(connection: Connection) -> list[str]:
    """One entry for each live worker."""
    is_live = workers.c.seen_at >= shared_now(connection) - SILENT_AFTER
    return list(connection.scalars(select(workers.c.host).where(is_live)))
