"""Ridge regression of users' or items' vectors on sparse features, one feature at a time."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import fetch_ahead, kernel, side_by_side
from penchant.models.grouping import group_by
from penchant.models.layout import FIXED

_NO_NOISE = np.zeros((0, 0), np.float32)
_COLUMNS_PER_CORE = 32
_WORTH_SHARING = 20  # values for each row; sharing copies the rows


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

    @property
    def feature_count(self) -> int:
        return len(self.starts) - 1


def descend(
    features: Features, precisions: Floats, ridge: Floats, weights: Floats, residuals: Floats
) -> None:
    """`refit` with no noise. Columns are independent, so cores can take some each."""
    width = weights.shape[1]
    cuts = [*range(0, width - _COLUMNS_PER_CORE + 1, _COLUMNS_PER_CORE), width]
    if len(cuts) < 3 or len(features.values) < _WORTH_SHARING * len(residuals):
        refit(*features, precisions, ridge, _NO_NOISE, weights, residuals)
        return

    def on_columns(own: slice) -> None:
        tables = weights[:, own].copy(), residuals[:, own].copy()
        refit(*features, precisions[:, own].copy(), ridge[own], _NO_NOISE, *tables)
        weights[:, own], residuals[:, own] = tables

    side_by_side(*(partial(on_columns, slice(*ends)) for ends in pairwise(cuts)))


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
