"""Recommendations."""

import asyncio
import secrets
from typing import Annotated

import orjson
from fastapi import Query, Response
from pydantic import BaseModel, Field

from app.fields import Id
from app.guard import Call, needs, new_router
from app.live import new_items
from app.live.service import Service
from penchant import limits
from penchant.models import timing
from penchant.ranking.recommender import Taste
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


@router.get("/recommend/{user:id}", openapi_extra=needs(Role.READ), response_model=Recommendations)
async def recommend(
    call: Call, user: Id, k: Annotated[int, Query(ge=1, le=limits.LIST_LENGTH)] = USUAL_LENGTH
) -> Response:
    """The k best items that this user has not rated. An unknown user gets the popular list."""
    return Response(await list_as_json(call.service, user, k), media_type="application/json")


async def list_as_json(service: Service, user: str, k: int) -> bytes:
    version, recommender, tastes = await service.models.current()
    taste = await tastes.get(user)
    items, scores = recommender.top(taste, service.listable, k)
    names = [service.catalogue.external_ids[item] for item in items.tolist()]
    described = {}
    if unrated := recommender.placed_by_attributes(items):
        described = await asyncio.to_thread(new_items.read_attributes, service.database, unrated)
    ratings = recommender.expected_ratings(taste, items, timing.next_visit(), described)
    answer = {
        "id": secrets.token_hex(8),
        "user": user,
        "model": version,
        "source": _source(taste) if version else "popular",
        "items": [
            {"item": name, "score": score, "predicted_rating": rating}
            for name, score, rating in zip(names, scores.tolist(), ratings.tolist(), strict=True)
        ],
        "next": None,
    }
    # Checking this against the response model would cost more than ranking did.
    return orjson.dumps(answer)


def _source(taste: Taste) -> str:
    if len(taste.seen):
        return "personal"
    return "attributes" if taste.query.any() else "popular"
