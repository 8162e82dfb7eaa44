"""Recommendations."""

import secrets
from typing import Annotated

import orjson
from fastapi import Query, Response
from pydantic import BaseModel, Field

from app.fields import Id
from app.guard import Call, needs, new_router
from app.live.service import Service
from penchant import limits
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
    source: str = Field(description="`personal` or `popular`.", examples=["personal"])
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
    listed = recommender.top(taste, service.listable, k)
    names = service.catalogue.external_ids
    answer = {
        "id": secrets.token_hex(8),
        "user": user,
        "model": version,
        "source": "personal" if version and len(taste.seen) else "popular",
        "items": [
            {"item": names[item], "score": score, "predicted_rating": rating}
            for item, score, rating in zip(*(column.tolist() for column in listed), strict=True)
        ],
        "next": None,
    }
    # Checking this against the response model would cost more than ranking did.
    return orjson.dumps(answer)
