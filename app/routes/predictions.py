"""Predicted ratings."""

import asyncio
from collections import defaultdict
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from app import fields
from app.fields import Id, Moment, Strict
from app.guard import Call, needs, new_router
from app.live.tastes import read_tastes
from penchant.ranking.recommender import Recommender
from penchant.roles import Role
from penchant.store import ids, tables
from penchant.store.database import Database

router = new_router("Recommendations")

_USERS_PER_READ = 200
_QUICK_PAIRS = 20


class Pair(Strict):
    user: Id
    item: Id
    timestamp: Moment | None = None


class Prediction(BaseModel):
    user: str = Field(examples=["ada"])
    item: str = Field(examples=["alien"])
    rating: float = Field(description="The expected rating.", examples=[4.2])
    level: float = Field(description="The median level.", examples=[4])
    probabilities: dict[str, float] = Field(
        description="The chance of each level.",
        examples=[{"1": 0.01, "2": 0.03, "3": 0.13, "4": 0.41, "5": 0.42}],
    )


class Predictions(BaseModel):
    predictions: list[Prediction]


Pairs = Annotated[list[Pair], *fields.rows_of(Pair, [{"user": "ada", "item": "alien"}])]


@router.post("/predict", openapi_extra=needs(Role.READ))
async def predict(call: Call, pairs: Pairs) -> Predictions:
    """How each user would rate each item. Unknown ids fall back on biases."""
    service, loop = call.service, asyncio.get_running_loop()
    served = await service.models.current()
    lane = service.slow_lane if len(pairs) > _QUICK_PAIRS else None
    return await loop.run_in_executor(lane, _predict, service.database, served.recommender, pairs)


def _predict(database: Database, recommender: Recommender, pairs: list[Pair]) -> Predictions:
    with database.reading() as connection:
        known = ids.find(connection, tables.items, {pair.item for pair in pairs})
    items = np.array([known.get(pair.item, ids.UNKNOWN) for pair in pairs], np.int32)
    places_by_user = defaultdict(list)
    for place, pair in enumerate(pairs):
        places_by_user[pair.user].append(place)

    levels = recommender.levels
    chances = np.empty((len(pairs), levels.threshold_count), np.float32)
    users = list(places_by_user)
    for start in range(0, len(users), _USERS_PER_READ):
        some = users[start : start + _USERS_PER_READ]
        found = read_tastes(database, recommender, some)
        for user in some:
            taste = found[user][1] if user in found else recommender.no_taste
            places = places_by_user[user]
            chances[places] = recommender.chances_above(taste, items[places])

    labels = [f"{level:.15g}" for level in levels.values]
    columns = levels.expected(chances), levels.median(chances), levels.probabilities(chances)
    return Predictions(
        predictions=[
            Prediction(
                user=pair.user,
                item=pair.item,
                rating=rating,
                level=level,
                probabilities=dict(zip(labels, shares, strict=True)),
            )
            for pair, rating, level, shares in zip(
                pairs, *(each.tolist() for each in columns), strict=True
            )
        ]
    )
