"""One API process's view of the service, kept current by following the change log."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from typing import Self

import numpy as np

from app.live.catalogue import Catalogue
from app.live.models import Models
from app.live.shared_run import SharedRun
from app.live.writer import Writer
from penchant.arrays import Flags
from penchant.config import Config
from penchant.errors import Unavailable
from penchant.ranking.recommender import Recommender
from penchant.registry.registry import Registry
from penchant.roles import Role
from penchant.settings import Settings
from penchant.store import changes, imports, keys, schema
from penchant.store.database import Database

FOLLOW_SECONDS = 0.2
FIRST_MODEL_SECONDS = 3.0


class Service:
    def __init__(self, config: Config, database: Database, registry: Registry) -> None:
        self.database = database
        self.write = Writer(database)
        self.models = Models(database, registry)
        self.catalogue = Catalogue()
        self.settings = Settings()
        given = config.admin_key
        self._given_key = {keys.digest(given.get_secret_value()): Role.ADMIN} if given else {}
        self._roles: dict[str, Role] = {}
        self._position = changes.NOWHERE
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
            stack.callback(service.models.close)
            _warm_kernels()
            await service._read_changes()
            await service.models.settle(FIRST_MODEL_SECONDS)
            await service.models.current()
            for chore in (service._follow(), service._adopt_imports()):
                stack.callback(asyncio.create_task(chore).cancel)
            yield service

    async def catch_up(self) -> None:
        """Learn of every write that was acknowledged, by any process, before this call."""
        # An embedded database answers in microseconds, sooner than a thread could be woken.
        if self.database.file and changes.latest_position(self.database) == self._position:
            return
        await self._refresh()

    def role_of(self, key: str) -> Role | None:
        return self._roles.get(keys.digest(key))

    @property
    def listable(self) -> Flags:
        return self.catalogue.listable(catalogue_only=self.settings.catalogue_only)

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

    async def _follow(self) -> None:
        """An idle process keeps up too, so that new models load before anyone asks."""
        while True:
            await asyncio.sleep(FOLLOW_SECONDS)
            with suppress(Unavailable):
                await self.catch_up()

    async def _adopt_imports(self) -> None:
        stopping = False

        def stop_if_asked() -> None:
            if stopping:
                raise Unavailable("The service is stopping.")

        try:
            while True:
                with suppress(Unavailable):
                    await asyncio.to_thread(imports.finish_abandoned, self.database, stop_if_asked)
                await asyncio.sleep(2)
        finally:
            stopping = True


def _warm_kernels() -> None:
    blank = Recommender.blank()
    blank.top(blank.no_taste, np.zeros(0, np.bool_), 1)
