"""The top-k scan. It is exact, and usually stops long before the end of the catalogue."""

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.kernels import kernel


@kernel
def is_eligible(item: int, listable: Flags, seen: Ints) -> bool:
    if item >= len(listable) or not listable[item]:
        return False
    place = np.searchsorted(seen, item)
    return bool(place == len(seen) or seen[place] != item)


@kernel
def insert(items: Ints, scores: Floats, item: int, score: float) -> None:
    """Keep both arrays in falling order of score, dropping their last entry."""
    place = len(scores) - 1
    while place > 0 and scores[place - 1] < score:
        items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    items[place], scores[place] = item, score


@kernel
def top_items(
    query: Floats,
    vectors: Floats,
    priors: Floats,
    reach: Floats,
    item_ids: Ints,
    rows: Ints,
    unrated_prior: float,
    listable: Flags,
    seen: Ints,
    k: int,
) -> tuple[Ints, Floats]:
    """The k eligible items with the highest `prior + query . vector`, and their scores.

    Rows come in falling order of prior, and `reach[row]` is the longest factors from that row on.
    So no later row can score above `priors[row] + |query| reach[row]`.
    """
    items, scores = np.zeros(k, np.int32), np.full(k, -np.inf, np.float32)
    length = np.sqrt(np.sum(query * query))
    for row in range(len(item_ids)):
        if priors[row] + length * reach[row] <= scores[-1]:
            break
        score = priors[row]
        for f in range(len(query)):
            score += query[f] * vectors[row, f]
        if score > scores[-1] and is_eligible(item_ids[row], listable, seen):
            insert(items, scores, item_ids[row], score)

    # Items that the model never saw all score alike; the newest go first.
    for item in range(len(listable) - 1, 0, -1):
        if unrated_prior <= scores[-1]:
            break
        is_unrated = item >= len(rows) or rows[item] == len(item_ids)
        if is_unrated and is_eligible(item, listable, seen):
            insert(items, scores, item, unrated_prior)

    found = np.count_nonzero(scores > -np.inf)
    return items[:found], scores[:found]
