"""What a list is about, and for whom."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from app.listing.controls import Met
from app.listing.plan import Plan, find_items
from app.live.access import Caller
from app.live.service import Service
from penchant.activity import Activity, Log
from penchant.errors import InvalidInput, quoted
from penchant.feedback import IdColumn
from penchant.ranking.charts import Hottest, Questions
from penchant.ranking.likeness import BoughtWith, Similar
from penchant.ranking.recommender import NO_ONE, Taste
from penchant.ranking.selection import Scorer
from penchant.settings import Settings
from penchant.store import entities, histories, tables
from penchant.store.database import Database


class Topic(NamedTuple):
    name: str  # Cursors are bound to it.
    scorer: Callable[[Plan, Taste], tuple[Scorer, str]]  # It also gives the answer's `source`.
    left_out: Sequence[int] = ()
    is_slow: bool = False

    @property
    def route(self) -> str:
        return self.name.partition(" ")[0]


def _for_user(plan: Plan, taste: Taste) -> tuple[Scorer, str]:
    return plan.recommender.consult(taste, plan.scene), taste.source


def _trending(plan: Plan, _taste: Taste) -> tuple[Scorer, str]:
    hottest = Hottest(plan.scene.trends, plan.recommender.facts)
    return hottest, hottest.source


def _onboarding(plan: Plan, _taste: Taste) -> tuple[Scorer, str]:
    questions = Questions(plan.recommender.facts)
    return questions, questions.source


PERSONAL = Topic("recommend", _for_user)
TRENDING = Topic("trending", _trending)
ONBOARDING = Topic("onboarding", _onboarding)


def popular_by(stranger: Taste) -> Topic:
    """In the place of a user's own list, the one that an unknown user gets."""
    return PERSONAL._replace(scorer=lambda plan, _taste: _for_user(plan, stranger))


async def item_named(service: Service, caller: Caller, name: str) -> int:
    """For a token, a hidden item is like one that does not exist."""
    item = (await find_items(service, [name])).get(name)
    if item is None or (caller.token and not service.catalogue.is_visible(item)):
        raise entities.not_found(tables.items, name)
    return item


async def similar_to(service: Service, item: int, by: str) -> Topic:
    likeness = await service.resemblance.likeness(await service.models.current())

    def scorer(_plan: Plan, _taste: Taste) -> tuple[Scorer, str]:
        similar = (BoughtWith if by == "purchase" else Similar)(likeness, item)
        return similar, similar.source

    return Topic(f"similar {item} {by}", scorer, [item], is_slow=True)


class Visit(NamedTuple):
    """A history that came with a request. Items that do not exist are left out."""

    items: list[int]
    types: list[str]  # empty for a rating
    values: list[float]

    def after(self, database: Database, user: str | None, at: int) -> Activity:
        """What is stored of this user, and then the visit, as if it had just been posted."""
        found = histories.read(database, [] if user is None else [user])
        stored = found.activity if found.internal_ids else NO_ONE
        if not self.items:
            return stored
        log, count = stored.log, len(self.items)
        rated = [item for item, kind in zip(self.items, self.types, strict=True) if not kind]
        log = log.at(~np.isin(log.items, rated))
        names = IdColumn.of(["", *(log.kind_names[kind] for kind in log.kinds), *self.types])
        size, arrivals = len(log) + count, log.arrivals.max(initial=0) + 1 + np.arange(count)
        joined = Log(
            np.full(size, sum(found.internal_ids), np.int32),
            np.append(log.items, np.array(self.items, np.int32)),
            np.append(log.values, self.values),
            np.append(log.times, np.full(count, at)),
            np.append(log.arrivals, arrivals),
            names.codes[1:],
            np.zeros(size, np.int32),
            names.distinct,
        )
        return Activity(np.array([0, size]), joined, stored.attributes)


NO_VISIT = Visit([], [], [])


async def visit_of(service: Service, caller: Caller, history: Sequence[Met]) -> Visit:
    for place, met in enumerate(history):
        _check(met, service.settings, f"history.{place}")
    known = await find_items(service, {met.item for met in history})
    latest: dict[tuple[int, str], float] = {}
    for met in history:
        item = known.get(met.item)
        if item is not None and (not caller.token or service.catalogue.is_visible(item)):
            key = item, met.type if met.rating is None else ""
            latest.pop(key, None)
            latest[key] = 1 if met.rating is None else met.rating
    return Visit([item for item, _ in latest], [kind for _, kind in latest], [*latest.values()])


def _check(met: Met, settings: Settings, place: str) -> None:
    if met.rating is not None and not settings.scale.holds(met.rating):
        raise InvalidInput(f"{place}.rating: {met.rating:g} is outside the scale {settings.scale}")
    if met.type not in settings.event_weights:
        raise InvalidInput(f"{place}.type: {quoted(met.type)} {settings.unknown_event_type}")
