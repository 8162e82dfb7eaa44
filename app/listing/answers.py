"""The way of every list: rules, a plan, the ranking, and the answer."""

import asyncio
import secrets
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from app.listing import cursors
from app.listing.controls import Asked
from app.listing.plan import Plan, make_plan, rules_of
from app.listing.subjects import NO_VISIT, PERSONAL, Topic, Visit
from app.live import new_items
from app.live.access import Caller
from app.live.served import Served
from app.live.service import Service
from penchant import limits
from penchant.activity import Activity
from penchant.arrays import Floats, Ints
from penchant.attributes import Values
from penchant.models import timing
from penchant.ranking.reasons import reasons
from penchant.ranking.recommender import Taste

QUICK_LENGTH = 100  # A longer list is ranked off the event loop, and costs a token more.


class Wish(NamedTuple):
    topic: Topic
    asked: Asked
    user: str | None
    visit: Visit = NO_VISIT
    candidates: list[str] | None = None

    @property
    def query(self) -> str:
        candidates = self.candidates and sorted(self.candidates)
        return f"{self.topic.name} {self.user!a} {self.asked.query} {candidates!a}"


class _Ranked(NamedTuple):
    taste: Taste
    source: str
    items: Ints
    scores: Floats
    has_more: bool
    because: list[list[int]] | None = None


async def answer(service: Service, caller: Caller, wish: Wish) -> dict[str, Any]:
    if wish.user is not None:
        caller.require_user(wish.user)
    asked, query, secret = wish.asked, wish.query, service.access.secret
    rules = await rules_of(service, caller, asked)
    service.access.charge(caller, (rules.k - 1) // QUICK_LENGTH + rules.explain, is_extra=True)
    shown = cursors.from_cursor(secret, query, asked.cursor) if asked.cursor else []
    served = await service.models.current()
    taste = await served.tastes.get(wish.user)
    left_out = [*shown, *wish.topic.left_out]
    if not rules.include_seen:
        left_out += wish.visit.items
    plan = await make_plan(service, served, rules, asked, left_out, wish.candidates)

    if wish.visit.items or rules.explain or rules.k > QUICK_LENGTH or wish.candidates:
        ranked = await service.slowly(_rank_slowly, service, caller, served, wish, plan, taste)
    else:
        ranked = _rank(wish.topic, plan, taste)
    shown += ranked.items.tolist()
    goes_on = ranked.has_more and len(shown) < limits.LIST_LENGTH
    return {
        "id": secrets.token_hex(8),
        "user": wish.user,
        "model": served.version,
        "source": ranked.source if served.version or wish.topic is not PERSONAL else "popular",
        "items": await _entries(service, plan, ranked),
        "next": cursors.to_cursor(secret, query, shown) if goes_on else None,
    }


def _rank(topic: Topic, plan: Plan, taste: Taste) -> _Ranked:
    (scorer, source), is_free = topic.scorer(plan, taste), plan.free_for(taste)
    free_count = int(np.count_nonzero(is_free))
    items, scores = plan.pick(scorer, is_free)
    return _Ranked(taste, source, items, scores, len(items) < free_count)


def _rank_slowly(
    service: Service, caller: Caller, served: Served, wish: Wish, plan: Plan, taste: Taste
) -> _Ranked:
    is_explained = plan.rules.explain and wish.topic is PERSONAL
    activity: Activity | None = None
    if wish.visit.items or is_explained:
        activity = wish.visit.after(service.database, wish.user, plan.scene.at)
        [taste] = plan.recommender.tastes(activity, served.meaning)
    ranked = _rank(wish.topic, plan, taste)
    if not (is_explained and activity):
        return ranked._replace(because=[[]] * len(ranked.items) if plan.rules.explain else None)
    because = reasons(plan.recommender, activity, served.meaning, plan.scene, ranked.items)
    if caller.token:
        because = [list(filter(service.catalogue.is_visible, each)) for each in because]
    return ranked._replace(because=because)


async def _entries(service: Service, plan: Plan, ranked: _Ranked) -> list[dict[str, Any]]:
    predictor, items, shown = (
        plan.recommender.predictor,
        ranked.items.tolist(),
        plan.rules.attributes,
    )
    described: Mapping[int, Values] = {}
    unrated = predictor.placed_by_attributes(ranked.items)
    wanted = {*items}.union(*ranked.because or ()) if shown else {*unrated.values()}
    if wanted:
        described = await asyncio.to_thread(new_items.read_attributes, service.database, wanted)
    placed, later = new_items.by_place(unrated, described), timing.next_visit(plan.scene.at)
    ratings = predictor.expected_ratings(ranked.taste.rater, ranked.items, later, placed)
    names = service.catalogue.external_ids
    entries = [
        {"item": names[item], "score": score, "predicted_rating": rating}
        for item, score, rating in zip(items, ranked.scores.tolist(), ratings.tolist(), strict=True)
    ]

    def extras(item: int) -> dict[str, Values]:
        return {} if shown is False else {"attributes": _only(described.get(item, {}), shown)}

    for item, entry in zip(items, entries, strict=True) if shown is not False else ():
        entry |= extras(item)
    for entry, because in zip(entries, ranked.because, strict=True) if ranked.because else ():
        entry["because"] = [{"item": names[item]} | extras(item) for item in because if names[item]]
    return [entry for entry in entries if entry["item"]]  # One with no name was just deleted.


def _only(values: Values, shown: bool | Collection[str]) -> Values:
    if isinstance(shown, bool):
        return values
    return {name: values[name] for name in shown if name in values}
