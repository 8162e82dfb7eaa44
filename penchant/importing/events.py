"""Importing events."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from penchant import times
from penchant.events import GUEST
from penchant.feedback import IdColumn
from penchant.files import events
from penchant.files.events import EventRows
from penchant.files.table import Table
from penchant.importing.base import PREVIEW_ROWS, Import
from penchant.store import admission, imports, settings
from penchant.store import events as stored_events
from penchant.store.database import Database
from penchant.store.imports import Chunk
from penchant.store.transaction import Transaction

COST_OF_AN_EVENT = 2  # in ratings
_IS_FIRST = pl.struct("user", "item", "type", "id").is_first_distinct()


def chunks_of(rows: EventRows, size: int) -> Iterator[Chunk]:
    for some in rows.frame.iter_slices(size):
        new = events.as_new(rows._replace(frame=some))
        yield imports.events_chunk(new, some["place"].to_numpy())


class EventsImport(Import):
    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(database, table)
        with database.reading() as connection:
            current = settings.read(connection)
        self._users, self._items, every = events.read(table, current)
        named = (
            IdColumn(self._users, every["user"].to_numpy()),
            IdColumn(self._items, every["item"].to_numpy()),
        )
        with database.reading() as connection:
            is_dropped = admission.would_drop(
                connection, *named, every["time"].to_numpy(), current.event_retention_days
            )
        live = every.filter(~is_dropped) if is_dropped.any() else every
        self._rows = live.filter(pl.col("id").is_null() | _IS_FIRST) if live["id"].count() else live
        self._dropped, self._duplicates = len(every) - len(live), len(live) - len(self._rows)

    def preview(self) -> list[dict[str, Any]]:
        first = self._rows.bottom_k(PREVIEW_ROWS, by="place").sort("place")
        moments = pl.Series(
            [times.to_iso_if_timed(each) for each in first["time"]], dtype=pl.String
        )
        users = pl.Series([self._users[code] for code in first["user"]])
        items = pl.Series([self._items[code] for code in first["item"]])
        shown = first.with_columns(user=users, item=items, time=moments).rename(
            {"time": "timestamp"}
        )
        shown = shown.drop("place", "occurrence")
        return shown.select(each.name for each in shown if each.count()).to_dicts()

    def _details(self) -> dict[str, Any]:
        rows, users = self._rows, self._rows["user"].unique()
        return {
            "accepted": len(rows),
            "duplicates": self._duplicates,
            "dropped": self._dropped,
            "users": len(users),
            "items": rows["item"].n_unique(),
            "guests": sum(self._users[code].startswith(GUEST) for code in users),
            "returns": int((rows["value"] < 0).sum()),
            "zeros": int((rows["value"] == 0).sum()),
            "event_types": dict(sorted(rows["type"].value_counts().iter_rows())),
        }

    def _outcome(self, first_arrival: int) -> dict[str, Any]:
        with self.database.reading() as connection:
            new = stored_events.count_arrived(connection, first_arrival, len(self.table))
        return {"accepted": new, "duplicates": self._duplicates + len(self._rows) - new}

    def _chunks(self) -> Iterator[Chunk]:
        new_ids = len(self._users) + len(self._items)
        size = self._chunk_size(new_ids, len(self._rows), COST_OF_AN_EVENT)
        if len(self._rows):
            yield from imports.names_chunks(self._users, self._items)
            yield from chunks_of(EventRows(self._users, self._items, self._rows), size)

    def _declare(self, transaction: Transaction) -> None:
        """Event types are never removed, so what was checked still holds."""
