"""How much a newcomer's answers teach: to Penchant's questions, and to the most rated items.

Some users are left out of training. Each answers those questions that they have really rated, and
their ratings of all other items are then predicted from these answers alone.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from penchant.arrays import Doubles, Ints, Longs
from penchant.errors import InvalidInput
from penchant.evaluation import list_measures, scoring
from penchant.feedback import Dataset, Ratings
from penchant.ranking.questions import FEWEST_USERS, choose_questions
from penchant.settings import TrainingSettings
from penchant.training import fitting
from penchant.training.material import Material

LENGTH = 20


def evaluate(
    data: Dataset, settings: TrainingSettings, share: float, seeds: range, report: fitting.Report
) -> dict[str, Any]:
    steps = np.linspace(0, 1, len(seeds) + 1)
    runs = [
        _run(data, settings, share, seed, fitting.part(report, steps[run], steps[run + 1]))
        for run, seed in enumerate(seeds)
    ]
    users = np.concatenate([own for own, _, _ in runs])
    squares = {name: np.concatenate([run[2][name] for run in runs]) for name in runs[0][2]}
    found = {}
    for name, own in squares.items():
        rmse, ours = np.sqrt(own.mean()), np.sqrt(squares["penchant"].mean())
        gains = (own - squares["penchant"]) / (
            rmse + ours + 1e-12
        )  # Their mean is the lead in RMSE.
        lead = list_measures.interval(gains, users, np.random.default_rng(0))
        found[name] = {
            "answers": float(np.mean([run[1][name] for run in runs])),
            "rmse": float(rmse),
            "lead": None if name == "penchant" else lead,
        }
    return {"questions": LENGTH, "users": len(np.unique(users)), "asked": found}


def _run(
    data: Dataset, settings: TrainingSettings, share: float, seed: int, report: fitting.Report
) -> tuple[Ints, dict[str, float], dict[str, Doubles]]:
    """Each tested rating's user; and by kind of question, answers a user and squared errors."""
    random, ratings = np.random.default_rng(seed), data.ratings
    users = random.permutation(np.unique(ratings.users))
    newcomers = users[: int(share * len(users))]
    if min(len(newcomers), len(users) - len(newcomers)) < FEWEST_USERS:
        raise InvalidInput(
            f"There are too few users with ratings for this --share: {FEWEST_USERS} must be held "
            "out, and as many left."
        )
    is_new = np.isin(ratings.users, newcomers)
    training, later = ratings.at(~is_new), ratings.at(is_new)
    material = Material.of(replace(data, ratings=training))
    predictor = fitting.fit(material, settings, random, report).predictor
    questions: dict[str, Ints | Longs] = {
        "nothing": training.items[:0],
        "popular": np.argsort(-np.bincount(training.items), kind="stable")[:LENGTH],
        "penchant": choose_questions(predictor, material.ratings, random)[:LENGTH],
    }
    tested = later.at(~np.isin(later.items, np.concatenate([*questions.values()])))
    if not len(tested):
        raise InvalidInput("There are too few items: the questions leave none to predict.")

    def squares(answers: Ratings) -> Doubles:
        chances = scoring.chances_above(predictor, replace(data, ratings=answers), tested)
        return (predictor.levels.expected(chances) - tested.values) ** 2

    answers = {name: later.at(np.isin(later.items, each)) for name, each in questions.items()}
    counts = {name: len(each) / len(newcomers) for name, each in answers.items()}
    return tested.users, counts, {name: squares(each) for name, each in answers.items()}
