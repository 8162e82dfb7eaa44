"""The replay: train on the past, then ask for a list before each later choice, with no retrain."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from penchant.activity import RATING, Corpus
from penchant.arrays import Longs
from penchant.errors import InvalidInput
from penchant.evaluation import list_measures
from penchant.evaluation.list_measures import RETURNING_AFTER, Listed
from penchant.evaluation.replay import Replay, in_order
from penchant.ranking.predictor import Predictor
from penchant.settings import Settings
from penchant.training import lists, retraining
from penchant.training.fitting import Report, part, stage
from penchant.training.material import Material

MOST_CHOICES, MOST_RETURNING, MOST_LOW = 6_000, 20_000, 3_000
FEWEST_CHOICES = 10


class TooLittle(InvalidInput):
    def __init__(self, count: int) -> None:
        super().__init__(
            f"There is too little to replay: this --share holds out {count} liked ratings or "
            f"events, and {FEWEST_CHOICES} are needed."
        )


class Trial(NamedTuple):
    """A model of the past, and the places in the log at which it is asked for lists."""

    replay: Replay
    cut: int
    trained: lists.TrainedLists
    choices: Longs
    returning: Longs
    low: Longs  # ratings


def prepare(corpus: Corpus, settings: Settings, share: float, seed: int, report: Report) -> Trial:
    random = np.random.default_rng(seed)
    # Ties go by chance: a file that is sorted by item would give away what comes next.
    log = in_order(corpus.log, random.permutation(len(corpus.log)))
    cut = len(log) - int(share * len(log))
    past = replace(corpus, log=log.at(slice(cut)))
    if not cut or len(log) - cut < FEWEST_CHOICES:
        raise TooLittle(len(log) - cut)
    trained = retraining.retrain(
        Material.of(past), settings, np.random.default_rng(seed), report
    ).lists
    replay = Replay(replace(corpus, log=log), settings, trained.recommender.meaning(settings))
    if len(wanted := cut + np.flatnonzero(replay.is_wanted[cut:])) < FEWEST_CHOICES:
        raise TooLittle(len(wanted))
    returning = wanted[replay.pauses[wanted] >= RETURNING_AFTER]
    low = cut + np.flatnonzero(((replay.strengths < 0) & (log.kinds == RATING))[cut:])
    groups = (wanted, MOST_CHOICES), (returning, MOST_RETURNING), (low, MOST_LOW)
    samples = (np.sort(random.permutation(places)[:most]) for places, most in groups)
    return Trial(replay, cut, trained, *samples)


def make_lists(trial: Trial, report: Report = lambda stage, done: None) -> dict[str, Listed]:
    """Penchant's, and the baselines', at every place of the trial."""
    recommender, popular = trial.trained.recommender, list_measures.Popular(trial.replay, trial.cut)
    rankers = {
        "popular": popular.top,
        "trending": popular.trending,
        "penchant": list_measures.ranker(recommender),
    }
    places = np.unique(np.concatenate([trial.choices, trial.returning, trial.low]))
    progress = stage(report, "replaying", 0, 1)
    return list_measures.make_lists(trial.replay, recommender, rankers, places, progress)


def evaluate(
    corpus: Corpus, settings: Settings, share: float, seed: int, report: Report
) -> dict[str, Any]:
    trial = prepare(corpus, settings, share, seed, part(report, 0, 0.45))
    log, listed = trial.replay.corpus.log, make_lists(trial, part(report, 0.45, 0.55))
    random, popular = np.random.default_rng(seed), list_measures.Popular(trial.replay, trial.cut)
    return {
        "trained_on": trial.cut,
        "overall": list_measures.compare(listed, trial.choices, log, random),
        "returning": list_measures.compare(listed, trial.returning, log, random),
        "variety": {name: popular.variety(each.at(trial.choices)) for name, each in listed.items()},
        "by_history_length": list_measures.by_history(listed, trial.choices, log),
        "loss_without": _losses(trial, listed["penchant"], part(report, 0.55, 0.7)),
        "rated_low": rated_low(trial, listed, part(report, 0.7, 1), random),
        "model": trial.trained.metrics,
    }


def _losses(trial: Trial, whole: Listed, report: Report) -> dict[str, float]:
    """The NDCG that is lost when one signal is off, and the blend is learned without it."""
    (recommender, rehearsed), rankers = (trial.trained.recommender, trial.trained.rehearsed), {}
    for name, described in trial.trained.metrics["weights"].items():
        if described["influence"] != 0:
            weighed = rehearsed.weigh(recommender, without=[name]) if rehearsed else recommender
            rankers[name] = list_measures.ranker(weighed, trial.replay.settings.without(name))
    progress, log = stage(report, "leaving signals out", 0, 1), trial.replay.corpus.log
    listed = list_measures.make_lists(trial.replay, recommender, rankers, trial.choices, progress)
    ndcg = whole.at(trial.choices).gains(log).mean()
    return {name: float(ndcg - each.gains(log).mean()) for name, each in listed.items()}


def rated_low(
    trial: Trial, listed: dict[str, Listed], report: Report, random: np.random.Generator
) -> dict[str, Any] | None:
    """How often an item was in the list just before the user rated it low."""
    if len(trial.low) < FEWEST_CHOICES:
        return None
    log = trial.replay.corpus.log
    found = listed | {"ratings_ignored": _with_ratings_ignored(trial, report, random)}
    shares = {name: np.mean(each.at(trial.low).gains(log) > 0) for name, each in found.items()}
    return {
        "ratings": len(trial.low),
        "listed": {name: float(each) for name, each in shares.items()},
    }


def _with_ratings_ignored(trial: Trial, report: Report, random: np.random.Generator) -> Listed:
    """By a model that is trained, and then fed, as if every rating were the highest."""
    corpus, settings = trial.replay.corpus, trial.replay.settings
    values = np.where(corpus.log.kinds == RATING, settings.scale.highest, corpus.log.values)
    log, blank = replace(corpus.log, values=values), Predictor.blank()
    past = replace(corpus, log=log.at(slice(trial.cut)))
    recommender = lists.fit(
        Material.of(past), settings, blank, lambda _: blank, random, report
    ).recommender
    replay = Replay(replace(corpus, log=log), settings, recommender.meaning(settings))
    rankers = {"": list_measures.ranker(recommender)}
    return list_measures.make_lists(replay, recommender, rankers, trial.low, lambda done: None)[""]
