"""From what a caller wishes for to all that is needed to rank it."""

from typing import NamedTuple

from app.listing import cursors
from app.listing.controls import Asked
from app.listing.plan import Plan, make_plan, rules_of
from app.listing.subjects import NO_VISIT, PERSONAL, Topic, Visit, popular_by
from app.live.access import Caller
from app.live.arms import Arm
from app.live.served import Served
from app.live.service import Service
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


class Order(NamedTuple):
    wish: Wish
    arm: Arm | None
    served: Served
    taste: Taste
    plan: Plan
    shown: list[int]  # on earlier pages
    exploration: float
    rotation: float

    @property
    def is_quick(self) -> bool:
        wish, rules = self.wish, self.plan.rules
        is_long = rules.k > QUICK_LENGTH or wish.candidates or rules.explain
        return not (is_long or wish.visit.items or wish.topic.is_slow)


async def take_order(service: Service, caller: Caller, wish: Wish) -> Order:
    """Only the lists that apps get are explored, rotated, or part of an experiment."""
    asked, user, is_live, arm = wish.asked, wish.user, caller.is_of_an_app, None
    if user is not None:
        caller.require_user(user)
        if is_live and wish.topic is PERSONAL:
            arm = service.arms.of(user, asked.scenario)
    rules = await rules_of(service, caller, asked, arm)
    extras = (rules.k - 1) // QUICK_LENGTH + int(rules.explain)
    service.access.charge(caller, extras, is_extra=True)
    shown = (
        cursors.from_cursor(service.access.secret, wish.query, asked.cursor) if asked.cursor else []
    )

    active = served = await service.models.current()
    if arm and arm.served:
        served = arm.served
        await served.learn_of_items()
    taste = await served.tastes.get(user)
    left_out = [*shown, *wish.topic.left_out, *(() if rules.include_seen else wish.visit.items)]
    plan = await make_plan(service, active, rules, asked, left_out, wish.candidates)

    exploration, rotation = rules.exploration, rules.rotation
    if wish.topic is PERSONAL:
        exploration = service.settings.exploration if exploration is None else exploration
        rotation = service.settings.rotation if rotation is None else rotation
    if shown or not is_live:
        exploration = 0
    if arm:
        plan = plan.under(arm)
        if arm.is_popular:
            wish = wish._replace(topic=popular_by(await served.tastes.get(None)))
    return Order(wish, arm, served, taste, plan, shown, exploration or 0, is_live * (rotation or 0))
