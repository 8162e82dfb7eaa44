"""Ways to hold ratings out."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from penchant.arrays import Flags
from penchant.errors import InvalidInput
from penchant.feedback import Ratings
from penchant.times import UNTIMED

STRONG_SHARE = 1040 / 6040  # of users, as in Marlin's protocol for MovieLens 1M


class Method(StrEnum):
    RANDOM = "random"
    TIME = "time"
    WEAK_STRONG = "weak-strong"


class Split(NamedTuple):
    training: Ratings
    known: Ratings  # what users are folded in from: the training ratings, and maybe more
    tests: dict[str, Ratings]


def split(ratings: Ratings, method: Method, share: float, random: np.random.Generator) -> Split:
    if method is Method.WEAK_STRONG:
        return weak_and_strong(ratings, random)
    cut = by_time if method is Method.TIME else at_random
    rest, held_out = cut(ratings, int(share * len(ratings)), random)
    return Split(rest, rest, {method: held_out})


def at_random(ratings: Ratings, count: int, random: np.random.Generator) -> tuple[Ratings, Ratings]:
    """The rest, and `count` ratings held out."""
    is_held_out = np.zeros(len(ratings), np.bool_)
    is_held_out[random.choice(len(ratings), count, replace=False)] = True
    return _parted(ratings, is_held_out)


def by_time(ratings: Ratings, count: int, random: np.random.Generator) -> tuple[Ratings, Ratings]:
    """The rest, and the latest `count` ratings. Chance breaks ties."""
    latest = np.lexsort((random.random(len(ratings)), -ratings.times))[:count]
    if np.any(ratings.times[latest] == UNTIMED) or ratings.times.min() == ratings.times.max():
        raise InvalidInput("Too few ratings have times of their own; use --split random.")
    is_held_out = np.zeros(len(ratings), np.bool_)
    is_held_out[latest] = True
    return _parted(ratings, is_held_out)


def weak_and_strong(ratings: Ratings, random: np.random.Generator) -> Split:
    """One rating of each user who has two is held out. Strong users take no part in training."""
    order = random.permutation(len(ratings))
    users, firsts, counts = np.unique(ratings.users[order], return_index=True, return_counts=True)
    is_held_out = np.zeros(len(ratings), np.bool_)
    is_held_out[order[firsts[counts > 1]]] = True
    strong = random.choice(users, round(STRONG_SHARE * len(users)), replace=False)
    is_strong = np.isin(ratings.users, strong)
    tests = {"weak": is_held_out & ~is_strong, "strong": is_held_out & is_strong}
    return Split(
        ratings.at(~is_held_out & ~is_strong),
        ratings.at(~is_held_out),
        {name: ratings.at(chosen) for name, chosen in tests.items()},
    )


def _parted(ratings: Ratings, is_held_out: Flags) -> tuple[Ratings, Ratings]:
    return ratings.at(~is_held_out), ratings.at(is_held_out)
