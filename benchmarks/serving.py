"""/recommend beside the baseline, on real data and on generated catalogues."""

import random
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from statistics import median

import numpy as np
import polars as pl

from benchmarks import plots
from benchmarks.bench import STORES, heading, row
from benchmarks.load import ON_SERVER_CORE, Wrk, family, load, paced, peer, resident_gb
from penchant import times
from penchant.config import Config
from penchant.ranking.recommender import Scene
from penchant.ranking.selection import select
from penchant.ranking.trends import Trends
from penchant.store import dataset, histories, schema, versions
from tests.support.deployment import kill, retrain
from tests.support.in_process import published
from tests.support.servers import eventually

USERS = 6_000  # who are asked for
MOVIELENS_ITEMS = 3_706
CATALOGUES = {MOVIELENS_ITEMS: STORES, 100_000: STORES, 1_000_000: STORES[:1]}
COLD_SECONDS = 6
GENERATED_USERS = 20_000
LONG_HISTORY = 20_000
AGREEMENT_USERS = 200


def against_baseline(bench):
    found = {
        (items, store): _measure(bench, items, store)
        for items, stores in CATALOGUES.items()
        for store in stores
    }
    heading("/recommend", "", *(f"{items:,} items, {store}" for items, store in found))
    for name in dict.fromkeys(name for figures in found.values() for name in figures):
        row(name, *(_cell(name, figures) for figures in found.values()))
    plots.serving(bench.figures, found)


def _cell(name, figures):
    if not isinstance(own := figures.get(name, ""), dict):
        return own
    baseline = figures["Baseline, with writes" if "writes" in name else "Baseline"]
    ratio = "" if "Baseline" in name else f", {own['rate'] / baseline['rate']:.2f}x"
    return f"{own['rate']:,.0f}{ratio}, {own['p99_ms']:.0f} ms"


@contextmanager
def _imported(bench, items, store):
    """A deployment, and its pairs of a user and an item, numbered for `implicit`."""
    if items == MOVIELENS_ITEMS:
        with bench.deployment(store) as deployment:
            deployment.run("import", bench.movielens_file)
            yield (
                deployment,
                bench.movielens.select("user", pl.col("item").rank("dense") - 1).to_numpy(),
            )
    else:
        with bench.generated(store, GENERATED_USERS, items) as (deployment, ratings):
            yield deployment, np.vstack([ratings[:, :2].to_numpy(), [0, items]])


def _measure(bench, items, store):
    runs, writes = defaultdict(list), ("writes", 11, items - 1, "/ratings")
    with _imported(bench, items, store) as (deployment, pairs):
        deployment.run("train")
        np.save(deployment.folder / "pairs.npy", pairs)
        figures = _agreement(deployment)
        with peer("baseline", deployment.folder / "pairs.npy") as baseline:
            load(baseline, USERS, seconds=1)
            for _ in range(bench.repeats):
                runs["Baseline"].append(load(baseline, USERS))
                client = deployment.serve("--no-worker", prefix=ON_SERVER_CORE)
                runs["Cold cache"].append(
                    load(client.base_url, USERS, "once", seconds=COLD_SECONDS)
                )
                runs["Warm cache"].append(warm := load(client.base_url, USERS))
                runs["At half that load"].append(paced(client.base_url, USERS, warm["rate"] / 2))
                kill(client.process)
            figures |= _first_lists(deployment, bench.repeats)
            client = deployment.serve("--no-worker", prefix=ON_SERVER_CORE)
            figures |= _overloaded(client)
            for _ in range(bench.repeats):
                runs["Baseline, with writes"].append(load(baseline, USERS, *writes))
                runs["With writes"].append(load(client.base_url, USERS, *writes))
        figures |= _long_history(client, items) if items > LONG_HISTORY else {}
        runs["During a retrain and a swap"].append(_during_retrain(deployment, client))
        kill(client.process)
        figures |= _four_processes(deployment)
    medians = {
        name: {figure: median(run[figure] for run in each) for figure in ("rate", "p99_ms")}
        for name, each in runs.items()
    }
    return medians | figures


def _agreement(deployment):
    """The top ten against those of scoring every item. A filter is a random share of the items."""
    names = "home", "database_url"
    config = Config(**{name: deployment.variables.get(name) for name in names})
    with closing(schema.connect(config)) as database, database.reading() as connection:
        recommender = published(config, versions.kept(connection)[0])
        snapshot = dataset.snapshot(database, lambda: None)
        log = dataset.read_log(database, snapshot.user_ids, snapshot.last_arrival)
        asked = np.random.default_rng(0).choice(snapshot.user_ids, AGREEMENT_USERS, replace=False)
        activity = histories.read_by_id(database, asked.tolist()).activity
    meaning, shares = recommender.meaning(snapshot.settings), []
    trends = Trends.none().updated([], meaning.interests_in(log))
    chances = np.random.default_rng(0).random(max(log.items.max(), *snapshot.items.ids[-1:], 0) + 1)
    for share in (1, 0.3, 0.02):
        scene, agreed = Scene(snapshot.settings, chances < share, trends, times.now()), []
        for taste in recommender.tastes(activity, meaning):
            consulted = recommender.consult(taste, scene)
            quick = select(consulted, scene.free_for(taste), 10).items
            free = np.flatnonzero(scene.free_for(taste)).astype(np.int32)
            best = free[np.argpartition(-consulted.scores(free), 10)[:10]]
            agreed.append(np.isin(best, quick).mean())
        shares.append(f"{np.mean(agreed):.1%}")
    return {"Agreement: no filter, 30%, 2%": ", ".join(shares)}


def _milliseconds(client, user):
    return 1000 * client.get(f"/recommend/{user}").raise_for_status().elapsed.total_seconds()


def _first_lists(deployment, repeats):
    waits = []
    for _ in range(repeats):
        client = deployment.serve("--no-worker", prefix=ON_SERVER_CORE)
        waits.append([_milliseconds(client, user) for user in random.sample(range(99, USERS), 100)])
        kill(client.process)
    first, *_, last = np.median(waits, axis=0)
    return {"The first list, and the hundredth": f"{first:.1f} ms, {last:.1f} ms"}


def _overloaded(client):
    load(client.base_url, USERS, "once", seconds=COLD_SECONDS)
    wrk, sizes = Wrk(client.base_url, USERS, connections=1000, seconds=8), []
    for _ in range(2):
        time.sleep(3.5 if sizes else 3)
        sizes.append(f"{1000 * resident_gb(client.process):.0f}")
    found = wrk.figures(may_refuse=True)
    shed = found["refused_rate"] / (found["refused_rate"] + found["rate"])
    memory = f"{' then '.join(sizes)} MB"
    return {"1,000 connections": found, "Of those, shed; and memory": f"{shed:.0%}, {memory}"}


def _long_history(client, items):
    """Each list follows a new rating, so the whole history is read and folded in again."""
    rated, waits = random.sample(range(1, items), LONG_HISTORY + 9), []
    rows = [{"user": "avid", "item": item, "rating": 1 + item % 5} for item in rated]
    for some in (rows[:10_000], rows[10_000:LONG_HISTORY], *rows[LONG_HISTORY:]):
        client.post("/ratings", json=some).raise_for_status()
        waits.append(_milliseconds(client, "avid"))
    return {f"A user with {LONG_HISTORY:,} ratings, at worst": f"{max(waits[1:]):.0f} ms"}


def _during_retrain(deployment, client):
    """From the request for a retrain until its model has been in service for two seconds."""
    worker = deployment.start("worker")  # on both cores
    wrk = Wrk(client.base_url, USERS, seconds=3600)
    job = retrain(client, seconds=1200)
    eventually(lambda: client.get("/recommend/1").json()["model"] == job["model"])
    time.sleep(2)
    kill(worker)
    return wrk.stop()


def _four_processes(deployment):
    """Each page counts as its share for each process that maps it."""
    client = deployment.serve("--no-worker", "--workers", 4)

    def maps():
        every = (each for process in family(client.process) for each in process.memory_maps())
        found = [each for each in every if "/models/" in each.path and each.rss > 0.9 * each.size]
        return len(found) == 4 and found

    eventually(maps, 300)
    load(client.base_url, USERS, seconds=2)
    size, held = maps()[0].size, sum(each.pss for each in maps())
    return {"The model; what four processes hold": f"{size / 1e6:.0f} MB, {held / 1e6:.0f} MB"}
