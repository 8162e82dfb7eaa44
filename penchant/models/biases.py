"""Damped means: how far above or below the rest a user or an item rates."""

import numpy as np

from penchant.arrays import Doubles, Ints, Longs

# Each mean starts from this many imagined average ratings, so that one 5-star says little.
DAMPING = 10


def totals(
    rows: Ints, residuals: Doubles, row_count: int, repeats: Longs | None = None
) -> tuple[Doubles, Doubles]:
    """Each row's sum of residuals and their number, where each counts `repeats` times."""
    sums = np.bincount(rows, residuals if repeats is None else repeats * residuals, row_count)
    return sums.astype(np.float64), np.bincount(rows, repeats, row_count).astype(np.float64)


def damped_means(sums: Doubles, counts: Doubles) -> Doubles:
    return sums / (counts + DAMPING)
