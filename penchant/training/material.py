"""All that a retrain learns from. The attributes are at hand; the log lies in shards."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

from penchant.activity import Baskets, Corpus, Log
from penchant.described import Described
from penchant.feedback import Dataset, Ratings
from penchant.models.vocabulary import Encoded
from penchant.shards import Shards


@dataclass(frozen=True)
class Material:
    logs: Shards[Log]  # Each is in order of user id.
    baskets: Shards[Baskets]
    users: Encoded
    items: Encoded

    @classmethod
    def of(cls, data: Corpus | Dataset) -> Self:
        """As one shard."""
        if isinstance(data, Dataset):
            data = Corpus(Log.of_ratings(data.ratings), data.user_attributes, data.item_attributes)
        both = data.user_attributes, data.item_attributes
        encoded = (Encoded.of(Described.of(each.items())) for each in both)
        return cls(Shards.of(data.log.by_user()), Shards.of(data.baskets), *encoded)

    @property
    def ratings(self) -> Shards[Ratings]:
        return self.logs.view(attrgetter("ratings"))

    @property
    def has_ratings(self) -> bool:
        return self.ratings.add_up(len) > 0

    def without(self, attributes: list[str]) -> Self:
        users, items = (each.without(attributes) for each in (self.users, self.items))
        return replace(self, users=users, items=items)
