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
    """The free items with the highest scores, best first."""
    if count == 0:
        return items[:0].copy()
    heap, held = np.full(count, -np.inf, np.float32), np.zeros(count, np.int32)
    worst = heap[0]
    for place in range(len(items)):
        if scores[place] > worst and items[place] < len(is_free) and is_free[items[place]]:
            replace_worst(heap, held, count, scores[place], items[place])
            worst = heap[0]
    return take_heap(heap, held, is_free)


@kernel
def take_heap(heap: Floats, held: Ints, is_free: Flags) -> Ints:
    """`heap` has scores, the worst on top and -inf in an empty place. `held` has the items."""
    for size in range(len(heap) - 1, 0, -1):
        score, item = heap[size], held[size]
        heap[size], held[size] = heap[0], held[0]
        replace_worst(heap, held, size, score, item)
    return take_first(held[: np.count_nonzero(heap > -np.inf)], is_free, len(heap))


@kernel
def replace_worst(heap: Floats, held: Ints, size: int, score: float, item: int) -> None:
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        child += heap[min(child + 1, size - 1)] < heap[child]
        if heap[child] >= score:
            break
        heap[parent], held[parent] = heap[child], held[child]
        parent = child
    heap[parent], held[parent] = score, item
