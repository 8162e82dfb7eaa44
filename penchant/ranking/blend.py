"""How signals add up to a list's score.

    score = log(1 + ratings of the item) + its damped bias + the user's factors . its factors

Predicted stars alone would fill a list with obscure items that a few people loved; popularity
alone would give everyone the same list. The first two terms are the item's prior.
"""

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.models.biases import damped_means
from penchant.models.rating_model import RatingModel

BIAS_WEIGHT = 1.0  # per standard deviation of the ratings
TASTE_WEIGHT = 1.0  # per unit of the rating model's score
UNRATED_PRIOR = 0.0


def standard_biases(rows: Ints, values: Doubles, repeats: Longs, row_count: int) -> Doubles:
    residuals = values - np.average(values, weights=repeats)
    spread = np.sqrt(np.average(residuals**2, weights=repeats))
    if spread < 1e-9:
        return np.zeros(row_count)
    return damped_means(rows, residuals / spread, row_count, repeats)


def priors(counts: Doubles, biases: Doubles) -> Floats:
    return np.asarray(np.log1p(counts) + BIAS_WEIGHT * biases, np.float32)


def taste_queries(users: Floats, model: RatingModel) -> Floats:
    """What multiplies an item's vector. Biases, and what all users share, are left to its prior."""
    width = model.factorization.layout.width
    query = TASTE_WEIGHT * (users - model.user_attributes.newcomer)[:, :width]
    query[:, width - 2 :] = 0
    return query
