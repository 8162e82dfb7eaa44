"""Importing users or items."""

from collections.abc import Iterator
from typing import Any

from penchant.attributes import Description
from penchant.errors import InvalidInput
from penchant.files import descriptions
from penchant.files.options import Kind
from penchant.files.table import Table
from penchant.importing.base import PREVIEW_ROWS, Import
from penchant.store import attribute_types, entities, imports, tables, tombstones
from penchant.store.database import Database
from penchant.store.imports import Chunk, ChunkKind
from penchant.store.transaction import Counters, Transaction

DESCRIPTIONS_PER_CHUNK = 300
SYNC_HIDES_AT_MOST = 0.2


class DescriptionsImport(Import):
    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(database, table)
        options = self.options
        self._owner = tables.items if options.kind is Kind.ITEMS else tables.users
        with database.reading() as connection:
            stored_types = attribute_types.read(connection, self._owner)
            self._visible = entities.visible_items(connection) if options.sync else []
        self._rows = descriptions.read(table, stored_types)
        with database.reading() as connection:
            may_be_erased = options.kind is Kind.USERS and Counters.read(connection).erased_until
            named = self._rows.ids.to_list() if may_be_erased else []
            self._erased = tombstones.not_back(connection, named)
        # An item whose row is bad is still in the feed.
        in_file = set(table.ids("item").distinct) if options.sync else set()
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
            if row.id not in self._erased
        ]

    def _details(self) -> dict[str, Any]:
        distinct = self._rows.ids.n_unique()
        details = {
            "accepted": distinct - len(self._erased),
            "duplicates": len(self._rows) - distinct,
        }
        details |= {"dropped": len(self._erased)} if self._erased else {}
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
