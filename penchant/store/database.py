"""Connections and transactions, on SQLite and PostgreSQL alike.

Writers take turns on both. That rules out deadlocks, numbers everything in commit order, and lets
a write check what is stored and act on it with no race. Readers never wait.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import orjson
import sqlalchemy
from sqlalchemy import URL, event, exc
from sqlalchemy import Connection as Connection  # Callers name one by this type.

from penchant.errors import DiskFull, InvalidInput, Unavailable
from penchant.store.direct import Direct
from penchant.store.known_ids import KnownIds
from penchant.store.transaction import Transaction

LOCK_SECONDS = 60
# Refused before reaching the server; no rights; no schema; a read-only replica.
_SET_UP_WRONGLY = (None, "42501", "3F000", "25006")
_FULL = {"53100", "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"}
# Request-path reads are by key, so a plan that avoids scans stays good at any table size.
_PLAN_ONCE = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"
_WRITE_LOCK = 0x70656E6368616E74  # "penchant"


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self.is_embedded = self.file is not None
        self.engine = sqlalchemy.create_engine(
            self.url,
            connect_args=_EMBEDDED if self.file else _server_arguments(self.url),
            pool_pre_ping=not self.file,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        event.listen(self.engine, "connect", _tune_embedded if self.file else _tune_server)
        self._known_ids = KnownIds()
        # A database that went back in time, as after a failover, cut every connection on its way.
        event.listen(self.engine, "connect", lambda *_: self._known_ids.forget())
        self._driver: Any = self.engine.dialect.loaded_dbapi
        self._idle_cursors: deque[Any] = deque()

    def __str__(self) -> str:
        shown = self.url.set(drivername="postgresql", query={})
        return str(self.file) if self.file else shown.render_as_string(hide_password=True)

    def close(self) -> None:
        while self._idle_cursors:
            self._idle_cursors.pop().connection.close()
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent view of everything committed so far."""
        with self._failing_clearly(), self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def locked(self, *, durable: bool = True) -> Iterator[Connection]:
        """The only writer, in a transaction that is on disk once the block ends if `durable`."""
        with self._failing_clearly(), self.engine.begin() as connection:
            run = Direct(connection).fetch
            if self.file:
                run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                # SQLite's waiters only poll, so a busy importer could starve them. A waiter
                # therefore holds this turnstile, and the importer must pass it for its next turn.
                with self._turnstile():
                    run("BEGIN IMMEDIATE")
            else:
                run(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
                if not durable:
                    run("SET LOCAL synchronous_commit = off")
            yield connection

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Transaction]:
        with self.locked(durable=durable) as connection:
            transaction = Transaction(connection, self._known_ids)
            yield transaction
            transaction.record()

    def refresh_statistics(self) -> None:
        """After bulk writes PostgreSQL would go on planning for small tables for up to a minute."""
        if not self.file:
            with self._failing_clearly(), self.engine.begin() as connection:
                connection.exec_driver_sql("ANALYZE (SKIP_LOCKED) users, items, ratings, events")

    def fetch(self, query: str, parameters: Sequence[object] = ()) -> list[Any]:
        """One read straight through the driver, for the request path. Parameters are `?`."""
        query = query if self.file else query.replace("?", "%s")
        # An idle connection may have died with its server; only a new one proves that it is down.
        with suppress(IndexError, self._driver.OperationalError):
            return self._fetch_on(self._idle_cursors.pop(), query, parameters)
        with self._failing_clearly():
            pooled = self.engine.raw_connection()
            connection: Any = pooled.driver_connection
            pooled.detach()
            if not self.file:
                connection.autocommit = True
                connection.execute(_PLAN_ONCE)
            return self._fetch_on(connection.cursor(), query, parameters)

    def _fetch_on(self, cursor: Any, query: str, parameters: Sequence[object]) -> list[Any]:
        try:
            rows: list[Any] = cursor.execute(query, parameters).fetchall()
        except BaseException:
            cursor.connection.close()
            raise
        self._idle_cursors.append(cursor)
        return rows

    def empty_write_ahead_log(self) -> bool:
        """It holds earlier states of pages. False if a reader still needs them."""
        if not self.file:
            return True
        with self._failing_clearly(), closing(self._driver.connect(self.file, timeout=0.2)) as own:
            return not own.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def enable_write_ahead_log(self) -> None:
        # Two processes that switch at once would fail rather than wait.
        with self._failing_clearly(), self._turnstile(), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    @cached_property
    def _turn(self) -> filelock.BaseFileLock:
        return filelock.FileLock(f"{self.file}-turn")

    def _turnstile(self) -> AbstractContextManager[object]:
        return self._turn.acquire(LOCK_SECONDS, poll_interval=0.001)

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, self._driver.Error) as error:
            cause = getattr(error, "orig", error)
            if not (
                self._is_operators_to_fix(cause) or getattr(error, "connection_invalidated", False)
            ):
                raise
            reason = str(cause).partition("\n")[0]
            codes = {getattr(cause, name, "") for name in ("sqlstate", "sqlite_errorname")}
            kind = DiskFull if codes & _FULL else Unavailable
            raise kind(f"The database {self} cannot be used: {reason}.") from error
        except (exc.TimeoutError, filelock.Timeout) as error:
            raise Unavailable(f"The database {self} stayed busy for too long.") from error

    def _is_operators_to_fix(self, error: BaseException) -> bool:
        """An outage, a damaged file, a bad URL or missing rights; not a fault in our SQL."""
        driver = self._driver
        if isinstance(error, driver.OperationalError | driver.InterfaceError):
            return True
        if self.file:
            return type(error) is driver.DatabaseError
        return getattr(error, "sqlstate", "") in _SET_UP_WRONGLY


_EMBEDDED = {"isolation_level": None, "timeout": LOCK_SECONDS, "check_same_thread": False}


def _server_arguments(url: URL) -> dict[str, object]:
    defaults = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "client_encoding": "utf8"}
    defaults |= {"keepalives_idle": 5, "keepalives_interval": 2}  # for a host that vanishes
    return {name: value for name, value in defaults.items() if name not in url.query}


def _tune_embedded(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_size_limit = 67108864")
    connection.execute("PRAGMA secure_delete = ON")  # Erased rows must not linger in free pages.


def _tune_server(connection: Any, _record: object) -> None:
    connection.execute(f"SET lock_timeout = '{LOCK_SECONDS}s'")
    # A process frozen in the middle of a write must not hold every other writer for ever.
    connection.execute("SET idle_in_transaction_session_timeout = '30s'")
    # A plan kept from when a table was small would crawl while an import makes it large.
    connection.execute("SET plan_cache_mode = force_custom_plan")
    connection.commit()


def _parse(text: str) -> URL:
    try:
        url = sqlalchemy.make_url(text)
    except exc.ArgumentError, ValueError:
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InvalidInput(
        "PENCHANT_DATABASE_URL must be postgresql://user:password@host/name or sqlite:///file."
    )
