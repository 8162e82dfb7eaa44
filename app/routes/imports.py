"""Files in. The API only carries one to the database; a worker reads it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.requests import ClientDisconnect

from app.guard import Call, needs, new_router
from app.routes.training import Job
from penchant import attributes, limits
from penchant.errors import Conflict, InvalidInput, Unavailable
from penchant.files.options import Dates, Decimal, Kind, Options, Zero, pairs
from penchant.roles import Role
from penchant.store import jobs, uploads
from penchant.store.database import Database

router = new_router("Imports")

PIECE_BYTES = 1024 * 1024
_Text = Annotated[str, AfterValidator(lambda text: attributes.check_text(text, 10_000))]
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Reading(BaseModel):
    """The options of `penchant import`."""

    model_config = ConfigDict(extra="forbid")

    kind: Kind = Kind.RATINGS
    columns: _Text = Field(default="", description="Such as `user=customer,item=2`.")
    types: _Text = Field(default="", description="Such as `price=number`.")
    type: _Text | None = None
    scale: _Text | None = None
    zero: Zero | None = None
    dates: Dates | None = None
    decimal: Decimal | None = None
    separator: _Text | None = None
    encoding: _Text | None = None
    sheet: _Text | None = None
    header: bool | None = None
    skip_bad: bool = False
    sync: bool = False
    force: bool = False
    dry_run: bool = Field(default=False, description="Only show how the file reads.")

    @property
    def options(self) -> Options:
        named: dict[str, Any] = {
            name: pairs(name, getattr(self, name)) for name in ("columns", "types")
        }
        return Options(**self.model_dump(exclude={"dry_run"}) | named)


@router.post(
    "/imports",
    openapi_extra=needs(Role.ADMIN) | {"requestBody": {"required": True, "content": _FILE}},
    status_code=202,
)
async def post_import(call: Call, reading: Annotated[Reading, Query()]) -> Job:
    """The body is the file itself. The job's `result` says how it was read and what was stored."""
    if call.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInput("Send the file itself as the body, as `curl --data-binary @FILE` does.")
    _refuse_over_limit(int(call.headers.get("content-length", 0)))
    service, upload_id, count = call.service, secrets.token_hex(8), 0
    options: dict[str, Any] = {
        "upload": upload_id,
        "reading": asdict(reading.options),
        "dry_run": reading.dry_run,
    }
    await run_in_threadpool(_refuse_if_crowded, service.database)
    try:
        async for piece in _pieces(call):
            await run_in_threadpool(uploads.add, service.database, upload_id, count, piece)
            count += 1
        if not count:
            raise InvalidInput("The body is empty; send the file as the body.")
        options |= {"pieces": count}
        job = await service.write(
            lambda transaction: jobs.queue(transaction, jobs.JobKind.IMPORT, options)
        )
    except Exception:
        with suppress(Unavailable):
            await run_in_threadpool(uploads.remove, service.database, upload_id)
        raise
    return Job(**vars(job))


async def _pieces(call: Call) -> AsyncIterator[bytes]:
    stream, held, size = call.stream(), bytearray(), 0
    try:
        while more := await asyncio.wait_for(anext(stream, b""), limits.BODY_SECONDS):
            _refuse_over_limit(size := size + len(more))
            held += more
            if len(held) >= PIECE_BYTES:
                yield bytes(held)
                held.clear()
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, "The file stopped arriving, so nothing was imported.") from None
    if held:
        yield bytes(held)


def _refuse_over_limit(size: int) -> None:
    if size > limits.UPLOAD_BYTES:
        most = f"A posted file may have {limits.UPLOAD_BYTES // 2**20} MB"
        raise HTTPException(413, f"{most}; gzip it, or use `penchant import`.")


def _refuse_if_crowded(database: Database) -> None:
    with database.reading() as connection:
        if (waiting := len(jobs.unfinished(connection, jobs.FILES))) >= limits.WAITING_UPLOADS:
            raise Conflict(f"{waiting} imports are waiting already; is a worker running?")
