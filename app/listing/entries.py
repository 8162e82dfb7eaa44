"""What an answer says about each of its items."""

from collections.abc import Collection, Mapping
from typing import Any

from app.listing.plan import Plan
from app.listing.ranking import Ranked
from app.live.service import Service
from penchant.attributes import Values
from penchant.models import timing
from penchant.store import lookups


async def entries_of(service: Service, plan: Plan, ranked: Ranked) -> list[dict[str, Any]]:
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
    for choice in ranked.choices:
        entries[choice.place]["explored"] = True
    return [entry for entry in entries if entry["item"]]  # Others were deleted during this request.


def _only(values: Values, names: bool | Collection[str]) -> Values:
    if isinstance(names, bool):
        return values
    return {name: values[name] for name in names if name in values}
