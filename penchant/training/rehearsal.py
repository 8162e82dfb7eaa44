"""Replaying a stretch that the signals have not seen, to weigh them and to judge the lists."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from penchant.activity import Activity
from penchant.arrays import Doubles, Longs
from penchant.errors import UnusableModel
from penchant.evaluation import list_measures
from penchant.evaluation.list_measures import LENGTH, RETURNING_AFTER
from penchant.evaluation.replay import Replay
from penchant.ranking import blend
from penchant.ranking.recommender import NO_ONE, Candidates, Recommender
from penchant.training import stacking
from penchant.training.stacking import Examples

MOST_LISTS = 4_000  # of returning users, and again of the others
STRANGERS_EVERY = 5  # One list in so many is also made as if its user had no history.
TREND_LAG = 15  # rows
WORTH_ITS_TIME = 0.003  # the share by which a costly signal must lower the loss
FEWEST_EXAMPLES = 30
CLEARLY = 3.0  # standard errors
MUCH_WORSE = 0.9  # times the popular list's NDCG


@dataclass(frozen=True)
class Rehearsed:
    past: Recommender  # with the weights that were learned
    examples: Examples | None
    metrics: dict[str, Any]

    def weigh(self, recommender: Recommender, without: Collection[str] = ()) -> Recommender:
        """With the learned weights, or with those that would be learned without some signals."""
        learned, weights = self.past.weights, recommender.weights.copy()
        if without and self.examples:
            learned = _without(self.past, self.examples, without).weights
        for name in recommender.columns.keys() & self.past.columns:
            weights[:, recommender.columns[name]] = learned[:, self.past.columns[name]]
        return replace(recommender, weights=weights)


def rehearse(
    past: Recommender,
    replay: Replay,
    cut: int,
    wanted: Longs,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> Rehearsed:
    is_back = replay.pauses[wanted] >= RETURNING_AFTER
    groups = [random.permutation(wanted[own])[:MOST_LISTS] for own in (is_back, ~is_back)]
    places, log = np.sort(np.concatenate(groups)), replay.corpus.log
    # The blend is judged as it is learned, whatever an operator has pinned.
    replay = replace(replay, settings=replay.settings.model_copy(update={"pinned_weights": {}}))
    popular = list_measures.Popular(replay, cut)
    found: list[tuple[Candidates, int, float]] = []
    judged, of_popular, users = [], [], []
    for done, (place, taste, scene) in enumerate(replay.stops(past, places, TREND_LAG)):
        item, user, weight = log.items[place], int(log.users[place]), replay.strengths[place]
        if item in taste.spent:
            continue
        tastes = [taste]
        if done % STRANGERS_EVERY == 0 and taste.length:
            described = {0: replay.corpus.user_attributes.get(user, {})}
            tastes += past.tastes(Activity(*NO_ONE[:2], described), replay.meaning)
        judged.append(-1)
        for each in tastes:
            candidates = past.candidates(each, scene, LENGTH)
            if len(at := np.flatnonzero(candidates.items == item)):
                judged[-1] = len(found) if each is taste else judged[-1]
                found.append((candidates, at[0], weight))
        of_popular.append(list_measures.gain(popular.top(taste, scene), item))
        users.append(user)
        report(0.8 * done / len(places))

    examples = Examples.of(found) if len(found) >= FEWEST_EXAMPLES and past.signals else None
    if examples:
        past = _learned(past, examples)
    gains = np.array([_gain(past, *found[at][:2]) if at >= 0 else 0 for at in judged])
    metrics = {"held_out": len(gains), "learned": examples is not None}
    return Rehearsed(past, examples, metrics | _judge(gains, np.array(of_popular), np.array(users)))


def _learned(recommender: Recommender, examples: Examples) -> Recommender:
    best = _without(recommender, examples, ())
    for name, signal in recommender.signals.items():
        if signal.IS_COSTLY:
            leaner = _without(best, examples, [name])
            whole, lean = (stacking.loss(examples, each.weights)[0] for each in (best, leaner))
            best = leaner if lean - whole < WORTH_ITS_TIME * abs(whole) else best
    return best


def _without(recommender: Recommender, examples: Examples, names: Collection[str]) -> Recommender:
    """Weighed anew without these signals, and without any that already has no weight."""
    is_off = np.zeros(recommender.weights.shape[1], np.bool_)
    for name, columns in recommender.columns.items():
        is_off[columns] = name in names or not recommender.weights[:, columns].any()
    weights = stacking.learn(examples, recommender.features, recommender.weights, is_off)
    return replace(recommender, weights=weights)


def _gain(recommender: Recommender, candidates: Candidates, chosen: int) -> float:
    scores = candidates.situation @ recommender.weights @ candidates.features
    return list_measures.gain(np.argsort(-scores, kind="stable")[:LENGTH], chosen)


def _judge(gains: Doubles, of_popular: Doubles, users: Longs) -> dict[str, Any]:
    if not len(gains):
        return {}
    ndcg, popular = float(gains.mean()), float(of_popular.mean())
    surprises = gains - of_popular - (ndcg - popular)
    error = np.linalg.norm(np.bincount(users, surprises)) / len(gains)
    return {"ndcg": ndcg, "ndcg_of_popular": popular, "standard_error": float(error)}


def refuse_if_worse_than_popular(metrics: dict[str, Any]) -> None:
    if "ndcg" not in metrics:
        return
    ndcg, popular = metrics["ndcg"], metrics["ndcg_of_popular"]
    if ndcg < min(MUCH_WORSE * popular, popular - CLEARLY * metrics["standard_error"]):
        raise UnusableModel(
            f"The model was not published: its lists' NDCG@{LENGTH} on {metrics['held_out']:,} "
            f"held-out choices is {ndcg:.4f}, and the popular list gives {popular:.4f}."
        )


def describe(recommender: Recommender, rehearsed: Rehearsed | None) -> dict[str, Any]:
    """Each signal's weights by situation, and its influence: how far it spreads a list's scores."""
    described = {}
    for name, signal in recommender.signals.items():
        weights = recommender.weights[:, recommender.columns[name]].astype(np.float64).round(3)
        described[name] = {
            "influence": _influence(rehearsed, name) if rehearsed else None,
            "features": {
                feature.name: dict(zip(blend.SITUATIONS, own.tolist(), strict=True))
                for feature, own in zip(signal.FEATURES, weights.T, strict=True)
            },
        }
    return described


def _influence(rehearsed: Rehearsed, name: str) -> float | None:
    past = rehearsed.past
    if not rehearsed.examples or name not in past.columns:
        return None
    alone = np.zeros_like(past.weights)
    alone[:, past.columns[name]] = past.weights[:, past.columns[name]]
    return round(float(rehearsed.examples.spreads(alone).mean()), 3)
