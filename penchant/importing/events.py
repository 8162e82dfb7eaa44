"""Importing events."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from penchant import times
from penchant.events import GUEST
from penchant.files import events
from penchant.files.ratings import coded
from penchant.files.table import Table
from penchant.importing.base import PREVIEW_ROWS, Import
from penchant.store import admission, imports, settings
from penchant.store import events as stored_events
from penchant.store.database import Database
from penchant.store.imports import Chunk
from penchant.store.transaction import Transaction

COST_OF_AN_EVENT = 2  # in ratings
_IS_FIRST = pl.struct("user", "item", "type", "id").is_first_distinct()


def chunks_of(frame: pl.DataFrame, size: int) -> Iterator[Chunk]:
    for some in frame.iter_slices(size):
        yield imports.events_chunk(events.as_new(some), some["place"].to_numpy())


class EventsImport(Import):
    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(database, table)
        with database.reading() as connection:
            current = settings.read(connection)
        every = events.read(table, current)
        named = coded(every["user"]), coded(every["item"])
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
        shown = first.with_columns(time=moments).rename({"time": "timestamp"})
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
            "guests": int(users.str.starts_with(GUEST).sum()),
            "returns": int((rows["value"] < 0).sum()),
            "zeros": int((rows["value"] == 0).sum()),
            "event_types": dict(sorted(rows["type"].value_counts().iter_rows())),
        }

    def _outcome(self, first_arrival: int) -> dict[str, Any]:
        with self.database.reading() as connection:
            new = stored_events.count_arrived(connection, first_arrival, len(self.table))
        return {"accepted": new, "duplicates": self._duplicates + len(self._rows) - new}

    def _chunks(self) -> Iterator[Chunk]:
        new_ids = self._rows["user"].n_unique() + self._rows["item"].n_unique()
        return chunks_of(self._rows, self._chunk_size(new_ids, len(self._rows), COST_OF_AN_EVENT))

    def _declare(self, transaction: Transaction) -> None:
        """Event types are never removed, so what was checked still holds."""
