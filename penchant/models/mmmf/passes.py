"""The solver's passes over the ratings. Each host gets its own users' rows, and reports sums."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from penchant.arrays import Floats, Longs
from penchant.kernels import on_all_cores
from penchant.models import newton, regression
from penchant.models.layout import Penalty
from penchant.models.mmmf import kernels
from penchant.models.mmmf.shard import Shard
from penchant.models.sides import Block, Side, share_of_each
from penchant.shards import ByHost, Held, Shards


class PointLost(Exception):
    """A host was replaced after the last `item_derivatives`."""


@dataclass(frozen=True)
class Passes:
    shards: Shards[Shard]
    host_cuts: Longs  # the rows at which each host's users begin, and then their count

    def step_users(self, loss: int, penalty: Penalty, items: Side, users: Side) -> Floats:
        """Returns the diagonals of the loss's Hessians."""
        own = map(self._split, (users.means, users.rows))
        found = self.shards.run(_step_users, loss, penalty, items.rows, *own)
        users.rows, diagonals = map(_joined, zip(*found, strict=True))
        return diagonals

    def item_derivatives(self, loss: int, items: Side, users: Side) -> tuple[Floats, Floats]:
        """The loss's gradients, and its Hessians' diagonals."""
        found = self.shards.run(_derive_items, loss, items.rows, self._split(users.rows))
        gradients, diagonals = (reduce(iadd, each) for each in zip(*found, strict=True))
        return gradients, diagonals

    def item_hessian_products(self, directions: Floats) -> Floats:
        """At the point of the last `item_derivatives`."""
        return reduce(iadd, self.shards.run(_multiply_by_hessians, directions))

    def regress_items(
        self, items: Side, residuals: Floats, precisions: Floats, ridge: Floats
    ) -> None:
        """On who rated them. Hosts move their own users' weights at once, so each may explain only
        its share of the residuals (CoCoA+; Ma and others, 2015)."""
        if (count := len(self.shards.hosts)) > 1:
            residuals /= count
            precisions = count * precisions
        tables = precisions, self._split(items.weights[Block.RATED]), residuals
        found = self.shards.run(_regress_items, share_of_each(items.counts), ridge, *tables)
        weights, left = zip(*found, strict=True)
        items.weights[Block.RATED], residuals[:] = _joined(weights), reduce(iadd, left)

    def regress_users(
        self, users: Side, residuals: Floats, precisions: Floats, ridge: Floats
    ) -> None:
        """On what they rated. No host has all of an item's raters, so this goes user by user."""
        count, shares = len(self.shards.hosts), self._split(share_of_each(users.counts))
        tables = map(self._split, (precisions, residuals, users.duals))
        weights = users.weights[Block.RATED]
        found = self.shards.run(_ascend_duals, len(weights), count, shares, ridge, *tables)
        duals, changes = zip(*found, strict=True)
        users.duals, change = _joined(duals), reduce(iadd, changes)
        change /= count
        weights += change
        residuals[:] = _joined(self.shards.run(_subtract, shares, change, self._split(residuals)))

    def _split(self, by_user: Floats) -> ByHost:
        return ByHost(np.split(by_user, self.host_cuts[1:-1]))


def _joined(by_host: list[Floats] | tuple[Floats, ...]) -> Floats:
    return np.concatenate(by_host) if len(by_host) > 1 else by_host[0]


def _step_users(
    held: Held[Shard], loss: int, penalty: Penalty, vectors: Floats, means: Floats, users: Floats
) -> tuple[Floats, Floats]:
    diagonals = np.zeros(users.shape, np.float32)
    for own, by_user, _ in held:
        penalties = penalty.at(np.diff(by_user.starts))
        by_rating = np.empty((2, len(by_user.items)), np.float32)
        tables = means[own], penalties, users[own], diagonals[own], by_rating
        on_all_cores(newton.step_users, *by_user, loss, vectors, vectors[:0], 1, *tables)
    return users, diagonals


def _derive_items(
    held: Held[Shard], loss: int, vectors: Floats, users: Floats
) -> tuple[Floats, Floats]:
    sums = np.zeros(vectors.shape, np.float32), np.zeros(vectors.shape, np.float32)
    held.scratch, width = [], vectors.shape[1]
    for own, _, by_item in held:
        curvatures, raters = np.empty_like(by_item.positions), users[own, :width].copy()
        point = raters, users[own, width:].T.copy(), vectors
        on_all_cores(kernels.derive_items, *by_item, loss, *point, curvatures, *sums)
        held.scratch.append((curvatures, raters))
    return sums


def _multiply_by_hessians(held: Held[Shard], directions: Floats) -> Floats:
    if held.scratch is None:
        raise PointLost
    products = np.zeros(directions.shape, np.float32)
    for (_, _, by_item), point in zip(held, held.scratch, strict=True):
        on_all_cores(kernels.add_hessian_products, *by_item[:2], *point, directions, products)
    return products


def _regress_items(
    held: Held[Shard], shares: Floats, ridge: Floats, *tables: Floats
) -> tuple[Floats, ...]:
    def descend(ridge: Floats, precisions: Floats, weights: Floats, residuals: Floats) -> None:
        for own, (starts, items, _), _ in held:
            features = regression.Features(starts, items, shares[items])
            regression.descend(features, ridge, precisions, weights[own], residuals)

    held.scratch = None
    regression.by_columns(descend, [ridge, tables[0]], tables[1:])
    return tables[1:]


def _ascend_duals(
    held: Held[Shard], item_count: int, host_count: int, shares: Floats, *tables: Floats
) -> tuple[Floats, Floats]:
    def ascend(
        ridge: Floats, precisions: Floats, residuals: Floats, duals: Floats, changes: Floats
    ) -> None:
        for own, (starts, items, _), _ in held:
            by_user = shares[own], precisions[own], residuals[own], duals[own]
            regression.ascend_duals(starts, items, *by_user, ridge, host_count, changes)

    moved = tables[-1], np.zeros((item_count, tables[-1].shape[1]), np.float32)
    regression.by_columns(ascend, tables[:-1], moved)
    return moved


def _subtract(held: Held[Shard], shares: Floats, changes: Floats, residuals: Floats) -> Floats:
    for own, (starts, items, _), _ in held:
        on_all_cores(regression.add_sums, starts, items, -shares[own], changes, residuals[own])
    return residuals
