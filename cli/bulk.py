"""Every user's list, in one file. Each core ranks in a process of its own."""

import asyncio
import gc
import multiprocessing
import signal
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from app.listing.controls import InQuery
from app.listing.plan import Plan, make_plan, rules_of
from cli import assignments, output, processes
from cli.listing import OPERATOR, service_of
from penchant.arrays import Doubles, Floats, Ints
from penchant.config import Config
from penchant.errors import InvalidInput
from penchant.kernels import CORES
from penchant.models import timing
from penchant.models.rating_model import Pairs
from penchant.ranking.interests import Meaning
from penchant.store import histories, ids, lookups, schema
from penchant.store.database import Database

USERS_AT_ONCE = 250
ROWS_PER_PART = 1_000_000
_FORMULA = r"^(\s*[=+\-@]|[\t\r\n])"  # what a spreadsheet would run, even in quotes


class _Job(NamedTuple):
    plan: Plan
    meaning: Meaning
    item_names: list[str]
    users: Ints


class _Rows(NamedTuple):
    users: list[str]
    lengths: list[int]
    items: Ints
    scores: Floats
    ratings: Doubles


_in_child: tuple[_Job, Database]


def write(file: Path, controls: Mapping[str, Any]) -> dict[str, int]:
    """The file appears whole, or not at all."""
    asked, config = assignments.validated(InQuery, dict(controls)), Config.from_environment()
    if file.suffix.lower() not in (".csv", ".parquet"):
        raise InvalidInput("--output: the name must end in .csv or .parquet.")
    if not file.parent.is_dir():
        raise InvalidInput(f"--output: there is no folder {file.parent}.")
    job = asyncio.run(_prepare(config, asked))
    pool = ProcessPoolExecutor(
        CORES, multiprocessing.get_context("fork"), _start_child, (job, config)
    )
    try:
        pieces = pool.map(_rank, range(0, len(job.users), USERS_AT_ONCE))
        processes.exit_on_sigterm()  # Not sooner: a fork would swallow the exit.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".penchant-") as folder:
            draft = Path(folder) / f"lists{file.suffix.lower()}"
            written = _save(pieces, job, draft)
            draft.replace(file)
    finally:
        pool.shutdown(cancel_futures=True)
    return written


async def _prepare(config: Config, asked: InQuery) -> _Job:
    async with service_of(config) as service:
        served, rules = await service.models.current(), await rules_of(service, OPERATOR, asked)
        plan = await make_plan(service, served, rules, asked)
        with service.database.reading() as connection:
            users = ids.all_users(connection)
        return _Job(plan, served.meaning, service.catalogue.external_ids, users)


def _start_child(job: _Job, config: Config) -> None:
    global _in_child
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops us.
    processes.set_up()
    threadpool_limits(1)
    gc.freeze()  # Collections would otherwise walk, and so copy, all that the parent holds.
    _in_child = job, schema.connect(config)


def _rank(first: int) -> _Rows:
    (plan, meaning, _, users), database = _in_child
    names, _, activity = histories.read_by_id(
        database, users[first : first + USERS_AT_ONCE].tolist()
    )
    recommender, predictor = plan.recommender, plan.recommender.predictor
    raters = predictor.fold_in(activity.ratings)
    lists = [
        plan.pick(recommender.consult(taste, plan.scene), plan.free_for(taste))
        for taste in recommender.tastes(
            activity, meaning, recommender.asked(plan.scene.settings), raters
        )
    ]
    lengths = [len(each.items) for each in lists]
    items = np.concatenate([np.zeros(0, np.int32), *(each.items for each in lists)])
    scores = np.concatenate([np.zeros(0, np.float32), *(each.scores for each in lists)])
    unrated = predictor.placed_by_attributes(items)
    pairs = Pairs(
        np.arange(len(names), dtype=np.int32).repeat(lengths),
        items,
        np.full(len(items), timing.next_visit(plan.scene.at)),
        predictor.new_items(items, lookups.item_attributes(database, {*unrated.values()})),
    )
    ratings = predictor.levels.expected(predictor.chances_above(raters, pairs))
    return _Rows(names, lengths, items, scores, ratings)


def _save(pieces: Iterator[_Rows], job: _Job, file: Path) -> dict[str, int]:
    import polars as pl  # Only after the fork, which its threads would not survive.

    columns = {"user": pl.String, "rank": pl.Int32, "item": pl.String}
    schema = pl.Schema(columns | {"score": pl.Float32, "predicted_rating": pl.Float32})
    names, frames = pl.Series(job.item_names, dtype=pl.String), [pl.DataFrame(schema=schema)]
    parts: list[Path] = []
    users = rows = 0

    def set_aside() -> None:
        parts.append(file.with_name(f"part-{len(parts)}"))
        pl.concat(frames).write_ipc(parts[-1])
        del frames[1:]

    with output.progress() as report:
        for piece in pieces:
            owners = np.arange(len(piece.users)).repeat(piece.lengths)
            ranks = 1 + np.arange(len(owners)) - owners.searchsorted(owners)
            who = pl.Series(piece.users, dtype=pl.String).gather(owners)
            cells = who, ranks, names.gather(piece.items), piece.scores, piece.ratings
            frames.append(pl.DataFrame(dict(zip(schema, cells, strict=True))).cast(schema))
            users, rows = users + len(piece.users), rows + len(owners)
            if rows > ROWS_PER_PART * (len(parts) + 1):
                set_aside()
            report("listing", users / len(job.users))
    set_aside()
    whole = pl.scan_ipc(parts, glob=False)
    if file.suffix == ".csv":
        whole.with_columns(pl.col("user", "item").str.replace(_FORMULA, "'$1")).sink_csv(file)
    else:
        whole.sink_parquet(file)
    return {"users": users, "rows": rows}
