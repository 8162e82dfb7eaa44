"""Damped means: how far above or below the rest a user or an item rates."""

import numpy as np

from penchant.arrays import Doubles, Ints, Longs

# Each mean starts from this many imagined average ratings, so that one 5-star says little.
DAMPING = 10


def damped_means(
    rows: Ints, residuals: Doubles, row_count: int, repeats: Longs | int = 1
) -> Doubles:
    """The mean residual of each row, where each residual counts `repeats` times."""
    weights = np.broadcast_to(repeats, rows.shape)
    totals = np.bincount(rows, weights * residuals, row_count)
    return totals / (np.bincount(rows, weights, row_count) + DAMPING)
