"""The way of every list: rules, a plan, the ranking, and the answer."""

import secrets
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from app import metrics
from app.listing import cursors
from app.listing.controls import Asked
from app.listing.plan import Plan, make_plan, rules_of
from app.listing.subjects import NO_VISIT, PERSONAL, Topic, Visit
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
from penchant.store import lookups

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
    extras = (rules.k - 1) // QUICK_LENGTH + int(rules.explain)
    service.access.charge(caller, extras, is_extra=True)
    shown = cursors.from_cursor(secret, query, asked.cursor) if asked.cursor else []
    served = await service.models.current()
    taste = await served.tastes.get(wish.user)
    left_out = [*shown, *wish.topic.left_out]
    if not rules.include_seen:
        left_out += wish.visit.items
    plan = await make_plan(service, served, rules, asked, left_out, wish.candidates)

    is_long = rules.k > QUICK_LENGTH or bool(wish.candidates or rules.explain)
    if is_long or wish.visit.items or wish.topic.is_slow:
        ranked = await service.aside(_rank_aside, service, caller, served, wish, plan, taste)
    else:
        ranked = _rank(wish.topic, plan, taste)
    shown += ranked.items.tolist()
    goes_on = ranked.has_more and len(shown) < limits.LIST_LENGTH
    source = ranked.source if served.version or wish.topic is not PERSONAL else "popular"
    if wish.topic is PERSONAL and caller.is_of_an_app:
        metrics.lists(source).inc()
    return {
        "id": secrets.token_hex(8),
        "user": wish.user,
        "model": served.version,
        "source": source,
        "items": await _entries(service, plan, ranked),
        "next": cursors.to_cursor(secret, query, shown) if goes_on else None,
    }


def _rank(topic: Topic, plan: Plan, taste: Taste) -> _Ranked:
    scorer, source = topic.scorer(plan, taste)
    is_free = plan.free_for(taste)
    free_count = int(np.count_nonzero(is_free))
    items, scores = plan.pick(scorer, is_free)
    return _Ranked(taste, source, items, scores, len(items) < free_count)


def _rank_aside(
    service: Service, caller: Caller, served: Served, wish: Wish, plan: Plan, taste: Taste
) -> _Ranked:
    is_explained = plan.rules.explain and wish.topic is PERSONAL
    activity: Activity | None = None
    if wish.visit.items or is_explained:
        activity = wish.visit.after(service.database, wish.user, plan.scene.at)
        [taste] = plan.recommender.tastes(activity, served.meaning, served.asked)
    ranked = _rank(wish.topic, plan, taste)
    if not (is_explained and activity):
        return ranked._replace(because=[[]] * len(ranked.items) if plan.rules.explain else None)
    because = reasons(plan.recommender, activity, served.meaning, plan.scene, ranked.items)
    if caller.token:
        because = [list(filter(service.catalogue.is_visible, each)) for each in because]
    return ranked._replace(because=because)


async def _entries(service: Service, plan: Plan, ranked: _Ranked) -> list[dict[str, Any]]:
    predictor, items = plan.recommender.predictor, ranked.items.tolist()
    asked_for, unrated = plan.rules.attributes, predictor.placed_by_attributes(ranked.items)
    described: Mapping[int, Values] = {}
    if wanted := {*items}.union(*ranked.because or ()) if asked_for else {*unrated.values()}:
        described = await service.look_up(lookups.item_attributes, wanted)
    placed, later = predictor.new_items(ranked.items, described), timing.next_visit(plan.scene.at)
    ratings = predictor.expected_ratings(ranked.taste.rater, ranked.items, later, placed).tolist()
    names = service.catalogue.external_ids
    entries: list[dict[str, Any]] = [
        {"item": names[item], "score": score, "predicted_rating": rating}
        for item, score, rating in zip(items, ranked.scores.tolist(), ratings, strict=True)
    ]

    def shown(item: int) -> dict[str, Any]:
        return (
            {} if asked_for is False else {"attributes": _only(described.get(item, {}), asked_for)}
        )

    for entry, item in zip(entries, items, strict=True) if asked_for is not False else ():
        entry |= shown(item)
    for entry, because in zip(entries, ranked.because or (), strict=False):
        entry["because"] = [{"item": names[each]} | shown(each) for each in because if names[each]]
    return [entry for entry in entries if entry["item"]]  # Others were deleted during this request.


def _only(values: Values, names: bool | Collection[str]) -> Values:
    if isinstance(names, bool):
        return values
    return {name: values[name] for name in names if name in values}
