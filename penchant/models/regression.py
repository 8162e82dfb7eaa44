"""Ridge regression of users' or items' vectors on sparse features, a feature or a row at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import fetch_ahead, kernel, side_by_side
from penchant.models.grouping import group_by, starts_among
from penchant.models.layout import FIXED

_NO_NOISE = np.zeros((0, 0), np.float32)
_COLUMNS_PER_CORE = 32


class Features(NamedTuple):
    """Feature f has `values[starts[f]:starts[f + 1]]`, in the same stretch of `rows`."""

    starts: Longs
    rows: Ints
    values: Floats

    @classmethod
    def of(cls, rows: Ints, features: Ints, values: Floats, feature_count: int) -> Self:
        starts, order = group_by(features, feature_count)
        return cls(starts, rows[order], values[order])

    @classmethod
    def dense(cls, table: Floats) -> Self:
        """From a table that has a line a feature."""
        feature_count, row_count = table.shape
        rows = np.tile(np.arange(row_count, dtype=np.int32), feature_count)
        return cls(row_count * np.arange(feature_count + 1), rows, table.ravel())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        rows = np.concatenate([np.zeros(0, np.int32), *(part.rows for part in parts)])
        values = np.concatenate([np.zeros(0, np.float32), *(part.values for part in parts)])
        return cls(np.cumsum(sizes), rows, values)

    def renumbered(self, new_rows: Ints, row_count: int) -> Self:
        """`new_rows` has one for each entry. Those beyond `row_count` are dropped."""
        is_kept = new_rows < row_count
        return type(self)(
            starts_among(self.starts, is_kept), new_rows[is_kept], self.values[is_kept]
        )

    @property
    def feature_count(self) -> int:
        return len(self.starts) - 1


def descend(
    features: Features, ridge: Floats, precisions: Floats, weights: Floats, residuals: Floats
) -> None:
    """`refit` with no noise."""
    refit(*features, precisions, ridge, _NO_NOISE, weights, residuals)


def by_columns(work: Callable[..., None], read: Sequence[Floats], moved: Sequence[Floats]) -> None:
    """`work(*read, *moved)`. Columns are independent, so cores can take some each."""
    width = moved[0].shape[1]
    cuts = [*range(0, width - _COLUMNS_PER_CORE + 1, _COLUMNS_PER_CORE), width]
    if len(cuts) < 3:
        work(*read, *moved)
        return

    def on_columns(own: slice) -> None:
        parts = [table[..., own].copy() for table in (*read, *moved)]
        work(*parts)
        for table, part in zip(moved, parts[len(read) :], strict=True):
            table[:, own] = part

    side_by_side(*(partial(on_columns, slice(*ends)) for ends in pairwise(cuts)))


@kernel
def add_sums(
    first: int,
    last: int,
    starts: Longs,
    features: Ints,
    shares: Floats,
    weights: Floats,
    totals: Floats,
) -> None:
    """totals += features @ weights, where a row's features all have the value of its share."""
    for row in range(first, last):
        for k in range(starts[row], starts[row + 1]):
            fetch_ahead(weights, features, k)
            for f in range(weights.shape[1]):
                totals[row, f] += shares[row] * weights[np.uint32(features[k]), f]


@kernel
def ascend_duals(
    starts: Longs,
    features: Ints,
    shares: Floats,
    precisions: Floats,
    residuals: Floats,
    duals: Floats,
    ridge: Floats,
    host_count: int,
    changes: Floats,
) -> None:
    """One pass of dual coordinate ascent on the objective of `refit`, for such features.

    The weights are features' @ duals, and at the optimum  ridge * dual = precision * residual.
    `changes` gains what the weights do, times `host_count`, as if all hosts moved alike.
    """
    step, hosts = np.empty(len(ridge), np.float32), np.float32(host_count)
    for row in range(len(starts) - 1):
        own = features[starts[row] : starts[row + 1]]
        step.fill(0)
        for k in range(len(own)):
            fetch_ahead(changes, features, starts[row] + k)
            for f in range(len(step)):
                step[f] += changes[np.uint32(own[k]), f]
        for f in range(len(step)):
            left, slack = residuals[row, f] - shares[row] * step[f], ridge[f] / precisions[row, f]
            moved = (left - slack * duals[row, f]) / (slack + hosts) * (ridge[f] < FIXED)
            duals[row, f] += moved
            step[f] = hosts * shares[row] * moved
        for k in range(len(own)):
            for f in range(len(step)):
                changes[np.uint32(own[k]), f] += step[f]


@kernel
def add_products(
    starts: Longs, rows: Ints, values: Floats, weights: Floats, totals: Floats
) -> None:
    """totals += features @ weights"""
    for feature in range(len(weights)):
        for k in range(starts[feature], starts[feature + 1]):
            row, value = np.uint32(rows[k]), values[k]
            for f in range(weights.shape[1]):
                totals[row, f] += value * weights[feature, f]


@kernel
def refit(
    starts: Longs,
    rows: Ints,
    values: Floats,
    precisions: Floats,
    ridge: Floats,
    noise: Floats,
    weights: Floats,
    residuals: Floats,
) -> None:
    """One pass of coordinate descent on  sum precisions * residuals^2 + sum ridge * weights^2.

    Given standard normal `noise` in the shape of `weights`, it is a pass of Gibbs sampling.
    Columns whose ridge is `FIXED` stay as they are.
    """
    width = weights.shape[1]
    step, curvature = np.empty(width, np.float32), np.empty(width, np.float32)
    for feature in range(len(weights)):
        for f in range(width):
            step[f], curvature[f] = -ridge[f] * weights[feature, f], ridge[f]
        for k in range(starts[feature], starts[feature + 1]):
            fetch_ahead(residuals, rows, k)
            fetch_ahead(precisions, rows, k)
            row, value = np.uint32(rows[k]), values[k]
            for f in range(width):
                step[f] += value * precisions[row, f] * residuals[row, f]
                curvature[f] += value * value * precisions[row, f]
        for f in range(width):
            step[f] /= curvature[f]
            if len(noise):
                step[f] += noise[feature, f] / np.sqrt(curvature[f])
            if ridge[f] >= FIXED:
                step[f] = 0
            weights[feature, f] += step[f]
        for k in range(starts[feature], starts[feature + 1]):
            row, value = np.uint32(rows[k]), values[k]
            for f in range(width):
                residuals[row, f] -= value * step[f]
