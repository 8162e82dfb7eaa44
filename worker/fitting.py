"""From stored ratings to a validated recommender."""

from collections.abc import Callable
from typing import Any

import numpy as np

from penchant.arrays import Ints
from penchant.errors import UnusableModel
from penchant.evaluation import baselines, splits
from penchant.feedback import Ratings, Tallies
from penchant.models.mmmf import training
from penchant.ranking.recommender import Recommender

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 100_000
FEWEST_HELD_OUT = 30  # Fewer would choose lambda by luck.
FEWEST_TO_JUDGE = 200
COLLAPSE = 1.1  # times the error of always predicting the mean

Report = Callable[[str, float], None]


def fit(
    stored: Ratings, random: np.random.Generator, report: Report
) -> tuple[Recommender, dict[str, Any]]:
    (user_ids, users), (item_ids, items) = _to_rows(stored.users), _to_rows(stored.items)
    ratings = Ratings(users, items, stored.values)
    metrics: dict[str, Any] = {
        "ratings": len(ratings),
        "users": len(user_ids),
        "items": len(item_ids),
    }
    model = training.untrained(ratings, len(item_ids))

    held_out_count = min(int(HELD_OUT_SHARE * len(ratings)), MOST_HELD_OUT)
    if held_out_count >= FEWEST_HELD_OUT:
        rest, held_out = splits.at_random(ratings, held_out_count, random)
        model, trials = training.tune(
            model,
            rest,
            held_out,
            len(user_ids),
            random,
            lambda done: report("tuning", 0.1 + 0.7 * done),
        )
        metrics |= {
            "held_out": held_out_count,
            "rmse": next(trial.rmse for trial in trials if trial.strength == model.strength),
            "rmse_of_biases": baselines.biases_rmse(rest, held_out, len(user_ids), len(item_ids)),
            "rmse_of_mean": baselines.mean_rmse(rest, held_out),
            "lambda_path": [{"lambda": trial.strength, "rmse": trial.rmse} for trial in trials],
        }
        _refuse_collapse(metrics)

    model = training.fit(
        model, ratings, len(user_ids), random, lambda done: report("fitting", 0.8 + 0.15 * done)
    )
    tallies = Tallies(items, ratings.values, np.ones(len(items), np.int64))
    return Recommender.build(model, item_ids, tallies), metrics | {"lambda": model.strength}


def _to_rows(ids: Ints) -> tuple[Ints, Ints]:
    """The distinct ids in order, and each given id's row among them."""
    is_present = np.bincount(ids) > 0
    rows = np.cumsum(is_present, dtype=np.int32) - 1
    return np.flatnonzero(is_present).astype(np.int32), rows[ids]


def _refuse_collapse(metrics: dict[str, Any]) -> None:
    error, of_mean = metrics["rmse"], metrics["rmse_of_mean"]
    if metrics["held_out"] >= FEWEST_TO_JUDGE and not error <= COLLAPSE * of_mean + 1e-6:
        raise UnusableModel(
            f"The model was not published: its held-out RMSE is {error:.4f}, and always predicting "
            f"the mean gives {of_mean:.4f}."
        )
