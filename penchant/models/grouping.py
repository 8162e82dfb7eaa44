"""Ratings grouped by user or by item."""

import numpy as np

from penchant.arrays import Ints, Longs
from penchant.kernels import kernel


@kernel
def group_by(rows: Ints, row_count: int) -> tuple[Longs, Longs]:
    """A counting sort: row r's ratings are `order[starts[r]:starts[r + 1]]`."""
    starts = np.zeros(row_count + 1, np.int64)
    for row in rows:
        starts[row + 1] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    order = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        order[free[rows[index]]] = index
        free[rows[index]] += 1
    return starts, order
