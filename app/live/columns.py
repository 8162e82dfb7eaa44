"""Items' attributes for filters. Each is read when a list first needs it, and kept while used."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import replace

from app.live.shared_run import SharedRun
from penchant.filters.table import AttributeTable
from penchant.store import attribute_types, entities, tables
from penchant.store.database import Database
from penchant.store.transaction import Change, Counters

PATIENCE_SECONDS = 60  # The first use of an attribute reads every item.
MOST_CHANGES = 50_000  # With more, reading all items is as quick.
KEPT_SECONDS = 6 * 3600  # after a column's last use


class Columns:
    def __init__(self, database: Database) -> None:
        self._database, self._table = database, AttributeTable()
        self._changed, self._wanted = Change(everything=True), set[str]()
        self._is_behind = True
        self._used_at: dict[str, float] = {}
        self._refresh = SharedRun(self._catch_up, PATIENCE_SECONDS)

    def apply(self, change: Change) -> None:
        self._changed.items |= change.items
        if change.everything or len(self._changed.items) > MOST_CHANGES:
            self._changed = Change(everything=True)
        self._is_behind |= bool(change.items or change.everything)

    async def with_attributes(self, names: Collection[str]) -> AttributeTable:
        self._used_at.update(dict.fromkeys(names, time.monotonic()))
        if not self._is_behind and not self._table.lacking(names):
            return self._table
        self._wanted.update(names)
        return await self._refresh()

    async def _catch_up(self) -> AttributeTable:
        change, wanted, self._changed, self._wanted = self._changed, self._wanted, Change(), set()
        try:
            self._table = await asyncio.to_thread(self._read, change, wanted)
        except BaseException:
            self.apply(change)
            raise
        self._is_behind = bool(self._changed.items or self._changed.everything)
        return self._table

    def _read(self, change: Change, wanted: set[str]) -> AttributeTable:
        with self._database.reading() as connection:
            types = attribute_types.read(connection, tables.items)
            table = replace(self._table, types=types, size=Counters.read(connection).item + 1)
            kept = {
                name: column
                for name, column in table.columns.items()
                if column.type is types.get(name)
                and not change.everything
                and self._used_at[name] > time.monotonic() - KEPT_SECONDS
            }
            table = replace(table, columns=kept)
            if kept:
                found = entities.attributes_by_id(connection, tables.items, change.items)
                table = table.with_columns(
                    kept, ((each, found.get(each, {})) for each in change.items)
                )
            if lacking := table.lacking(wanted):
                table = table.with_columns(
                    lacking, entities.each_described(connection, tables.items)
                )
        return table
