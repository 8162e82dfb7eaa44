"""The ordinal levels of a rating scale, as the data shows them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from penchant.arrays import Doubles, Floats, Longs

MAX_LEVELS = 11  # Enough for half stars and for 0 to 10.
STRAYS, OUTLIERS = 0.01, 0.0005  # shares of the ratings


@dataclass(frozen=True)
class Levels:
    values: Doubles

    @classmethod
    def of(cls, distinct: Doubles, counts: Longs) -> Self:
        """Every rating given is a level, strays apart; a finer scale is cut at its quantiles."""
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
        if counts[commonest].sum() >= (1 - STRAYS) * counts.sum():
            return cls(distinct[commonest])
        shares = np.linspace(0, 1, MAX_LEVELS).clip(OUTLIERS, 1 - OUTLIERS)
        return cls(np.unique(np.quantile(distinct, shares, weights=counts, method="inverted_cdf")))

    @property
    def threshold_count(self) -> int:
        return len(self.values) - 1

    def positions(self, ratings: Doubles) -> Floats:
        """0 for the lowest level, 1 for the next, and a fraction for a rating between two."""
        return np.interp(ratings, self.values, np.arange(len(self.values))).astype(np.float32)

    def shares_above(self, ratings: Doubles) -> Floats:
        """Whether each rating lies above each threshold. One between two levels does so in part."""
        beyond = self.positions(ratings)[:, None] - np.arange(
            self.threshold_count, dtype=np.float32
        )
        return beyond.clip(0, 1)

    def resemble(self, other: Self) -> bool:
        """Quantiles move a little with every new rating; the levels of a coarse scale do not."""
        if len(self.values) != len(other.values):
            return False
        leeway = 0.02 * np.ptp(self.values) if len(self.values) == MAX_LEVELS else 0
        return bool(np.all(np.abs(self.values - other.values) <= leeway))

    def thresholds(self, distinct: Doubles, counts: Longs) -> Floats:
        """Where thresholds lie if a score of zero is to give these ratings' frequencies."""
        is_above = self.shares_above(distinct).astype(np.float64)
        above, below = counts @ is_above, counts @ (1 - is_above)
        return np.asarray(np.log(below / above), np.float32)

    def expected(self, chances_above: Floats) -> Doubles:
        expected: Doubles = self.values[0] + chances_above @ self._steps
        return expected

    @cached_property
    def _steps(self) -> Doubles:
        return np.diff(self.values)

    def median(self, chances_above: Floats) -> Doubles:
        medians: Doubles = self.values[(chances_above > 0.5).sum(axis=1)]
        return medians

    def probabilities(self, chances_above: Floats) -> Doubles:
        return 0.0 - np.diff(chances_above.astype(np.float64), axis=1, prepend=1, append=0)
