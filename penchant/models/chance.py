"""Chance that comes out the same for a row on any host, and however often its shard is made."""

import numpy as np

from penchant.arrays import Doubles, Ints, Longs
from penchant.kernels import kernel


def new_seed(random: np.random.Generator) -> int:
    return int(random.integers(2**62))


@kernel
def lots(seed: int, keys: Ints | Longs) -> Doubles:
    """A number from 0 up to 1 for each key."""
    drawn = np.empty(len(keys))
    for k, key in enumerate(keys):
        mixed = np.uint64(key) + np.uint64(seed)
        for _ in range(3):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        drawn[k] = (mixed >> np.uint64(11)) / 2.0**53
    return drawn
