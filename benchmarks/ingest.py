"""How fast ratings come in, and what an import costs live writers."""

import sqlite3
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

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

COLUMNS = "ratings (user_id, item_id, rating, time, arrival)"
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
    """The database gets its rows parsed, numbered and sorted by key, in one transaction."""
    columns = "Store", "Ratings", "The database's own", "`penchant import`", "Batches over HTTP"
    heading("Time, and rate over the database's own", *columns)
    with bench.deployment() as scratch:
        large = catalogues.write(scratch.folder, LARGE, LARGE).ratings
        for file, frame in ((bench.movielens_file, bench.movielens), (large, pl.read_csv(large))):
            for store in STORES:
                seconds = defaultdict(list)
                for way in [_own_bulk_path, _import, _batches] * (
                    1 if file is large else bench.repeats
                ):
                    with bench.deployment(store) as deployment:
                        deployment.run("migrate")
                        seconds[way].append(way(deployment, file, frame))
                bare, *ours = map(median, seconds.values())
                cells = (f"{each:.2f} s, {bare / each:.2f}x" for each in ours)
                row(store, f"{len(frame):,}", f"{bare:.2f} s", *cells)


def _own_bulk_path(deployment, _file, frame):
    """`executemany` on SQLite, and `COPY` on PostgreSQL."""
    ready = frame.sort("user", "item").with_columns(
        pl.col("rating").cast(float), pl.col("timestamp") * 10**6, arrival=pl.int_range(pl.len())
    )
    url = deployment.variables.get("database_url")
    rows = ready.write_csv(include_header=False).encode() if url else ready.rows()
    connection = psycopg.connect(url) if url else sqlite3.connect(deployment.home / "penchant.db")
    with closing(connection):
        started = time.perf_counter()
        if url:
            with connection.cursor().copy(f"COPY {COLUMNS} FROM STDIN (FORMAT csv)") as copy:
                copy.write(rows)
        else:
            connection.executemany(f"INSERT INTO {COLUMNS} VALUES (?, ?, ?, ?, ?)", rows)
        connection.commit()
        return time.perf_counter() - started


def _import(deployment, file, _frame):
    started = time.perf_counter()
    deployment.run("import", file)
    return time.perf_counter() - started


def _batches(deployment, _file, frame):
    bodies = [orjson.dumps(some.to_dicts()) for some in frame.iter_slices(limits.BATCH_ROWS)]
    client = deployment.serve("--no-worker")
    with ThreadPoolExecutor(BATCH_SENDERS) as pool:
        started = time.perf_counter()
        list(
            pool.map(lambda body: client.post("/ratings", content=body).raise_for_status(), bodies)
        )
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
