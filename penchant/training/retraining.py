"""All of one retrain's mathematics: the rating model, and then the lists, which use it."""

from typing import Any, NamedTuple

import numpy as np

from penchant.activity import Corpus, Log
from penchant.ranking.predictor import Predictor
from penchant.settings import Settings
from penchant.training import fitting, lists

RATINGS_SHARE = 0.3  # of the time


class Retrained(NamedTuple):
    lists: lists.TrainedLists
    ratings: fitting.Trained | None  # None if there are only events

    @property
    def metrics(self) -> dict[str, Any]:
        return (self.ratings.metrics if self.ratings else {}) | {"lists": self.lists.metrics}


def retrain(
    corpus: Corpus,
    settings: Settings,
    random: np.random.Generator,
    report: fitting.Report,
    previous: fitting.Trained | None = None,
) -> Retrained:
    rated, ratings, blank = corpus.rated, None, Predictor.blank(sum(settings.scale) / 2)
    share = RATINGS_SHARE if len(rated.ratings) else 0
    if share:
        ratings = fitting.fit(rated, settings, random, fitting.part(report, 0, share), previous)

    def predictor_of(log: Log) -> Predictor:
        some = Corpus(log, corpus.user_attributes, corpus.item_attributes).rated
        return fitting.fit_alike(some, ratings, random) if ratings and len(some.ratings) else blank

    predictor, rest = ratings.predictor if ratings else blank, fitting.part(report, share, 1)
    return Retrained(lists.fit(corpus, settings, predictor, predictor_of, random, rest), ratings)
