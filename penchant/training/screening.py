"""Who is suspect, and whom a retrain therefore leaves out."""

from typing import NamedTuple

from penchant.feedback import Ratings
from penchant.shards import Shards
from penchant.suspects import Standing, Suspicion
from penchant.training import bursts, concert


class Screened(NamedTuple):
    found: list[Suspicion]
    left_out: list[int]  # sorted


def screen(ratings: Shards[Ratings], before: Standing) -> Screened:
    in_concert = concert.find(ratings, before.trusted, before.left_out)
    found = {each.user: each for each in (*bursts.find(ratings), *in_concert)}
    after = before._replace(in_concert=[each.user for each in in_concert])
    return Screened([*found.values()], sorted(after.left_out))
