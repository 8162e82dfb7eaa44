"""A bounded cache of folded-in users. It never holds a list, a candidate or a score."""

import asyncio
from collections import OrderedDict
from collections.abc import Set

from penchant.ranking.recommender import Recommender, Taste
from penchant.store import ids, ratings
from penchant.store.database import Database

MOST_BYTES = 128 * 1024 * 1024
_BYTES_PER_USER = 1200


def read_taste(database: Database, recommender: Recommender, user: str) -> tuple[int, Taste]:
    history = ratings.history(database, user)
    return history.user_id, recommender.fold_in(history.items, history.values)


class Tastes:
    """Belongs to one recommender; a new model starts a new cache."""

    def __init__(self, database: Database, recommender: Recommender) -> None:
        self._database, self._recommender = database, recommender
        self._entries: OrderedDict[str, tuple[int, Taste]] = OrderedDict()
        self._names: dict[int, str] = {}
        self._bytes = 0
        self._changed_during: dict[object, set[int]] = {}

    async def get(self, user: str) -> Taste:
        if entry := self._entries.get(user):
            self._entries.move_to_end(user)
            return entry[1]
        read = object()
        changed = self._changed_during[read] = set()
        try:
            user_id, taste = await asyncio.to_thread(
                read_taste, self._database, self._recommender, user
            )
        finally:
            del self._changed_during[read]
        # A write that landed during the read may be missing from it: good for now, not to keep.
        if user_id != ids.UNKNOWN and user_id not in changed and user not in self._entries:
            self._keep(user, user_id, taste)
        return taste

    def forget(self, user_ids: Set[int]) -> None:
        for changed in self._changed_during.values():
            changed |= user_ids
        for user_id in user_ids & self._names.keys():
            self._drop(self._names[user_id])

    def _keep(self, user: str, user_id: int, taste: Taste) -> None:
        self._entries[user], self._names[user_id] = (user_id, taste), user
        self._bytes += _BYTES_PER_USER + taste.seen.nbytes
        while self._bytes > MOST_BYTES:
            self._drop(next(iter(self._entries)))

    def _drop(self, user: str) -> None:
        user_id, taste = self._entries.pop(user)
        del self._names[user_id]
        self._bytes -= _BYTES_PER_USER + taste.seen.nbytes
