"""How import and retrain grow with the data; warm starts; and a cluster beside one machine."""

import os
import time
from contextlib import closing

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks import catalogues, plots
from benchmarks.bench import heading, row
from benchmarks.load import resident_gb
from penchant.activity import Corpus
from penchant.config import Config
from penchant.evaluation import list_measures, measures, scoring
from penchant.evaluation.replay import Replay, in_order
from penchant.feedback import Dataset
from penchant.settings import Settings
from penchant.store import dataset, schema, versions
from tests.support.deployment import kill, retrain
from tests.support.in_process import published
from tests.support.servers import Dask

SIZES = 10_000, 100_000, 1_000_000  # of users, and of items
ROUNDS = 20


def import_growth(bench):
    heading("Generated ratings on SQLite, one run", "Users, items", "File", "Import")
    for size in SIZES:
        with bench.deployment() as deployment:
            file = catalogues.write(deployment.folder, size, size).ratings
            took, peak = cost(deployment, "import", file)
            row(
                f"{size:,}", f"{file.stat().st_size / 1e6:,.0f} MB", f"{took:,.1f} s, {peak:.2f} GB"
            )


def growth(bench):
    columns = "Ratings", "Users, items", "Cold retrain", "After 1% more", "Model"
    heading("Generated ratings on SQLite, one run", *columns)
    counts, seconds = [], {"Cold retrain": [], "Retrain after 1% more": []}
    for size in SIZES:
        with bench.deployment() as deployment:
            files = catalogues.write(deployment.folder, size, size)
            deployment.run("import", files.items, "--kind", "items")
            deployment.run("import", files.users, "--kind", "users")
            deployment.run("import", files.ratings)
            cold = cost(deployment, "train")
            [version] = _versions(deployment)
            deployment.run("import", "-", stdin=catalogues.more(size, size, version.ratings // 100))
            costs = cold, cost(deployment, "train")
            model = max(each.stat().st_size for each in deployment.home.glob("models/*/*"))
        cells = (f"{took:,.1f} s, {peak:.2f} GB" for took, peak in costs)
        row(f"{version.ratings:,}", f"{size:,}", *cells, f"{model / 1e6:,.0f} MB")
        counts.append(version.ratings)
        for line, (took, _) in zip(seconds.values(), costs, strict=True):
            line.append(took)
    plots.growth(bench.figures, counts, seconds)


def cost(deployment, *arguments):
    """Seconds, and the peak of resident memory."""
    started, process, peak = time.perf_counter(), deployment.start(*arguments), 0
    while process.poll() is None:
        peak = max(peak, resident_gb(process))
        time.sleep(0.05)
    assert process.returncode == os.EX_OK, process.log.read_text()
    return time.perf_counter() - started, peak


def _config(deployment):
    return Config(home=deployment.home, database_url=deployment.variables.get("database_url"))


def _versions(deployment):
    with closing(schema.connect(_config(deployment))) as database, database.reading() as connection:
        return versions.kept(connection)


def _in_time(bench):
    """MovieLens 1M by time: its first 90%, a twentieth held out of that, and the rest."""
    frame = bench.movielens.sample(fraction=1, shuffle=True, seed=0)
    frame = frame.sort("timestamp", maintain_order=True)
    past, future = frame[: len(frame) * 9 // 10], frame[len(frame) * 9 // 10 :]
    is_held_out = np.random.default_rng(0).random(len(past)) < 0.05
    return past.filter(~is_held_out), past.filter(is_held_out), future


def _accuracy(deployment, held_out, future, models):
    """Each model's RMSE on the held-out ratings, and its NDCG in a replay of the future."""
    arrivals = []
    with closing(schema.connect(_config(deployment))) as database:
        for frame in (held_out, future):
            arrivals.append(dataset.snapshot(database, print).last_arrival)
            deployment.run("import", "-", stdin=frame.write_csv())
        log = dataset.snapshot(database, print).corpus(database).log
    part = np.searchsorted(arrivals, log.arrivals)
    known, tested = (log.at(part == each).ratings for each in (0, 1))
    log = in_order(log.at(part != 1), log.arrivals[part != 1])
    places = len(known) + np.flatnonzero(log.values[len(known) :] >= 4)[::3]
    for model in models:
        chances = scoring.chances_above(model.predictor, Dataset(known), tested)
        replay = Replay(Corpus(log), Settings(), model.meaning(Settings()))
        with threadpool_limits(1):
            rankers = {"": list_measures.ranker(model)}
            listed = list_measures.make_lists(replay, model, rankers, places, lambda _: None)[""]
        rmse = measures.rmse(model.predictor.levels.expected(chances), tested.values)
        yield f"{rmse:.4f}", f"{listed.gains(log).mean():.4f}"


def _newest(deployment):
    return published(_config(deployment), _versions(deployment)[0])


def warm_starts(bench):
    """One worker process retrains after each 1% more of MovieLens 1M, in order of time."""
    known, held_out, future = _in_time(bench)
    step, seconds, sizes = len(known) // (100 + ROUNDS), [], []
    with bench.deployment() as deployment:
        client, worker = deployment.serve("--no-worker"), deployment.start("worker")
        first = len(known) - ROUNDS * step
        for some in (known[:first], *known[first:].iter_slices(step)):
            deployment.run("import", "-", stdin=some.write_csv())
            retrain(client, seconds=600)
            seconds.append(_versions(deployment)[0].metrics["seconds"])
            sizes.append(resident_gb(worker))
        assert "warm_start" in _versions(deployment)[0].metrics["lists"]
        warm = _newest(deployment)
        cold_seconds = deployment.json("train", "--cold")["metrics"]["seconds"]
        kill(client.process)
        of_warm, of_cold = _accuracy(deployment, held_out, future, [warm, _newest(deployment)])
    heading(f"After {ROUNDS} rounds of 1%", "Retrain", "Time", "RMSE", "NDCG@10")
    row("Warm", f"{np.median(seconds[1:]):.1f} s, at most {max(seconds[1:]):.1f} s", *of_warm)
    row("Cold", f"{cold_seconds:.1f} s", *of_cold)
    print(
        "\nThe worker's memory after each round, in MB:", *(f"{1000 * each:.0f}" for each in sizes)
    )


def cluster(bench):
    """Two Dask workers share this machine's cores with the scheduler and PostgreSQL."""
    known, held_out, future = _in_time(bench)
    models, seconds = [], []
    with (
        bench.deployment("PostgreSQL") as deployment,
        closing(Dask(deployment.folder / "dask")) as dask,
    ):
        deployment.run("import", "-", stdin=known.write_csv())
        for scheduler, is_one_killed in (
            (None, False),
            (dask.address, False),
            (dask.address, True),
        ):
            deployment.variables["dask_scheduler"] = scheduler
            sent, process = psutil.net_io_counters().bytes_sent, deployment.start("train", "--cold")
            if is_one_killed:
                time.sleep(seconds[-1][0] / 2)
                assert process.poll() is None
                kill(dask.workers[0])
            assert process.wait() == os.EX_OK, process.log.read_text()
            sent = psutil.net_io_counters().bytes_sent - sent
            seconds.append((_versions(deployment)[0].metrics["seconds"], sent))
            models.append(_newest(deployment))
        accuracies = list(_accuracy(deployment, held_out, future, models))
    heading("MovieLens 1M on PostgreSQL", "Retrain", "Time", "Traffic", "RMSE", "NDCG@10")
    names = "One process", "Two Dask workers", "The same, one killed half way"
    for name, (took, sent), accuracy in zip(names, seconds, accuracies, strict=True):
        row(name, f"{took:.0f} s", f"{sent / 1e9:.2f} GB", *accuracy)
