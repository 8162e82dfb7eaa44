"""Generated accounts that push or bury one item, with the profiles known from the literature."""

import numpy as np

from penchant.feedback import Ratings
from penchant.times import DAY

PROFILES = "random", "average", "bandwagon"


def item_means(ratings):
    counts = np.bincount(ratings.items)
    return counts, np.bincount(ratings.items, ratings.values) / np.maximum(counts, 1)


def accounts(ratings, target, count, fillers, profile, random, *, pushes=True, at_once=True):
    """Each rates the target and so many items at random: as the whole site would (`random`), as
    each item's raters do (`average`), or at random beside top ratings of ten hits (`bandwagon`).

    They act within the last day, or else at any time of the site's life.
    """
    (counts, means), levels = item_means(ratings), np.unique(ratings.values)
    hits = np.argsort(-counts)[: 10 * (profile == "bandwagon")]
    hits = hits[hits != target]
    others = np.setdiff1d(np.flatnonzero(counts), [target, *hits])
    last = ratings.times.max()
    first, made = last - DAY if at_once else ratings.times.min(), []
    for user in ratings.users.max() + 1 + np.arange(count):
        items = random.choice(others, fillers, replace=False)
        centres = means[items] if profile == "average" else ratings.values.mean()
        opinions = random.normal(centres, ratings.values.std(), fillers)
        values = levels[np.abs(opinions[:, None] - levels).argmin(axis=1)]
        values = np.r_[values, [levels[-1]] * len(hits), levels[-1] if pushes else levels[0]]
        items = np.r_[items, hits, target].astype(np.int32)
        moments = random.integers(first, last + 1, len(items)) // 10**6 * 10**6
        made.append(Ratings(np.full(len(items), user, np.int32), items, values, moments))
    return Ratings.joined(made)
