"""Which recommender this process serves: the active model, or a stand-in while it has none."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import NamedTuple

from app.live.shared_run import SharedRun
from app.live.tastes import Tastes
from penchant.errors import Unavailable, UnusableModel
from penchant.ranking.recommender import Recommender
from penchant.registry.registry import Registry
from penchant.store import ratings, settings
from penchant.store.changes import Update
from penchant.store.database import Database
from penchant.store.transaction import Counters
from penchant.store.versions import Version

# Most models load within this time, so requests see a new one as soon as it is published.
SWAP_GRACE_SECONDS = 0.04
RETRY_SECONDS = 0.5
RECOUNT_WAIT_SECONDS = 3.0
# The stand-in is recounted after any change while that is cheap, and after 5% beyond.
CHEAP_RECOUNT = 20_000
RECOUNT_SHARE = 0.05

log = logging.getLogger(__name__)


class Served(NamedTuple):
    version: int | None
    recommender: Recommender
    tastes: Tastes


class Models:
    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry
        self._serve(None, Recommender.blank())
        self.degraded: str | None = None
        self._kept: list[Version] = []
        self._loader: asyncio.Task[None] | None = None
        self._grace_ends = 0.0
        self._rating_changes = 0
        self._recount_at = 0
        self._recount = SharedRun(self._recount_stand_in, RECOUNT_WAIT_SECONDS)

    async def version(self) -> int | None:
        if (grace := self._grace_ends - time.monotonic()) > 0:
            await self.settle(grace)
        return self._served.version

    async def current(self) -> Served:
        if await self.version() is None and self._is_stand_in_stale():
            with suppress(Unavailable):  # An older count still makes a good list.
                await self._recount()
        return self._served

    def apply(self, update: Update) -> None:
        self._rating_changes = update.counters.rating_changes
        if update.change.everything:
            self._serve(self._served.version, self._served.recommender)
        else:
            self._served.tastes.forget(update.change.users)
        if update.controls:
            self._kept = update.controls.versions
            self._follow_active()

    async def settle(self, seconds: float) -> None:
        """Give a model that is loading this long to arrive."""
        if self._loader:
            await asyncio.wait([self._loader], timeout=seconds)

    def close(self) -> None:
        if self._loader:
            self._loader.cancel()
            self._loader = None

    def _serve(self, version: int | None, recommender: Recommender) -> None:
        self._served = Served(version, recommender, Tastes(self._database, recommender))

    def _follow_active(self) -> None:
        self.close()
        active = next((each for each in self._kept if each.active), None)
        if active is None:
            self._serve(None, Recommender.blank())
            self._recount_at, self.degraded = 0, None
        elif active.version == self._served.version:
            self.degraded = None
        else:
            self._grace_ends = time.monotonic() + SWAP_GRACE_SECONDS
            self._loader = asyncio.create_task(self._keep_loading(active))

    async def _keep_loading(self, active: Version) -> None:
        while problem := await self._load(active):
            if problem != self.degraded:
                log.warning("%s", problem)
            self.degraded = problem
            for older in self._kept:
                if self._served.version is None and older.version < active.version:
                    await self._load(older)
            await asyncio.sleep(RETRY_SECONDS)
        self.degraded = None
        await asyncio.to_thread(self._registry.prune_files, [each.manifest for each in self._kept])

    async def _load(self, version: Version) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            arrays = await asyncio.to_thread(self._registry.load, version.manifest)
        except (UnusableModel, OSError) as error:
            return f"Model {version.version} cannot be served. {error}"
        self._serve(version.version, Recommender.from_arrays(arrays))
        log.info("Serving model %d", version.version)
        return None

    def _is_stand_in_stale(self) -> bool:
        return self._served.version is None and self._rating_changes >= self._recount_at

    async def _recount_stand_in(self) -> None:
        if self._is_stand_in_stale():
            counted = self._served
            stand_in, recount_at = await asyncio.to_thread(self._count)
            if self._served is counted:
                self._serve(None, stand_in)
                self._recount_at = recount_at

    def _count(self) -> tuple[Recommender, int]:
        with self._database.reading() as connection:
            rating_changes = Counters.read(connection).rating_changes
            tallies, scale = ratings.tallies(connection), settings.read(connection).scale
        total = int(tallies.repeats.sum())
        stand_in = Recommender.from_tallies(tallies) if total else Recommender.blank(sum(scale) / 2)
        return stand_in, rating_changes + (
            int(RECOUNT_SHARE * total) if total > CHEAP_RECOUNT else 1
        )
