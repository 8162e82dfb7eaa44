"""Recommendations."""

import asyncio
import secrets
from typing import Annotated

import orjson
from fastapi import Query, Response
from pydantic import AfterValidator, BaseModel, Field

from app.fields import Id, Moment
from app.guard import Call, needs, new_router
from app.live import new_items
from app.live.service import Service
from penchant import limits, times
from penchant.activity import NO_CONTEXT, Context, context_of
from penchant.events import check_context
from penchant.models import timing
from penchant.ranking.recommender import Scene
from penchant.roles import Role

router = new_router("Recommendations")

USUAL_LENGTH = 10


class Recommended(BaseModel):
    item: str = Field(examples=["alien"])
    score: float = Field(description="Orders this list; it has no unit.", examples=[8.31])
    predicted_rating: float = Field(examples=[4.42])


class Recommendations(BaseModel):
    id: str = Field(description="Names this list.", examples=["5f0c9a1be37d4c62"])
    user: str = Field(examples=["ada"])
    model: int | None = Field(description="The model's version, if one is served.", examples=[7])
    source: str = Field(description="`personal`, `attributes` or `popular`.", examples=["personal"])
    items: list[Recommended]
    next: str | None = Field(examples=[None])


def _check_contexts(given: list[str]) -> list[str]:
    pairs = [each.partition(":") for each in given]
    if not all(colon for _, colon, _ in pairs):
        raise ValueError("is written NAME:VALUE, such as device:phone")
    return list(context_of(check_context({name: value for name, _, value in pairs})))


Contexts = Annotated[
    list[str],
    Query(default_factory=list, description="`NAME:VALUE`, such as `device:phone`; it repeats."),
    AfterValidator(_check_contexts),
]
At = Annotated[Moment | None, Query(description="The time of the request; now by default.")]


@router.get("/recommend/{user:id}", openapi_extra=needs(Role.READ), response_model=Recommendations)
async def recommend(
    call: Call,
    user: Id,
    context: Contexts,
    k: Annotated[int, Query(ge=1, le=limits.LIST_LENGTH)] = USUAL_LENGTH,
    at: At = None,
) -> Response:
    """The k best items that this user has not rated, bought or dismissed.

    An unknown user gets what is popular now.
    """
    content = await list_as_json(call.service, user, k, at, frozenset(context))
    return Response(content, media_type="application/json")


async def list_as_json(
    service: Service, user: str, k: int, at: int | None = None, context: Context = NO_CONTEXT
) -> bytes:
    served = await service.models.current()
    trends = await service.trends.current(served)
    taste, recommender, version = await served.tastes.get(user), served.recommender, served.version
    at = times.now() if at is None else at
    scene = Scene(service.settings, service.listable, trends, at, context)
    items, scores = recommender.top(taste, scene, k)
    names = [service.catalogue.external_ids[item] for item in items.tolist()]
    predictor, described = recommender.predictor, {}
    if unrated := predictor.placed_by_attributes(items):
        described = await asyncio.to_thread(new_items.read_attributes, service.database, unrated)
    ratings = predictor.expected_ratings(taste.rater, items, timing.next_visit(at), described)
    answer = {
        "id": secrets.token_hex(8),
        "user": user,
        "model": version,
        "source": taste.source if version else "popular",
        "items": [
            {"item": name, "score": score, "predicted_rating": rating}
            for name, score, rating in zip(names, scores.tolist(), ratings.tolist(), strict=True)
        ],
        "next": None,
    }
    # Checking this against the response model would cost more than ranking did.
    return orjson.dumps(answer)
