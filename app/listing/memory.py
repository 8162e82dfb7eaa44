"""What the log of lists keeps of an answer, and how it bears on the user's next ones."""

from collections.abc import Collection

import numpy as np
import orjson

from app.listing.plan import Plan
from app.listing.ranking import Ranked
from app.live.service import Service
from penchant import times
from penchant.ranking.recommender import Consulted
from penchant.ranking.rotation import REMEMBERED_FOR, REMEMBERED_LISTS, Fatigue
from penchant.showings import STUDIED_DEPTH, Showing, Study
from penchant.store import lookups
from penchant.store.database import Database


def studied(showing: Showing, ranked: Ranked) -> Showing:
    """With how it explored, and with what the blend knew, if the blend made it."""
    if ranked.choices:
        showing = showing._replace(choices=orjson.dumps([*map(tuple, ranked.choices)]).decode())
    if not isinstance(scorer := ranked.scorer, Consulted) or not scorer.notes:
        return showing
    pools = (each.pool for each in ranked.choices)
    found = scorer.described(np.concatenate([ranked.items[:STUDIED_DEPTH], *pools], dtype=np.int32))
    study = Study(found.situation, found.features).packed()
    return showing._replace(signals=" ".join(scorer.recommender.signals), study=study)


async def rotated(service: Service, plan: Plan, user: str, rotation: float) -> Plan:
    def read(database: Database, _users: Collection[str]) -> Fatigue:
        since = times.now() - REMEMBERED_FOR
        tired = Fatigue.of(service.list_log.latest_of(user, since, REMEMBERED_LISTS), rotation)
        return tired.sparing(lookups.acted_on(database, user, since)) if len(tired.items) else tired

    fatigue = await service.look_up(read, [user])
    return plan.tilted(fatigue) if len(fatigue.items) else plan
