"""Links between items that stand near one another in histories, or in baskets."""

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel, on_all_cores
from penchant.models.fading import BEAT
from penchant.models.grouping import group_by, starts_among
from penchant.models.links import Links
from penchant.ranking.nominees import take_best
from penchant.times import UNTIMED

REACH = 20  # steps of a history, either way
GAP_POWER = -0.4
BACKWARD = 0.7
PAUSE_POWER = -0.5
MOST_NEIGHBOURS = 50


def nearest(
    users: Ints, items: Ints, times: Longs, strengths: Floats, random: np.random.Generator
) -> Links:
    """Each user's entries lie together, oldest first."""
    entries = users, items, times, strengths
    # Untimed entries have no order, so chance picks who stands near whom.
    ranks = np.where(times == UNTIMED, random.random(len(items)), 1)
    if ranks.min(initial=1) < 1:
        order = np.lexsort((ranks, users))
        entries = users[order], items[order], times[order], strengths[order]
    starts, by_item = group_by(entries[1], items.max(initial=0) + 1)
    found = np.zeros((len(starts) - 1, MOST_NEIGHBOURS), np.int32)
    weights = np.zeros(found.shape, np.float32)
    roots = np.sqrt(np.bincount(items, strengths), dtype=np.float32)
    on_all_cores(_find, starts, by_item, *entries, roots, found, weights)
    is_link = (weights > 0).ravel()
    link_starts = starts_among(MOST_NEIGHBOURS * np.arange(len(starts)), is_link)
    return Links(link_starts, found.ravel()[is_link], weights.ravel()[is_link])


@kernel
def _find(
    first: int,
    last: int,
    starts: Longs,
    by_item: Longs,
    users: Ints,
    items: Ints,
    times: Longs,
    strengths: Floats,
    roots: Floats,
    found: Ints,
    weights: Floats,
) -> None:
    """weight = sum over meetings of (steps apart) ^ power, over the roots of both popularities"""
    sums, met = np.zeros(len(roots), np.float32), np.empty(len(roots), np.int32)
    nearness = np.arange(1, REACH + 1) ** GAP_POWER
    is_free = np.ones(len(roots), np.bool_)
    for item in range(first, last):
        count = 0
        for own in by_item[starts[item] : starts[item + 1]]:
            for other in range(max(own - REACH, 0), min(own + REACH + 1, len(items))):
                if other == own or users[other] != users[own]:
                    continue
                weight = nearness[abs(other - own) - 1] * (BACKWARD if other < own else 1)
                if times[own] == UNTIMED or times[other] == UNTIMED:
                    weight = nearness.mean()
                elif times[own] != times[other]:
                    weight *= (1 + np.log1p(abs(times[own] - times[other]) / BEAT)) ** PAUSE_POWER
                if sums[items[other]] == 0:
                    met[count] = items[other]
                    count += 1
                sums[items[other]] += weight * strengths[own] * strengths[other] + 1e-20
        scores = sums[met[:count]] / (roots[met[:count]] * roots[item])
        for place, other in enumerate(take_best(scores, met[:count], is_free, found.shape[1])):
            found[item, place], is_free[other] = other, True
            weights[item, place] = sums[other] / (roots[other] * roots[item])
        for other in met[:count]:
            sums[other] = 0
