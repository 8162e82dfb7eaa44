"""A write in progress, and the entry that it leaves in the change log."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import orjson
from sqlalchemy import Connection, Result, Table
from sqlalchemy.sql import Executable

from penchant import times
from penchant.store import tables
from penchant.store.direct import Direct
from penchant.store.known_ids import KnownIds

KEPT_CHANGES = 10_000
_TRIM_EVERY = 100

_NAMES = [f'"{column.name}"' for column in tables.counters.c]
READ_COUNTERS = f"SELECT {', '.join(_NAMES)} FROM counters"
_WRITE_COUNTERS = f"UPDATE counters SET ({', '.join(_NAMES)}) = ({', '.join('?' * len(_NAMES))})"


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
    erased_until: int  # the latest time that any tombstone covers; 0 if there never was one

    @classmethod
    def read(cls, connection: Connection) -> Self:
        return cls(*Direct(connection).fetch(READ_COUNTERS)[0])

    def take_arrivals(self, count: int) -> int:
        """The first of `count` new arrival numbers."""
        self.arrival += count
        return self.arrival - count + 1


@dataclass
class Change:
    """What API processes must read again, by internal id."""

    users: set[int] = field(default_factory=set)
    items: set[int] = field(default_factory=set)
    controls: bool = False  # keys, settings, scenarios, experiments or the active model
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
    def __init__(self, connection: Connection, known_ids: KnownIds) -> None:
        self.connection, self._known_ids = connection, known_ids
        self.counters = Counters.read(connection)
        self.change = Change()
        self._counters_before = replace(self.counters)

    def execute(self, statement: Executable, parameters: Any = None) -> Result[Any]:
        return self.connection.execute(statement, parameters)

    def known_ids(self, table: Table) -> tuple[dict[str, int], int]:
        """Those from earlier writes, and the last that is committed and so may join them."""
        before = self._counters_before
        if self.counters.id_epoch != before.id_epoch:
            return {}, 0
        last = before.item if table is tables.items else before.user
        return self._known_ids.of(table.name, before.id_epoch), last

    def record(self) -> None:
        direct = Direct(self.connection)
        if entry := self.change.to_json():
            self.counters.change += 1
            position, body = self.counters.change, orjson.dumps(entry).decode()
            direct.fetch("INSERT INTO changes (position, body) VALUES (?, ?)", [position, body])
            if position % _TRIM_EVERY == 0:
                direct.fetch("DELETE FROM changes WHERE position <= ?", [position - KEPT_CHANGES])
        if self.counters != self._counters_before:
            direct.fetch(_WRITE_COUNTERS, [*vars(self.counters).values()])


def shared_now(connection: Connection) -> int:
    """The time by one clock, so that leases hold between hosts whose own clocks differ."""
    if connection.dialect.name == "sqlite":
        return times.now()
    seconds = connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())")
    return int(seconds.scalar_one() * times.SECOND)
