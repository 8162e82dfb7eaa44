"""Simulated experiments, in which users differ widely in how much they come and click."""

import numpy as np

from penchant.evaluation import sequential
from penchant.evaluation.sequential import Sample


def watched(random, user_count, rate=0.1, lift=0, days=30, shares=(0.5, 0.5)):
    """The first winner that a daily look finds, or None. The last variant has the lift.

    A user gets a list every fourth day on average, and has `rate` clicks for each.
    """
    variants = random.choice(len(shares), user_count, p=shares)
    habits = random.lognormal(np.log(0.25) - 0.5, 1, user_count)
    rates = rate * random.exponential(size=user_count) * (1 + lift * (variants == len(shares) - 1))
    lists, clicks = np.zeros((2, user_count))
    for _ in range(days):
        lists += (today := random.poisson(habits))
        came = np.flatnonzero(today)
        clicks[came] += random.poisson(today[came] * rates[came])
        seen = ((variants == each) & (lists > 0) for each in range(len(shares)))
        samples = sequential.evened([Sample(lists[own], clicks[own]) for own in seen])
        if (best := sequential.winner(samples)) is not None:
            return best
    return None
