"""The alternating solver. A sweep moves users, items and their prior means, then rebalances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Doubles, Floats
from penchant.feedback import Ratings
from penchant.models import calibration, newton
from penchant.models.layout import FIXED, Penalty, row_weights
from penchant.models.mmmf import balance, kernels
from penchant.models.mmmf.recipe import MEAN_PENALTY, Recipe
from penchant.models.mmmf.shard import Shard
from penchant.models.sides import Block, Side

FIRST_SEED_SIZE, SEED_SIZE = 0.1, 0.03
CATCH_UP_STEPS = 3
# The least curvature that a row's ratings are taken to give, as a share of its penalty. With less,
# the regression overshoots where ratings are sparse.
FLATTEST = 0.1


@dataclass
class Solver:
    recipe: Recipe
    shards: Sequence[Shard]
    users: Side
    items: Side

    def copy(self) -> Self:
        return replace(self, users=self.users.copy(), items=self.items.copy())

    def reseed(self, random: np.random.Generator, size: float = SEED_SIZE) -> None:
        """Add a little noise, since descent alone never revives a column that has reached zero."""
        factors = self.items.rows[:, self.recipe.layout.factors]
        factors += size * random.standard_normal(factors.shape, np.float32)

    def start_from(self, item_vectors: Floats) -> None:
        """Take these item vectors, and let all else catch up before they move."""
        items = self.items
        items.rows[:] = item_vectors
        penalties = self.recipe.item_penalty.at(items.counts)
        ridges = self.recipe.item_ridges(items.counts)
        for _ in range(CATCH_UP_STEPS):
            self.move_users()
            items.regress(items.rows - items.means, penalties, ridges)

    def sweep(self) -> None:
        self.move_users()
        self.move_items()
        if not self.recipe.sparsity:  # Rotating sparse factors would fill them in.
            self._rebalance()

    def move_users(self) -> None:
        users, penalties = self.users, self.recipe.user_penalty.at(self.users.counts)
        curvatures = np.empty_like(penalties)
        for shard in self.shards:
            shard.step_users(self.items.rows, users.means, penalties, users.rows, curvatures)
        _step_means(
            users, self.recipe.user_penalty, curvatures, self.recipe.user_ridges(users.counts)
        )

    def move_items(self) -> None:
        items, penalties = self.items, self.recipe.item_penalty.at(self.items.counts)
        curvatures = self._step_items(penalties)
        _step_means(
            items, self.recipe.item_penalty, curvatures, self.recipe.item_ridges(items.counts)
        )

    def raw_logits(self, pairs: Ratings) -> Floats:
        users, items = self.users.rows, self.items.rows
        return calibration.raw_logits(self.recipe.loss, users, pairs.users, items, pairs.items)

    def singular_values(self) -> Doubles:
        """Of what the factors add to all scores, scaled to be root mean squares."""
        sides = (side.rows[:, self.recipe.layout.factors] for side in (self.users, self.items))
        users, items = ((each.T @ each).astype(np.float64) / len(each) for each in sides)
        squares: Doubles = np.linalg.eigvals(users @ items).real.clip(0)
        return np.sqrt(np.sort(squares)[::-1])

    def _step_items(self, penalties: Floats) -> Floats:
        """A Newton step for every item, their conjugate-gradient iterations running in step.

        Returns the diagonals of the loss's Hessians.
        """
        vectors, factors = self.items.rows, self.recipe.layout.factors
        gradients, curvatures = penalties * (vectors - self.items.means), np.zeros_like(vectors)
        for shard in self.shards:
            shard.add_item_derivatives(self.users.rows, vectors, gradients, curvatures)
        if self.recipe.sparsity:
            weight = self.recipe.sparsity * self.recipe.strength
            signs = _choose_signs(vectors[:, factors], gradients[:, factors], weight)
            curvatures[:, factors][signs == 0] = FIXED

        diagonals, directions = curvatures + penalties, np.zeros_like(vectors)
        sizes = np.ones(len(vectors), np.float32)
        for _ in range(newton.CONJUGATE_GRADIENT_ITERATIONS):
            kernels.turn_all(gradients, diagonals, directions, sizes)
            products = penalties * directions
            for shard in self.shards:
                shard.add_item_hessian_products(directions, products)
            kernels.advance_all(vectors, gradients, directions, products, sizes)

        if self.recipe.sparsity:
            stopped = vectors[:, factors] * signs <= 0
            vectors[:, factors][stopped], curvatures[:, factors][stopped] = 0, np.inf
        return curvatures

    def _rebalance(self) -> None:
        recipe, factors = self.recipe, self.recipe.layout.factors
        grams = (
            self._gram(self.users, recipe.user_ridges(self.users.counts)),
            self._gram(self.items, recipe.item_ridges(self.items.counts)),
        )
        for side, matrix in zip((self.users, self.items), balance.transforms(*grams), strict=True):
            for table in (side.rows, side.means, *side.weights.values()):
                table[:, factors] = table[:, factors] @ matrix

    def _gram(self, side: Side, ridges: dict[Block, Floats]) -> Doubles:
        """The matrix whose trace, times lambda / 2, is the penalty on this side's factors."""
        factors = self.recipe.layout.factors
        roots, means = np.sqrt(row_weights(side.counts))[:, None], side.means[:, factors]
        offsets, means = roots * (side.rows[:, factors] - means), roots * means
        gram: Doubles = (offsets.T @ offsets + MEAN_PENALTY * (means.T @ means)).astype(np.float64)
        for block, weights in side.weights.items():
            if block is not Block.USUAL:
                own = weights[:, factors]
                gram += ridges[block][0] / self.recipe.strength * (own.T @ own)
        return gram


def _choose_signs(factors: Floats, gradients: Floats, weight: float) -> Floats:
    """The side of zero that each factor may move on, where the L1 term is smooth, or 0 for none.

    Adds that term's slope to `gradients`.
    """
    leaving_zero = -np.sign(gradients) * (np.abs(gradients) > weight)
    signs: Floats = np.where(factors == 0, leaving_zero, np.sign(factors))
    gradients += weight * signs
    return signs


def _step_means(
    side: Side, penalty: Penalty, curvatures: Floats, ridges: dict[Block, Floats]
) -> None:
    """Refit the regression to where each row's ratings alone would put it, and move rows along.

    Regressing on the rows themselves would crawl, as one with few ratings sits at its mean.
    """
    penalties, before = penalty.at(side.counts), side.means.copy()
    trust = 1 / (1 + penalties / np.maximum(curvatures, FLATTEST * penalties))
    to_zero = MEAN_PENALTY * (penalties - penalty.flat)
    precisions = trust * penalties + to_zero
    pulls = penalties * (side.rows - before) - to_zero * before
    side.regress(pulls / precisions, precisions, ridges)
    side.rows += (1 - trust) * (side.means - before)
