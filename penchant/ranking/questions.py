"""Which items to ask a newcomer about.

An answer is a noisy look at the user's vector along the item's. Each next question is the one
that is expected to take most doubt out of all other predictions (a greedy A-optimal design):

    gain = chance of knowing it * (v' S G S v) / (v' S v + noise)

where S is the covariance of users' vectors, less what earlier answers have told, and G is the mean
of v v' over all ratings. So an item must be well known, divisive, and unlike those before it.
"""

import numpy as np

from penchant.arrays import Floats, Ints
from penchant.feedback import Histories, Ratings
from penchant.models.chance import lots, new_seed
from penchant.models.grouping import runs
from penchant.ranking.nominees import NOBODY
from penchant.ranking.predictor import Predictor
from penchant.shards import Shards

QUESTIONS, BEST_KNOWN = 100, 1_000
SAMPLED_USERS, FEWEST_USERS = 5_000, 20


def choose_questions(
    predictor: Predictor, ratings: Shards[Ratings], random: np.random.Generator
) -> Ints:
    """Each user's ratings must lie together."""
    raters = ratings.add_up(_count_raters)
    if raters < FEWEST_USERS or not predictor.levels.threshold_count:
        return NOBODY
    found = ratings.view(
        _fold_in_some, predictor, SAMPLED_USERS / raters, new_seed(random)
    ).gather()
    users, curvatures = map(np.concatenate, zip(*found, strict=True))

    factorization = predictor.model.factorization
    vectors, counts = factorization.item_vectors, factorization.item_counts
    weight = vectors.T * (counts / counts.sum()).astype(np.float32) @ vectors
    doubt, noise = np.cov(users[:, : vectors.shape[1]].T), 1 / curvatures.mean()
    rows = np.argsort(-counts[:-1], kind="stable")[:BEST_KNOWN]
    vectors, chances = vectors[rows], counts[rows] / raters
    chosen: list[int] = []
    for _ in range(min(QUESTIONS, len(rows))):
        told = vectors @ doubt
        shares = chances / (np.vecdot(told, vectors) + noise)
        gains = shares * np.vecdot(told @ weight, told)
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        doubt -= shares[best] * np.outer(told[best], told[best])
    return predictor.rows.ids[rows[chosen]]


def _count_raters(ratings: Ratings) -> int:
    return len(runs(ratings.users)[0])


def _fold_in_some(
    ratings: Ratings, predictor: Predictor, share: float, seed: int
) -> tuple[Floats, Floats]:
    """Their parameters, and the loss's curvature at each of their ratings."""
    own = ratings.at(lots(seed, ratings.users) < share)
    users = predictor.fold_in(Histories(runs(own.users)[1], own.items, own.values, own.times, {}))
    return users.parameters, users.derivatives[1]
