"""Putting the application together."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from app import dashboard, problems
from app.live.service import Service
from app.observing import Observing
from app.routes import (
    engagement,
    entities,
    events,
    experiments,
    imports,
    keys,
    lists,
    operating,
    people,
    predictions,
    ratings,
    scenarios,
    sign_in,
    suspects,
    training,
)
from app.shedding import Shedding
from app.shortcuts import Shortcuts, reading
from penchant.config import Config

_DESCRIPTION = """
Ratings and events in, personal lists out. Send a key as `Authorization: Bearer KEY`; each
operation's `x-role` is the weakest role that may call it (read < write < admin), and
`x-tokens` says whether a browser's token may.

A write takes one object or an array of up to 10,000. It is all or nothing, and is answered only
once it is durable.
"""


_ROUTES = (
    *(lists, predictions, ratings, events, entities, sign_in, scenarios),
    *(engagement, experiments, suspects, people, imports, training, keys, operating),
)


def create_app(config: Config) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Service]]:
        async with Service.running(config) as service:
            await reading.rehearse(service)
            gc.freeze()  # A full collection over every imported module would stall requests.
            gc.set_threshold(20_000)
            yield {"service": service}

    document = {problems.MEDIA_TYPE: {"schema": problems.Problem.model_json_schema()}}
    problem = {"content": document, "description": "An RFC 9457 problem document"}
    app = FastAPIOffline(
        title="Penchant",
        version=version("penchant"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,  # ReDoc fetches its logo from the internet.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
        responses={"default": problem},
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None, "showExtensions": True},
    )
    for module in _ROUTES:
        app.include_router(module.router)
    dashboard.install(app)
    problems.install(app)
    app.add_middleware(Shortcuts)
    app.add_middleware(Shedding)
    if config.cors_origins:
        origins = config.cors_origins
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID"],
            max_age=7200,
        )
    app.add_middleware(Observing, logs_all=config.log_requests == "all")
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app
