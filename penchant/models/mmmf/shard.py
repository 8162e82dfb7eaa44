"""A block of users with their ratings. The trainer sees only the sums that each block reports."""

import numpy as np

from penchant.arrays import Doubles, Floats, Longs
from penchant.feedback import Ratings
from penchant.kernels import on_all_cores
from penchant.models.grouping import group_by
from penchant.models.mmmf import kernels
from penchant.models.mmmf.model import Factorization, row_weights


def weighted_gram(factors: Floats, weights: Floats) -> Doubles:
    return (factors.T @ (factors * weights[:, None])).astype(np.float64)


class Shard:
    def __init__(self, ratings: Ratings, user_count: int, model: Factorization) -> None:
        """`ratings` name users by their row in this block, and items by their row in `model`."""
        positions = model.levels.positions(ratings.values)
        starts, order = group_by(ratings.users, user_count)
        self._by_user = starts, ratings.items[order], positions[order]
        self._weights = row_weights(np.diff(starts))
        self._item_starts, order = group_by(ratings.items, len(model.item_vectors))
        self._raters, self._item_positions = ratings.users[order], positions[order]
        self._curvatures = np.empty_like(positions)
        self._width = model.width
        self.users = np.tile(model.blank_user, (user_count, 1))

    @property
    def item_counts(self) -> Longs:
        return np.diff(self._item_starts)

    @property
    def thresholds(self) -> Floats:
        return self.users[:, self._width :]

    @property
    def _factors(self) -> Floats:
        return self.users[:, : self._width - 1]

    def step_users(self, model: Factorization) -> None:
        against = model.item_vectors, model.prior, self._weights
        on_all_cores(kernels.step_users, *self._by_user, *against, self.users)

    def item_derivatives(self, item_vectors: Floats) -> Floats:
        """The loss's gradient by the item vectors, stacked on its Hessian's diagonal."""
        derivatives = np.zeros((2, *item_vectors.shape), np.float32)
        ratings = self._item_starts, self._raters, self._item_positions
        point = self.users, np.exp(-self.thresholds.clip(-30, 30)), item_vectors
        on_all_cores(kernels.item_gradients, *ratings, *point, self._curvatures, derivatives)
        return derivatives

    def item_hessian_product(self, directions: Floats) -> Floats:
        """The Hessian, at the point of the last `item_derivatives`, times `directions`."""
        products = np.zeros_like(directions)
        ratings = self._item_starts, self._raters, self._curvatures
        on_all_cores(kernels.item_hessian_products, *ratings, self.users, directions, products)
        return products

    def gram(self) -> Doubles:
        return weighted_gram(self._factors, self._weights)

    def transform_factors(self, matrix: Floats) -> None:
        self._factors[:] = self._factors @ matrix

    def squared_error(self, model: Factorization, held_out: Ratings) -> float:
        chances = model.chances_above(self.users, held_out.users, held_out.items)
        return float(np.square(model.levels.expected(chances) - held_out.values).sum())
