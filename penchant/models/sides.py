"""The users, or the items, of a model in training. Each row's prior mean is a regression."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.models import regression
from penchant.models.regression import Features


class Block(StrEnum):
    """The kinds of feature."""

    USUAL = "usual"  # 1 for every row
    COUNT = "count"  # how many ratings the row has
    RATED = "rated"  # which items a user rated at all, or which users rated an item
    ATTRIBUTES = "attributes"


class CountScale(NamedTuple):
    """Log counts, standardised, and held within the range that training saw."""

    lowest: float = 0
    highest: float = 0
    mean: float = 0
    spread: float = 1
    few: float = 1  # a count that nineteen rows in twenty reach

    @classmethod
    def of(cls, counts: Longs) -> Self:
        logs, few = np.log1p(counts[counts > 0]), np.quantile(counts[counts > 0], 0.05)
        return cls(*map(float, (logs.min(), logs.max(), logs.mean(), max(logs.std(), 0.1), few)))

    def __call__(self, counts: Longs) -> Floats:
        logs = np.minimum(np.maximum(np.log1p(counts, dtype=np.float32), self.lowest), self.highest)
        return np.divide(logs - self.mean, self.spread, dtype=np.float32)


def share_of_each(counts: Longs) -> Floats:
    """The value of each of a row's RATED features, which gives them a length of 1 together."""
    return np.maximum(counts, 1, dtype=np.float32) ** np.float32(-0.5)


def count_features(counts: Longs) -> dict[Block, Features]:
    return {Block.COUNT: Features.dense(CountScale.of(counts)(counts)[None])}


@dataclass
class Side:
    counts: Longs
    rows: Floats
    means: Floats
    features: dict[Block, Features]
    weights: dict[Block, Floats]
    duals: Floats  # by row, if its RATED weights are fitted through them

    @classmethod
    def blank(cls, counts: Longs, usual: Floats) -> Self:
        everyone = Features.dense(np.ones((1, len(counts)), np.float32))
        rows, weights = np.tile(usual, (len(counts), 1)), usual[None].copy()
        blocks = {Block.USUAL: everyone}, {Block.USUAL: weights}
        return cls(counts, rows, rows.copy(), *blocks, weights[:0])

    def add(self, blocks: dict[Block, Features]) -> None:
        for block, features in blocks.items():
            self.features[block] = features
            self.weights[block] = np.zeros((features.feature_count, self.rows.shape[1]), np.float32)

    def add_rated(self, other_count: int) -> None:
        """These features are the ratings themselves, so they stay in their shards."""
        self.add(count_features(self.counts))
        self.weights[Block.RATED] = np.zeros((other_count, self.rows.shape[1]), np.float32)

    def copy(self) -> Self:
        weights = {block: each.copy() for block, each in self.weights.items()}
        moving = self.rows.copy(), self.means.copy()
        return type(self)(self.counts, *moving, self.features.copy(), weights, self.duals.copy())

    def regress(
        self,
        residuals: Floats,
        precisions: Floats,
        ridges: dict[Block, Floats],
        random: np.random.Generator | None = None,
    ) -> None:
        """Move the means toward `means + residuals`, leaving what remains in `residuals`.

        Given `random`, draw the weights from their posterior instead.
        """
        self.means += residuals
        for block, features in self.features.items():
            weights, ridge = self.weights[block], ridges[block]
            if random:
                noise = random.standard_normal(weights.shape, np.float32)
                regression.refit(*features, precisions, ridge, noise, weights, residuals)
            else:
                regression.descend(features, ridge, precisions, weights, residuals)
        self.means -= residuals
