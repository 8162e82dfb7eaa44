"""A trained factorization: it folds users in and predicts their ratings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs, NamedArrays
from penchant.models.levels import Levels
from penchant.models.mmmf import kernels

SHIFT_PENALTY = 2.0  # on moving all of a user's thresholds together: their bias
SPACING_PENALTY = 3.0  # on moving them apart
COUNT_OFFSET = 50
# Later columns, the weaker ones, pay a little more. A plain trace norm has to shrink the strong
# tastes too far to keep the noise out.
COLUMN_GROWTH = 0.15


def row_weights(counts: Longs | int) -> Floats:
    return np.asarray(np.sqrt(counts + COUNT_OFFSET), np.float32)


@dataclass(frozen=True)
class Factorization:
    """Holds nothing about any user: each is folded in from their ratings when asked for."""

    item_vectors: Floats  # a row is an item's factors, then its bias
    levels: Levels
    usual_thresholds: Floats
    strength: float  # lambda

    @property
    def width(self) -> int:
        return int(self.item_vectors.shape[1])

    @cached_property
    def prior(self) -> kernels.UserPrior:
        count = self.levels.threshold_count
        averaging = np.ones((count, count)) / max(count, 1)
        spacing = SPACING_PENALTY * (np.eye(count) - averaging)
        shift = SHIFT_PENALTY * averaging / max(count, 1)
        columns = self.strength * np.arange(1, self.width + 1) ** COLUMN_GROWTH
        return kernels.UserPrior(
            columns.astype(np.float32),
            self.usual_thresholds.astype(np.float32),
            (spacing + shift).astype(np.float32),
        )

    @cached_property
    def blank_user(self) -> Floats:
        """No factors, the 1 that picks up an item's bias, and the usual thresholds."""
        return np.concatenate(
            [np.zeros(self.width - 1), [1], self.usual_thresholds], dtype=np.float32
        )

    def fold_in(self, rows: Ints, ratings: Doubles) -> Floats:
        """The vector and thresholds of a user who gave these ratings to these item rows."""
        user = self.blank_user.copy()
        positions, weight = self.levels.positions(ratings), np.float32(row_weights(len(rows)))
        kernels.fold_in(rows, positions, self.item_vectors, self.prior, weight, user)
        return user

    def chances_above(self, users: Floats, raters: Ints, rows: Ints) -> Floats:
        return kernels.chances_above(self.item_vectors, rows, users, raters)

    def to_arrays(self) -> NamedArrays:
        return {
            "item_vectors": self.item_vectors,
            "levels": self.levels.values,
            "usual_thresholds": self.usual_thresholds,
            "strength": np.array([self.strength]),
        }

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        levels, strength = Levels(arrays["levels"]), float(arrays["strength"][0])
        return cls(arrays["item_vectors"], levels, arrays["usual_thresholds"], strength)
