"""The alternating solver. A sweep moves users, items and their prior means, then rebalances."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from penchant.arrays import Doubles, Floats, Longs
from penchant.feedback import Ratings
from penchant.kernels import in_blocks
from penchant.models import calibration, newton
from penchant.models.layout import FIXED, Penalty, row_weights
from penchant.models.mmmf import balance, kernels
from penchant.models.mmmf.passes import Passes, PointLost
from penchant.models.mmmf.recipe import MEAN_PENALTY, Recipe
from penchant.models.sides import Block, Side

FIRST_SEED_SIZE, SEED_SIZE = 0.1, 0.03
CATCH_UP_STEPS = 3
# The least curvature that a row's ratings are taken to give, as a share of its penalty. With less,
# the regression overshoots where ratings are sparse.
FLATTEST = 0.1

_Regress = Callable[[Floats, Floats], None]  # given residuals and precisions


@dataclass
class Solver:
    recipe: Recipe
    passes: Passes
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
        for _ in range(CATCH_UP_STEPS):
            self.move_users()
            self._regress_items(items.rows - items.means, self.recipe.item_penalty.at(items.counts))

    def sweep(self) -> None:
        self.move_users()
        self.move_items()
        if not self.recipe.sparsity:  # Rotating sparse factors would fill them in.
            self._rebalance()

    def move_users(self) -> None:
        loss, penalty = int(self.recipe.loss), self.recipe.user_penalty
        curvatures = self.passes.step_users(loss, penalty, self.items, self.users)
        _step_means(self.users, penalty, curvatures, self._regress_users)

    def move_items(self) -> None:
        curvatures = None
        while curvatures is None:
            with suppress(PointLost):
                curvatures = self._step_items()
        _step_means(self.items, self.recipe.item_penalty, curvatures, self._regress_items)

    def raw_logits(self, pairs: Ratings) -> Floats:
        users, items = self.users.rows, self.items.rows
        return calibration.raw_logits(self.recipe.loss, users, pairs.users, items, pairs.items)

    def singular_values(self) -> Doubles:
        """Of what the factors add to all scores, scaled to be root mean squares."""
        sides = (side.rows[:, self.recipe.layout.factors] for side in (self.users, self.items))
        users, items = ((each.T @ each).astype(np.float64) / len(each) for each in sides)
        squares: Doubles = np.linalg.eigvals(users @ items).real.clip(0)
        return np.sqrt(np.sort(squares)[::-1])

    def _regress_users(self, residuals: Floats, precisions: Floats) -> None:
        ridges = self.recipe.user_ridges(self.users.counts)
        _regress(self.users, residuals, precisions, ridges, self.passes.regress_users)

    def _regress_items(self, residuals: Floats, precisions: Floats) -> None:
        ridges = self.recipe.item_ridges(self.items.counts)
        _regress(self.items, residuals, precisions, ridges, self.passes.regress_items)

    def _step_items(self) -> Floats:
        """A Newton step for every item, their conjugate-gradient iterations running in step.

        Returns the diagonals of the loss's Hessians.
        """
        recipe, items, factors = self.recipe, self.items, self.recipe.layout.factors
        penalty, vectors = recipe.item_penalty, items.rows
        gradients, curvatures = self.passes.item_derivatives(int(recipe.loss), items, self.users)
        in_blocks(partial(_add_pulls, penalty), items.counts, vectors, items.means, gradients)
        if recipe.sparsity:
            weight = recipe.sparsity * recipe.strength
            signs = _choose_signs(vectors[:, factors], gradients[:, factors], weight)
            curvatures[:, factors][signs == 0] = FIXED

        directions, sizes = np.zeros(vectors.shape, np.float32), np.ones(len(vectors), np.float32)
        state = items.counts, gradients, directions, sizes
        for _ in range(newton.CONJUGATE_GRADIENT_ITERATIONS):
            in_blocks(partial(_turn, penalty), *state, curvatures)
            multiply = self.passes.item_hessian_products
            in_blocks(partial(_advance, penalty), *state, multiply(directions), vectors)

        if recipe.sparsity:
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
            for table in (side.rows, side.means, side.duals, *side.weights.values()):
                in_blocks(partial(_transform, matrix), table[:, factors])

    def _gram(self, side: Side, ridges: dict[Block, Floats]) -> Doubles:
        """The matrix whose trace, times lambda / 2, is the penalty on this side's factors."""
        factors = self.recipe.layout.factors
        by_block = in_blocks(_row_gram, side.counts, side.rows[:, factors], side.means[:, factors])
        gram: Doubles = np.sum(by_block, axis=0, dtype=np.float64)
        for block, weights in side.weights.items():
            if block is not Block.USUAL:
                own = weights[:, factors]
                gram += ridges[block][0] / self.recipe.strength * (own.T @ own)
        return gram


def _add_pulls(
    penalty: Penalty, counts: Longs, rows: Floats, means: Floats, gradients: Floats
) -> None:
    gradients += penalty.at(counts) * (rows - means)


def _turn(
    penalty: Penalty, counts: Longs, gradients: Floats, directions: Floats, *more: Floats
) -> None:
    sizes, curvatures = more
    kernels.turn_all(gradients, curvatures + penalty.at(counts), directions, sizes)


def _advance(
    penalty: Penalty, counts: Longs, gradients: Floats, directions: Floats, *more: Floats
) -> None:
    sizes, products, vectors = more
    products += penalty.at(counts) * directions
    kernels.advance_all(vectors, gradients, directions, products, sizes)


def _transform(matrix: Floats, factors: Floats) -> None:
    factors[:] = factors @ matrix


def _row_gram(counts: Longs, rows: Floats, means: Floats) -> Floats:
    roots = np.sqrt(row_weights(counts))[:, None]
    offsets, means = roots * (rows - means), roots * means
    gram: Floats = offsets.T @ offsets + MEAN_PENALTY * (means.T @ means)
    return gram


def _choose_signs(factors: Floats, gradients: Floats, weight: float) -> Floats:
    """The side of zero that each factor may move on, where the L1 term is smooth, or 0 for none.

    Adds that term's slope to `gradients`.
    """
    leaving_zero = -np.sign(gradients) * (np.abs(gradients) > weight)
    signs: Floats = np.where(factors == 0, leaving_zero, np.sign(factors))
    gradients += weight * signs
    return signs


def _regress(
    side: Side,
    residuals: Floats,
    precisions: Floats,
    ridges: dict[Block, Floats],
    on_ratings: Callable[[Side, Floats, Floats, Floats], None],
) -> None:
    side.regress(residuals, precisions, ridges)
    if Block.RATED in side.weights:
        side.means += residuals
        on_ratings(side, residuals, precisions, ridges[Block.RATED])
        side.means -= residuals


def _step_means(side: Side, penalty: Penalty, curvatures: Floats, regress: _Regress) -> None:
    """Refit the regression to where each row's ratings alone would put it, and move rows along.

    Regressing on the rows themselves would crawl, as one with few ratings sits at its mean.
    `curvatures` is used up: it becomes how far each row follows its mean.
    """

    def detach(counts: Longs, rows: Floats, means: Floats, follows: Floats, *out: Floats) -> None:
        penalties = penalty.at(counts)
        trust = 1 / (1 + penalties / np.maximum(follows, FLATTEST * penalties))
        to_zero = MEAN_PENALTY * (penalties - penalty.flat)
        precisions = np.add(trust * penalties, to_zero, out=out[1])
        np.divide(penalties * (rows - means) - to_zero * means, precisions, out=out[0])
        rows -= np.subtract(1, trust, out=follows) * means

    def attach(rows: Floats, means: Floats, follows: Floats) -> None:
        rows += follows * means

    residuals, precisions = np.empty_like(curvatures), np.empty_like(curvatures)
    in_blocks(detach, side.counts, side.rows, side.means, curvatures, residuals, precisions)
    regress(residuals, precisions)
    in_blocks(attach, side.rows, side.means, curvatures)
