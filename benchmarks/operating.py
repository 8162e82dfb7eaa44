"""What an operator waits for."""

import time
from itertools import product

from benchmarks import catalogues
from benchmarks.bench import STORES, heading, row
from benchmarks.growth import cost
from benchmarks.ingest import LARGE
from tests.support.deployment import finished


def chores(bench):
    columns = "Store", "Ratings", "`POST /imports`", "The overview's counts", "Export", "Restore"
    heading("One run", *columns)
    with bench.deployment() as scratch:
        large = catalogues.write(scratch.folder, LARGE, LARGE).ratings
        for file, store in product((bench.movielens_file, large), STORES):
            with bench.deployment(store) as source, bench.deployment(store) as target:
                client = source.serve()
                started = time.perf_counter()
                job = client.post("/imports", content=file.read_bytes()).json()
                count = finished(client, job["id"], 600)["result"]["accepted"]
                posting = time.perf_counter() - started
                counting = client.get("/overview/data").raise_for_status().elapsed.total_seconds()
                copy = source.folder / "copy"
                costs = cost(source, "export", copy), cost(target, "restore", copy)
            cells = (f"{took:.1f} s, {peak:.1f} GB" for took, peak in costs)
            row(store, f"{count:,}", f"{posting:.1f} s", f"{counting:.1f} s", *cells)
