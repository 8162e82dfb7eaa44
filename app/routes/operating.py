"""Settings, status, metrics and health."""

from typing import Annotated

from fastapi import Body, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from app import metrics
from app.guard import Call, needs, new_router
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
    degraded: str | None = Field(description="Why that is not the active version, if it is not.")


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

    counts, models = await run_in_threadpool(count), call.service.models
    return Status(**counts, model=await models.version(), degraded=models.degraded)


@router.get("/metrics", openapi_extra=needs(Role.READ), response_class=PlainTextResponse)
async def get_metrics(call: Call) -> Response:
    """In Prometheus's text format."""
    metrics.MODEL_VERSION.set(await call.service.models.version() or 0)
    return Response(metrics.exposition(), media_type=metrics.CONTENT_TYPE)


@router.get("/health", openapi_extra=needs(None))
async def health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/ready", openapi_extra=needs(None))
async def ready(call: Call) -> Health:
    """The database answers and the kernels are warm. Neither Redis nor a model is needed."""
    await call.service.catch_up()
    return Health(status="ready")
