"""What people did with the lists that they were served."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import BaseModel, Field

from app.fields import LARGEST_NUMBER
from app.guard import Call, needs, new_router
from app.listing.controls import SCENARIO_NAME
from app.live.service import Service
from penchant import showings, times
from penchant.engagement.outcomes import Judge
from penchant.engagement.report import report
from penchant.errors import NotFound, quoted
from penchant.roles import Role
from penchant.showings import Showing
from penchant.store import experiments, lists
from penchant.store.database import Connection

router = new_router("Engagement")

_ADMIN = needs(Role.ADMIN)
Route = Literal["recommend", "similar", "trending", "onboarding"]


class Rates(BaseModel):
    lists: int
    impressions: int = Field(description="The items of those lists.")
    clicks: int
    conversions: int
    click_rate: float = Field(description="Per impression.")
    conversion_rate: float = Field(description="Per impression.")


class OfDay(Rates):
    day: str = Field(description="In UTC.", examples=["2027-01-31"])


class OfScenario(Rates):
    scenario: str | None


class OfPosition(Rates):
    position: int = Field(description="From 1, counting earlier pages.")


class OfModel(Rates):
    model: int | None


class OfRoute(Rates):
    route: str


class Engagement(BaseModel):
    total: Rates
    by_day: list[OfDay]
    by_scenario: list[OfScenario]
    by_position: list[OfPosition]
    by_model: list[OfModel]
    by_route: list[OfRoute]
    unmatched: int = Field(
        description="Feedback on an item that its list lacks, or on no logged list."
    )


class Slot(BaseModel):
    position: int
    item: str | None = Field(description="Null once it is deleted.")
    clicked: bool
    converted: bool
    probability: float | None = Field(description="That of this item, if the slot explored.")


class ServedList(BaseModel):
    id: str
    timestamp: str
    route: str
    scenario: str | None
    model: int | None
    experiment: str | None
    variant: str | None
    items: list[Slot]


@router.get("/reports/engagement", openapi_extra=_ADMIN)
async def get_engagement(
    call: Call,
    days: Annotated[int, Query(ge=1, le=3_650, description="Today, and those before it.")] = 30,
    scenario: Annotated[str | None, Query(pattern=SCENARIO_NAME)] = None,
    route: Route | None = None,
    model: Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER)] = None,
) -> Engagement:
    """Click and conversion rates, from feedback that names its list in `recommendation`."""
    service, given = call.service, {"scenario": scenario, "route": route, "model": model}
    only = {name: value for name, value in given.items() if value is not None}
    await service.list_log.flush()
    return Engagement(**await service.slowly(report, service.database, days, only))


@router.get("/lists/{id}", openapi_extra=_ADMIN)
async def get_list(call: Call, id: Annotated[str, Path(max_length=256)]) -> ServedList:
    """A list as it was served, and what came of each of its items."""

    def read() -> ServedList:
        with call.service.database.reading() as connection:
            if (found := lists.get(connection, showings.id_in(id) or 0)) is None:
                raise NotFound(f"There is no list {quoted(id)} in the log.")
            return described(call.service, connection, [found])[0]

    await call.service.list_log.flush()
    return await call.service.aside(read)


def described(
    service: Service, connection: Connection, logged: Sequence[Showing]
) -> list[ServedList]:
    judge, names = Judge.read(connection), service.catalogue.external_ids
    responses = lists.responses_to(connection, [showings.id_as_text(each.id) for each in logged])
    known = {each.id: each for each in experiments.every(connection)}

    def of(showing: Showing) -> ServedList:
        text, shown = showings.id_as_text(showing.id), showing.shown.tolist()
        outcomes, experiment = (
            judge.outcomes(showing, responses[text]),
            known.get(showing.experiment or 0),
        )
        chances = {place: own[pool.index(shown[place])] for place, pool, own in showing.explored}
        slots = [
            Slot(
                position=showing.skipped + place + 1,
                item=(item < len(names) and names[item]) or None,
                clicked=place in outcomes.clicked,
                converted=place in outcomes.converted,
                probability=chances.get(place),
            )
            for place, item in enumerate(shown)
        ]
        return ServedList(
            id=text,
            timestamp=times.to_iso(showings.time_of(showing.id)),
            route=showing.route,
            scenario=showing.scenario,
            model=showing.model,
            experiment=experiment.name if experiment else None,
            variant=experiment.variants[showing.variant or 0].name if experiment else None,
            items=slots,
        )

    return list(map(of, logged))
