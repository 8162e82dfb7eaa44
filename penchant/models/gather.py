"""The loops that training spends its time in: over some rows of a table of vectors.

Each takes four rows at once, which loads and stores the other operand a quarter as often.
"""

import numpy as np

from penchant.arrays import Floats, Ints
from penchant.kernels import fetch_ahead, kernel

ZERO = np.float32(0)


@kernel
def zeros(size: int) -> Floats:
    """Rows that are unpacked from one table instead would make the loops over them scalar."""
    return np.zeros(size, np.float32)


@kernel
def dot(left: Floats, right: Floats) -> np.float32:
    total = ZERO
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel
def dots(table: Floats, rows: Ints, vector: Floats, out: Floats) -> None:
    """out = table[rows] @ vector"""
    last = len(rows) - 1
    for k in range(0, len(rows), 4):
        for place in range(k, k + 4):
            fetch_ahead(table, rows, place)
        a, b, c, d = _four(rows, k)
        first = second = third = fourth = ZERO
        for f in range(table.shape[1]):
            first += table[a, f] * vector[f]
            second += table[b, f] * vector[f]
            third += table[c, f] * vector[f]
            fourth += table[d, f] * vector[f]
        out[k], out[min(k + 1, last)] = first, second
        out[min(k + 2, last)], out[min(k + 3, last)] = third, fourth


@kernel
def add_rows(table: Floats, rows: Ints, weights: Floats, total: Floats) -> None:
    """total += weights @ table[rows]"""
    for k in range(0, len(rows), 4):
        a, b, c, d = _four(rows, k)
        p, q, r, s = _four_weights(weights, k, len(rows))
        for f in range(table.shape[1]):
            total[f] += p * table[a, f] + q * table[b, f] + r * table[c, f] + s * table[d, f]


@kernel
def add_derivatives(
    table: Floats, rows: Ints, slopes: Floats, bends: Floats, gradient: Floats, diagonal: Floats
) -> None:
    """gradient += slopes @ table[rows], and diagonal += bends @ table[rows] ** 2"""
    for k in range(0, len(rows), 4):
        a, b, c, d = _four(rows, k)
        slope, bend = _four_weights(slopes, k, len(rows)), _four_weights(bends, k, len(rows))
        for f in range(table.shape[1]):
            w, x, y, z = table[a, f], table[b, f], table[c, f], table[d, f]
            gradient[f] += slope[0] * w + slope[1] * x + slope[2] * y + slope[3] * z
            diagonal[f] += bend[0] * w * w + bend[1] * x * x + bend[2] * y * y + bend[3] * z * z


@kernel
def _four(rows: Ints, k: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    """Past the end, the last row repeats. Unsigned, as they then need no check for wrapping."""
    last = len(rows) - 1
    return (
        np.uint32(rows[k]),
        np.uint32(rows[min(k + 1, last)]),
        np.uint32(rows[min(k + 2, last)]),
        np.uint32(rows[min(k + 3, last)]),
    )


@kernel
def _four_weights(
    weights: Floats, k: int, count: int
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    return (
        weights[k],
        weights[k + 1] if k + 1 < count else ZERO,
        weights[k + 2] if k + 2 < count else ZERO,
        weights[k + 3] if k + 3 < count else ZERO,
    )
