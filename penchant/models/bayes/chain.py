"""The Markov chain. It starts where the maximum-margin solver ended."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import on_all_cores, side_by_side
from penchant.models.bayes import kernels
from penchant.models.grouping import Grouped
from penchant.models.layout import FIXED, Penalty
from penchant.models.levels import Levels
from penchant.models.mmmf.solver import Solver
from penchant.models.regression import Features
from penchant.models.sides import Block, Side, share_of_each

# The gamma prior of each precision is worth one draw of this variance.
PRIOR_VARIANCE = 0.1
# The solver's rows lie closer to their means than any draw would, and must spread out first.
SWEEPS_BEFORE_PRECISIONS = 5
THRESHOLD_PROPOSALS = 2
LEAST_GAP = 0.02


@dataclass
class Prior:
    """One side with its precisions. Each has its own generator, so both can be drawn at once."""

    side: Side
    precisions: Floats
    ridges: dict[Block, Floats]
    random: np.random.Generator

    def draw_vectors(self, starts: Longs, others: Ints, *given: Floats) -> None:
        """`given` is the others' vectors, and the ratings' weights and noise."""
        side = self.side
        normals = self.random.standard_normal(side.rows.shape, np.float32)
        prior = side.means, self.precisions, normals
        on_all_cores(kernels.draw_vectors, starts, others, *given, *prior, side.rows)

    def draw_means(self, with_precisions: bool) -> None:
        side, residuals = self.side, self.side.rows - self.side.means
        precisions = np.tile(self.precisions, (len(residuals), 1))
        side.regress(residuals, precisions, self.ridges, self.random)
        if with_precisions:
            self.precisions = self._draw_precisions(residuals, self.precisions)
            for block, weights in side.weights.items():
                if block is not Block.USUAL:
                    self.ridges[block] = self._draw_precisions(weights, self.ridges[block])

    def _draw_precisions(self, values: Floats, previous: Floats) -> Floats:
        squares = PRIOR_VARIANCE + np.einsum("ij,ij->j", values, values)
        drawn = self.random.chisquare(1 + len(values), len(squares)) / squares
        return np.where(previous < FIXED, drawn.astype(np.float32), previous)


class Chain:
    def __init__(
        self, solver: Solver, grouped: Grouped, levels: Levels, random: np.random.Generator
    ) -> None:
        """Takes the solver's users and items over."""
        recipe, self._grouped, self._random = solver.recipe, grouped, random
        self.layout, self.overcount, self._sweeps = recipe.layout, recipe.unit, 0
        self._positions = levels.positions(grouped.ratings.values)

        self._is_between = self._positions % 1 > 0

        def prior(side: Side, penalty: Penalty, ridges: dict[Block, Floats]) -> Prior:
            def precisions(penalties: Floats) -> Floats:
                return np.where(penalties < FIXED, penalties / recipe.unit, penalties)

            held = {block: precisions(ridge) for block, ridge in ridges.items()}
            typical = penalty.at(side.counts.mean(keepdims=True))[0]
            return Prior(side, precisions(typical), held, random.spawn(1)[0])

        users, items = solver.users, solver.items
        by_item, by_user = (grouped.item_starts, grouped.raters), grouped.histories({})[:2]
        for side, (starts, rows) in ((users, by_item), (items, by_user)):
            if Block.RATED in side.weights:
                values = share_of_each(side.counts)[rows]
                side.features[Block.RATED] = Features(starts, rows, values)
        self.users = prior(users, recipe.user_penalty, recipe.user_ridges(users.counts))
        self.items = prior(items, recipe.item_penalty, recipe.item_ridges(items.counts))
        gaps = LEAST_GAP * np.arange(levels.threshold_count)
        thresholds = users.rows[:, self.layout.thresholds]
        thresholds[:] = np.maximum.accumulate(thresholds - gaps, axis=1) + gaps

    def sweep(self) -> None:
        grouped, users, items = self._grouped, self.users, self.items
        noise, weights = self._draw_thresholds_and_noise()
        by_user = grouped.user_starts, grouped.ratings.items
        users.draw_vectors(*by_user, items.side.rows, weights, noise)
        by_item, vectors = (
            (grouped.item_starts, grouped.raters),
            users.side.rows[:, : self.layout.width],
        )
        items.draw_vectors(
            *by_item, vectors.copy(), weights[grouped.by_item], noise[grouped.by_item]
        )
        self._sweeps += 1
        is_spread = self._sweeps > SWEEPS_BEFORE_PRECISIONS
        side_by_side(partial(users.draw_means, is_spread), partial(items.draw_means, is_spread))

    def _draw_thresholds_and_noise(self) -> tuple[Floats, Floats]:
        random, users, count = self._random, self.users.side, len(self._positions)
        levels = self._positions.astype(np.int32)
        # A rating between two levels is taken for one of them, by chance.
        between = np.flatnonzero(self._is_between)
        levels[between] += random.random(len(between)) < self._positions[between] % 1
        noise, weights = (
            random.random(count, np.float32),
            random.standard_exponential((2, count), np.float32).sum(0),
        )

        shape = len(users.rows), THRESHOLD_PROPOSALS, self.layout.threshold_count
        precisions = self.users.precisions[self.layout.thresholds]
        curvatures = precisions + users.counts[:, None, None].astype(np.float32) / 4
        proposals = 2 * random.standard_normal(shape, np.float32) / np.sqrt(shape[2] * curvatures)
        tolerances = random.standard_exponential(shape[:2], np.float32)

        ratings = self._grouped.user_starts, self._grouped.ratings.items, levels
        state = self.items.side.rows, users.rows, users.means, self.users.precisions
        draws = proposals, tolerances, noise, weights
        on_all_cores(kernels.draw_thresholds_and_noise, *ratings, *state, *draws)
        return noise, weights
