"""Generated histories in which order, taste and fashion all matter, and a way to train on them."""

import numpy as np

from penchant import times
from penchant.activity import Corpus, Log
from penchant.feedback import Ratings
from penchant.settings import Settings
from penchant.training import retraining
from penchant.training.material import Material

GENRES, PER_GENRE = 4, 40
START = 1_700_000_000 * times.SECOND


def series(user_count=300, length=16, seed=0):
    """Each user keeps to one genre, and mostly goes on to the next item in it. One in five of
    their ratings is of another genre, and low. Ids start at 1, and the log is in order."""
    random, rows = np.random.default_rng(seed), []
    for user in range(1, user_count + 1):
        time, place, seen = (
            START + random.integers(30 * times.DAY),
            random.integers(PER_GENRE),
            set(),
        )
        for _ in range(length):
            time += random.choice([60 * times.SECOND, times.DAY], p=[0.8, 0.2])
            place = place + 1 if random.random() < 0.7 else random.integers(PER_GENRE)
            genre = user + (random.random() < 0.2) * random.integers(1, GENRES)
            item = 1 + genre % GENRES * PER_GENRE + place % PER_GENRE
            if item not in seen:
                seen.add(item)
                rows.append((time, user, item, 5 if genre == user else 1))
    moments, users, items, stars = np.array(sorted(rows)).T.copy()
    ids = users.astype(np.int32), items.astype(np.int32)
    return Log.of_ratings(Ratings(*ids, stars.astype(float), moments))


def genre_of(item):
    return (int(item) - 1) // PER_GENRE


SERIES = series()
GENRE_ATTRIBUTES = {n: {"genre": f"g{genre_of(n)}"} for n in range(1, GENRES * PER_GENRE + 1)}


def retrain(corpus, **settings):
    if not isinstance(corpus, Material):
        corpus = Material.of(corpus if isinstance(corpus, Corpus) else Corpus(corpus))
    random = np.random.default_rng(0)
    return retraining.retrain(corpus, Settings(**settings), random, lambda *_: None).lists


def as_rows(log):
    columns = log.users.tolist(), log.items.tolist(), log.values.tolist(), log.times.tolist()
    return [
        {"user": user, "item": item, "rating": rating, "timestamp": times.to_iso(time)}
        for user, item, rating, time in zip(*columns, strict=True)
    ]
