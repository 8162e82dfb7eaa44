"""The way of every list: rules, a plan, the ranking, the log, and the answer."""

from typing import Any, NamedTuple

from app import metrics
from app.listing import cursors, memory
from app.listing.controls import Asked
from app.listing.entries import entries_of
from app.listing.plan import Plan, make_plan, rules_of
from app.listing.ranking import Ranked, rank
from app.listing.rules import Rules
from app.listing.subjects import NO_VISIT, PERSONAL, Topic, Visit, popular_by
from app.live.access import Caller
from app.live.arms import Arm
from app.live.served import Served
from app.live.service import Service
from penchant import limits, showings
from penchant.activity import Activity
from penchant.ranking.reasons import reasons
from penchant.ranking.recommender import Taste
from penchant.settings import Settings
from penchant.showings import Showing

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


async def answer(service: Service, caller: Caller, wish: Wish) -> dict[str, Any]:
    """Only the lists that apps get are logged, explored, rotated, or part of an experiment."""
    asked, user, query, secret = wish.asked, wish.user, wish.query, service.access.secret
    is_live, is_own, arm = caller.is_of_an_app, wish.topic is PERSONAL, None
    if user is not None:
        caller.require_user(user)
        arm = service.arms.of(user, asked.scenario) if is_live and is_own else None
    rules = await rules_of(service, caller, asked, arm)
    extras = (rules.k - 1) // QUICK_LENGTH + int(rules.explain)
    service.access.charge(caller, extras, is_extra=True)
    shown = cursors.from_cursor(secret, query, asked.cursor) if asked.cursor else []
    served, taste, plan = await _prepare(service, wish, rules, arm, shown)
    if arm and arm.is_popular:
        wish = wish._replace(topic=popular_by(await served.tastes.get(None)))

    exploration, rotation = (
        _shares(rules, service.settings if is_own else None) if is_live else (0, 0)
    )
    if rotation and user is not None:
        plan = await memory.rotated(service, plan, user, rotation)
    exploration *= not shown
    is_long = rules.k > QUICK_LENGTH or bool(wish.candidates or rules.explain)
    if is_long or wish.visit.items or wish.topic.is_slow:
        ranked = await service.aside(
            _rank_aside, service, caller, served, wish, plan, taste, exploration
        )
    else:
        ranked = rank(wish.topic, plan, taste, exploration)

    list_id, source = (
        showings.new_id(),
        "popular" if is_own and not served.version else ranked.source,
    )
    found = {
        "id": showings.id_as_text(list_id),
        "user": user,
        "model": served.version,
        "source": source,
    }
    if arm:
        found |= {"experiment": arm.experiment.name, "variant": arm.name}
    entries, skipped = await entries_of(service, plan, ranked), len(shown)
    if is_live and is_own:
        metrics.lists(source).inc()
    if is_live and service.settings.list_log_days:
        _log(service, list_id, wish, served, arm, skipped, ranked)
    shown += ranked.items.tolist()
    goes_on = ranked.has_more and len(shown) < limits.LIST_LENGTH
    return found | {
        "items": entries,
        "next": cursors.to_cursor(secret, query, shown) if goes_on else None,
    }


async def _prepare(
    service: Service, wish: Wish, rules: Rules, arm: Arm | None, shown: list[int]
) -> tuple[Served, Taste, Plan]:
    active = served = await service.models.current()
    if arm and arm.served:
        await (served := arm.served).learn_of_items()
    taste = await served.tastes.get(wish.user)
    left_out = [*shown, *wish.topic.left_out, *(() if rules.include_seen else wish.visit.items)]
    plan = await make_plan(service, active, rules, wish.asked, left_out, wish.candidates)
    return served, taste, plan.under(arm) if arm else plan


def _shares(rules: Rules, settings: Settings | None) -> tuple[float, float]:
    """Of exploration and rotation."""
    exploration, rotation = (settings.exploration, settings.rotation) if settings else (0, 0)
    return (
        exploration if rules.exploration is None else rules.exploration,
        rotation if rules.rotation is None else rules.rotation,
    )


def _rank_aside(
    service: Service,
    caller: Caller,
    served: Served,
    wish: Wish,
    plan: Plan,
    taste: Taste,
    exploration: float,
) -> Ranked:
    is_explained = plan.rules.explain and wish.topic is PERSONAL
    activity: Activity | None = None
    if wish.visit.items or is_explained:
        activity = wish.visit.after(service.database, wish.user, plan.scene.at)
        [taste] = plan.recommender.tastes(activity, served.meaning, served.asked)
    ranked = rank(wish.topic, plan, taste, exploration)
    if not (is_explained and activity):
        return ranked._replace(because=[[]] * len(ranked.items) if plan.rules.explain else None)
    because = reasons(plan.recommender, activity, served.meaning, plan.scene, ranked.items)
    if caller.token:
        because = [list(filter(service.catalogue.is_visible, each)) for each in because]
    for choice in ranked.choices:  # Chance put it there.
        because[choice.place] = []
    return ranked._replace(because=because)


def _log(
    service: Service,
    list_id: int,
    wish: Wish,
    served: Served,
    arm: Arm | None,
    skipped: int,
    ranked: Ranked,
) -> None:
    visitor = None if wish.user is None else showings.visitor_of(wish.user)
    experiment, variant = (arm.experiment.id, arm.variant) if arm else (None, None)
    showing = Showing(
        *(list_id, visitor, wish.topic.route, wish.asked.scenario, served.version),
        *(experiment, variant, skipped, ranked.items.astype("<i4", copy=False).tobytes()),
    )
    if ranked.choices or (service.list_log.wants_study and not skipped and len(ranked.items) > 1):
        showing = memory.studied(showing, ranked)
    service.list_log.add(wish.user, showing)
