"""Importing ratings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from penchant import times
from penchant.errors import Conflict, InvalidInput
from penchant.files import events, ratings
from penchant.files.options import Zero
from penchant.files.table import Table
from penchant.importing.base import PREVIEW_ROWS, Import
from penchant.importing.events import COST_OF_AN_EVENT, chunks_of
from penchant.settings import Scale, Settings
from penchant.store import admission, imports, settings
from penchant.store.database import Database
from penchant.store.imports import Chunk
from penchant.store.transaction import Transaction


class RatingsImport(Import):
    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(database, table)
        options = self.options
        with database.reading() as connection:
            stored = settings.read(connection)
        try:
            self._scale = Scale.parse(options.scale) if options.scale else stored.scale
        except ValueError as error:
            raise InvalidInput(f"--scale: {error}.") from None
        is_set = bool(options.scale) or "scale" in stored.model_fields_set
        self._rows = ratings.read(table, self._scale, is_scale_set=is_set)
        every, standing = self._rows.every, self._rows.standing
        with database.reading() as connection:
            is_dropped = admission.would_drop(connection, every.users, every.items, every.times)
        self._standing = standing[~is_dropped[standing]] if is_dropped.any() else standing

    def preview(self) -> list[dict[str, Any]]:
        first = self._rows.every.at(np.sort(self._standing)[:PREVIEW_ROWS])
        moments = map(times.to_iso_if_timed, first.times.tolist())
        columns = (
            first.users.spelled_out(),
            first.items.spelled_out(),
            first.values.tolist(),
            moments,
        )
        names = "user", "item", "rating", "timestamp"
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _details(self) -> dict[str, Any]:
        every, standing = self._rows.every, self._standing
        return {
            "accepted": len(standing),
            "duplicates": self._rows.duplicates,
            "dropped": len(self._rows.standing) - len(standing),
            "zeros_skipped": len(self._rows.zeros) * (self.options.zero is Zero.SKIP),
            "zeros_seen": len(self._rows.zeros) * (self.options.zero is Zero.SEEN),
            "users": int(np.count_nonzero(np.bincount(every.users.codes[standing]))),
            "items": int(np.count_nonzero(np.bincount(every.items.codes[standing]))),
            "scale": str(self._scale),
        }

    def _chunks(self) -> Iterator[Chunk]:
        every, has_views = (
            self._rows.every,
            self.options.zero is Zero.SEEN and len(self._rows.zeros),
        )
        users, items = every.users.distinct, every.items.distinct
        size = self._chunk_size(len(users) + len(items), len(every))
        if len(self._standing) or has_views:
            yield from imports.names_chunks(users, items)
        yield from imports.ratings_chunks(every, self._standing, size)
        if has_views:
            views = events.EventRows(users, items, self._views())
            yield from chunks_of(views, max(size // COST_OF_AN_EVENT, 1))

    def _views(self) -> pl.DataFrame:
        seen = self._rows.every.at(self._rows.zeros)
        coded = {"user": seen.users.codes, "item": seen.items.codes}
        frame = pl.DataFrame({"place": self._rows.zeros, **coded, "time": seen.times})
        viewed = pl.lit("view", pl.Enum(["view"]))
        return events.numbered(frame.with_columns(type=viewed, value=pl.lit(1.0)))

    def _declare(self, transaction: Transaction) -> None:
        if self.options.scale:
            settings.change(transaction, Settings(scale=self._scale))
        elif settings.read(transaction.connection).scale != self._scale:
            raise Conflict("The scale was changed while the file was read; nothing was imported.")
