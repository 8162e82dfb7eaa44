"""Memories of a history, and their derivative. `penchant.models.fading` says how they fade."""

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import fetch_ahead, kernel

RATES = np.array([0.3, 0.8, 0.97, 0.998], np.float32)
_FLOOR = np.float32(1e-15)


@kernel
def remember(
    starts: Longs, rows: Ints, gains: Floats, decays: Floats, vectors: Floats, ends: Longs
) -> tuple[Floats, Floats]:
    """The memories just before each of `ends`, which never fall; and what they were scaled by.

    Each is divided by the root of its total weight. Biases are not remembered.
    """
    width, out = vectors.shape[1], 0
    memories = np.zeros((len(ends), len(RATES), width), np.float32)
    scales = np.zeros((len(ends), len(RATES)), np.float32)
    sums, weights = np.empty((len(RATES), width), np.float32), np.empty(len(RATES), np.float32)
    for user in range(len(starts) - 1):
        sums.fill(0)
        weights.fill(0)
        for k in range(starts[user], starts[user + 1]):
            fetch_ahead(vectors, rows, k)
            while out < len(ends) and ends[out] <= k:
                out += 1
            row, is_asked = np.uint32(rows[k]), out < len(ends) and ends[out] == k + 1
            for m in range(len(RATES)):
                decay, gain = decays[k, m], gains[k, m]
                weights[m] = decay * weights[m] + gain
                for f in range(width):
                    sums[m, f] = decay * sums[m, f] + gain * vectors[row, f]
                if is_asked:
                    scale = scales[out, m] = np.float32(1 / np.sqrt(weights[m] + 1e-3))
                    for f in range(width):
                        memories[out, m, f] = scale * sums[m, f]
                    memories[out, m, -1] = 0
    return memories, scales


@kernel
def trace_back(
    starts: Longs, gains: Floats, decays: Floats, ends: Longs, scales: Floats, slopes: Floats
) -> Floats:
    """From the loss's slopes by those memories, its slopes by each vector that entered."""
    width, out = slopes.shape[2], len(ends) - 1
    by_vector, later = np.zeros((len(gains), width), np.float32), np.empty_like(slopes[0])
    for user in range(len(starts) - 2, -1, -1):
        later.fill(0)
        for k in range(starts[user + 1] - 1, starts[user] - 1, -1):
            if out >= 0 and ends[out] == k + 1:
                for m in range(len(RATES)):
                    for f in range(width):
                        later[m, f] += scales[out, m] * slopes[out, m, f]
                out -= 1
            for m in range(len(RATES)):
                decay, gain = decays[k, m], gains[k, m]
                for f in range(width):
                    by_vector[k, f] += gain * later[m, f]
                    # Numbers that fade below the normal range would slow every step a hundredfold.
                    later[m, f] = decay * later[m, f] + _FLOOR
            by_vector[k, -1] = 0
    return by_vector
