"""The click rate that exploring slots would have had under another way of filling them.

Each click counts by the chance that the policy would have shown that item, over the chance that it
had: inverse propensity. Policies see only the features that were logged at the time.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import ndtri

from penchant.engagement.studies import Studied
from penchant.errors import InvalidInput
from penchant.evaluation.sequential import ALPHA, Sample
from penchant.ranking.recommender import Recommender
from penchant.settings import Settings

SETTINGS = "pinned_weights", "pinned_by", "learn_from_clicks"  # in which policies can differ
FEWEST_CLICKS = 30
AS_SERVED, AT_RANDOM = "served", "random"


def estimate(
    recommender: Recommender,
    blends: dict[str, Settings],
    studied: Iterable[Studied],
    needs: Iterable[str],
) -> dict[str, Any]:
    """Each of `blends` takes the best of a slot's pool under those settings.

    It `needs` these signals to have had something to say.
    """
    is_heard = np.zeros(len(recommender.features), np.bool_)
    names, clicks = [AS_SERVED, AT_RANDOM, *blends], 0
    by_person: dict[int, Any] = defaultdict(lambda: np.zeros(1 + len(names)))
    for each in studied:
        if not (each.choices and (candidates := each.candidates(recommender))):
            continue
        for (place, pool, chances), found in zip(each.choices, candidates[1:], strict=True):
            by_person[each.person][0] += 1
            is_heard |= found.features.any(axis=1)
            if place in each.outcomes.clicked:
                chosen, clicks = pool.index(each.showing.shown[place]), clicks + 1
                scores = (recommender.blended(found, settings) for settings in blends.values())
                tops = [(own[chosen] == own.max()) / np.sum(own == own.max()) for own in scores]
                wanted = np.array([chances[chosen], 1 / len(pool), *tops])
                by_person[each.person][1:] += wanted / chances[chosen]
    if clicks < FEWEST_CLICKS:
        raise InvalidInput(
            f"The log has {clicks} clicks on exploring slots of /recommend, and an estimate needs "
            f"{FEWEST_CLICKS}; set `exploration`, and send `recommendation` with feedback."
        )
    for name in needs:
        if not is_heard[recommender.columns.get(name, slice(0))].any():
            raise InvalidInput(
                f"The signal {name} had no say in the logged lists, so they cannot tell."
            )
    slots, *weighed = np.array([*by_person.values()]).T
    policies = {name: _rate(Sample(slots, own)) for name, own in zip(names, weighed, strict=True)}
    return {"slots": int(slots.sum()), "clicks": clicks, "users": len(slots), "policies": policies}


def _rate(sample: Sample) -> dict[str, float | None]:
    """The interval is even on a log scale, since a sum of rare, large weights is skewed."""
    if not (rate := sample.rate) or len(sample.tries) < 2:
        return {"click_rate": rate, "low": None, "high": None}
    error = math.sqrt(sample.scatter / (len(sample.tries) - 1))
    factor = math.exp(ndtri(1 - ALPHA / 2) * error / rate)
    return {"click_rate": rate, "low": rate / factor, "high": min(rate * factor, 1)}
