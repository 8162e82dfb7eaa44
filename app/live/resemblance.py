"""Likeness by attributes, for as long as the model has learned none."""

import asyncio

from app.live.served import Served
from app.live.shared_run import SharedRun
from penchant.described import Described
from penchant.models.vocabulary import Encoded
from penchant.ranking.likeness import Likeness
from penchant.ranking.signals.attributes import Resemblance
from penchant.settings import Settings
from penchant.store import entities
from penchant.store.changes import Update
from penchant.store.database import Database

PATIENCE_SECONDS = 30
MOST_ITEMS = 200_000  # the latest described
QUICK_TO_LEARN = 2_000  # With more items, new words and values wait until a tenth have changed.


class UntrainedResemblance:
    def __init__(self, database: Database) -> None:
        self._database, self._settings = database, Settings()
        self._resemblance: Resemblance | None = None
        self._revision = self._changes = self._changes_read = 0
        self._resets = self._resets_read = self._patched = self._patches_allowed = 0
        self._refresh = SharedRun(self._catch_up, PATIENCE_SECONDS)

    def apply(self, update: Update) -> None:
        settings = update.controls.settings if update.controls else self._settings
        is_reset = settings.ignored_attributes != self._settings.ignored_attributes
        self._resets += is_reset or update.change.everything
        self._changes += bool(update.change.items or update.change.everything or is_reset)
        self._settings = settings

    async def likeness(self, served: Served) -> Likeness:
        likeness = served.recommender.likeness(self._settings)
        if likeness.attributes or "attributes" in self._settings.signals_off:
            return likeness
        if self._changes_read < self._changes:
            await self._refresh()
        return likeness._replace(attributes=self._resemblance)

    async def _catch_up(self) -> None:
        changes, resets = self._changes, self._resets
        await asyncio.to_thread(self._learn, is_reset=resets > self._resets_read)
        self._changes_read, self._resets_read = changes, resets

    def _learn(self, *, is_reset: bool) -> None:
        with self._database.reading() as connection:
            found, revision = entities.revised_items(connection, self._revision, MOST_ITEMS)
            if not found and not is_reset:
                return
            self._patched += len(found)
            if self._resemblance and not is_reset and self._patched < self._patches_allowed:
                self._resemblance, self._revision = self._resemblance.told_of(found), revision
                return
            found, revision = entities.revised_items(connection, 0, MOST_ITEMS)
        items = Encoded.of(Described.of(found.items()).without(self._settings.ignored_attributes))
        self._resemblance = Resemblance.of(items) if items.vocabulary.size else None
        self._revision, self._patched = revision, 0
        self._patches_allowed = len(found) // 10 if len(found) > QUICK_TO_LEARN else 0
