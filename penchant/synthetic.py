"""Generated ratings with the shape of real ones: power-law popularity, latent tastes and times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant import times
from penchant.arrays import Doubles, Ints
from penchant.feedback import Ratings, latest_of_each_pair

GENRES = ("Comedy", "Drama", "Horror", "Mystery", "Nature", "Romance", "Space", "Western")
_YEAR_2025 = 1_735_689_600
_YEAR = 365 * 86_400


@dataclass(frozen=True)
class Generated:
    ratings: Ratings  # whole stars from 1 to 5; users and items are numbered from 0
    genres: Ints  # by item
    qualities: Doubles


def generate(
    user_count: int,
    item_count: int,
    per_user: int,
    seed: int = 0,
    skew: float = 2.5,
    qualities: Doubles | None = None,
) -> Generated:
    """About `per_user` ratings each. People choose, and like, the genres that they lean to.

    With a `skew` of 1, all items are equally well known. Given the `qualities` of an earlier
    result, these are more users of the same items.
    """
    random = np.random.default_rng(seed)
    genres = (np.arange(item_count) % len(GENRES)).astype(np.int32)
    leanings = random.standard_normal((user_count, len(GENRES)))
    users: Ints = np.repeat(np.arange(user_count, dtype=np.int32), 3 * per_user)
    items = (item_count * random.random(len(users)) ** skew).astype(np.int32)
    leaning = leanings[users, genres[items]]
    chosen = np.flatnonzero(random.random(len(users)) < 0.8 / (1 + np.exp(-leaning)))
    unix_times = _YEAR_2025 + random.integers(_YEAR, size=len(chosen))
    standing = latest_of_each_pair(users[chosen], items[chosen], unix_times)
    kept = chosen[standing]
    users, items, leaning = users[kept], items[kept], leaning[kept]

    generosity = random.normal(0, 0.3, user_count)
    qualities = random.normal(0, 0.4, item_count) if qualities is None else qualities
    liking = 0.9 * leaning + generosity[users] + qualities[items]
    stars = np.clip(np.round(3.2 + (liking + random.normal(0, 0.5, len(users)))), 1, 5)
    ratings = Ratings(users, items, stars, unix_times[standing] * times.SECOND)
    return Generated(ratings, genres, qualities)


def describe(genres: Ints, seed: int = 0) -> dict[str, Any]:
    """Columns of attributes for such items. Only the genre has a bearing on the ratings."""
    random, count = np.random.default_rng(seed), len(genres)
    studios = 1 + (max(count // 20, 1) * random.random(count) ** 2).astype(int)
    ages = random.integers(2 * _YEAR // 86_400, size=count).astype("timedelta64[D]")
    return {
        "title": [f"Generated {GENRES[each]} film {n}" for n, each in enumerate(genres, 1)],
        "genre": [GENRES[each] for each in genres],
        "studio": [f"Studio {each}" for each in studios],
        "year": random.integers(1960, 2026, count),
        "price": random.integers(3, 30, count) - 0.01,
        "in_stock": random.random(count) < 0.9,
        "added": np.datetime64(times.now(), "us").astype("datetime64[D]") - ages,
    }
