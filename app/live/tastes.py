"""A bounded cache of folded-in users. It never holds a list, a candidate or a score."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Collection, Set
from functools import cached_property

from app.live.shared_run import SharedRun
from penchant.activity import Activity
from penchant.ranking.recommender import NO_ONE, Taste
from penchant.store import histories
from penchant.store.database import Database

MOST_BYTES = 128 * 1024 * 1024
_BYTES_PER_USER, _BYTES_PER_INTEREST = 6000, 28


def _size(taste: Taste) -> int:
    return _BYTES_PER_USER + _BYTES_PER_INTEREST * taste.length


class Tastes:
    """Belongs to one way of folding in; a new model or new settings start a new cache."""

    def __init__(self, database: Database, fold_in: Callable[[Activity], list[Taste]]) -> None:
        self._database, self._tastes_of = database, fold_in
        self._entries: OrderedDict[str, tuple[int, Taste]] = OrderedDict()
        self._names: dict[int, str] = {}
        self._bytes = 0
        self._wanted: set[str] = set()
        self._changed_during_read: set[int] | None = None
        self._read = SharedRun(self._read_wanted)

    async def get(self, user: str | None) -> Taste:
        if user is None:
            return self._of_stranger
        if entry := self._entries.get(user):
            self._entries.move_to_end(user)
        else:
            self._wanted.add(user)
            entry = (await self._read()).get(user)
        return entry[1] if entry else self._of_stranger

    def forget(self, user_ids: Set[int]) -> None:
        if self._changed_during_read is not None:
            self._changed_during_read |= user_ids
        for user_id in self._names.keys() & user_ids:
            self._drop(self._names[user_id])

    async def _read_wanted(self) -> dict[str, tuple[int, Taste]]:
        users, self._wanted = self._wanted, set()
        changed = self._changed_during_read = set()
        try:
            found = await asyncio.to_thread(self._fold_in, users)
        finally:
            self._changed_during_read = None
        for user, (user_id, taste) in found.items():
            # A write that landed during the read may be missing from it: good now, but not later.
            if user_id not in changed and user not in self._entries:
                self._keep(user, user_id, taste)
        return found

    @cached_property
    def _of_stranger(self) -> Taste:
        return self._tastes_of(NO_ONE)[0]

    def _fold_in(self, users: Collection[str]) -> dict[str, tuple[int, Taste]]:
        """The internal id and the taste of each of these users who exists."""
        found = histories.read(self._database, users)
        tastes = self._tastes_of(found.activity)
        entries = zip(found.internal_ids, tastes, strict=True)
        return dict(zip(found.external_ids, entries, strict=True))

    def _keep(self, user: str, user_id: int, taste: Taste) -> None:
        self._entries[user], self._names[user_id] = (user_id, taste), user
        self._bytes += _size(taste)
        while self._bytes > MOST_BYTES:
            self._drop(next(iter(self._entries)))

    def _drop(self, user: str) -> None:
        user_id, taste = self._entries.pop(user)
        del self._names[user_id]
        self._bytes -= _size(taste)
