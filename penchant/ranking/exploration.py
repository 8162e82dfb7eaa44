"""Giving some slots to items of which too little is known to rank them.

Each such slot gets a small pool of its own, and one of the pool by chance. The chances are logged,
so that the clicks can tell how any other way of choosing from the pool would have done.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincc, softmax

from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.ranking.facts import Facts
from penchant.ranking.selection import Cap, Picked, Scorer
from penchant.showings import STUDIED_DEPTH, Choice

POOL, DRAWS = 6, 200
NEWEST = 20  # So many of the newest items get about the same attention; then it falls by rank.
WELL_KNOWN = 10  # likings
BY_MERIT = 0.5  # The rest of a pool's chances is even, which keeps estimates from them steady.
GOOD = 2  # times the usual click rate of an exploring slot
USUAL_TRIALS = 100  # A place's own rate counts against so many trials at that of all places.


def explore(
    picked: Picked,
    share: float,
    scorer: Scorer,
    is_free: Flags,
    caps: Sequence[Cap],
    facts: Facts,
    random: np.random.Generator,
) -> tuple[Picked, list[Choice]]:
    """Others move down for each explorer, so the last ones wait for the next page.

    An explorer takes its slot's score. `is_free` is used up.
    """
    items, choices = picked.items, []
    is_free[items] = False
    for place in np.flatnonzero(random.random(min(len(items), STUDIED_DEPTH)) < share).tolist():
        _close_full_groups(is_free, items[:-1], caps)
        if len(pool := _draw_pool(np.flatnonzero(is_free), facts, random)) == 0:
            break
        chances = BY_MERIT * softmax(scorer.scores(pool).astype(float)) + (1 - BY_MERIT) / len(pool)
        chosen = pool[random.choice(len(pool), p=chances)]
        items, is_free[chosen] = np.insert(items[:-1], place, chosen), False
        choices.append(Choice(place, pool.tolist(), chances.tolist()))
    return Picked(items, picked.scores), choices


def promise(items: Longs, places: Longs, clicks: Longs) -> Floats:
    """By id: the chance that an item is a good one, from its trials in exploring slots.

    Its click rate, over that of a usual item in the same places, has a gamma posterior from an
    exponential prior. The last entry is for an item that had no trial.
    """
    usual, size = clicks.mean(), items.max() + 2
    earned, tried = np.bincount(places, clicks), np.bincount(places)
    by_place = (earned + USUAL_TRIALS * usual) / (tried + USUAL_TRIALS)
    got, expected = (np.bincount(items, each, size) for each in (clicks, by_place[places]))
    return np.asarray(gammaincc(1 + got, GOOD * (1 + expected)), np.float32)


def _draw_pool(free: Longs, facts: Facts, random: np.random.Generator) -> Ints:
    """New items are drawn most; of those drawn, the promising and the little known are kept."""
    if len(free) > DRAWS:
        ranks = NEWEST * ((1 + len(free) / NEWEST) ** random.random(DRAWS) - 1)
        free = free[::-1][np.unique(ranks.astype(int))]
    likings = facts.counts.take(free, mode="clip")
    weights = facts.promise.take(free, mode="clip") / (1 + likings / WELL_KNOWN) ** 2
    waits = random.exponential(size=len(free)) / (weights + 1e-9)
    return free[np.argsort(waits)[:POOL]].astype(np.int32)


def _close_full_groups(is_free: Flags, items: Ints, caps: Sequence[Cap]) -> None:
    for grouping, most in caps:
        counts = Counter(group for own in grouping.groups_of(items) for group in own)
        full = [group for group, count in counts.items() if count >= most]
        is_free &= ~grouping.matching(full)[: len(is_free)]
