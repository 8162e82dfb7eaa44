"""What importing any kind of file has in common."""

import itertools
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from penchant.errors import InvalidInput, PenchantError, Unavailable
from penchant.files.table import Table
from penchant.store import imports
from penchant.store.database import Database
from penchant.store.imports import Chunk
from penchant.store.transaction import Transaction

# A chunk holds the write lock, so these set how long a live write may have to wait.
RATINGS_PER_EMBEDDED_CHUNK = 12_000
RATINGS_PER_SERVER_CHUNK = 9_000
COST_OF_A_NEW_ID = 3  # in ratings
PREVIEW_ROWS = 5


class Import(ABC):
    """A file that has been read. Nothing is written before `run`."""

    def __init__(self, database: Database, table: Table) -> None:
        self.database, self.table, self.options = database, table, table.options
        self.is_committed = False

    def check(self) -> None:
        self.table.refuse_bad_rows()

    def refusal(self) -> str | None:
        """Why `run` would import nothing, if so."""
        try:
            self.check()
        except InvalidInput as error:
            return str(error)
        return None

    def run(
        self,
        report: Callable[[float], None],
        on_commit: Callable[[Transaction], object] = lambda transaction: None,
    ) -> dict[str, Any]:
        """Returns what in the summary only writing could tell."""
        self.check()
        import_id = secrets.token_hex(8)
        try:
            chunk_count = imports.stage(self.database, import_id, self._chunks())
            with self.database.writing() as transaction:
                self._declare(transaction)
                first_arrival = imports.commit(transaction, import_id, chunk_count, len(self.table))
                on_commit(transaction)
        except PenchantError:
            with suppress(Unavailable):
                imports.discard(self.database, import_id)
            raise
        self.is_committed = True
        applied = itertools.count(1)
        imports.finish(self.database, lambda: report(next(applied) / max(chunk_count, 1)))
        return self._outcome(first_arrival)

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

    def _chunk_size(self, new_ids: int, rows: int, cost: float = 1) -> int:
        """`cost` is that of a row, in ratings."""
        size = RATINGS_PER_EMBEDDED_CHUNK if self.database.file else RATINGS_PER_SERVER_CHUNK
        return int(size / (cost + COST_OF_A_NEW_ID * new_ids / max(rows, 1))) or 1

    def _outcome(self, first_arrival: int) -> dict[str, Any]:
        return {}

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
