"""All of one retrain's mathematics: the rating model, and then the lists, which use it."""

from typing import Any, NamedTuple

import numpy as np

from penchant.ranking.predictor import Predictor
from penchant.settings import Settings
from penchant.training import fitting, lists
from penchant.training.material import Material

RATINGS_SHARE = 0.35  # of the time


class Retrained(NamedTuple):
    lists: lists.TrainedLists
    ratings: fitting.Trained | None  # None if there are only events

    @property
    def metrics(self) -> dict[str, Any]:
        return (self.ratings.metrics if self.ratings else {}) | {"lists": self.lists.metrics}


class Previous(NamedTuple):
    """What a retrain may start from."""

    ratings: fitting.Trained | None = None
    lists: lists.Previous | None = None


COLD = Previous()


def retrain(
    material: Material,
    settings: Settings,
    random: np.random.Generator,
    report: fitting.Report,
    previous: Previous = COLD,
) -> Retrained:
    ratings, blank = None, Predictor.blank(sum(settings.scale) / 2)
    if share := RATINGS_SHARE * material.has_ratings:
        early = fitting.part(report, 0, share)
        ratings = fitting.fit(material, settings, random, early, previous.ratings)

    def predictor_of(past: Material) -> Predictor:
        return fitting.fit_alike(past, ratings, random) if ratings and past.has_ratings else blank

    predictor, rest = ratings.predictor if ratings else blank, fitting.part(report, share, 1)
    listed = lists.fit(material, settings, predictor, predictor_of, random, rest, previous.lists)
    return Retrained(listed, ratings)
