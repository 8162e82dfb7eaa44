"""One API process's view of the service, kept current by following the change log."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing
from typing import Self

from app.live.catalogue import Catalogue
from app.live.models import Models
from app.live.shared_run import SharedRun
from app.live.trends import LiveTrends
from app.live.writer import Writer
from penchant.arrays import Flags
from penchant.config import Config
from penchant.errors import Unavailable
from penchant.ranking.warming import warm_kernels
from penchant.registry.registry import Registry
from penchant.roles import Role
from penchant.settings import Settings
from penchant.store import changes, imports, keys, schema
from penchant.store.database import Database

FOLLOW_SECONDS = 0.2
ADOPT_SECONDS = 2.0
FIRST_MODEL_SECONDS = 3.0

log = logging.getLogger(__name__)


class Service:
    def __init__(self, config: Config, database: Database, registry: Registry) -> None:
        self.database = database
        self.write = Writer(database)
        self.models = Models(database, registry)
        self.trends = LiveTrends(database)
        # Long computations queue here, so that they cannot take the threads that lists need.
        self.slow_lane = ThreadPoolExecutor(2, thread_name_prefix="slow")
        self.catalogue = Catalogue()
        self.settings = Settings()
        given = config.admin_key
        self._given_key = {keys.digest(given.get_secret_value()): Role.ADMIN} if given else {}
        self._roles: dict[str, Role] = {}
        self._position = changes.NOWHERE
        self._stopping = threading.Event()
        self._refresh = SharedRun(self._read_changes)

    @classmethod
    @asynccontextmanager
    async def running(cls, config: Config) -> AsyncIterator[Self]:
        with ExitStack() as stack:
            database = stack.enter_context(closing(schema.connect(config)))
            schema.prepare(database)
            registry = stack.enter_context(closing(Registry(config, schema.installation(database))))
            service = cls(config, database, registry)
            stack.callback(service.write.close)
            stack.callback(service.slow_lane.shutdown)
            stack.callback(service.models.close)
            stack.callback(service.trends.close)
            warm_kernels()
            await service._read_changes()
            await service.models.settle(FIRST_MODEL_SECONDS)
            await service._keep_up(FIRST_MODEL_SECONDS)
            stack.callback(service._stopping.set)
            # An idle process keeps up too, so that new models load before anyone asks.
            for chore, seconds in (
                (service._keep_up, FOLLOW_SECONDS),
                (service._adopt_imports, ADOPT_SECONDS),
            ):
                stack.callback(asyncio.create_task(_repeat(chore, seconds)).cancel)
            yield service

    async def catch_up(self) -> None:
        """Learn of every write that was acknowledged, by any process, before this call."""
        # An embedded database answers in microseconds, sooner than a thread could be woken.
        if self.database.file and changes.latest_position(self.database) == self._position:
            return
        await self._refresh()

    async def role_of(self, authorization: str) -> Role | None:
        """The role that an Authorization header grants just now."""
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return None
        await self.catch_up()
        return self._roles.get(keys.digest(key.strip()))

    @property
    def listable(self) -> Flags:
        return self.catalogue.listable(catalogue_only=self.settings.catalogue_only)

    async def _keep_up(self, patience: float = 0) -> None:
        await self.catch_up()
        await self.trends.current(await self.models.current(), patience)

    async def _read_changes(self) -> None:
        update, rebuilt = await asyncio.to_thread(self._read_update)
        if update is None:
            return
        if rebuilt:
            self.catalogue = rebuilt
        else:
            self.catalogue.update(update.counters.item, update.change.items, update.items)
        if update.controls:
            self._roles = update.controls.roles | self._given_key
            self.settings = update.controls.settings
        self.models.apply(update)
        self.trends.apply(update.change)
        self._position = update.counters.change

    def _read_update(self) -> tuple[changes.Update | None, Catalogue | None]:
        # A key given in the environment takes the generated key's place.
        generated = not self._given_key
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
