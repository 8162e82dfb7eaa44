"""One API process's view of the service, kept current by following the change log."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from typing import Any, Self

from app import metrics
from app.live.access import Access, Caller, unauthorized
from app.live.arms import Arms
from app.live.catalogue import Catalogue
from app.live.columns import Columns
from app.live.list_log import FLUSH_SECONDS, ListLog
from app.live.models import Models
from app.live.resemblance import UntrainedResemblance
from app.live.shared_run import SharedRun
from app.live.summary import Summary
from app.live.trends import LiveTrends
from app.live.writer import Writer
from penchant.arrays import Flags
from penchant.config import Config
from penchant.errors import Unavailable
from penchant.filters.columns import warm_filters
from penchant.filters.syntax import parse_filter
from penchant.ranking.warming import warm_kernels
from penchant.registry.registry import Registry
from penchant.settings import Settings
from penchant.store import changes, imports, schema
from penchant.store.database import Database

FOLLOW_SECONDS = 0.2
TIDY_SECONDS = 2.0
LAST_FLUSH_SECONDS = 3.0
FIRST_MODEL_SECONDS = 60.0  # A large one is downloaded, checked and paged in.
QUICK_KEYS = 100  # An embedded database reads so many sooner than a thread could be woken.


log = logging.getLogger(__name__)


class Service:
    def __init__(self, config: Config, database: Database, registry: Registry) -> None:
        self.config, self.database, self.registry = config, database, registry
        self.write = Writer(database)
        self.models = Models(database, registry)
        self.arms = Arms(database, registry)
        self.trends = LiveTrends(database)
        self.list_log = ListLog(database)
        # Computations queue by their length, so that none takes the threads of quicker ones.
        self._slow_lane = ThreadPoolExecutor(2, thread_name_prefix="slow")
        self._side_lane = ThreadPoolExecutor(2, thread_name_prefix="side")
        self.catalogue = Catalogue()
        self.columns = Columns(database)
        self.resemblance = UntrainedResemblance(database)
        self.summary = Summary(database)
        self.access = Access(config, database)
        self.settings = Settings()
        self.scenarios: dict[str, dict[str, Any]] = {}
        self._position, self._is_caught_up = changes.NOWHERE, False
        self._stopping = threading.Event()
        self._refresh = SharedRun(self._read_changes)

    @classmethod
    @asynccontextmanager
    async def opened(cls, config: Config, patience: float) -> AsyncIterator[Self]:
        """As things stand now. It waits this long for the model, and again for the trends."""
        with ExitStack() as stack:
            database = stack.enter_context(closing(schema.connect(config)))
            schema.prepare(database)
            registry = stack.enter_context(closing(Registry(config, schema.installation(database))))
            service = cls(config, database, registry)
            stack.callback(service.write.close)
            stack.callback(service._slow_lane.shutdown)
            stack.callback(service._side_lane.shutdown)
            stack.callback(service.models.close)
            stack.callback(service.trends.close)
            await service._read_changes()
            await service.models.settle(patience)
            await service._keep_up(patience)
            yield service

    @classmethod
    @asynccontextmanager
    async def running(cls, config: Config) -> AsyncIterator[Self]:
        """It keeps up while idle too, so that new models load before anyone asks."""
        warm_kernels()
        warm_filters()
        async with cls.opened(config, FIRST_MODEL_SECONDS) as service:
            await service.arms.load_models()
            chores = [
                (service.list_log.flush, FLUSH_SECONDS),
                (service.arms.load_models, FOLLOW_SECONDS),
                (service._keep_up, FOLLOW_SECONDS),
                (service._adopt_imports, TIDY_SECONDS),
                (service.models.prune, TIDY_SECONDS),
            ]
            with ExitStack() as stack:
                stack.callback(service._stopping.set)
                for chore, seconds in chores:
                    stack.callback(asyncio.create_task(_repeat(chore, seconds)).cancel)
                yield service
                with suppress(Unavailable, TimeoutError):
                    await asyncio.wait_for(service.list_log.flush(), LAST_FLUSH_SECONDS)

    async def catch_up(self) -> None:
        """Learn of every write that was acknowledged, by any process, before this call."""
        if self._is_caught_up:
            return
        # An embedded database answers in microseconds, sooner than a thread could be woken.
        if self.database.file and not self._refresh.is_running:
            with suppress(changes.TooMuch):
                self._apply(changes.read_users_update(self.database, self._position))
                # All that is queued ahead of this callback had arrived before the read began.
                self._is_caught_up = True
                asyncio.get_running_loop().call_soon(setattr, self, "_is_caught_up", False)
                return
        await self._refresh()

    async def caller(self, authorization: str, *, in_outage: bool = False) -> Caller:
        """Whom an Authorization header stands for just now."""
        scheme, _, credential = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise unauthorized("The key is missing; send the header `Authorization: Bearer KEY`.")
        try:
            await self.catch_up()
        except Unavailable:
            if not in_outage:
                raise
        return await self.access.caller(credential.strip())

    async def look_up[Result](
        self, read: Callable[[Database, Collection[Any]], Result], keys: Collection[Any]
    ) -> Result:
        if len(keys) <= (QUICK_KEYS if self.database.file else 0):
            return read(self.database, keys)
        return await asyncio.to_thread(read, self.database, keys)

    async def aside[*Arguments, Result](
        self, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """For work of some milliseconds."""
        return await asyncio.get_running_loop().run_in_executor(self._side_lane, work, *arguments)

    async def slowly[*Arguments, Result](
        self, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """For work of some seconds."""
        return await asyncio.get_running_loop().run_in_executor(self._slow_lane, work, *arguments)

    async def publish_gauges(self) -> None:
        metrics.MODEL_VERSION.set(await self.models.version() or 0)
        metrics.DEGRADED.set(self.degraded is not None)

    @property
    def degraded(self) -> str | None:
        """Why a model that should be served is not."""
        return self.models.degraded or self.arms.trouble

    @property
    def listable(self) -> Flags:
        return self.catalogue.listable(catalogue_only=self.settings.catalogue_only)

    async def _keep_up(self, patience: float = 0) -> None:
        try:
            await self.catch_up()
        except Unavailable as error:
            self.write.give_up(error)
            raise
        await self.publish_gauges()
        await self.trends.current(await self.models.current(is_asked=False), patience)
        if self.settings.filter:
            tests = parse_filter(self.settings.filter).tests
            await self.columns.with_attributes({test.field for test in tests})

    async def _read_changes(self) -> None:
        self._apply(*await asyncio.to_thread(self._read_update))

    def _apply(self, update: changes.Update | None, rebuilt: Catalogue | None = None) -> None:
        if update is None:
            return
        if rebuilt:
            self.catalogue = rebuilt
        else:
            self.catalogue.update(update.counters.item, update.change.items, update.items)
        if update.controls:
            self.settings, self.scenarios = update.controls.settings, update.controls.scenarios
        self.access.apply(update)
        self.columns.apply(update.change)
        self.resemblance.apply(update)
        self.models.apply(update)
        self.arms.apply(update)
        self.trends.apply(update.change)
        self._position = update.counters.change

    def _read_update(self) -> tuple[changes.Update | None, Catalogue | None]:
        # A key given in the environment takes the generated key's place.
        generated = not self.access.given_key
        update = changes.read_update(self.database, self._position, with_generated_key=generated)
        if update is None or not update.change.everything:
            return update, None
        rebuilt = Catalogue()
        rebuilt.update(update.counters.item, (), update.items)
        return update, rebuilt

    async def _adopt_imports(self) -> None:
        def stop_if_asked() -> None:
            if self._stopping.is_set():
                raise Unavailable("The service is stopping.")

        await asyncio.to_thread(imports.finish_abandoned, self.database, stop_if_asked)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Unavailable:
            pass  # Requests report it.
        except Exception:
            log.exception("A background task failed, and will be tried again")
            await asyncio.sleep(5)
        await asyncio.sleep(seconds)
