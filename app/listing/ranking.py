"""Carrying out a plan for one user."""

from typing import NamedTuple

import numpy as np

from app.listing.plan import Plan
from app.listing.subjects import Topic
from penchant.arrays import Floats, Ints
from penchant.ranking.exploration import explore
from penchant.ranking.recommender import Taste
from penchant.ranking.selection import Scorer
from penchant.showings import Choice

_RANDOM = np.random.default_rng()


class Ranked(NamedTuple):
    taste: Taste
    scorer: Scorer
    source: str
    items: Ints
    scores: Floats
    has_more: bool
    choices: list[Choice]
    because: list[list[int]] | None = None


def rank(topic: Topic, plan: Plan, taste: Taste, exploration: float) -> Ranked:
    scorer, source = topic.scorer(plan, taste)
    is_free = plan.free_for(taste)
    free_count = int(np.count_nonzero(is_free))
    picked, choices = plan.pick(scorer, is_free), list[Choice]()
    if exploration:
        is_free, caps, facts = plan.free_for(taste), plan.shape.caps, plan.recommender.facts
        picked, choices = explore(picked, exploration, scorer, is_free, caps, facts, _RANDOM)
    return Ranked(taste, scorer, source, *picked, len(picked.items) < free_count, choices)
