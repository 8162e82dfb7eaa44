"""Running every kernel that a list needs, on a few made-up rows, before any request does."""

from functools import cache

import numpy as np

from penchant.activity import Activity, Log, context_of
from penchant.described import Described
from penchant.feedback import IdColumn, Ratings, Tallies
from penchant.models.vocabulary import Encoded
from penchant.ranking.interests import Meaning
from penchant.ranking.lesson import Lesson
from penchant.ranking.predictor import Predictor
from penchant.ranking.recommender import Recommender, Scene
from penchant.ranking.shaping import shape_of
from penchant.ranking.trends import Trends
from penchant.settings import Settings
from penchant.shards import Shards

SIZE = 4  # users, and items


@cache
def warm_kernels() -> None:
    users, items = np.indices((SIZE, SIZE), np.int32).reshape(2, -1)
    values, times = 1.0 + 4 * (items > 0), np.arange(len(items))
    context, zeros = context_of({"device": "phone"}), 0 * users
    ratings = Log.of_ratings(Ratings(users, items, values, times))
    columns = users, items, values, times, times
    log = ratings.with_events(columns, IdColumn(["view"], zeros), ([context], zeros))
    log = log.at(np.argsort(log.users, kind="stable"))
    described = {each: {"kind": "same"} for each in range(SIZE)}
    everyone = Activity(2 * SIZE * np.arange(SIZE + 1), log, described)  # type: ignore[arg-type]

    settings, predictor = Settings(), Predictor.from_tallies(Tallies(items, values, 1 + 0 * times))
    meaning = Meaning.of(settings, values[:1])
    encoded = Encoded.of(Described.of(everyone.attributes.items()))
    material = Shards.of(log), encoded, encoded, times
    interests, random = meaning.interests(everyone), np.random.default_rng(0)
    lesson = Lesson(*material, meaning, predictor, 0.1, random, lambda done: None)
    recommender, trends = Recommender.fit(lesson, {}, ()), Trends.none().updated([], interests)
    scene = Scene(settings, np.ones(SIZE + 1, np.bool_), trends, 0, context)
    taste = recommender.tastes(everyone, meaning)[0]
    recommender.candidates(taste, scene, 1)
    shape = shape_of(recommender.likeness(settings), diversity=1)
    predictor.expected_ratings(taste.rater, recommender.top(taste, scene, 1, shape).items, 0, {})
