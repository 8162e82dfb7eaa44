"""How fast ratings come in, and what an import costs live writers."""

import sqlite3
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl
import psycopg
import sqlalchemy

from benchmarks import catalogues
from benchmarks.bench import STORES, heading, row
from benchmarks.load import ON_SERVER_CORE, load, peer
from penchant import limits
from penchant.store import bulk

EVENT_TYPES = {1: "view", 2: "view", 3: "click", 4: "cart", 5: "purchase"}  # for stars
LIVE_WRITERS, BATCH_SENDERS = 4, 2
LARGE = 100_000  # users, and items


def single_posts(bench):
    """Of random pairs, into tables that hold MovieLens 1M."""
    columns = "Store", "Plain, in threads", "Plain, blocking", "Penchant", "To the better"
    heading("POST /ratings at 16 connections, requests a second", *columns)
    for store in STORES:
        with bench.deployment(store) as deployment, bench.deployment(store) as other:
            deployment.run("import", bench.movielens_file)
            own = deployment.serve("--no-worker", prefix=ON_SERVER_CORE).base_url
            url = other.variables.get("database_url", f"sqlite:///{other.folder}/plain.db")
            with peer("plain_insert", url) as plain:
                with sqlalchemy.create_engine(
                    url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool
                ).begin() as connection:
                    columns = [each.to_numpy() for each in bench.movielens[:, :3]]
                    bulk.insert_columns(connection, "INSERT INTO plain_ratings {rows}", columns)
                routes = (plain, "/ratings"), (plain, "/blocking"), (own, "/ratings")
                runs = [
                    [load(url, 6000, "writes", 1, 3700, path)["rate"] for url, path in routes]
                    for _ in range(bench.repeats)
                ]
        rates = np.median(runs, axis=0)
        row(store, *(f"{each:,.0f}" for each in rates), f"{rates[2] / max(rates[:2]):.2f}x")


def against_bulk_path(bench):
    """The database gets its rows parsed and numbered: all at once and sorted, or as the batches."""
    columns = "Store", "Rows", "Own, at once", "`penchant import`", "Own, in batches", "Over HTTP"
    heading("Time, and rate over the database's own", *columns)
    ways = partial(_own_bulk_path, batched=False), _import, _own_bulk_path, _batches
    with bench.deployment() as scratch:
        large = catalogues.write(scratch.folder, LARGE, LARGE).ratings
        events = bench.movielens.select(
            "user", "item", "timestamp", type=pl.col("rating").replace_strict(EVENT_TYPES)
        )
        events.write_csv(events_file := scratch.folder / "events.csv")
        sources = [
            _Source("ratings", bench.movielens_file, bench.movielens, bench.repeats),
            _Source("events", events_file, events, bench.repeats),
            _Source("ratings", large, pl.read_csv(large), 1),
        ]
        for source, store in product(sources, STORES):
            seconds = defaultdict(list)
            for way in ways * source.repeats:
                with bench.deployment(store) as deployment:
                    deployment.run("migrate")
                    seconds[way].append(way(deployment, source))
            at_once, imported, batched, posted = map(median, seconds.values())
            row(
                store,
                f"{len(source.frame):,} {source.kind}",
                *(f"{at_once:.2f} s", f"{imported:.2f} s, {at_once / imported:.2f}x"),
                f"{batched:.2f} s",
                f"{posted:.2f} s, {batched / posted:.2f}x ({at_once / posted:.2f}x)",
            )


class _Source(NamedTuple):
    kind: str
    file: Path
    frame: pl.DataFrame
    repeats: int

    def as_stored(self):
        arrival = pl.int_range(pl.len())
        own = (
            {"rating": pl.col("rating").cast(float)}
            if self.kind == "ratings"
            else {"type": "type", "key": -arrival, "value": 1.0}
        )
        time = pl.col("timestamp") * 10**6
        return self.frame.select(user_id="user", item_id="item", **own, time=time, arrival=arrival)


def _own_bulk_path(deployment, source, batched=True):
    """`executemany` on SQLite, and `COPY` on PostgreSQL."""
    url, every = deployment.variables.get("database_url"), source.as_stored()
    table, marks = f"{source.kind} ({', '.join(every.columns)})", ",".join("?" * every.width)
    pieces = every.iter_slices(limits.BATCH_ROWS if batched else len(every))
    pieces = [piece.sort("user_id", "item_id") for piece in pieces]
    ready = [each.write_csv(include_header=False) if url else each.rows() for each in pieces]
    connection = psycopg.connect(url) if url else sqlite3.connect(deployment.home / "penchant.db")
    with closing(connection):
        started = time.perf_counter()
        for rows in ready:
            if url:
                with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(rows)
            else:
                connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
            connection.commit()
        return time.perf_counter() - started


def _import(deployment, source):
    started = time.perf_counter()
    deployment.run("import", source.file, "--kind", source.kind)
    return time.perf_counter() - started


def _batches(deployment, source):
    pieces = source.frame.iter_slices(limits.BATCH_ROWS)
    bodies = [orjson.dumps(some.to_dicts()) for some in pieces]
    client = deployment.serve("--no-worker")

    def post(body):
        client.post(f"/{source.kind}", content=body).raise_for_status()

    with ThreadPoolExecutor(BATCH_SENDERS) as pool:
        started = time.perf_counter()
        list(pool.map(post, bodies))
        return time.perf_counter() - started


def live_writes_during_import(bench):
    heading("POST /ratings during that import", "Store", "Writes", "Median", "p99", "Longest")
    for store in STORES:
        waits = []
        for _ in range(bench.repeats):
            with bench.deployment(store) as deployment, ThreadPoolExecutor(LIVE_WRITERS) as pool:
                client = deployment.serve("--no-worker")
                importer = deployment.start("import", bench.movielens_file)
                writers = [
                    pool.submit(_write_while, importer, client, n) for n in range(LIVE_WRITERS)
                ]
                waits += [wait for writer in writers for wait in writer.result()]
                assert importer.returncode == 0, importer.log.read_text()
        row(
            store,
            f"{len(waits):,}",
            *(f"{ms:.0f} ms" for ms in np.percentile(waits, [50, 99, 100])),
        )


def _write_while(importer, client, writer):
    waits = []
    while importer.poll() is None:
        started = time.perf_counter()
        rating = {"user": f"live-{writer}", "item": len(waits), "rating": 4}
        client.post("/ratings", json=rating).raise_for_status()
        waits.append(1000 * (time.perf_counter() - started))
        time.sleep(0.02)  # Without a pause, the quick spells would give most of the samples.
    return waits
