"""Predicted ratings."""

import asyncio
from collections import defaultdict
from itertools import chain
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from app import fields
from app.fields import Id, Moment, Strict
from app.guard import Call, needs, new_router
from penchant import times
from penchant.models import rating_model, timing
from penchant.ranking.predictor import Predictor
from penchant.roles import Role
from penchant.store import histories, ids, lookups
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
    uncertainty: float | None = Field(
        default=None,
        description="The standard deviation of `rating`. Only the Bayesian model gives it.",
        examples=[0.21],
    )


class Predictions(BaseModel):
    predictions: list[Prediction]


Pairs = Annotated[list[Pair], *fields.rows_of(Pair, [{"user": "ada", "item": "alien"}])]


@router.post("/predict", openapi_extra=needs(Role.READ), response_model_exclude_none=True)
async def predict(call: Call, pairs: Pairs) -> Predictions:
    """How each user would rate each item, at `timestamp` or else on their next visit.

    Ids with no ratings fall back on their attributes, and on biases.
    """
    service = call.service
    predictor = (await service.models.current()).recommender.predictor
    if len(pairs) > _QUICK_PAIRS:
        return await service.slowly(_predict, service.database, predictor, pairs)
    return await asyncio.to_thread(_predict, service.database, predictor, pairs)


def _predict(database: Database, predictor: Predictor, pairs: list[Pair]) -> Predictions:
    places_by_user = defaultdict(list)
    for place, pair in enumerate(pairs):
        places_by_user[pair.user].append(place)
    predictions: dict[int, Prediction] = {}
    groups = list(places_by_user.values())
    for start in range(0, len(groups), _USERS_PER_READ):
        places = list(chain.from_iterable(groups[start : start + _USERS_PER_READ]))
        answers = _predict_some(database, predictor, [pairs[place] for place in places])
        predictions.update(zip(places, answers, strict=True))
    return Predictions(predictions=[predictions[place] for place in range(len(pairs))])


def _predict_some(database: Database, predictor: Predictor, pairs: list[Pair]) -> list[Prediction]:
    known = lookups.item_ids(database, {pair.item for pair in pairs})
    items = np.array([known.get(pair.item, ids.UNKNOWN) for pair in pairs], np.int32)
    names, _, activity = histories.read(database, {pair.user for pair in pairs})
    found = activity.ratings
    # One more user, with no ratings, stands for all who are unknown.
    users = predictor.fold_in(found._replace(starts=np.append(found.starts, found.starts[-1])))
    places, later = (
        {name: place for place, name in enumerate(names)},
        timing.next_visit(times.now()),
    )
    unrated = predictor.placed_by_attributes(items)
    asked = rating_model.Pairs(
        np.array([places.get(pair.user, len(names)) for pair in pairs], np.int32),
        items,
        np.array([later if pair.timestamp is None else pair.timestamp for pair in pairs]),
        predictor.new_items(items, lookups.item_attributes(database, unrated.values())),
    )

    levels, chances = predictor.levels, predictor.chances_above(users, asked)
    labels = [f"{level:.15g}" for level in levels.values]
    columns = levels.expected(chances), levels.median(chances), levels.probabilities(chances)
    is_bayesian = predictor.model.is_bayesian
    doubts = predictor.uncertainties(users, asked).tolist() if is_bayesian else [None] * len(pairs)
    return [
        Prediction(
            user=pair.user,
            item=pair.item,
            rating=rating,
            level=level,
            probabilities=dict(zip(labels, shares, strict=True)),
            uncertainty=doubt,
        )
        for pair, doubt, rating, level, shares in zip(
            pairs, doubts, *(each.tolist() for each in columns), strict=True
        )
    ]
