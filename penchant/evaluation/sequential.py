"""Comparing variants, with intervals that hold however often they are looked at.

The user is the unit: a rate is a ratio of sums over users, and its variance comes from how users
differ. In the place of the usual 1.96 stands the boundary of an asymptotic confidence sequence
(Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas 2024), whose clock is the count of successes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from penchant.arrays import Doubles

ALPHA = 0.05
UNBALANCED_BELOW = 0.001
# The boundary is lowest, at about 3, near 8 times so many successes.
SUCCESSES_PER_TICK = 200
BUSIEST = 0.01  # of users
FEWEST_USERS, FEWEST_WHO_SUCCEEDED = 30, 20


class Sample(NamedTuple):
    """Each user's tries and successes in one variant."""

    tries: Doubles
    successes: Doubles

    @property
    def rate(self) -> float:
        return float(self.successes.sum() / max(self.tries.sum(), 1))

    @property
    def scatter(self) -> float:
        """The variance of the rate, times the number of users."""
        return float(
            np.mean((self.successes - self.rate * self.tries) ** 2) / self.tries.mean() ** 2
        )


class Difference(NamedTuple):
    low: float
    high: float


def evened(samples: Sequence[Sample]) -> list[Sample]:
    """With the busiest users scaled down, since one monitoring probe could outweigh all others."""
    every = np.concatenate([each.tries for each in samples])
    most = np.quantile(every, 1 - BUSIEST, method="lower") if len(every) else 0
    weights = [np.minimum(most / each.tries, 1) for each in samples]
    return [
        Sample(each.tries * own, each.successes * own)
        for each, own in zip(samples, weights, strict=True)
    ]


def difference(control: Sample, variant: Sample, comparisons: int = 1) -> Difference | None:
    """Of the variant's rate from the control's. None while there is too little to go by."""
    both = Sample(*map(np.append, control, variant, strict=True))
    sizes = np.array([len(control.tries), len(variant.tries)])
    if sizes.min() < FEWEST_USERS or np.count_nonzero(both.successes) < FEWEST_WHO_SUCCEEDED:
        return None
    # A small variant that has had no luck yet would seem to have no variance of its own.
    variance = max(
        control.scatter / sizes[0] + variant.scatter / sizes[1], both.scatter * sum(1 / sizes)
    )
    ticks = both.successes.sum() * 2 * sizes.min() / sizes.sum() / SUCCESSES_PER_TICK
    boundary = (1 + 1 / ticks) * math.log((1 + ticks) * (comparisons / ALPHA) ** 2)
    middle, reach = variant.rate - control.rate, math.sqrt(boundary * variance)
    return Difference(middle - reach, middle + reach)


def winner(samples: Sequence[Sample]) -> int | None:
    """The best of the variants that beat the control, which is first; or that, if it beats all."""
    found = [difference(samples[0], each, len(samples) - 1) for each in samples[1:]]
    if ahead := [place for place, each in enumerate(found, 1) if each and each.low > 0]:
        return max(ahead, key=lambda place: samples[place].rate)
    return 0 if all(each and each.high < 0 for each in found) else None


def chance_of_split(users: Sequence[int], shares: Sequence[float]) -> float:
    """That of counts of users as far from their shares as these, by Pearson's chi-squared."""
    if not sum(users):
        return 1
    expected = sum(users) * np.array(shares)
    return float(chdtrc(len(users) - 1, np.sum((users - expected) ** 2 / expected)))
