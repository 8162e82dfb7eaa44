"""Generated ratings with a known cause, and a way to train and score on them in one process."""

from dataclasses import replace

import numpy as np

from penchant import synthetic
from penchant.evaluation import measures, scoring, splits
from penchant.feedback import Dataset, Ratings
from penchant.settings import TrainingSettings
from penchant.times import UNTIMED
from penchant.training import fitting
from penchant.training.material import Material

FILMS = synthetic.generate(500, 200, 40)
STARS = FILMS.ratings


def fit(data, previous=None, **settings):
    if not isinstance(data, Material):
        data = Material.of(data if isinstance(data, Dataset) else Dataset(data))
    random, chosen = np.random.default_rng(0), TrainingSettings(**settings)
    return fitting.fit(data, chosen, random, lambda stage, progress: None, previous)


def predict(trained, known, wanted):
    known = known if isinstance(known, Dataset) else Dataset(known)
    chances = scoring.chances_above(trained.predictor, known, wanted)
    return trained.predictor.levels.expected(chances)


def rmse(trained, known, wanted):
    return measures.rmse(predict(trained, known, wanted), wanted.values)


def held_out(ratings):
    return splits.at_random(ratings, len(ratings) // 10, np.random.default_rng(1))


def shifted(ratings, shifts):
    return replace(ratings, values=np.clip(np.round(ratings.values + shifts), 1, 5))


def self_selected(chances_by_level, seed=0):
    """Ratings that users chose to give, 30 each, and their opinions of other items at random."""
    random, shape = np.random.default_rng(seed), (600, 300)
    liking = 0.3 * random.normal(size=(shape[0], 3)) @ random.normal(size=(3, shape[1]))
    liking += 2.8 + random.normal(0, 0.5, (shape[0], 1)) + random.normal(0, 0.4, shape[1])
    stars = np.clip(np.round(liking + random.normal(0, 0.9, shape)), 1, 5)
    exposure = random.normal(0, 0.5, shape[1])
    urge = np.log(chances_by_level)[stars.astype(int) - 1] + exposure + random.gumbel(size=shape)
    is_rated = urge >= np.sort(urge, axis=1)[:, [-30]]

    def ratings(chosen):
        users, items = np.array(np.nonzero(chosen), np.int32)
        return Ratings(users, items, stars[chosen], np.full(len(users), UNTIMED))

    return ratings(is_rated), ratings(~is_rated & (random.random(shape) < 0.05))
