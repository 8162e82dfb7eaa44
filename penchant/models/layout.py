"""What each column of a user or an item holds.

    user:  factors..., their bias, 1,        thresholds...
    item:  factors..., 1,          its bias

Up to the thresholds that is a vector, and a score is the dot product of the two vectors.
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Doubles, Floats, Longs

FIXED = 2.0**40  # A penalty so large that its column never moves.
COUNT_OFFSET = 50


class Layout(NamedTuple):
    width: int  # of a vector
    threshold_count: int

    @property
    def factors(self) -> slice:
        return slice(self.width - 2)

    @property
    def item_bias(self) -> int:
        return self.width - 1

    @property
    def thresholds(self) -> slice:
        return slice(self.width, None)

    def user(self, factors: float, bias: float, one: float, thresholds: Floats | float) -> Floats:
        each = np.broadcast_to(thresholds, self.threshold_count)
        return np.array([*[factors] * (self.width - 2), bias, one, *each], np.float32)

    def item(self, factors: float, bias: float, one: float) -> Floats:
        return np.array([*[factors] * (self.width - 2), one, bias], np.float32)


class Penalty(NamedTuple):
    """How firmly each column is held to its prior mean. One part grows with a row's ratings."""

    flat: Floats
    growing: Floats

    def at(self, counts: Longs | Doubles) -> Floats:
        penalties: Floats = self.flat + row_weights(counts)[:, None] * self.growing
        return penalties


def row_weights(counts: Longs | Doubles) -> Floats:
    return np.sqrt(counts + COUNT_OFFSET, dtype=np.float32)
