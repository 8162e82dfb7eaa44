"""Lists beside the peers', by the replay; and the same lists through the API."""

import time
import warnings
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from itertools import product
from statistics import geometric_mean

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import list_peers, peers
from benchmarks.bench import heading, row
from penchant import times
from penchant.activity import Corpus, Log
from penchant.config import Config
from penchant.evaluating import lists as evaluating
from penchant.evaluation import list_measures
from penchant.evaluation.replay import Replay, in_order
from penchant.feedback import Ratings
from penchant.ranking import signals, trends
from penchant.ranking.nominees import take_first
from penchant.ranking.predictor import Predictor
from penchant.settings import Settings
from penchant.store import dataset, schema, versions
from penchant.training import lists
from penchant.training.material import Material
from tests.support import accuracy, public_data
from tests.support.in_process import published

SETS = "ml-1m", "ml-latest-small", "movietweetings-100k", "amazon-toys-5core"
LONGER_EFFORT = 3


def quiet(*_):
    pass


def log_of(data, name):
    frame = public_data.ratings(data, name)
    ids = (
        frame[each].rank("dense").cast(pl.Int32).to_numpy(writable=True)
        for each in ("user", "item")
    )
    moments = frame["timestamp"].to_numpy() * times.SECOND
    return Log.of_ratings(Ratings(*ids, frame["rating"].to_numpy(writable=True), moments))


def replay(bench):
    """Every baseline gets the setting that is best on the very choices that it is scored on."""
    ratios = []
    for name in SETS:
        settings = Settings(scale=public_data.SOURCES[name].scale)
        with threadpool_limits(1):
            trial = evaluating.prepare(Corpus(log_of(bench.data, name)), settings, 0.1, 0, quiet)
            listed = evaluating.make_lists(trial)
            low = evaluating.rated_low(trial, listed, quiet, np.random.default_rng(0))
        places, log = listed["penchant"].places, trial.replay.corpus.log
        gains = {"Popular": {"": listed["popular"].gains(log)}}
        gains["Live trending"] = {"blended": listed["trending"].gains(log)} | _trending(
            trial, places
        )
        gains |= _peers(trial, places)
        groups = [np.isin(places, own) for own in (trial.choices, trial.returning)]
        own = listed["penchant"].gains(log)
        titles = (
            f"{title} ({each.sum():,})"
            for title, each in zip(("All", "Returning"), groups, strict=True)
        )
        heading(
            name, "List", *(cell for title in titles for cell in (title, "Lead, 95%", "Setting"))
        )
        for family, by_setting in gains.items():
            row(
                family,
                *(
                    cell
                    for group in groups
                    for cell in _best(by_setting, own, group, log.users[places])
                ),
            )
        row(
            "Penchant", *(cell for group in groups for cell in (f"{own[group].mean():.4f}", "", ""))
        )
        best_peer = max(
            each[groups[0]].mean()
            for family in list_peers.FAMILIES
            for each in gains[family].values()
        )
        ratios.append(own[groups[0]].mean() / best_peer)
        print(f"\nTo the best peer: {ratios[-1]:.2f}. Listed, and then rated low: {low}")
    print(f"\nThe geometric mean of those ratios: {geometric_mean(ratios):.2f}")


def _best(by_setting, own, group, users):
    setting = max(by_setting, key=lambda each: by_setting[each][group].mean())
    gains = by_setting[setting][group]
    lead = list_measures.interval(own[group] - gains, users[group], np.random.default_rng(0))
    return f"{gains.mean():.4f}", "{:+.4f} to {:+.4f}".format(*lead), setting


def _trending(trial, places):
    def ranker(column):
        def top(taste, scene):
            _, items, by_row, _ = scene.trends.counts
            ranked = items[1:][np.argsort(-by_row[1:, column], kind="stable")]
            return take_first(ranked, scene.free_for(taste), 10)

        return top

    rankers = {f"half-life {each}": ranker(n) for n, each in enumerate(trends.HALF_LIVES)}
    listed = list_measures.make_lists(
        trial.replay, trial.trained.recommender, rankers, places, quiet
    )
    return {name: each.gains(trial.replay.corpus.log) for name, each in listed.items()}


def _peers(trial, places):
    """Each is trained on all ratings, and again on the liked ones alone."""
    replay, gains = trial.replay, defaultdict(dict)
    log, width = replay.corpus.log, replay.corpus.log.items.max() + 1
    past, live = replay.everyone(trial.cut), replay.activity(log.users[places], places, {})
    seen = _rows(replay, live, width, -1).nonzero()

    def scored(scorer, rows):
        scores = np.asarray(scorer(rows))
        scores[seen] = -np.inf
        right = scores[np.arange(len(places)), log.items[places], None]
        ranks = np.count_nonzero(scores >= right, axis=1)
        return (ranks <= 10) / np.log2(ranks + 1)

    inputs = {"all": -1, "liked": 1}
    for (family, fit), (kind, least) in product(list_peers.FAMILIES.items(), inputs.items()):
        decayed = {each: _rows(replay, live, width, least, each) for each in list_peers.DECAYS}
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1 + (family == "EASE")):
            for setting, plain, fading in fit(_rows(replay, past, width, least)):
                name = f"{setting}, {kind}"
                gains[family][name] = scored(plain, _rows(replay, live, width, least))
                for decay, rows in decayed.items():
                    gains[f"{family}, decayed"][f"{name}, {decay}"] = scored(fading, rows)
    return gains


def _rows(replay, activity, width, least_strength, decay=1.0):
    is_kept = replay.meaning.of_rows(activity.log) >= least_strength
    starts = np.cumulative_sum(is_kept, include_initial=True)[activity.starts]
    ages = np.repeat(starts[1:], np.diff(starts)) - np.arange(starts[-1]) - 1
    weights = np.where(decay**ages > 1e-4, decay**ages, 0).astype(np.float32)
    rows = sparse.csr_matrix(
        (weights, activity.log.items[is_kept], starts), (len(starts) - 1, width)
    )
    rows.eliminate_zeros()
    return rows


def over_http(bench):
    """One model, trained by the command, is replayed through the API and then in memory."""
    frame = bench.movielens.sample(fraction=1, shuffle=True, seed=0)
    frame = frame.sort("timestamp", maintain_order=True)
    cut, gains = len(frame) - len(frame) // 10, []
    places = cut + np.sort((frame[cut:]["rating"] >= 4).arg_true().sample(6000, seed=0).to_numpy())
    with bench.deployment() as deployment:
        deployment.run("import", "-", stdin=frame[:cut].write_csv())
        deployment.run("train")
        client, fed = deployment.serve("--no-worker"), cut
        for place in [*places.tolist(), len(frame)]:
            client.post("/ratings", json=frame[fed:place].to_dicts()).raise_for_status()
            for user, item, _, moment in frame[(fed := place) : place + 1].rows():
                items = client.get(f"/recommend/{user}", params={"at": moment}).json()["items"]
                gains.append(
                    list_measures.gain(np.array([int(each["item"]) for each in items]), item)
                )
        config = Config(home=deployment.home)
        with closing(schema.connect(config)) as database, database.reading() as connection:
            snapshot = dataset.snapshot(database, quiet)
            corpus, settings = snapshot.corpus(database), snapshot.settings
            recommender = published(config, versions.kept(connection)[0])
    log = in_order(corpus.log, corpus.log.arrivals)
    heading("Replay of MovieLens 1M", "Over HTTP", "In memory")
    row(f"{np.mean(gains):.4f}", f"{_ndcg(recommender, log, settings, places.astype(int)):.4f}")


def _ndcg(recommender, log, settings, places):
    replay = Replay(Corpus(log), settings, recommender.meaning(settings))
    rankers = {"": list_measures.ranker(recommender)}
    return (
        list_measures.make_lists(replay, recommender, rankers, places, quiet)[""].gains(log).mean()
    )


def leave_last_out(bench):
    """As in papers: every rating is a choice, ties keep the file's order, and one model ranks."""
    log = log_of(bench.data, "ml-1m")
    log = in_order(replace(log, values=np.full(len(log), 5.0)), log.arrivals)
    is_last = np.zeros(len(log), np.bool_)
    is_last[len(log) - 1 - np.unique(log.users[::-1], return_index=True)[1]] = True
    log = replace(log.at(np.argsort(is_last, kind="stable")), arrivals=log.arrivals)
    cut, blank = np.count_nonzero(~is_last), Predictor.blank()
    heading("Leave last out on MovieLens 1M, by `choice` alone", "list_effort", "NDCG@10", "Fit")
    for effort in (1.0, float(LONGER_EFFORT)):
        others = [name for name in signals.NAMES if name != "choice"]
        settings = Settings(signals_off=others, pinned_weights={"choice": 1.0}, list_effort=effort)
        past, random, started = Corpus(log.at(slice(cut))), np.random.default_rng(0), time.time()
        with threadpool_limits(1):
            trained = lists.fit(Material.of(past), settings, blank, lambda _: blank, random, quiet)
            seconds = time.time() - started
            ndcg = _ndcg(trained.recommender, log, settings, np.arange(cut, len(log)))
        row(effort, f"{ndcg:.4f}", f"{seconds:.0f} s")


def retrain(bench):
    """Everything on, with attributes; and then two opposite tastes, asked of that model."""
    frame, log = public_data.ratings(bench.data, "ml-1m"), log_of(bench.data, "ml-1m")
    with bench.deployment() as deployment:
        accuracy.load(deployment, bench.data, "ml-1m", frame)
        started = time.perf_counter()
        deployment.run("train")
        seconds = time.perf_counter() - started
        tastes = list(accuracy.opposite_tastes(deployment.serve("--no-worker"), frame))
    myfm = peers.best(peers.myfm, log.ratings, log.ratings.at(np.arange(1000))).seconds
    heading("MovieLens 1M", "`penchant train`", "myFM's one fit", "Share")
    row(f"{seconds:.1f} s", f"{myfm:.1f} s", f"{seconds / myfm:.2f}")
    print(f"\nOf ten listed films, how many were of the loved and the hated genre: {tastes}")


def shop(bench):
    heading(
        "online-retail, by `penchant evaluate`",
        "repeat_purchases",
        "Popular",
        "Trending",
        "Penchant",
    )
    with bench.deployment() as deployment:
        file = bench.data / "online-retail" / "online_retail.csv.gz"
        deployment.run("import", file, "--kind", "events", "--type", "purchase")
        for may_repeat in ("false", "true"):
            found = deployment.json("evaluate", "--set", f"repeat_purchases={may_repeat}")
            rankers = found["lists"]["overall"]["rankers"]
            row(may_repeat, *(f"{each['ndcg']:.4f}" for each in rankers.values()))
