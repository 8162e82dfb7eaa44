"""Fitting the list model.

The signals are fitted to all but the latest stretch of the log. Replaying that stretch shows how to
weigh them, and whether they beat the popular list. Then they are fitted to everything.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from penchant import attributes
from penchant.activity import Corpus, Log
from penchant.arrays import Flags, Longs
from penchant.evaluation.replay import Replay, in_order
from penchant.ranking import signals
from penchant.ranking.facts import Facts
from penchant.ranking.interests import Meaning
from penchant.ranking.predictor import Predictor
from penchant.ranking.recommender import Recommender
from penchant.ranking.signal import Lesson, Signal
from penchant.settings import Settings
from penchant.times import SECOND, UNTIMED
from penchant.training import rehearsal
from penchant.training.fitting import Report, stage

STRETCH, LONGEST_STRETCH = 0.1, 200_000
FEWEST_TO_LEARN_FROM = 100
LOAD_TIME, LOAD_SHARE = 600 * SECOND, 0.2

Progress = Callable[[float], None]


@dataclass(frozen=True)
class TrainedLists:
    recommender: Recommender
    metrics: dict[str, Any]
    rehearsed: rehearsal.Rehearsed | None  # None if the data was too little


def fit(
    corpus: Corpus,
    settings: Settings,
    predictor: Predictor,
    predictor_of: Callable[[Log], Predictor],
    random: np.random.Generator,
    report: Report,
) -> TrainedLists:
    """`predictor` knows all the ratings, and `predictor_of` makes one that knows only some."""
    both = corpus.user_attributes, corpus.item_attributes
    users, items = (attributes.without(each, settings.ignored_attributes) for each in both)
    log, meaning = _ordered(corpus.log, random), Meaning.of(settings, predictor.levels.values)
    replay = Replay(Corpus(log, users, items), settings, meaning)
    cut = len(log) - min(int(STRETCH * len(log)), LONGEST_STRETCH)
    wanted = cut + np.flatnonzero(replay.is_wanted[cut:])

    def fit_signals(
        end: int, predictor: Predictor, earlier: dict[str, Signal], progress: Progress
    ) -> Recommender:
        known = replace(replay.corpus, log=log.at(slice(end)))
        interests, effort = meaning.interests(replay.everyone(end)), settings.list_effort
        lesson = Lesson(known, interests, meaning, predictor, effort, random, progress)
        recommender = Recommender.fit(lesson, earlier, settings.signals_off)
        if end < len(log):
            return recommender
        return replace(recommender, facts=Facts.fit(lesson, corpus.baskets))

    if len(wanted) < FEWEST_TO_LEARN_FROM or set(signals.NAMES) <= set(settings.signals_off):
        recommender = fit_signals(len(log), predictor, {}, stage(report, "fitting lists", 0, 1))
        return TrainedLists(recommender, {"weights": rehearsal.describe(recommender, None)}, None)

    is_liking_used = "liking" not in settings.signals_off
    of_past = predictor_of(log.at(slice(cut))) if is_liking_used else Predictor.blank()
    past = fit_signals(cut, of_past, {}, stage(report, "fitting lists", 0.05, 0.55))
    progress = stage(report, "blending", 0.55, 0.75)
    rehearsed = rehearsal.rehearse(past, replay, cut, wanted, random, progress)
    progress = stage(report, "refitting lists", 0.75, 1)
    recommender = rehearsed.weigh(fit_signals(len(log), predictor, past.signals, progress))
    metrics = rehearsed.metrics | {"weights": rehearsal.describe(recommender, rehearsed)}
    return TrainedLists(recommender, metrics, rehearsed)


def _ordered(log: Log, random: np.random.Generator) -> Log:
    """Users take turns by chance within one moment, since files come sorted by user or by item."""
    times = np.where(_was_loaded(log.times), UNTIMED, log.times)
    turns = random.integers(2**31, size=log.users.max() + 1)[log.users]
    by_chance = random.integers(2**31, size=len(log))
    return in_order(replace(log, times=times), np.where(times == UNTIMED, by_chance, turns))


def _was_loaded(times: Longs) -> Flags:
    """Old rows that were posted without their times got the server's, which mean nothing.

    Such times have microseconds, and crowd a large share of the log into a few minutes.
    """
    is_stamped = (times % 1000 != 0) & (times != UNTIMED)
    stamps = np.sort(times[is_stamped])
    reach = max(int(LOAD_SHARE * len(times)), 1)
    firsts = np.flatnonzero(stamps[reach:] - stamps[:-reach] < LOAD_TIME)
    crowds = np.zeros(len(stamps) + 1, np.int64)  # rising where one begins, falling where it ends
    crowds[firsts] += 1
    crowds[firsts + reach + 1] -= 1
    return np.isin(times, stamps[np.cumsum(crowds)[:-1] > 0])
