"""Served lists wait here, and are written to the database several times a second."""

import asyncio
import time

import numpy as np

from app import metrics
from penchant.arrays import Ints
from penchant.showings import Showing
from penchant.store import lists, shelves
from penchant.store.database import Database

FLUSH_SECONDS = 0.25
MOST_BYTES, _BYTES_PER_LIST = 32 * 2**20, 400
ROWS_PER_TURN = 2_000  # of the write lock
# A study costs a list a fifth more time, and those that are kept should span hours.
# So a busy process makes them of a sample.
STUDIES_PER_FLUSH, STUDIES_PER_SECOND, STUDIES_SAVED_UP = 50, 10, 20_000


def _size(showing: Showing) -> int:
    parts = showing.items, showing.study or b"", showing.choices or ""
    return _BYTES_PER_LIST + sum(map(len, parts))


class ListLog:
    def __init__(self, database: Database) -> None:
        self._database, self._turn = database, asyncio.Lock()
        self._waiting: list[tuple[str | None, Showing]] = []
        self._bytes = 0
        self._studies, self._allowance = 0, float(STUDIES_SAVED_UP)
        self._flushed_at = time.monotonic()

    def wants_study(self, *, has_explored: bool) -> bool:
        return self._studies < self._allowance and (
            has_explored or self._studies < STUDIES_PER_FLUSH
        )

    def add(self, user: str | None, showing: Showing) -> None:
        """If the database falls behind, lists are still served, and the log goes without."""
        if self._bytes >= MOST_BYTES:
            metrics.UNLOGGED_LISTS.inc()
            return
        self._waiting.append((user, showing))
        self._bytes += _size(showing)
        self._studies += showing.study is not None

    async def flush(self) -> None:
        """Write all that is waiting now. What fails goes on waiting."""
        async with self._turn:
            self._earn_studies()
            for _ in range(0, len(self._waiting), ROWS_PER_TURN):
                some = self._waiting[:ROWS_PER_TURN]
                await asyncio.to_thread(lists.append, self._database, some)
                del self._waiting[: len(some)]
                self._bytes -= sum(_size(each) for _, each in some)

    def latest_of(self, user: str, since: int, most: int) -> list[Ints]:
        """The items of this user's latest lists, written or not."""
        # These first: a list that is being written just now is then seen twice, and never missed.
        found = {each.id: each.items for own, each in self._waiting[:] if own == user}
        found |= shelves.latest_items(self._database, user, since, most)
        return [np.frombuffer(found[each], "<i4") for each in sorted(found)[-most:]]

    def _earn_studies(self) -> None:
        now = time.monotonic()
        earned = STUDIES_PER_SECOND * (now - self._flushed_at) - self._studies
        self._allowance = min(max(self._allowance + earned, 0), STUDIES_SAVED_UP)
        self._studies, self._flushed_at = 0, now
