"""A recommender in service, with its cache of users and the items described since its training."""

import asyncio
from collections.abc import Sequence
from functools import partial

from app.live.shared_run import SharedRun
from app.live.tastes import Tastes
from penchant.ranking.interests import Meaning
from penchant.ranking.recommender import Recommender
from penchant.settings import Settings
from penchant.store import entities
from penchant.store.changes import Update
from penchant.store.database import Database

MOST_ITEMS_AT_ONCE = 20_000  # Any more wait for the next retrain.


class Served:
    def __init__(
        self,
        database: Database,
        settings: Sequence[Settings],
        recommender: Recommender,
        version: int | None = None,
        revision: int = 0,
    ) -> None:
        """`settings` has the site's, and then any others that lists are made with.

        `revision` is the count of data changes up to which the recommender knows attributes.
        """
        self.version, self.recommender = version, recommender
        self._database, self._revision = database, revision
        self._item_changes, self._item_changes_read = 1, 0
        self._read_items = SharedRun(self._read_changed_items)
        self._start_cache(settings)

    def apply(self, update: Update) -> None:
        change, controls = update.change, update.controls
        self._item_changes += bool(change.items or change.everything)
        self.tastes.forget(change.users)
        if controls and change.everything:
            self._start_cache(controls.in_force)
        elif controls:
            self.follow(controls.in_force)

    def follow(self, settings: Sequence[Settings]) -> None:
        if self._reading(settings) != (self.meaning, self.asked):
            self._start_cache(settings)

    async def learn_of_items(self) -> None:
        if self._item_changes_read < self._item_changes:
            await self._read_items()

    def _reading(self, settings: Sequence[Settings]) -> tuple[Meaning, set[str]]:
        asked = set[str]().union(*map(self.recommender.asked, settings))
        return self.recommender.meaning(settings[0]), asked

    def _start_cache(self, settings: Sequence[Settings]) -> None:
        self.meaning, self.asked = self._reading(settings)
        fold_in = partial(self.recommender.tastes, meaning=self.meaning, only=self.asked)
        self.tastes = Tastes(self._database, fold_in)

    async def _read_changed_items(self) -> None:
        if self._item_changes_read < (changes := self._item_changes):
            self.recommender, self._revision = await asyncio.to_thread(self._told_of_items)
            self._item_changes_read = changes

    def _told_of_items(self) -> tuple[Recommender, int]:
        with self._database.reading() as connection:
            found, revision = entities.revised_items(connection, self._revision, MOST_ITEMS_AT_ONCE)
        return self.recommender.told_of(found) if found else self.recommender, revision
