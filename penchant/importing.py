"""Importing a file: read and check all of it, then hand it to the store in chunks."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from penchant import times
from penchant.attributes import Description
from penchant.errors import Conflict, InvalidInput
from penchant.files import descriptions, ratings
from penchant.files.options import Kind
from penchant.files.table import Table
from penchant.settings import Scale, Settings
from penchant.store import attribute_types, entities, ids, imports, settings, tables
from penchant.store.database import Database
from penchant.store.imports import Chunk, ChunkKind
from penchant.store.transaction import Transaction

# A chunk holds the write lock, so these set how long a live write may have to wait.
RATINGS_PER_EMBEDDED_CHUNK = 12_000
RATINGS_PER_SERVER_CHUNK = 3_000
DESCRIPTIONS_PER_CHUNK = 300
COST_OF_A_NEW_ID = 3  # in ratings
PREVIEW_ROWS = 5
SYNC_HIDES_AT_MOST = 0.2


class Import(ABC):
    """A file that has been read. Nothing is written before `run`."""

    def __init__(self, database: Database, table: Table) -> None:
        self.database, self.table, self.options = database, table, table.options
        self.is_committed = False

    def check(self) -> None:
        self.table.refuse_bad_rows()

    def run(self, report: Callable[[float], None]) -> None:
        self.check()
        import_id, chunk_count = imports.stage(self.database, self._chunks())
        try:
            with self.database.writing() as transaction:
                self._declare(transaction)
                imports.commit(transaction, import_id, chunk_count, len(self.table))
        except (Conflict, InvalidInput):
            imports.discard(self.database, import_id)
            raise
        self.is_committed = True
        applied = itertools.count(1)
        imports.finish(self.database, lambda: report(next(applied) / max(chunk_count, 1)))

    def summary(self) -> dict[str, Any]:
        layout = self.table.layout
        unused = sorted(set(range(layout.width)) - set(layout.columns.values()))
        return {
            "kind": self.options.kind,
            "format": self.table.grid.format,
            "first_line": layout.first_line,
            "columns": {name: layout.label(index) for name, index in layout.columns.items()},
            "ignored_columns": [layout.label(index) for index in unused],
            "rows": len(self.table),
            "bad": self.table.bad_count,
            "first_problem": self.table.first_problem if self.table.bad_count else None,
            **self._details(),
        }

    @abstractmethod
    def preview(self) -> list[dict[str, Any]]:
        """The first rows, as they would be stored."""

    @abstractmethod
    def _details(self) -> dict[str, Any]: ...

    @abstractmethod
    def _chunks(self) -> Iterator[Chunk]: ...

    @abstractmethod
    def _declare(self, transaction: Transaction) -> None:
        """Under the write lock, store what the rows rely on, and check that it still holds."""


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
        items, standing = self._rows.every.items, self._rows.standing
        with database.reading() as connection:
            deleted = ids.deleted_among(connection, items.distinct)
        is_deleted = np.array([item in deleted for item in items.distinct], np.bool_)
        self._standing = standing[~is_deleted[items.codes[standing]]]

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
            "zeros_skipped": self._rows.zeros_skipped,
            "users": int(np.count_nonzero(np.bincount(every.users.codes[standing]))),
            "items": int(np.count_nonzero(np.bincount(every.items.codes[standing]))),
            "scale": str(self._scale),
        }

    def _chunks(self) -> Iterator[Chunk]:
        size = RATINGS_PER_EMBEDDED_CHUNK if self.database.file else RATINGS_PER_SERVER_CHUNK
        every = self._rows.every
        distinct_ids = len(every.users.distinct) + len(every.items.distinct)
        size = int(size / (1 + COST_OF_A_NEW_ID * distinct_ids / max(len(every), 1))) or 1
        for start in range(0, len(self._standing), size):
            places = self._standing[start : start + size]
            yield imports.ratings_chunk(every.at(places), places)

    def _declare(self, transaction: Transaction) -> None:
        if self.options.scale:
            settings.change(transaction, Settings(scale=self._scale))
        elif settings.read(transaction.connection).scale != self._scale:
            raise Conflict("The scale was changed while the file was read; nothing was imported.")


class DescriptionsImport(Import):
    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(database, table)
        options = self.options
        self._owner = tables.items if options.kind is Kind.ITEMS else tables.users
        with database.reading() as connection:
            stored_types = attribute_types.read(connection, self._owner)
            self._visible = entities.visible_items(connection) if options.sync else []
        self._rows = descriptions.read(table, stored_types)
        # An item whose row is bad is still in the feed.
        in_file = set(table.ids("item")) if options.sync else set()
        self._absent = [item for item in self._visible if item not in in_file]

    def check(self) -> None:
        super().check()
        if self._absent and self.table.misshapen_count:
            raise InvalidInput(
                "--sync cannot tell which items are missing while rows cannot be split into their "
                "cells, so nothing was imported; run without --skip-bad to see the first."
            )
        if len(self._absent) > SYNC_HIDES_AT_MOST * len(self._visible) and not self.options.force:
            raise InvalidInput(
                f"--sync would hide {len(self._absent):,} of {len(self._visible):,} items, over a "
                "fifth, so nothing was imported; add --force if the file is really complete."
            )

    def preview(self) -> list[dict[str, Any]]:
        role = self.options.kind.removesuffix("s")
        return [
            {
                role: row.id,
                **row.attributes,
                **({} if row.hidden is None else {"hidden": row.hidden}),
            }
            for row in self._rows.between(0, PREVIEW_ROWS)
        ]

    def _details(self) -> dict[str, Any]:
        distinct = self._rows.ids.n_unique()
        details = {"accepted": distinct, "duplicates": len(self._rows) - distinct}
        hidden = {"hidden_by_sync": len(self._absent)} if self.options.sync else {}
        return {**details, **hidden, "types": self._rows.types}

    def _chunks(self) -> Iterator[Chunk]:
        kind = ChunkKind.SYNCED_ITEMS if self.options.sync else ChunkKind(self.options.kind)
        size = DESCRIPTIONS_PER_CHUNK
        for start in range(0, len(self._rows), size):
            yield imports.descriptions_chunk(kind, list(self._rows.between(start, start + size)))
        for start in range(0, len(self._absent), size):
            absent = [Description(item) for item in self._absent[start : start + size]]
            yield imports.descriptions_chunk(ChunkKind.ABSENT_ITEMS, absent)

    def _declare(self, transaction: Transaction) -> None:
        attribute_types.declare(transaction, self._owner, self._rows.types)


def plan(database: Database, table: Table) -> Import:
    is_ratings = table.options.kind is Kind.RATINGS
    return (RatingsImport if is_ratings else DescriptionsImport)(database, table)
