"""Fitting the list model.

The signals are fitted to all but the latest stretch of the log. Replaying that stretch shows how to
weigh them, and whether they beat the popular list. Then they learn of the stretch too. A warm start
is that last step alone: the signals in service learn of what has arrived, and keep their weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from penchant.arrays import Flags
from penchant.ranking import signals
from penchant.ranking.facts import Facts
from penchant.ranking.interests import Interests, Meaning
from penchant.ranking.lesson import Lesson
from penchant.ranking.predictor import Predictor
from penchant.ranking.recommender import Recommender
from penchant.settings import Settings
from penchant.training import rehearsal
from penchant.training.fitting import Report, stage
from penchant.training.material import Material
from penchant.training.stretch import Stretch
from penchant.training.timeline import Timeline

FEWEST_TO_LEARN_FROM = 100
WARM_EFFORT = 2.5  # News is little, so it can have as many passes as a cold start gives all.


@dataclass(frozen=True)
class TrainedLists:
    recommender: Recommender
    metrics: dict[str, Any]
    rehearsed: rehearsal.Rehearsed | None = None  # if there was a rehearsal


class Previous(NamedTuple):
    recommender: Recommender
    metrics: dict[str, Any]
    last_arrival: int  # of the rows that it knows


def fit(
    material: Material,
    settings: Settings,
    predictor: Predictor,
    predictor_of: Callable[[Material], Predictor],
    random: np.random.Generator,
    report: Report,
    previous: Previous | None = None,
) -> TrainedLists:
    """`predictor` knows all the ratings, and `predictor_of` makes one that knows only some."""
    material, off = material.without(settings.ignored_attributes), settings.signals_off
    timeline, meaning = (
        Timeline.of(material.logs, random),
        Meaning.of(settings, predictor.levels.values),
    )
    everything = Lesson(
        *(timeline.logs, material.users, material.items, timeline.times),
        *(meaning, predictor, settings.list_effort, random),
        stage(report, "fitting lists", 0, 1),
    )

    def finished(lesson: Lesson, earlier: Recommender | None = None) -> Recommender:
        recommender = Recommender.fit(lesson, earlier.signals if earlier else {}, off)
        recommender = replace(recommender, facts=Facts.fit(lesson, material.baskets))
        return recommender.weighed_like(earlier) if earlier else recommender

    if previous:
        is_news, effort = (
            partial(_arrived_after, previous.last_arrival),
            WARM_EFFORT * everything.effort,
        )
        lesson = replace(everything, is_news=is_news, effort=effort)
        return TrainedLists(finished(lesson, previous.recommender), previous.metrics)

    is_blended = not set(signals.NAMES) <= set(off)
    stretch = Stretch.of(material, timeline, settings, meaning, random) if is_blended else None
    if not stretch or len(stretch.wanted) < FEWEST_TO_LEARN_FROM:
        recommender = finished(everything)
        return TrainedLists(recommender, {"weights": rehearsal.describe(recommender, None)})

    logs = timeline.logs.view(stretch.begins.before)
    of_past = Predictor.blank() if "liking" in off else predictor_of(replace(material, logs=logs))
    progress = stage(report, "fitting lists", 0.1, 0.55)
    past = replace(
        everything, logs=logs, times=stretch.times_before, predictor=of_past, report=progress
    )
    progress = stage(report, "blending", 0.55, 0.75)
    rehearsed = rehearsal.rehearse(Recommender.fit(past, {}, off), past, stretch, progress)
    del past
    progress = stage(report, "refitting lists", 0.75, 1)
    lesson = replace(everything, is_news=stretch.begins.has_come, report=progress)
    recommender = finished(lesson, rehearsed.past)
    metrics = rehearsed.metrics | {"weights": rehearsal.describe(recommender, rehearsed)}
    return TrainedLists(recommender, metrics, rehearsed)


def _arrived_after(arrival: int, interests: Interests) -> Flags:
    return interests.arrivals > arrival
