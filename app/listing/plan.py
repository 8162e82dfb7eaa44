"""Rules applied to the catalogue as it is now. A plan knows no user, so bulk output shares one."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
from starlette.exceptions import HTTPException

from app.listing.controls import Asked
from app.listing.rules import Rules, check_controls, names_attributes, scenario_of
from app.live.access import Caller
from app.live.arms import Arm
from app.live.served import Served
from app.live.service import Service
from penchant import times
from penchant.arrays import Flags, Ints
from penchant.filters.syntax import Condition
from penchant.filters.table import AttributeTable
from penchant.ranking.nominees import all_but
from penchant.ranking.recommender import Recommender, Scene, Taste
from penchant.ranking.selection import (
    PLAIN,
    SCORED_IN_FULL,
    Cap,
    Picked,
    Scorer,
    Shape,
    Tilt,
    select,
)
from penchant.ranking.shaping import Boosted, shape_of
from penchant.store import lookups

QUICK_TO_PARSE = 300  # characters


class Plan(NamedTuple):
    rules: Rules
    recommender: Recommender
    scene: Scene
    allowed: Flags  # by item id
    shape: Shape
    in_full: int

    def free_for(self, taste: Taste) -> Flags:
        return (
            self.allowed.copy() if self.rules.include_seen else all_but(self.allowed, taste.spent)
        )

    def tilted(self, tilt: Tilt) -> Self:
        return self._replace(shape=self.shape._replace(tilts=[*self.shape.tilts, tilt]))

    def under(self, arm: Arm) -> Self:
        recommender = arm.served.recommender if arm.served else self.recommender
        return self._replace(
            recommender=recommender, scene=self.scene._replace(settings=arm.settings)
        )

    def pick(self, scorer: Scorer, is_free: Flags) -> Picked:
        return select(scorer, is_free, self.rules.k, self.shape, self.in_full)


async def rules_of(service: Service, caller: Caller, asked: Asked, arm: Arm | None = None) -> Rules:
    """For a token, a private attribute is like one that does not exist."""
    tried = arm.controls if arm else {}
    scenario = scenario_of(asked, service.scenarios, tried, is_public=bool(caller.token))
    if caller.token and asked.at is not None:
        raise HTTPException(403, "at: a token sets no time.")
    public = service.settings.public_attributes if caller.token else None
    if names_attributes(asked):
        types = (await service.columns.with_attributes(())).types
        if public is not None:
            types = {name: types[name] for name in public if name in types}
        if sum(map(len, [asked.filter or "", *asked.boost])) > QUICK_TO_PARSE:
            await service.aside(check_controls, asked, types)  # The parser remembers them.
        else:
            check_controls(asked, types)
    rules = Rules.of(service.settings.filter, asked, scenario)
    if public is None or not (shown := rules.attributes):
        return rules
    return rules._replace(attributes=[each for each in public if shown is True or each in shown])


async def make_plan(
    service: Service,
    served: Served,
    rules: Rules,
    asked: Asked,
    shown: Sequence[int] = (),
    candidates: Collection[str] | None = None,
) -> Plan:
    """`shown` has the items of earlier pages."""
    trends = await service.trends.current(served)
    excluded = [*shown, *await _excluded(service, rules.exclude)] if rules.exclude else shown
    only = None if candidates is None else await find_items(service, candidates)
    likeness = await service.resemblance.likeness(served) if rules.diversity else None
    table = await service.columns.with_attributes(fields) if (fields := rules.fields) else None

    now = times.now()
    at = now if asked.at is None else asked.at
    scene = Scene(service.settings, service.listable, trends, at, asked.context)
    allowed, shape = scene.listable, PLAIN
    boosts: list[Boosted] = []
    caps: list[Cap] = []
    if table:
        allowed = _meeting(allowed[: table.size], rules.standing, table, now)
        allowed = _meeting(allowed, rules.own, table, at)
        boosts = [Boosted(table.meeting(each.condition, at), each.factor) for each in rules.boosts]
        caps = [
            Cap(table.columns[name], most) for name, most in rules.caps if name in table.columns
        ]
    if only is not None:
        allowed = allowed & ~all_but(allowed, _as_ids(only.values()))
    if excluded:
        allowed = all_but(allowed, _as_ids(excluded))
    if boosts or caps or rules.diversity or rules.novelty:
        likeness = likeness or served.recommender.likeness(scene.settings)
        shape = shape_of(likeness, boosts, caps, rules.diversity, rules.novelty)
    in_full = max(SCORED_IN_FULL, len(only or ()))
    return Plan(rules, served.recommender, scene, allowed, shape, in_full)


async def find_items(service: Service, names: Collection[str]) -> dict[str, int]:
    return await service.look_up(lookups.item_ids, names)


async def _excluded(service: Service, names: list[str]) -> list[int]:
    """A name that is no item's may be several, with commas between."""
    found = await find_items(service, names)
    parts = {
        part.strip()
        for name in names
        if name not in found and "," in name
        for part in name.split(",")
    }
    return [*found.values(), *(await find_items(service, parts)).values()]


def _meeting(allowed: Flags, conditions: list[Condition], table: AttributeTable, now: int) -> Flags:
    for condition in conditions:
        allowed = allowed & table.meeting(condition, now)[: len(allowed)]
    return allowed


def _as_ids(items: Collection[int]) -> Ints:
    return np.fromiter(items, np.int32, len(items))
