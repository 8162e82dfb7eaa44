"""What a signal is fitted to. Items and users go by their internal ids."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from penchant.activity import Log
from penchant.arrays import Doubles, Flags, Floats, Ints, Longs
from penchant.models.vocabulary import Encoded
from penchant.ranking.interests import Interests, Meaning
from penchant.ranking.predictor import Predictor
from penchant.shards import Shards


class Census(NamedTuple):
    """Sums by item id. The last place stands for all later ids."""

    interests: Doubles
    likings: Doubles
    strengths: Doubles

    @classmethod
    def of(cls, items: Ints, strengths: Floats, repeats: Longs | int = 1) -> Self:
        weights = (
            np.broadcast_to(repeats, items.shape),
            repeats * (strengths > 0),
            repeats * strengths,
        )
        size = items.max(initial=0) + 2
        return cls(*(np.bincount(items, each, size).astype(np.float64) for each in weights))


def all_news(interests: Interests) -> Flags:
    return np.ones(len(interests.items), np.bool_)


@dataclass(frozen=True)
class Lesson:
    """Logs and interests may not fit in memory, or lie on other hosts: ask them for summaries."""

    logs: Shards[Log]
    users: Encoded
    items: Encoded
    times: Longs  # of a sample of the rows, sorted
    meaning: Meaning
    predictor: Predictor
    effort: float
    random: np.random.Generator
    report: Callable[[float], None]
    is_news: Callable[[Interests], Flags] = all_news  # to the signals that were fitted earlier

    @cached_property
    def interests(self) -> Shards[Interests]:
        return self.logs.keep(self.meaning.interests_in)

    @cached_property
    def census(self) -> Census:
        return self.interests.add_up(_census)


def _census(interests: Interests) -> Census:
    return Census.of(interests.items, interests.strengths)
