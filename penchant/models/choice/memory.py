"""Memories of a history, and their derivative. `penchant.models.fading` says how they fade."""

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel

RATES = np.array([0.3, 0.8, 0.97, 0.998], np.float32)


@kernel
def remember(
    starts: Longs, rows: Ints, gains: Floats, decays: Floats, vectors: Floats, at_every_step: bool
) -> tuple[Floats, Floats]:
    """The memories after every step, or after each user's last; and what they were scaled by.

    Each is divided by the root of its total weight. Biases are not remembered.
    """
    count, width = len(rows) if at_every_step else len(starts) - 1, vectors.shape[1]
    memories = np.zeros((count, len(RATES), width), np.float32)
    scales = np.zeros((count, len(RATES)), np.float32)
    for user in range(len(starts) - 1):
        sums, weights = np.zeros_like(memories[0]), np.zeros_like(scales[0])
        for k in range(starts[user], starts[user + 1]):
            row, out = np.uint32(rows[k]), k if at_every_step else user
            for m in range(len(RATES)):
                decay, gain = decays[k, m], gains[k, m]
                weights[m] = decay * weights[m] + gain
                for f in range(width):
                    sums[m, f] = decay * sums[m, f] + gain * vectors[row, f]
                if at_every_step or k + 1 == starts[user + 1]:
                    scale = scales[out, m] = np.float32(1 / np.sqrt(weights[m] + 1e-3))
                    for f in range(width):
                        memories[out, m, f] = scale * sums[m, f]
                    memories[out, m, -1] = 0
    return memories, scales


@kernel
def trace_back(
    starts: Longs, gains: Floats, decays: Floats, scales: Floats, slopes: Floats
) -> Floats:
    """From the loss's slopes by every step's memories, its slopes by the vector that entered."""
    by_vector = np.zeros((len(slopes), slopes.shape[2]), np.float32)
    for user in range(len(starts) - 1):
        later = np.zeros_like(slopes[0])
        for k in range(starts[user + 1] - 1, starts[user] - 1, -1):
            for m in range(len(RATES)):
                decay, gain, scale = decays[k, m], gains[k, m], scales[k, m]
                for f in range(slopes.shape[2]):
                    total = later[m, f] + scale * slopes[k, m, f]
                    by_vector[k, f] += gain * total
                    later[m, f] = decay * total
            by_vector[k, -1] = 0
    return by_vector
