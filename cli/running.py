"""The commands that serve and train."""

import os
import socket
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cli import output
from cli.output import JsonFlag

Host = Annotated[str, Option(help="The address to listen on; 0.0.0.0 for all.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Option(min=1, help="How many API processes.")] = 1,
    no_worker: Annotated[bool, Option("--no-worker", help="Start no retraining worker.")] = False,
) -> None:
    """Run the API, and a worker beside it that retrains.

    Example: penchant serve --port 8080
    """
    from cli import server

    with server.listen(host, port) as listener:
        server.run(listener, workers, with_worker=not no_worker, example_user="ada")


def demo(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    home: Annotated[Path, Option(help="Where the demo keeps its data.")] = Path("penchant-demo"),
) -> None:
    """Serve a small generated catalogue, from a home of its own.

    Example: penchant demo --port 8080
    """
    # The demo must never write to a real service's database, Redis or cluster.
    unset = {f"PENCHANT_{name}": "" for name in ("DATABASE_URL", "REDIS_URL", "DASK_SCHEDULER")}
    os.environ.update(unset, PENCHANT_HOME=str(home))
    from cli import demo_data, server

    with server.listen(host, port) as listener:
        demo_data.prepare()
        server.run(listener, 1, with_worker=True, example_user=demo_data.EXAMPLE_USER)


def worker(
    check: Annotated[
        bool, Option("--check", help="Only check this host's worker's heartbeat.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the worker alone: it retrains on schedule and on request.

    Example: PENCHANT_RETRAIN_EVERY=600 penchant worker
    """
    if not check:
        from cli import processes

        processes.run_worker()
        return

    from cli.session import opened
    from penchant.store import workers

    with opened(finish_imports=False) as database, database.reading() as connection:
        count = sum(each.host == socket.gethostname() for each in workers.live(connection))
    text = "A worker is running on this host." if count else "No worker is running on this host."
    output.result(as_json, {"workers": count}, text)
    raise typer.Exit(0 if count else 1)
