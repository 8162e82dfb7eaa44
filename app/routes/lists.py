"""Lists of items, and an item's audience."""

import asyncio
from typing import Annotated, Any

import orjson
from fastapi import Query, Response
from pydantic import BaseModel, Field

from app import fields
from app.fields import Id
from app.guard import Call, needs, new_router
from app.listing import subjects
from app.listing.answers import answer
from app.listing.audience import audience
from app.listing.controls import ForAnItem, ForAnyone, InQuery, ListRequest
from app.listing.order import Wish
from penchant import limits, times
from penchant.errors import InvalidInput, about, row_place
from penchant.ranking.recommender import USUAL_LENGTH, Scene
from penchant.roles import Role

router = new_router("Recommendations")


class Reason(BaseModel):
    item: str = Field(examples=["aliens"])
    attributes: dict[str, Any] = Field(default={}, description="Only if asked for.")


class Recommended(BaseModel):
    item: str = Field(examples=["alien"])
    score: float = Field(description="Orders this list; it has no unit.", examples=[8.31])
    predicted_rating: float = Field(examples=[4.42])
    attributes: dict[str, Any] = Field(default={}, description="Only if asked for.")
    because: list[Reason] = Field(
        default=[], description="With `explain`: the user's items that raised it most."
    )
    explored: bool = Field(default=False, description="Only if it has an exploring slot.")


class Recommendations(BaseModel):
    id: str = Field(
        description="Feedback names it as `recommendation`.", examples=["1994c1a7e37d4c62"]
    )
    user: str | None = Field(examples=["ada"])
    model: int | None = Field(description="The model's version, if one is served.", examples=[7])
    source: str = Field(description="What the list rests on.", examples=["personal"])
    experiment: str | None = Field(default=None, description="Only if the list is part of one.")
    variant: str | None = Field(default=None, description="The user's variant in it.")
    items: list[Recommended]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class Member(BaseModel):
    user: str
    score: float = Field(description="The log of the item's share among this user's best items.")


class Audience(BaseModel):
    users: list[Member]


_LIST: dict[str, Any] = {
    "openapi_extra": needs(Role.READ, tokens=True),
    "response_model": Recommendations,
}
_VISITOR = {"history": [{"item": "alien", "rating": 5}, {"item": "amelie"}], "k": 5}
Wishes = Annotated[
    list[ListRequest], *fields.rows_of(ListRequest, _VISITOR, most=limits.LISTS_AT_ONCE)
]


def _as_response(content: object) -> Response:
    # Checking it against the response model would cost more than ranking did.
    return Response(orjson.dumps(content), media_type="application/json")


@router.get("/recommend/{user:id}", **_LIST)
async def recommend(call: Call, user: Id, asked: Annotated[InQuery, Query()]) -> Response:
    """The k best items that this user has not rated, bought or dismissed.

    An unknown user gets what is popular now.
    """
    return await _list(call, Wish(subjects.PERSONAL, asked, user))


@router.post(
    "/recommend",
    openapi_extra=needs(Role.READ, tokens=True),
    response_model=Recommendations | list[Recommendations],
)
async def post_recommend(call: Call, wishes: Wishes) -> Response:
    """Lists for users, for a visitor's `history`, or among `candidates`. No history is stored.

    An array of requests gets an array of lists.
    """
    if isinstance(await call.json(), dict):
        return _as_response(await _fulfil(call, wishes[0]))
    if call.caller.token and len(wishes) > limits.TOKEN_ROWS:
        raise InvalidInput(f"A token may ask for {limits.TOKEN_ROWS} lists at once.")
    call.service.access.charge(call.caller, max(len(wishes) - 1, 0), is_extra=True)
    answers, room = [], limits.LISTED_AT_ONCE
    for index, wish in enumerate(wishes):
        with about(row_place(index)):
            answers.append(await _fulfil(call, wish))
        if (room := room - len(answers[-1]["items"])) < 0:
            raise InvalidInput(f"One request may list {limits.LISTED_AT_ONCE:,} items in all.")
        await asyncio.sleep(0)  # Other requests get their turn.
    return _as_response(answers)


@router.get("/similar/{item:id}", **_LIST)
async def similar(call: Call, item: Id, asked: Annotated[ForAnItem, Query()]) -> Response:
    """Items like this one, by who chooses them and by their attributes. It may be hidden or new."""
    known = await subjects.item_named(call.service, call.caller, item)
    topic = await subjects.similar_to(call.service, known, asked.by)
    return await _list(call, Wish(topic, asked, asked.user))


@router.get("/trending", **_LIST)
async def trending(call: Call, asked: Annotated[ForAnyone, Query()]) -> Response:
    """What most people are choosing just now."""
    return await _list(call, Wish(subjects.TRENDING, asked, asked.user))


@router.get("/onboarding", **_LIST)
async def onboarding(call: Call, asked: Annotated[ForAnyone, Query()]) -> Response:
    """Well-known items that people disagree about, to ask a new user to rate."""
    return await _list(call, Wish(subjects.ONBOARDING, asked, asked.user))


@router.get("/audience/{item:id}", openapi_extra=needs(Role.ADMIN))
async def get_audience(
    call: Call, item: Id, k: Annotated[int, Query(ge=1, le=limits.BATCH_ROWS)] = USUAL_LENGTH
) -> Audience:
    """The users most likely to choose this item next, of those who have not had it."""
    service = call.service
    known, served = (
        await subjects.item_named(service, call.caller, item),
        await service.models.current(),
    )
    likeness, trends = (
        await service.resemblance.likeness(served),
        await service.trends.current(served),
    )
    scene = Scene(service.settings, service.listable, trends, times.now())
    found = await service.slowly(
        audience, service.database, served.recommender, served.meaning, likeness, scene, known, k
    )
    return Audience(users=[Member(user=user, score=score) for user, score in found])


async def _list(call: Call, wish: Wish) -> Response:
    return _as_response(await answer(call.service, call.caller, wish))


async def _fulfil(call: Call, body: ListRequest) -> dict[str, Any]:
    visit = await subjects.visit_of(call.service, call.caller, body.history)
    wish = Wish(subjects.PERSONAL, body, body.user, visit, body.candidates)
    return await answer(call.service, call.caller, wish)
