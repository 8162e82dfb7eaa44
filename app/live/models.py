"""Following the active model: it loads off the request path, and is swapped in whole."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from app.live.loading import load
from app.live.served import Served
from app.live.stand_in import StandIn
from penchant.errors import UnusableModel
from penchant.registry.registry import Registry
from penchant.settings import Settings
from penchant.store import versions
from penchant.store.changes import Update
from penchant.store.database import Database
from penchant.store.versions import Version

# Most models load within this time, so requests see a new one as soon as it is published.
SWAP_GRACE_SECONDS = 0.04
RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Models:
    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry
        self._settings = [Settings()]
        self._serving: Served | StandIn = StandIn(database, self._settings, 0)
        self._checksum = ""
        self.degraded: str | None = None
        self._loader: asyncio.Task[None] | None = None
        self._grace_ends, self._has_tried = 0.0, asyncio.Event()

    async def version(self) -> int | None:
        if (grace := self._grace_ends - time.monotonic()) > 0:
            await self.settle(grace)
        return self._version

    async def current(self, *, is_asked: bool = True) -> Served:
        await self.version()
        serving = self._serving
        if isinstance(serving, StandIn):
            return await (serving.current() if is_asked else serving.unasked())
        await serving.learn_of_items()
        return serving

    def apply(self, update: Update) -> None:
        serving, everything = self._serving, update.change.everything
        self._settings = update.controls.in_force if update.controls else self._settings
        is_withdrawn = update.controls is not None and not update.controls.versions
        if (isinstance(serving, StandIn) and everything) or (is_withdrawn and self._version):
            self._serving = StandIn(self._database, self._settings, update.counters.data_changes)
        else:
            serving.apply(update)
        if update.controls:
            self._follow(update.controls.versions)

    async def settle(self, seconds: float) -> None:
        """Give a model that is loading this long to arrive, or to fail."""
        if self._loader:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_tried.wait(), seconds)

    async def prune(self) -> None:
        read_kept = partial(versions.checksums, self._database)
        await asyncio.to_thread(self._registry.prune, read_kept, in_redis=False)

    def close(self) -> None:
        if self._loader:
            self._loader.cancel()
            self._loader = None
        self._has_tried.set()

    @property
    def _version(self) -> int | None:
        return None if isinstance(self._serving, StandIn) else self._serving.version

    def _follow(self, kept: list[Version]) -> None:
        self.close()
        active = versions.active_among(kept)
        loaded = self._version, self._checksum  # A scrub changes a version's checksum.
        if active is None or (active.version, active.manifest.sha256) == loaded:
            self.degraded = None
        else:
            self._grace_ends = time.monotonic() + SWAP_GRACE_SECONDS
            self._has_tried = asyncio.Event()
            self._loader = asyncio.create_task(self._keep_loading(active, kept))

    async def _keep_loading(self, active: Version, kept: list[Version]) -> None:
        while problem := await self._load(active):
            if problem != self.degraded:
                log.warning("%s", problem)
            self.degraded = problem
            for older in kept:
                if self._version is None and older.version < active.version:
                    await self._load(older)
            self._has_tried.set()
            await asyncio.sleep(RETRY_SECONDS)
        self.degraded = None
        self._has_tried.set()

    async def _load(self, version: Version) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            recommender = await load(self._registry, version)
        except UnusableModel as error:
            return str(error)
        self._serving = Served(
            self._database, self._settings, recommender, version.version, version.data_changes
        )
        self._checksum = version.manifest.sha256
        log.info("Serving model %d", version.version)
        return None
