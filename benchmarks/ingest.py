"""How fast files come in, and what that costs live writers."""

import itertools
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

import numpy as np
import polars as pl
import psycopg

from benchmarks.bench import STORES, heading, row
from penchant import synthetic

UPSERT = """
    INSERT INTO ratings (user_id, item_id, rating, time, arrival) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (user_id, item_id) DO UPDATE
    SET rating = excluded.rating, time = excluded.time, arrival = excluded.arrival
"""
LIVE_WRITERS = 4


def against_bare_upsert(bench):
    """The peer gets its rows parsed, numbered and sorted by key, and writes in one transaction."""
    ready = bench.movielens.sort("user", "item").with_columns(
        pl.col("rating").cast(float), pl.col("timestamp") * 10**6, arrival=pl.int_range(pl.len())
    )
    rows = ready.rows()
    heading("Import of MovieLens 1M", "Store", "Bare executemany", "Twice that + 1 s", "Penchant")
    for store in STORES:
        bare, whole = [], []
        for _ in range(bench.repeats):
            with bench.deployment(store) as deployment:
                deployment.run("migrate")
                bare.append(_bare_upsert(deployment, rows))
            with bench.deployment(store) as deployment:
                started = time.perf_counter()
                deployment.run("import", bench.movielens_file)
                whole.append(time.perf_counter() - started)
        row(
            store,
            *(f"{each:.2f} s" for each in (median(bare), 2 * median(bare) + 1, median(whole))),
        )


def _bare_upsert(deployment, rows):
    url = deployment.variables.get("database_url")
    connection = psycopg.connect(url) if url else sqlite3.connect(deployment.home / "penchant.db")
    with closing(connection):
        started = time.perf_counter()
        connection.cursor().executemany(UPSERT.replace("?", "%s") if url else UPSERT, rows)
        connection.commit()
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


def growth(bench):
    heading("Generated ratings, one run", "Store", "Ratings", "Items", "Import", "Retrain")
    for store, tenfold in itertools.product(STORES, (1, 10)):
        generated = synthetic.generate(10_000 * tenfold, 10_000 * tenfold, 86)
        with bench.deployment(store) as deployment:
            path = deployment.folder / "ratings.csv"
            columns = [*vars(generated.ratings).values()]
            columns[-1] //= 1_000_000
            pl.DataFrame(columns, schema=["user", "item", "rating", "timestamp"]).write_csv(path)
            costs = _cost(deployment, "import", path), _cost(deployment, "train")
        row(store, f"{len(generated.ratings):,}", f"{len(generated.genres):,}", *costs)


def _cost(deployment, *arguments):
    started = time.perf_counter()
    process = deployment.start(*arguments)
    peak_kilobytes = 0
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peak_kilobytes = max(
                [peak_kilobytes, *(int(x.split()[1]) for x in status if "VmHWM" in x)]
            )
        time.sleep(0.05)
    assert process.returncode == os.EX_OK, process.log.read_text()
    return f"{time.perf_counter() - started:.1f} s, {peak_kilobytes / 2**20:.2f} GB"
