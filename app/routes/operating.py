"""Settings, status, metrics and health."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Body, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from app import metrics
from app.guard import Call, needs, new_router
from app.live.summary import Sums
from app.traffic import Traffic
from penchant import checkup, times
from penchant.errors import Unavailable
from penchant.roles import Role
from penchant.settings import Settings
from penchant.store import dataset, settings

router = new_router("Operating")


class Status(BaseModel):
    users: int
    items: int
    ratings: int
    events: int
    model: int | None = Field(description="The version that this process serves.")
    degraded: str | None = Field(description="Why a model that should be served is not.")


class Check(BaseModel):
    part: str
    level: str = Field(description="`ok`, `warning` or `problem`.")
    text: str
    advice: str | None


class Overview(BaseModel):
    checks: list[Check]
    model: int | None = Field(description="The active version.")
    model_age: float | None = Field(description="In seconds.")
    traffic: Traffic


class Health(BaseModel):
    status: str


@router.get("/settings", openapi_extra=needs(Role.ADMIN))
async def get_settings(call: Call) -> Settings:
    return call.service.settings


@router.patch("/settings", openapi_extra=needs(Role.ADMIN))
async def patch_settings(
    call: Call, wanted: Annotated[Settings, Body(examples=[{"scale": "1:5"}])]
) -> Settings:
    """Change the settings given. A scale that would exclude stored ratings gets 409."""
    return await call.service.write(lambda transaction: settings.change(transaction, wanted))


@router.get("/status", openapi_extra=needs(Role.READ))
async def status(call: Call) -> Status:
    def count() -> dict[str, int]:
        with call.service.database.reading() as connection:
            return dataset.counts(connection)

    counts, service = await run_in_threadpool(count), call.service
    return Status(**counts, model=await service.models.version(), degraded=service.degraded)


@router.get("/overview", openapi_extra=needs(Role.ADMIN))
def overview(call: Call) -> Overview:
    """How the service is doing, and what needs attention."""
    service = call.service
    vitals = checkup.Vitals.read(service.database)
    findings = checkup.of_service(service.config, service.registry, vitals, service.degraded)
    return Overview(
        checks=[Check(**each._asdict()) for each in findings],
        model=active.version if (active := vitals.active) else None,
        model_age=(vitals.now - active.created_at) / times.SECOND if active else None,
        traffic=Traffic.so_far(),
    )


@router.get("/overview/data", openapi_extra=needs(Role.ADMIN))
def overview_of_data(call: Call) -> Sums:
    """Counts, feedback over time and the spread of ratings. On large data they lag a little."""
    return call.service.summary.current()


@router.get(
    "/metrics", openapi_extra=needs(Role.READ, in_outage=True), response_class=PlainTextResponse
)
async def get_metrics(call: Call) -> Response:
    """In Prometheus's text format. It answers while the database is down, too."""
    service, vitals, is_redis_up = call.service, None, None
    with suppress(Unavailable):
        await service.catch_up()
        vitals = await asyncio.to_thread(checkup.Vitals.read, service.database)
    if service.config.redis_url:
        is_redis_up = not await run_in_threadpool(service.registry.trouble_with_redis)
    await service.publish_gauges()
    # A hung database may hold every thread of the usual pool.
    text = await run_in_threadpool(metrics.Scrape(vitals, is_redis_up).text)
    return Response(text, media_type=metrics.CONTENT_TYPE)


@router.get("/health", openapi_extra=needs(None))
async def health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/ready", openapi_extra=needs(None))
async def ready(call: Call) -> Health:
    """The database answers and the kernels are warm. Neither Redis nor a model is needed."""
    await call.service.catch_up()
    return Health(status="ready")
