"""A write in progress, and the entry that it leaves in the change log."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from sqlalchemy import Connection, Result, bindparam, delete, insert, select, update
from sqlalchemy.sql import Executable

from penchant import times
from penchant.store import tables

KEPT_CHANGES = 10_000
_TRIM_EVERY = 100

_READ_COUNTERS = select(tables.counters)
_WRITE_COUNTERS = update(tables.counters)
_APPEND_CHANGE = insert(tables.changes)
_TRIM_CHANGES = delete(tables.changes).where(tables.changes.c.position <= bindparam("last"))


@dataclass
class Counters:
    installation: str
    change: int
    user: int
    item: int
    arrival: int
    job: int
    version: int
    key: int
    data_changes: int  # to whatever a retrain reads: feedback, attributes and its settings
    id_epoch: int  # rises whenever an id is deleted or freed, and remembered ids go stale

    @classmethod
    def read(cls, connection: Connection) -> Self:
        return cls(*connection.execute(_READ_COUNTERS).one())

    def take_arrivals(self, count: int) -> int:
        """The first of `count` new arrival numbers."""
        self.arrival += count
        return self.arrival - count + 1


@dataclass
class Change:
    """What API processes must read again, by internal id."""

    users: set[int] = field(default_factory=set)
    items: set[int] = field(default_factory=set)
    controls: bool = False  # keys, settings, scenarios or the active model
    everything: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, set) else value
            for name, value in vars(self).items()
            if value
        }

    def absorb(self, entry: dict[str, Any]) -> None:
        self.users.update(entry.get("users", ()))
        self.items.update(entry.get("items", ()))
        self.controls |= entry.get("controls", False)
        self.everything |= entry.get("everything", False)


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.counters = Counters.read(connection)
        self.change = Change()
        self._counters_before = replace(self.counters)

    def execute(self, statement: Executable, parameters: Any = None) -> Result[Any]:
        return self.connection.execute(statement, parameters)

    def record(self) -> None:
        if entry := self.change.to_json():
            self.counters.change += 1
            self.execute(_APPEND_CHANGE, {"position": self.counters.change, "body": entry})
            if self.counters.change % _TRIM_EVERY == 0:
                self.execute(_TRIM_CHANGES, {"last": self.counters.change - KEPT_CHANGES})
        if self.counters != self._counters_before:
            self.execute(_WRITE_COUNTERS, vars(self.counters))


def shared_now(connection: Connection) -> int:
    """The time by one clock, so that leases hold between hosts whose own clocks differ."""
    if connection.dialect.name == "sqlite":
        return times.now()
    seconds = connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())")
    return int(seconds.scalar_one() * times.SECOND)
