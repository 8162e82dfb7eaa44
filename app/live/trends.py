"""Keeping the trends current, by reading again the users who have acted."""

import asyncio
import logging
import time

from app.live.served import Served
from penchant.errors import Unavailable
from penchant.ranking.interests import Meaning
from penchant.ranking.recommender import Recommender
from penchant.ranking.trends import Trends
from penchant.store import histories, suspects
from penchant.store.database import Database
from penchant.store.transaction import Change

USERS_PER_READ = 500
PATIENCE_SECONDS = 0.01
# After each refresh, a rest this many times as long, so that writes cannot crowd lists out.
REST, LONGEST_REST_SECONDS = 5, 0.2

log = logging.getLogger(__name__)


class LiveTrends:
    def __init__(self, database: Database) -> None:
        self._database, self._trends = database, Trends.none()
        self._meaning: Meaning | None = None
        self._changed = Change()
        self._refresher: asyncio.Task[None] | None = None
        self._rested_at = 0.0

    def apply(self, change: Change) -> None:
        self._changed.users |= change.users
        self._changed.everything |= change.everything

    @property
    def is_current(self) -> bool:
        return not (self._changed.users or self._changed.everything or self._refresher)

    async def current(self, served: Served, patience: float = PATIENCE_SECONDS) -> Trends:
        """Only the request that starts a refresh waits for it, and not for long."""
        if (meaning := served.meaning) is not self._meaning:
            self._changed.everything |= meaning != self._meaning
            self._meaning = meaning
        if not self.is_current and self._refresher is None and time.monotonic() >= self._rested_at:
            self._refresher = asyncio.create_task(self._refresh(meaning, served.recommender))
            await asyncio.wait([self._refresher], timeout=patience)
        return self._trends

    def close(self) -> None:
        if self._refresher:
            self._refresher.cancel()

    async def _refresh(self, meaning: Meaning, recommender: Recommender) -> None:
        (change, self._changed), started = (self._changed, Change()), time.monotonic()
        rest = LONGEST_REST_SECONDS
        try:
            self._trends = await asyncio.to_thread(self._read, change, meaning, recommender)
            rest = min(REST * (time.monotonic() - started), rest)
        except Exception as error:  # Older trends still make a valid list.
            self.apply(change)
            if not isinstance(error, Unavailable):
                log.exception("The trends could not be refreshed")
        self._refresher, self._rested_at = None, time.monotonic() + rest

    def _read(self, change: Change, meaning: Meaning, recommender: Recommender) -> Trends:
        trends, users, times = self._trends, list(change.users), None
        if change.everything:
            found, times = histories.latest_times(self._database)
            trends, users = Trends.none(), found.tolist()
        for first in range(0, len(users), USERS_PER_READ):
            if times is not None and times[first] < trends.horizon:
                break
            some = users[first : first + USERS_PER_READ]
            counted = suspects.not_left_out(self._database, some)
            activity = histories.read_recent(self._database, counted, trends.horizon)
            trends = trends.updated(some, meaning.interests(activity))
        recommender.prepare(trends)
        return trends
