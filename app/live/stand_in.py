"""What serves while there is no model: popularity and biases, counted from the database."""

import asyncio
from contextlib import suppress

from app.live.shared_run import SharedRun
from app.live.tastes import Served
from penchant.errors import Unavailable
from penchant.ranking.recommender import Recommender
from penchant.store import ratings, settings
from penchant.store.changes import Update
from penchant.store.database import Database
from penchant.store.transaction import Counters

CHEAP_COUNT = 20_000  # ratings
RECOUNT_SHARE = 0.05
WAIT_SECONDS = 3.0


class StandIn:
    """A request waits for a recount if that is cheap, or the last count is far off by now."""

    def __init__(self, database: Database, data_changes: int) -> None:
        self._database = database
        self._served = Served.of(database, None, Recommender.blank())
        self._data_changes, self._counted_at, self._counted = data_changes, -1, 0
        self._recount = SharedRun(self._recount_if_behind, WAIT_SECONDS)
        self._in_background: asyncio.Task[None] | None = None

    def apply(self, update: Update) -> None:
        self._data_changes = update.counters.data_changes
        self._served.tastes.forget(update.change.users)
        if (
            update.controls and not self._counted
        ):  # With no ratings, the scale's middle is predicted.
            self._counted_at = -1

    async def current(self) -> Served:
        behind = self._data_changes - self._counted_at
        if behind > 0 and (self._counted <= CHEAP_COUNT or behind >= self._counted):
            await self._wait_for_recount()
        elif behind > RECOUNT_SHARE * self._counted and (
            self._in_background is None or self._in_background.done()
        ):
            self._in_background = asyncio.create_task(self._wait_for_recount())
        return self._served

    async def _wait_for_recount(self) -> None:
        with suppress(Unavailable):  # An older count still makes a valid list.
            await self._recount()

    async def _recount_if_behind(self) -> None:
        if self._data_changes > self._counted_at:
            recommender, self._counted_at, self._counted = await asyncio.to_thread(self._count)
            self._served = Served.of(self._database, None, recommender)

    def _count(self) -> tuple[Recommender, int, int]:
        with self._database.reading() as connection:
            data_changes = Counters.read(connection).data_changes
            tallies, scale = ratings.tallies(connection), settings.read(connection).scale
        total = int(tallies.repeats.sum())
        counted = Recommender.from_tallies(tallies) if total else Recommender.blank(sum(scale) / 2)
        return counted, data_changes, total
