"""How good lists are, and the lists that anyone could make."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.activity import Log
from penchant.arrays import Doubles, Ints, Longs
from penchant.evaluation.replay import Replay
from penchant.ranking.nominees import take_first
from penchant.ranking.recommender import Recommender, Scene, Taste
from penchant.ranking.selection import PLAIN, Shape
from penchant.settings import Settings
from penchant.times import SECOND

LENGTH = 10
RETURNING_AFTER = 6 * 3600 * SECOND
RESAMPLES = 1000
HISTORY_LENGTHS = 0, 1, 5, 20, 100, math.inf
RANKER_NAMES = {
    "nothing": "Nothing",
    "popular": "Popular",
    "trending": "Trending",
    "penchant": "Penchant",
    "ratings_ignored": "Penchant, ratings ignored",
}
_DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)

Ranker = Callable[[Taste, Scene], Ints]


class Listed(NamedTuple):
    """The lists that were made just before some rows of a log."""

    places: Longs  # rising
    items: Ints  # A short list ends in -1.
    lengths: Longs  # of the users' histories

    def at(self, places: Longs) -> Self:
        rows = self.places.searchsorted(places)
        return type(self)(places, self.items[rows], self.lengths[rows])

    def gains(self, log: Log) -> Doubles:
        """Each list's NDCG, where the row's own item is the one right answer."""
        gains: Doubles = (self.items == log.items[self.places, None]) @ _DISCOUNTS
        return gains


def gain(listed: Ints | Longs, item: int) -> float:
    return float((listed == item) @ _DISCOUNTS[: len(listed)])


def ranker(
    recommender: Recommender, settings: Settings | None = None, shape: Shape = PLAIN
) -> Ranker:
    def top(taste: Taste, scene: Scene) -> Ints:
        scene = scene._replace(settings=settings or scene.settings)
        return recommender.top(taste, scene, LENGTH, shape).items

    return top


def make_lists(
    replay: Replay,
    recommender: Recommender,
    rankers: Mapping[str, Ranker],
    places: Longs,
    report: Callable[[float], None],
) -> dict[str, Listed]:
    lengths = np.zeros(len(places), np.int64)
    items = {name: np.full((len(places), LENGTH), -1, np.int32) for name in rankers}
    for done, (_, taste, scene) in enumerate(replay.stops(recommender, places)):
        lengths[done] = taste.length
        for name, rank in rankers.items():
            top = rank(taste, scene)
            items[name][done, : len(top)] = top
        report(done / len(places))
    return {name: Listed(places, each, lengths) for name, each in items.items()}


def compare(
    listed: Mapping[str, Listed], places: Longs, log: Log, random: np.random.Generator
) -> dict[str, Any]:
    """Each ranker's NDCG and hit rate, and an interval for Penchant's lead over it."""
    gains = {name: each.at(places).gains(log) for name, each in listed.items() if len(places)}
    rankers = {
        name: {
            "ndcg": float(own.mean()),
            "hit_rate": float(np.mean(own > 0)),
            "lead": interval(gains["penchant"] - own, log.users[places], random)
            if name != "penchant"
            else None,
        }
        for name, own in gains.items()
    }
    return {"choices": len(places), "rankers": rankers}


def interval(values: Doubles, users: Ints, random: np.random.Generator) -> list[float]:
    """A 95% interval for the mean. One user's rows are not independent, so users are resampled."""
    own = np.unique(users, return_inverse=True)[1]
    sums, counts = np.bincount(own, values), np.bincount(own)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    means = [sums[draw].sum() / counts[draw].sum() for draw in draws]
    return [float(end) for end in np.quantile(means, [0.025, 0.975])]


def by_history(listed: Mapping[str, Listed], places: Longs, log: Log) -> list[dict[str, Any]]:
    lengths, groups = listed["penchant"].at(places).lengths, []
    for low, high in pairwise(HISTORY_LENGTHS):
        if len(own := places[(low <= lengths) & (lengths < high)]):
            name = f"{low}+" if high == math.inf else f"{low}-{high - 1}" if low else "0"
            ndcg = {each: float(lists.at(own).gains(log).mean()) for each, lists in listed.items()}
            groups.append({"history": name, "choices": len(own), "ndcg": ndcg})
    return groups


class Popular:
    """The items that most users had met when the model was trained."""

    def __init__(self, replay: Replay, cut: int) -> None:
        log = replay.corpus.log
        pairs = np.unique(log.items[:cut].astype(np.int64) << 32 | log.users[:cut], sorted=False)
        self._counts = np.bincount(pairs >> 32)
        self._ranked = np.argsort(-self._counts, kind="stable").astype(np.int32)
        self._user_count = np.count_nonzero(np.bincount(log.users[:cut]))
        self._item_count = len({*np.unique(log.items).tolist(), *replay.corpus.item_attributes})

    def top(self, taste: Taste, scene: Scene) -> Ints:
        return take_first(self._ranked, scene.free_for(taste), LENGTH)

    def trending(self, taste: Taste, scene: Scene) -> Ints:
        reserve = self._ranked[: len(taste.spent) + LENGTH]
        ranked = np.concatenate([scene.trends.counts.leaders, reserve])
        return take_first(ranked, scene.free_for(taste), LENGTH)

    def variety(self, listed: Listed) -> dict[str, float]:
        """The share of all items that were listed, and how little known they were, in bits."""
        items = listed.items[listed.items >= 0]
        counts = np.append(self._counts, 0).take(items, mode="clip")
        novelty = -np.log2((counts + 1) / (self._user_count + 1)).sum() / max(len(items), 1)
        return {"coverage": len(np.unique(items)) / self._item_count, "novelty": float(novelty)}
