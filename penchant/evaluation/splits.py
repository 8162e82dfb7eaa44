"""Ways to hold ratings out."""

import numpy as np

from penchant.feedback import Ratings


def at_random(ratings: Ratings, count: int, random: np.random.Generator) -> tuple[Ratings, Ratings]:
    """The rest, and `count` ratings held out."""
    is_held_out = np.zeros(len(ratings), np.bool_)
    is_held_out[random.choice(len(ratings), count, replace=False)] = True
    return ratings.where(~is_held_out), ratings.where(is_held_out)
