"""Predicted ratings against held-out ones."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from penchant.errors import InvalidInput
from penchant.evaluation import scoring, splits
from penchant.feedback import Dataset
from penchant.settings import TrainingSettings
from penchant.training import fitting
from penchant.training.material import Material

FEWEST_TESTED = 10


def evaluate(
    data: Dataset,
    settings: TrainingSettings,
    method: splits.Method,
    share: float,
    seeds: range,
    report: fitting.Report,
) -> dict[str, Any]:
    """`tests` has the mean errors over the seeds, and `runs` all that each seed gave."""
    if not len(data.ratings):
        raise InvalidInput("There are no ratings to evaluate; `penchant import FILE` loads some.")

    def part_of(run: int) -> Callable[[str, float], None]:
        return lambda stage, done: report(stage, (run + 0.9 * done) / len(seeds))

    runs = [_run(data, settings, method, share, seed, part_of(n)) for n, seed in enumerate(seeds)]
    tests = {
        name: _mean([run["tests"][name]["predictors"] for run in runs]) for name in runs[0]["tests"]
    }
    return {
        "split": method,
        "ratings": len(data.ratings),
        "settings": settings.of_training(),
        "tests": tests,
        "runs": runs,
    }


def _run(
    data: Dataset,
    settings: TrainingSettings,
    method: splits.Method,
    share: float,
    seed: int,
    report: fitting.Report,
) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    training, known, tests = splits.split(data.ratings, method, share, random)
    if (fewest := min(map(len, [training, *tests.values()]))) < FEWEST_TESTED:
        is_by_user = method is splits.Method.WEAK_STRONG
        lack = "users with two ratings" if is_by_user else "ratings for this --share"
        raise InvalidInput(
            f"There are too few {lack}: one part would have {fewest}, "
            f"and each needs {FEWEST_TESTED}."
        )
    trained = fitting.fit(Material.of(replace(data, ratings=training)), settings, random, report)
    report("scoring", 1)
    stored = replace(data, ratings=known)
    scores = {name: scoring.score(trained.predictor, stored, test) for name, test in tests.items()}
    return {"seed": seed, "tests": scores, "model": trained.metrics}


def _mean(by_run: list[dict[str, dict[str, float]]]) -> dict[str, dict[str, float]]:
    return {
        predictor: {
            name: float(np.mean([run[predictor][name] for run in by_run])) for name in errors
        }
        for predictor, errors in by_run[0].items()
    }
