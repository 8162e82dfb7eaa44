"""Which items to ask a newcomer about.

An answer is a noisy look at the user's vector along the item's. Each next question is the one
that is expected to take most doubt out of all other predictions (a greedy A-optimal design):

    gain = chance of knowing it * (v' S G S v) / (v' S v + noise)

where S is the covariance of users' vectors, less what earlier answers have told, and G is the mean
of v v' over all ratings. So an item must be well known, divisive, and unlike those before it.
"""

import numpy as np

from penchant.arrays import Ints
from penchant.feedback import Ratings
from penchant.models.grouping import Grouped, Rows
from penchant.ranking.nominees import NOBODY
from penchant.ranking.predictor import Predictor

QUESTIONS, BEST_KNOWN = 100, 1_000
SAMPLED_USERS, FEWEST_USERS = 5_000, 20


def choose_questions(predictor: Predictor, ratings: Ratings, random: np.random.Generator) -> Ints:
    raters = np.flatnonzero(np.bincount(ratings.users))
    if len(raters) < FEWEST_USERS or not predictor.levels.threshold_count:
        return NOBODY
    own = ratings.at(np.isin(ratings.users, random.permutation(raters)[:SAMPLED_USERS]))
    users, user_rows = Rows.of(own.users)
    own = Ratings(user_rows, own.items, own.values, own.times)
    grouped = Grouped.of(own, len(users.ids), own.items.max() + 1)
    folded, factorization = predictor.fold_in(grouped.histories({})), predictor.model.factorization

    vectors, counts = factorization.item_vectors, factorization.item_counts
    weight = vectors.T * (counts / counts.sum()).astype(np.float32) @ vectors
    doubt = np.cov(folded.parameters[:, : vectors.shape[1]].T)
    noise = 1 / folded.derivatives[1].mean()
    rows = np.argsort(-counts[:-1], kind="stable")[:BEST_KNOWN]
    vectors, chances = vectors[rows], counts[rows] / len(raters)
    chosen: list[int] = []
    for _ in range(min(QUESTIONS, len(rows))):
        told = vectors @ doubt
        shares = chances / (np.vecdot(told, vectors) + noise)
        gains = shares * np.vecdot(told @ weight, told)
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        doubt -= shares[best] * np.outer(told[best], told[best])
    return predictor.rows.ids[rows[chosen]]
