"""Posted files wait in the database, where any worker can reach them."""

from sqlalchemy import Connection, delete, func, insert, select

from penchant import times
from penchant.errors import Conflict
from penchant.store.database import Database
from penchant.store.tables import jobs, uploads

UNCLAIMED_FOR = 10 * times.MINUTE  # since its last piece; its API process must have died


def add(database: Database, upload_id: str, number: int, piece: bytes) -> None:
    row = {"upload_id": upload_id, "number": number, "staged_at": times.now(), "payload": piece}
    with database.locked(durable=False) as connection:  # Queuing the job makes it so.
        connection.execute(insert(uploads), row)


def read(connection: Connection, upload_id: str, count: int) -> bytes:
    query = select(uploads.c.payload).where(uploads.c.upload_id == upload_id)
    if len(pieces := connection.scalars(query.order_by(uploads.c.number)).all()) != count:
        raise Conflict(
            "The database lost part of the file, so nothing was imported; post it again."
        )
    return b"".join(pieces)


def remove(database: Database, upload_id: str) -> None:
    """A piece at a time, so that other writers get their turn."""
    is_own = uploads.c.upload_id == upload_id
    with database.reading() as connection:
        numbers = connection.scalars(select(uploads.c.number).where(is_own)).all()
    for number in numbers:
        with database.locked(durable=False) as connection:
            connection.execute(delete(uploads).where(is_own, uploads.c.number == number))
    database.empty_write_ahead_log()  # The file may have named an erased user.


def forsaken(connection: Connection) -> set[str]:
    """Those whose job has ended, or was never queued."""
    latest = select(uploads.c.upload_id, func.max(uploads.c.staged_at)).group_by(
        uploads.c.upload_id
    )
    if not (found := connection.execute(latest).all()):
        return set()
    owners = select(jobs.c.options, jobs.c.finished_at).where(jobs.c.options.is_not(None))
    ended = {options["upload"]: at for options, at in connection.execute(owners)}
    return {each for each, at in found if ended.get(each, at < times.now() - UNCLAIMED_FOR)}
