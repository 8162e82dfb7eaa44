"""Who is suspect, and whom a retrain therefore leaves out."""

from collections.abc import Collection
from typing import NamedTuple

from penchant.feedback import Ratings
from penchant.shards import Shards
from penchant.suspects import Suspicion
from penchant.training import bursts, concert


class Screened(NamedTuple):
    found: list[Suspicion]
    left_out: list[int]  # sorted


def screen(
    ratings: Shards[Ratings],
    trusted: Collection[int],
    excluded: Collection[int],
    earlier: Collection[int],
) -> Screened:
    """`earlier` has those whom the last retrain found in concert."""
    in_concert = concert.find(ratings, trusted, [*earlier, *excluded])
    found = {each.user: each for each in (*bursts.find(ratings), *in_concert)}
    return Screened([*found.values()], sorted({*excluded, *(each.user for each in in_concert)}))
