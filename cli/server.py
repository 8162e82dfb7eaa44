"""Running the API under uvicorn."""

import os
import socket
import tempfile
from contextlib import ExitStack
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.supervisors import Multiprocess

from cli import admin_key, logs, processes
from cli.output import note
from cli.session import opened
from penchant.config import Config
from penchant.errors import InvalidInput

if TYPE_CHECKING:
    from fastapi import FastAPI

BACKLOG = 2048
# The event loop accepts one connection from each in a turn. With a single one, a busy process would
# leave new callers waiting unseen, where it can neither serve nor shed them.
LISTENERS = 16


def listen(host: str, port: int) -> socket.socket:
    """Listening first finds a taken port at once, and lets early requests wait, not fail."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise InvalidInput(
            f"Cannot listen on {host}:{port}: {reason}; see --host and --port."
        ) from None


def run(
    listener: socket.socket, process_count: int, *, with_worker: bool, example_user: str
) -> None:
    config = Config.from_environment()
    with opened(config, finish_imports=False) as database:
        key = admin_key.ensure(config, database)
    _print_example(listener, key, example_user)

    logs.set_up(config)
    settings = uvicorn.Config(
        f"{__name__}:{create_app.__name__}",
        factory=True,
        workers=process_count,
        backlog=BACKLOG,
        lifespan="on",
        access_log=False,
        log_config=None,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than the usual load balancer's
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=60,  # A first start compiles kernels.
    )
    processes.exit_on_sigterm()
    with ExitStack() as stack:
        listeners = [stack.enter_context(listener.dup()) for _ in range(LISTENERS)]
        if with_worker:
            stack.enter_context(processes.supervised_worker())
        if process_count == 1:
            uvicorn.Server(settings).run(listeners)
        else:
            shared = stack.enter_context(tempfile.TemporaryDirectory(prefix="penchant-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            Multiprocess(settings, sockets=listeners).run()


def create_app() -> FastAPI:
    from app import main

    processes.set_up()
    return main.create_app(Config.from_environment())


def _print_example(listener: socket.socket, key: str | None, user: str) -> None:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    note(f"Serving the dashboard at {address}/ and the API's pages at {address}/docs. Try:")
    if key:
        print(f'curl -H "Authorization: Bearer {key}" {address}/recommend/{user}', flush=True)
    else:
        print(f"curl {address}/ready", flush=True)
        note("This host has no admin key; `penchant keys create --role admin` makes one.")
