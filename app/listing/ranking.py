"""Carrying out a plan for one user."""

from typing import NamedTuple

import numpy as np

from app.listing.order import Order
from app.listing.subjects import PERSONAL
from app.live.access import Caller
from app.live.service import Service
from penchant.activity import Activity
from penchant.arrays import Floats, Ints
from penchant.ranking.exploration import explore
from penchant.ranking.reasons import reasons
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


def rank(order: Order, taste: Taste) -> Ranked:
    plan = order.plan
    scorer, source = order.wish.topic.scorer(plan, taste)
    is_free = plan.free_for(taste)
    free_count = int(np.count_nonzero(is_free))
    picked, choices = plan.pick(scorer, is_free), list[Choice]()
    if share := order.exploration:
        is_free, caps, facts = plan.free_for(taste), plan.shape.caps, plan.recommender.facts
        picked, choices = explore(picked, share, scorer, is_free, caps, facts, _RANDOM)
    return Ranked(taste, scorer, source, *picked, len(picked.items) < free_count, choices)


def rank_with_history(service: Service, caller: Caller, order: Order) -> Ranked:
    """It reads the user's rows, where a visit adds to them or reasons are wanted."""
    wish, plan, served, taste = order.wish, order.plan, order.served, order.taste
    is_explained = plan.rules.explain and wish.topic is PERSONAL
    activity: Activity | None = None
    if wish.visit.items or is_explained:
        activity = wish.visit.after(service.database, wish.user, plan.scene.at)
        [taste] = plan.recommender.tastes(activity, served.meaning, served.asked)
    ranked = rank(order, taste)
    if not (is_explained and activity):
        return ranked._replace(because=[[]] * len(ranked.items) if plan.rules.explain else None)
    because = reasons(plan.recommender, activity, served.meaning, plan.scene, ranked.items)
    if caller.token:
        because = [list(filter(service.catalogue.is_visible, each)) for each in because]
    for choice in ranked.choices:  # Chance put it there.
        because[choice.place] = []
    return ranked._replace(because=because)
