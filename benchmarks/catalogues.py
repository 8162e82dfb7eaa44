"""Generated catalogues, as the files that a team would import."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from penchant import synthetic, times

PER_USER = 86  # It comes to about 100 ratings.
USERS_AT_ONCE = 50_000
COUNTRIES = 12


class Files(NamedTuple):
    ratings: Path
    items: Path
    users: Path


def write(folder, user_count, item_count):
    """Users and items are numbered from 1."""
    files, made = Files(*(folder / f"{name}.csv" for name in Files._fields)), None
    with files.ratings.open("wb") as file:
        for first in range(0, user_count, USERS_AT_ONCE):
            count, qualities = min(USERS_AT_ONCE, user_count - first), made and made.qualities
            made = synthetic.generate(count, item_count, PER_USER, first, qualities=qualities)
            users, items, stars, moments = vars(made.ratings).values()
            columns = {"user": first + users + 1, "item": items + 1, "rating": stars.astype(int)}
            frame = pl.DataFrame(columns | {"timestamp": moments // times.SECOND})
            frame.write_csv(file, include_header=not first)
    described = {"item": range(1, item_count + 1)} | synthetic.describe(made.genres)
    pl.DataFrame(described).write_csv(files.items)
    countries = (COUNTRIES * np.random.default_rng(0).random(user_count) ** 2).astype(int)
    people = {"user": range(1, user_count + 1), "country": [f"c{each}" for each in countries]}
    pl.DataFrame(people).write_csv(files.users)
    return files


def more(user_count, item_count, count):
    """CSV of later ratings, spread over all users. They are random, and only good for timing."""
    random = np.random.default_rng(1)
    columns = {
        "user": 1 + random.integers(user_count, size=count),
        "item": 1 + (item_count * random.random(count) ** 2.5).astype(int),
        "rating": random.integers(1, 6, count),
        "timestamp": times.now() // times.SECOND - random.integers(3600, size=count),
    }
    return pl.DataFrame(columns).write_csv()
