"""A predictor and the baselines, scored on held-out ratings."""

from typing import Any

import numpy as np

from penchant.arrays import Doubles, Floats
from penchant.evaluation import baselines, measures
from penchant.feedback import Dataset, Ratings
from penchant.models.grouping import Grouped
from penchant.models.levels import Levels
from penchant.models.rating_model import Pairs
from penchant.ranking.predictor import Predictor

PREDICTOR_NAMES = {
    "mean": "The mean",
    "biases": "Biases",
    "item_knn": "Item kNN",
    "penchant": "Penchant",
}
BASELINES = {
    "mean": baselines.mean,
    "biases": baselines.biases,
    "item_knn": baselines.item_neighbours,
}


def chances_above(predictor: Predictor, known: Dataset, wanted: Ratings) -> Floats:
    """As the API would give them, with these ratings and attributes stored."""
    user_ids, raters = np.unique(wanted.users, return_inverse=True)
    own = known.ratings.at(np.isin(known.ratings.users, user_ids))
    own = Ratings(
        np.searchsorted(user_ids, own.users).astype(np.int32), own.items, own.values, own.times
    )
    described = {
        place: known.user_attributes[each]
        for place, each in enumerate(user_ids.tolist())
        if each in known.user_attributes
    }
    grouped = Grouped.of(own, len(user_ids), int(own.items.max(initial=0)) + 1)
    new_items = {
        place: known.item_attributes.get(item, {})
        for place, item in predictor.placed_by_attributes(wanted.items).items()
    }
    pairs = Pairs(raters.astype(np.int32), wanted.items, wanted.times, new_items)
    return predictor.chances_above(predictor.fold_in(grouped.histories(described)), pairs)


def score(predictor: Predictor, known: Dataset, test: Ratings) -> dict[str, Any]:
    levels, chances = predictor.levels, chances_above(predictor, known, test)
    expected = {name: predict(known.ratings, test) for name, predict in BASELINES.items()}
    medians = {name: _nearest_levels(levels, each) for name, each in expected.items()}
    expected["penchant"], medians["penchant"] = levels.expected(chances), levels.median(chances)
    errors = {
        name: measures.errors(expected[name], medians[name], test.values, levels)
        for name in expected
    }
    came = levels.probabilities(levels.shares_above(test.values))
    errors["penchant"]["calibration"], curve = measures.calibration(
        levels.probabilities(chances), came
    )
    lengths = np.bincount(known.ratings.users, minlength=test.users.max() + 1)[test.users]
    return {
        "ratings": len(test),
        "predictors": errors,
        "calibration_curve": curve,
        "by_history_length": measures.by_history(lengths, expected, test.values),
    }


def _nearest_levels(levels: Levels, predicted: Doubles) -> Doubles:
    nearest: Doubles = levels.values[np.rint(levels.positions(predicted)).astype(int)]
    return nearest
