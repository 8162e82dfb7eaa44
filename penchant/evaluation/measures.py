"""How far predictions are from the ratings that were given."""

from itertools import pairwise
from typing import Any

import numpy as np

from penchant.arrays import Doubles, Longs
from penchant.models.levels import Levels

CHANCE_BINS = 10
HISTORY_EDGES = (0, 1, 3, 10, 30, 100, 300, 1000, np.inf)


def rmse(predicted: Doubles, actual: Doubles) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - actual))))


def errors(expected: Doubles, median: Doubles, actual: Doubles, levels: Levels) -> dict[str, float]:
    """NMAE is the MAE over that of guessing between equally likely levels: 1.6 for five stars."""
    mae = float(np.abs(median - actual).mean())
    guessing = float(np.abs(levels.values[:, None] - levels.values).mean())
    return {"rmse": rmse(expected, actual), "mae": mae, "nmae": mae / guessing if guessing else 0}


def calibration(chances: Doubles, shares: Doubles) -> tuple[float, list[dict[str, Any]]]:
    """The mean gap between levels' predicted chances and how often they came, and its bins."""
    bins = (chances.ravel() * CHANCE_BINS).astype(int).clip(0, CHANCE_BINS - 1)
    counts = np.bincount(bins)
    predicted, observed = (np.bincount(bins, each.ravel()) for each in (chances, shares))
    curve = [
        {"predicted": said / count, "observed": seen / count, "count": int(count)}
        for said, seen, count in zip(predicted, observed, counts, strict=True)
        if count
    ]
    return float(np.abs(predicted - observed).sum() / len(bins)), curve


def by_history(
    lengths: Longs, predictions: dict[str, Doubles], actual: Doubles
) -> list[dict[str, Any]]:
    """Each predictor's RMSE, by how many ratings the user is known by."""
    lines = []
    for shortest, beyond in pairwise(HISTORY_EDGES):
        if (within := (lengths >= shortest) & (lengths < beyond)).any():
            each = {name: rmse(own[within], actual[within]) for name, own in predictions.items()}
            longest = None if beyond == np.inf else beyond - 1
            lines.append(
                {"from": shortest, "to": longest, "count": int(within.sum()), "rmse": each}
            )
    return lines
