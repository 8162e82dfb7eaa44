"""What the log of lists keeps of an answer, and how it bears on the user's next ones."""

from collections.abc import Collection

import numpy as np
import orjson

from app.listing.order import Order
from app.listing.plan import Plan
from app.listing.ranking import Ranked
from app.live.list_log import ListLog
from app.live.service import Service
from penchant import times
from penchant.ranking.recommender import Consulted
from penchant.ranking.rotation import REMEMBERED_FOR, REMEMBERED_LISTS, Fatigue
from penchant.showings import STUDIED_DEPTH, Showing, Study, visitor_of
from penchant.store import lookups
from penchant.store.database import Database


def log(list_log: ListLog, list_id: int, order: Order, ranked: Ranked) -> None:
    wish, arm, choices = order.wish, order.arm, ranked.choices
    showing = Showing(
        id=list_id,
        visitor=None if wish.user is None else visitor_of(wish.user),
        route=wish.topic.route,
        scenario=wish.asked.scenario,
        model=order.served.version,
        experiment=arm.experiment.id if arm else None,
        variant=arm.variant if arm else None,
        skipped=len(order.shown),
        items=ranked.items.astype("<i4", copy=False).tobytes(),
        choices=orjson.dumps([*map(tuple, choices)]).decode() if choices else None,
    )
    if not order.shown and list_log.wants_study(has_explored=bool(choices)):
        showing = _studied(showing, ranked)
    list_log.add(wish.user, showing)


def _studied(showing: Showing, ranked: Ranked) -> Showing:
    """With what the blend knew, if the blend made it."""
    if not (isinstance(scorer := ranked.scorer, Consulted) and scorer.notes and len(ranked.items)):
        return showing
    pools = (each.pool for each in ranked.choices)
    found = scorer.described(np.concatenate([ranked.items[:STUDIED_DEPTH], *pools], dtype=np.int32))
    study = Study(found.situation, found.features).packed()
    return showing._replace(signals=" ".join(scorer.recommender.signals), study=study)


async def rotated(service: Service, order: Order, user: str) -> Plan:
    plan, rotation = order.plan, order.rotation

    def read(database: Database, _users: Collection[str]) -> Fatigue:
        since = times.now() - REMEMBERED_FOR
        tired = Fatigue.of(service.list_log.latest_of(user, since, REMEMBERED_LISTS), rotation)
        return tired.sparing(lookups.acted_on(database, user, since)) if len(tired.items) else tired

    fatigue = await service.look_up(read, [user])
    return plan.tilted(fatigue) if len(fatigue.items) else plan
