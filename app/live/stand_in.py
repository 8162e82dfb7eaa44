"""What serves while there is no model: popularity, biases and trends."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.live.served import Served
from app.live.shared_run import SharedRun
from penchant.errors import Unavailable
from penchant.ranking.facts import Facts
from penchant.ranking.interests import Meaning
from penchant.ranking.lesson import Census
from penchant.ranking.predictor import Predictor
from penchant.ranking.recommender import Recommender
from penchant.ranking.signals.popularity import Popularity
from penchant.ranking.signals.trends import Trending
from penchant.settings import Settings
from penchant.store import events, ratings, settings
from penchant.store.changes import Update
from penchant.store.database import Database
from penchant.store.transaction import Counters

CHEAP_COUNT = 20_000  # ratings and events
RECOUNT_SHARE = 0.05
WAIT_SECONDS, QUIET_SECONDS = 3.0, 1.0


class StandIn:
    """A request waits for a recount if that is cheap, or the last count is far off by now."""

    def __init__(self, database: Database, settings: list[Settings], data_changes: int) -> None:
        self._database, self._settings = database, settings
        self._served = Served(
            database, settings, Recommender.with_usual_weights(Predictor.blank(), {})
        )
        self._data_changes, self._counted_at, self._counted = data_changes, -1, 0
        self._changed_at = 0.0
        self._recount = SharedRun(self._recount_if_behind, WAIT_SECONDS)
        self._in_background: asyncio.Task[None] | None = None

    def apply(self, update: Update) -> None:
        self._data_changes, self._changed_at = update.counters.data_changes, time.monotonic()
        self._served.apply(update)
        if update.controls:
            self._settings = update.controls.in_force
            if self._counted <= CHEAP_COUNT:  # Counts depend on the settings.
                self._counted_at = -1

    async def unasked(self) -> Served:
        """While rows pour in, counts that nobody waits for would only slow them."""
        is_pouring = time.monotonic() < self._changed_at + QUIET_SECONDS and self._counted_at >= 0
        return self._served if is_pouring else await self.current()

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
            self._served, self._counted_at, self._counted = await asyncio.to_thread(self._count)
            self._served.follow(self._settings)  # They may have changed during the count.

    def _count(self) -> tuple[Served, int, int]:
        with self._database.reading() as connection:
            data_changes, current = (
                Counters.read(connection).data_changes,
                settings.read(connection),
            )
            tallies, (items, types, repeats) = (
                ratings.tallies(connection),
                events.tallies(connection),
            )
        is_rated, middle = len(tallies.items) > 0, sum(current.scale) / 2
        predictor = Predictor.from_tallies(tallies) if is_rated else Predictor.blank(middle)
        opinions = Meaning.of(current, predictor.levels.values).of_ratings(tallies.values)
        strengths = np.append(opinions, [current.event_weights.get(each, 0) for each in types])
        items, repeats = np.append(tallies.items, items), np.append(tallies.repeats, repeats)
        census = Census.of(items, strengths, repeats)
        signals = {
            "popularity": Popularity.of(census),
            "trends": Trending(np.ones(1, np.bool_)),
        }
        facts = Facts.of_counts(census.likings)
        recommender = replace(Recommender.with_usual_weights(predictor, signals), facts=facts)
        return Served(self._database, [current], recommender), data_changes, int(repeats.sum())
