"""Picking candidates. Each pick is taken out of `is_free`, so that no item is picked twice."""

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.kernels import kernel

NOBODY: Ints = np.zeros(0, np.int32)


@kernel
def all_but(listable: Flags, spent: Ints) -> Flags:
    is_free = listable.copy()
    for item in spent:
        if item < len(is_free):
            is_free[item] = False
    return is_free


@kernel
def take_first(items: Ints, is_free: Flags, count: int) -> Ints:
    taken, found = np.empty(count, np.int32), 0
    for item in items:
        if found == count:
            break
        if item < len(is_free) and is_free[item]:
            taken[found], is_free[item] = item, False
            found += 1
    return taken[:found]


@kernel
def take_best(scores: Floats, items: Ints, is_free: Flags, count: int) -> Ints:
    """The free items with the highest scores, in the order in which they were given."""
    held, held_scores, size = np.empty_like(items), np.empty_like(scores), np.uint32(0)
    for k in range(len(items)):
        held[size], held_scores[size] = items[k], scores[k]
        size = np.uint32(size + (is_among(is_free, items[k]) & (scores[k] > -np.inf)))
    keep_best(held_scores[:size], held, count)
    return take_first(held[:size], is_free, count)


@kernel
def is_among(flags: Flags, item: int) -> bool:
    return bool((item < len(flags)) & flags[np.uint32(min(item, len(flags) - 1))])


@kernel
def keep_best(scores: Floats, items: Ints, count: int) -> float:
    """Move the best `count` to the front, and return a score that they all reach.

    It searches for that score by halves. Counting vectorises, where a heap or a quickselect would
    mispredict a branch for most entries.
    """
    if len(scores) <= count:
        return -np.inf
    low, high = _ends(scores)
    surely = count_above(scores, high)  # always fewer than are wanted, or just as many
    while surely < count:
        middle = np.float32(0.5) * low + np.float32(0.5) * high
        if middle <= low or middle >= high:
            break
        above = count_above(scores, middle)
        if above > count:
            low = middle
        else:
            high, surely = middle, above
    size, ties = np.uint32(0), count - surely
    for k in range(len(scores)):
        score, item = scores[k], items[k]
        is_tie = (score <= high) & (score > low) & (ties > 0)
        scores[size], items[size] = score, item
        size, ties = np.uint32(size + ((score > high) | is_tie)), ties - is_tie
    return float(high if surely == count else low)


@kernel
def count_above(scores: Floats, bound: np.float32) -> int:
    count = np.int32(0)
    for k in range(len(scores)):
        count = np.int32(count + np.int32(scores[k] > bound))
    return int(count)


@kernel
def _ends(scores: Floats) -> tuple[np.float32, np.float32]:
    """A number below them all, and the highest."""
    low = high = scores[0]
    for k in range(len(scores)):
        low, high = min(low, scores[k]), max(high, scores[k])
    return low - np.float32(1e-3) * (abs(low) + np.float32(1e-30)), high
