"""Replaying a stretch that the signals have not seen, to weigh them and to judge the lists."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from penchant.arrays import Longs
from penchant.errors import UnusableModel
from penchant.evaluation import list_measures
from penchant.evaluation.list_measures import LENGTH, RETURNING_AFTER
from penchant.evaluation.replay import Replay
from penchant.ranking import blend
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import take_first
from penchant.ranking.recommender import NO_ONE, Recommender
from penchant.training import breadth, stacking
from penchant.training.stacking import Example, Examples
from penchant.training.stretch import Stretch

MOST_LISTS = 4_000  # of returning users, and again of the others
MOST_ROWS_FOR_A_USER = 3_000_000  # of history, over all the lists that are made for them
STRANGERS_EVERY = 5  # One list in so many is also made as if its user had no history.
TREND_LAG = 15  # rows
WORTH_ITS_TIME = 0.003  # the share by which a costly signal must lower the loss
FEWEST_EXAMPLES = 30
CLEARLY = 3.0  # standard errors
MUCH_WORSE = 0.9  # times the popular list's NDCG


class _Tried(NamedTuple):
    example: Example
    user: int
    of_popular: float  # the popular list's NDCG


@dataclass(frozen=True)
class Rehearsed:
    past: Recommender  # with the weights that were learned
    examples: Examples | None
    metrics: dict[str, Any]

    def weigh(self, recommender: Recommender, without: Collection[str] = ()) -> Recommender:
        """With the learned weights, or with those that would be learned without some signals."""
        if without and self.examples:
            return recommender.weighed_like(_without(self.past, self.examples, without))
        return recommender.weighed_like(self.past)


def rehearse(
    past: Recommender, lesson: Lesson, stretch: Stretch, report: Callable[[float], None]
) -> Rehearsed:
    """`past` was fitted to `lesson`."""
    counts, replay = lesson.census.interests, stretch.replay
    popular = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)
    # The blend is judged as it is learned, whatever an operator has pinned.
    settings = replay.settings.model_copy(update={"pinned_weights": {}})
    replay = replace(
        replay, settings=settings, known=np.append(popular, lesson.items.described.ids)
    )
    places, log = _sample(replay, stretch.wanted, lesson.random), replay.corpus.log
    tried, of_strangers, moments = [], [], []
    for done, (place, taste, scene) in enumerate(replay.stops(past, places, TREND_LAG)):
        item, user, strength = log.items[place], int(log.users[place]), replay.strengths[place]
        if item in taste.spent:
            continue
        example = Example(past.candidates(taste, scene, LENGTH), item, strength)
        of_popular = list_measures.gain(take_first(popular, scene.free_for(taste), LENGTH), item)
        tried.append(_Tried(example, user, of_popular))
        if done % (len(places) // breadth.LISTS + 1) == 0:
            moments.append((taste, scene._replace(listable=scene.listable.copy())))
        if done % STRANGERS_EVERY == 0 and taste.length:
            described = {0: replay.corpus.user_attributes.get(user, {})}
            [stranger] = past.tastes(NO_ONE._replace(attributes=described), replay.meaning)
            of_strangers.append(Example(past.candidates(stranger, scene, LENGTH), item, strength))
        report(0.8 * done / len(places))

    every = [*(each.example for each in tried), *of_strangers]
    usable = [each for each in every if each.chosen in each.candidates.items]
    examples = Examples.of(usable) if len(usable) >= FEWEST_EXAMPLES and past.signals else None
    if examples:
        past = _learned(past, examples)
    past = breadth.widened(past, moments, lesson.random)
    metrics = {"held_out": len(tried), "learned": examples is not None, "nominees": past.nominees}
    return Rehearsed(past, examples, metrics | _judge(past, tried))


def _sample(replay: Replay, wanted: Longs, random: np.random.Generator) -> Longs:
    """Returning users are few, and get a sample of their own. Endless histories get few lists."""
    users = replay.corpus.log.users
    lengths, asked = np.bincount(users)[users[wanted]], np.bincount(users[wanted])[users[wanted]]
    wanted = wanted[random.random(len(wanted)) * lengths * asked < MOST_ROWS_FOR_A_USER]
    is_back = replay.pauses[wanted] >= RETURNING_AFTER
    groups = [random.permutation(wanted[own])[:MOST_LISTS] for own in (is_back, ~is_back)]
    return np.sort(np.concatenate(groups))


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


def _judge(recommender: Recommender, tried: list[_Tried]) -> dict[str, Any]:
    def gain(example: Example) -> float:
        best = np.argsort(-example.candidates.scores(recommender.weights))[:LENGTH]
        return list_measures.gain(example.candidates.items[best], example.chosen)

    if not tried:
        return {}
    gains, of_popular = np.array([(gain(each.example), each.of_popular) for each in tried]).T
    users = [each.user for each in tried]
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
