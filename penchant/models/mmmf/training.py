"""Choose lambda on held-out ratings, then fit to all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from penchant.feedback import Ratings
from penchant.models.levels import Levels
from penchant.models.mmmf.model import Factorization
from penchant.models.mmmf.shard import Shard
from penchant.models.mmmf.solver import reseeded, sweep

WIDTH = 64  # 63 factors and the bias
# Lambda is relative to the size of the loss, which grows with the number of thresholds.
LAMBDA_PATH = 1.2 / 1.16 ** np.arange(26)
UNTUNED_LAMBDA = 0.1
SWEEPS_PER_LAMBDA = 3
FINAL_SWEEPS = 4
# Of models that predict equally well, the one with more factors makes the more personal lists.
AS_GOOD = 1.0004
PAST_THE_BEST = 1.003  # Stop the path once the error is this many times its lowest.

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Trial:
    strength: float
    rmse: float


def untrained(ratings: Ratings, item_count: int) -> Factorization:
    distinct, counts = np.unique(ratings.values, return_counts=True)
    levels = Levels.of(distinct, counts)
    vectors = np.zeros((item_count, WIDTH), np.float32)
    strength = UNTUNED_LAMBDA * _loss_size(levels)
    return Factorization(vectors, levels, levels.thresholds(distinct, counts), strength)


def tune(
    model: Factorization,
    training: Ratings,
    held_out: Ratings,
    user_count: int,
    random: np.random.Generator,
    report: Progress,
) -> tuple[Factorization, list[Trial]]:
    """Walk lambda downward from warm starts. Returns the best model and every trial."""
    shard = Shard(training, user_count, model)
    best, lowest, trials = model, np.inf, []
    for step, strength in enumerate(LAMBDA_PATH * _loss_size(model.levels)):
        model = reseeded(replace(model, strength=float(strength)), random)
        for _ in range(SWEEPS_PER_LAMBDA):
            model = sweep(model, [shard])
            report((step + 1) / len(LAMBDA_PATH))
        rmse = float(np.sqrt(shard.squared_error(model, held_out) / len(held_out)))
        trials.append(Trial(model.strength, rmse))
        lowest = min(lowest, rmse)
        if rmse <= AS_GOOD * lowest:
            best = model
        elif rmse > PAST_THE_BEST * lowest:
            break
    return best, trials


def fit(
    model: Factorization,
    ratings: Ratings,
    user_count: int,
    random: np.random.Generator,
    report: Progress,
) -> Factorization:
    """Fit at the model's own lambda, starting from its item vectors if it has any."""
    is_warm = model.item_vectors.any()
    model = model if is_warm else reseeded(model, random)
    sweeps = FINAL_SWEEPS if is_warm else 3 * FINAL_SWEEPS
    shard = Shard(ratings, user_count, model)
    shard.step_users(model)  # Users start blank, and must catch up before items follow them.
    for done in range(sweeps):
        model = sweep(model, [shard])
        report((done + 1) / sweeps)
    return model


def _loss_size(levels: Levels) -> float:
    return float(max(levels.threshold_count, 1) ** 0.75)
