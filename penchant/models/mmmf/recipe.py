"""The loss and the penalties: all that defines the objective, apart from the data."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.models.layout import FIXED, Layout, Penalty, row_weights
from penchant.models.losses import Loss
from penchant.models.sides import Block

# Penalties in a recipe's `unit`.
USER_BIAS_PENALTY = 1.0
ITEM_BIAS_PENALTY = 1.5
THRESHOLD_PENALTY = 1.5
# Ridges on what features add to factors, in the penalty of a typical row.
USER_FACTOR_RIDGE = 2.4
ITEM_FACTOR_RIDGE = 0.8
# For each block: a multiple of that, and the ridge on what it adds to a bias, in units.
RIDGES = {Block.COUNT: (1, 20), Block.RATED: (1, 20), Block.ATTRIBUTES: (14, 80)}
# The share of a row's penalty that its prior mean pays too. Without it, a feature that most rows
# have gives them a common factor almost free, and the other side an unpenalised second bias.
MEAN_PENALTY = 0.06
FREE = 1e-3


@dataclass(frozen=True)
class Recipe:
    loss: Loss
    width: int
    threshold_count: int
    unit: float  # the penalty that amounts to a standard normal prior on a logit
    strength: float  # lambda
    sparsity: float = 0  # the weight of the L1 term on item factors, in lambdas
    user_bias_scale: float = 1  # multiplies the usual penalty
    item_bias_scale: float = 1

    @property
    def layout(self) -> Layout:
        return Layout(self.width, self.threshold_count)

    @property
    def user_penalty(self) -> Penalty:
        user, unit = self.layout.user, self.unit * self.user_bias_scale
        bias, thresholds = unit * USER_BIAS_PENALTY, unit * THRESHOLD_PENALTY
        return Penalty(user(0, bias, FIXED, thresholds), user(self.strength, 0, 0, 0))

    @property
    def item_penalty(self) -> Penalty:
        item, bias = self.layout.item, self.unit * self.item_bias_scale * ITEM_BIAS_PENALTY
        return Penalty(item(0, bias, FIXED), item(self.strength, 0, 0))

    def user_ridges(self, counts: Longs) -> dict[Block, Floats]:
        user, penalty = self.layout.user, USER_FACTOR_RIDGE * self._typical_penalty(counts)
        return {Block.USUAL: user(FIXED, FIXED, FIXED, FREE)} | {
            block: user(factors * penalty, bias * self.unit, FIXED, FIXED)
            for block, (factors, bias) in RIDGES.items()
        }

    def item_ridges(self, counts: Longs) -> dict[Block, Floats]:
        item, penalty = self.layout.item, ITEM_FACTOR_RIDGE * self._typical_penalty(counts)
        return {Block.USUAL: item(FIXED, FREE, FIXED)} | {
            block: item(factors * penalty, bias * self.unit, FIXED)
            for block, (factors, bias) in RIDGES.items()
        }

    def _typical_penalty(self, counts: Longs) -> float:
        return self.strength * float(np.mean(row_weights(counts)))
