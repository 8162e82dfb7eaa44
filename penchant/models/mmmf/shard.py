"""A block of users with their ratings. Items see only the sums that each block reports."""

import numpy as np

from penchant.arrays import Floats
from penchant.kernels import on_all_cores
from penchant.models import newton
from penchant.models.grouping import Grouped
from penchant.models.levels import Levels
from penchant.models.losses import Loss
from penchant.models.mmmf import kernels


class Shard:
    def __init__(self, grouped: Grouped, levels: Levels, loss: Loss, first_user: int = 0) -> None:
        """`grouped` names users by their place in this block."""
        self.users = slice(first_user, first_user + len(grouped.user_counts))
        positions = levels.positions(grouped.ratings.values)
        self._by_user = grouped.user_starts, grouped.ratings.items, positions, int(loss)
        self._by_item = grouped.item_starts, grouped.raters, positions[grouped.by_item], int(loss)
        self._scratch = np.empty((2, len(positions)), np.float32)

    def step_users(self, item_vectors: Floats, *by_user: Floats) -> None:
        """`by_user` is every user's means, penalties, values and diagonals."""
        items, own = (item_vectors, item_vectors[:0], 1), (each[self.users] for each in by_user)
        on_all_cores(newton.step_users, *self._by_user, *items, *own, self._scratch)

    def add_item_derivatives(self, users: Floats, item_vectors: Floats, *sums: Floats) -> None:
        """`sums` is the loss's gradients, and its Hessians' diagonals."""
        own, width = users[self.users], item_vectors.shape[1]
        self._user_vectors = own[:, :width].copy()
        point = self._user_vectors, own[:, width:].T.copy(), item_vectors
        on_all_cores(kernels.derive_items, *self._by_item, *point, self._scratch[0], *sums)

    def add_item_hessian_products(self, directions: Floats, products: Floats) -> None:
        """At the point of the last `add_item_derivatives`."""
        hessians = *self._by_item[:2], self._scratch[0], self._user_vectors
        on_all_cores(kernels.add_hessian_products, *hessians, directions, products)
