"""Retrain jobs, and the model versions that they make."""

from typing import Annotated, Any, Literal

from fastapi import Body, Path
from pydantic import BaseModel, BeforeValidator, Field

from app.fields import LARGEST_NUMBER, Strict
from app.guard import Call, needs, new_router
from penchant import times
from penchant.roles import Role
from penchant.store import jobs, versions

router = new_router("Jobs and models")

_ADMIN = needs(Role.ADMIN)
_SWAP_SECONDS = 2.0
Number = Annotated[int, Path(ge=0, le=LARGEST_NUMBER)]
IsoTime = Annotated[str | None, BeforeValidator(times.to_iso_if_timed)]


class NewJob(Strict):
    kind: Literal["retrain"]


class Job(BaseModel):
    id: int
    kind: jobs.JobKind
    state: jobs.State
    stage: str
    progress: float = Field(description="From 0 to 1.")
    attempts: int
    requested_at: IsoTime
    started_at: IsoTime
    finished_at: IsoTime
    model: int | None = Field(description="The version that it published.")
    error: str | None
    result: dict[str, Any] | None = Field(description="What an import read and stored.")


class Jobs(BaseModel):
    jobs: list[Job]


class Model(BaseModel):
    version: int
    created_at: IsoTime
    active: bool
    pinned: bool
    metrics: dict[str, Any]


class Models(BaseModel):
    models: list[Model]


@router.post("/jobs", openapi_extra=_ADMIN, status_code=202)
async def request_job(
    call: Call, job: Annotated[NewJob, Body(examples=[{"kind": "retrain"}])]
) -> Job:
    """Ask for a retrain. A request joins a job that will already see the same data."""
    return Job(**vars(await call.service.write(jobs.request)))


@router.get("/jobs", openapi_extra=_ADMIN)
def list_jobs(call: Call) -> Jobs:
    """The latest jobs, newest first."""
    with call.service.database.reading() as connection:
        return Jobs(jobs=[Job(**vars(job)) for job in jobs.recent(connection)])


@router.get("/jobs/{id}", openapi_extra=_ADMIN)
def get_job(call: Call, id: Number) -> Job:
    with call.service.database.reading() as connection:
        return Job(**vars(jobs.get(connection, id)))


@router.delete("/jobs/{id}", openapi_extra=_ADMIN)
async def cancel_job(call: Call, id: Number) -> Job:
    """Cancel a job that is queued or running. It publishes or imports nothing."""
    return Job(**vars(await call.service.write(lambda transaction: jobs.cancel(transaction, id))))


@router.get("/models", openapi_extra=_ADMIN)
def list_models(call: Call) -> Models:
    """The kept versions, newest first."""
    with call.service.database.reading() as connection:
        return Models(models=[Model(**vars(each)) for each in versions.kept(connection)])


@router.post("/models/{version}/activate", openapi_extra=_ADMIN)
async def activate_model(call: Call, version: Number) -> Model:
    """Serve this version. An older one is pinned: retrains go on, but do not replace it."""
    activated = await call.service.write(
        lambda transaction: versions.activate(transaction, version)
    )
    await _await_swap(call)
    return Model(**vars(activated))


@router.delete("/models/pin", openapi_extra=_ADMIN, status_code=204)
async def delete_pin(call: Call) -> None:
    """Serve the newest version again."""
    await call.service.write(versions.unpin)
    await _await_swap(call)


async def _await_swap(call: Call) -> None:
    await call.service.catch_up()
    await call.service.models.settle(_SWAP_SECONDS)
