"""What list controls cost, in accuracy and in time; and lists for everyone at once."""

import time
from functools import cache
from statistics import median
from urllib.parse import urlencode

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.bench import STORES, heading, row
from benchmarks.lists import log_of, quiet
from benchmarks.load import ON_SERVER_CORE, PLAIN, load
from penchant.activity import Corpus
from penchant.evaluating import lists as evaluating
from penchant.evaluation import list_measures
from penchant.ranking import reasons as explaining
from penchant.ranking.shaping import shape_of
from penchant.settings import Settings
from tests.support import accuracy, public_data

LEVELS = 0.25, 0.5, 0.75, 1
ITEMS, USERS = 100_000, 20_000
FILTER = 'in_stock and price < 20 and (genre in ["Comedy", "Drama", "Space"] or year >= 1990)'
BOOST = '1.5 if genre == "Drama"'
SHAPED = {"filter": FILTER, "boost": BOOST, "diversity": 0.3}
REQUESTS = {
    "Plain": PLAIN,
    "A filter, a boost and diversity": "/recommend/{}?" + urlencode(SHAPED),
    "The same, with a boost of 100": "/recommend/{}?"
    + urlencode(SHAPED | {"boost": BOOST.replace("1.5", "100")}),
    "The same, with a filter that never repeats": "/recommend/{}?"
    + urlencode(SHAPED).replace("+20+", "+20.{}+"),
    "A filter that few items meet": "/recommend/{}?"
    + urlencode({"filter": 'studio == "Studio 3000"'}),
    "`max_per=genre:2`": "/recommend/{}?max_per=genre:2",
    "`attributes=true`": "/recommend/{}?attributes=true",
    "`explain=true`": "/recommend/{}?explain=true",
    "`/similar`": "/similar/{}",
    "`/trending`": "/trending?user={}",
}


@cache
def _trial(data):
    corpus = Corpus(log_of(data, "ml-1m"))
    with threadpool_limits(1):
        return evaluating.prepare(corpus, Settings(), 0.1, 0, quiet)


def variety(bench):
    trial = _trial(bench.data)
    recommender, log = trial.trained.recommender, trial.replay.corpus.log
    likeness = recommender.likeness(Settings())
    shapes = {"Neither": shape_of(likeness)} | {
        f"`{name}={level}`": shape_of(likeness, **{name: level})
        for name in ("diversity", "novelty")
        for level in LEVELS
    }
    rankers = {name: list_measures.ranker(recommender, shape=each) for name, each in shapes.items()}
    listed = list_measures.make_lists(trial.replay, recommender, rankers, trial.choices, quiet)
    popular, genres = list_measures.Popular(trial.replay, trial.cut), _genres(bench.data)
    plain = listed["Neither"].gains(log).mean()
    heading("MovieLens 1M", "Control", "NDCG@10", "Cost", "Genres in a list", "Novelty", "Coverage")
    for name, each in listed.items():
        ndcg, found = each.gains(log).mean(), popular.variety(each)
        kinds = np.mean([len(set().union(*(genres[item] for item in own))) for own in each.items])
        spread = f"{kinds:.1f}", f"{found['novelty']:.1f} bits", f"{found['coverage']:.0%}"
        row(name, f"{ndcg:.4f}", f"{1 - ndcg / plain:.0%}", *spread)


def _genres(data):
    """By internal id. The model is not told of them."""
    lines = (data / "ml-1m" / "movies.dat").read_text("latin-1").splitlines()
    by_film = {line.split("::")[0]: line.split("::")[2].split("|") for line in lines}
    films = public_data.ratings(data, "ml-1m")["item"].unique().sort()
    return [[], *(by_film[film] for film in films)]


def reasons(bench):
    """Beside leaving out every one of a user's likings, however many they are."""
    trial, agreed, named = _trial(bench.data), [], []
    replay, recommender = trial.replay, trial.trained.recommender
    for place, taste, scene in replay.stops(recommender, trial.choices[::30]):
        activity = replay.activity(replay.corpus.log.users[[place]], np.array([place]), {})
        interests, items = (
            replay.meaning.interests(activity),
            recommender.top(taste, scene, 10).items,
        )
        if len(liked := interests.items[interests.strengths > 0]):
            asked = recommender, activity, replay.meaning, scene, items
            strongest = liked[explaining.contributions(*asked, liked).argmax(axis=0)]
            given = explaining.reasons(*asked)
            named += map(bool, given)
            agreed += [own[0] == best for own, best in zip(given, strongest, strict=True) if own]
    heading("MovieLens 1M", "Listed items", "With a reason", "The first is the strongest of all")
    row(f"{len(named):,}", f"{np.mean(named):.1%}", f"{np.mean(agreed):.1%}")


def onboarding(bench):
    heading("RMSE after 20 questions", "Data", "None", "Most rated", "Penchant", "Lead, 95%")
    for name in ("ml-1m", "ml-latest-small", "movietweetings-100k", "jester"):
        with bench.deployment() as deployment:
            accuracy.load(deployment, bench.data, name, public_data.ratings(bench.data, name))
            found = deployment.json("evaluate", "--split", "onboarding", "--repeats", 5)
        asked = found["onboarding"]["asked"]
        lead = "{:+.4f} to {:+.4f}".format(*asked["popular"]["lead"])
        row(name, *(f"{each['rmse']:.4f}" for each in asked.values()), lead)


def over_http(bench):
    rates, audiences = {name: {store: [] for store in STORES} for name in REQUESTS}, []
    for store in STORES:
        with bench.generated(store, USERS, ITEMS) as (deployment, _):
            deployment.run("train")
            client = deployment.serve("--no-worker", prefix=ON_SERVER_CORE)
            load(client.base_url, 6000, "once", seconds=6)
            for path in REQUESTS.values():
                client.get(path.replace("{}", "1")).raise_for_status()
            for _ in range(bench.repeats):
                for name, path in REQUESTS.items():
                    found = load(client.base_url, 6000, seconds=3, path=path)
                    rates[name][store].append(found["rate"])
            audiences.append(client.get("/audience/500").raise_for_status().elapsed.total_seconds())
    heading(f"{ITEMS:,} items, requests a second, and time over a plain one's", "Request", *STORES)
    for name, by_store in rates.items():
        pairs = ((median(by_store[each]), median(rates["Plain"][each])) for each in STORES)
        row(name, *(f"{rate:,.0f}, {plain / rate:.2f}x" for rate, plain in pairs))
    row("`/audience`", *(f"{each:.1f} s" for each in audiences))


def bulk(bench):
    """`implicit` has its users' factors and ratings in memory, and writes no file."""
    from implicit.als import AlternatingLeastSquares

    heading(
        "Ten items for every user", "Store", "Users", "Items", "`implicit`", "Penchant", "Speed"
    )
    sizes = [(store, 3 * USERS, ITEMS) for store in STORES] + [("SQLite", USERS, 10 * ITEMS)]
    for store, user_count, item_count in sizes:
        with bench.generated(store, user_count, item_count) as (deployment, ratings):
            deployment.run("train")
            pairs = ratings["user"].to_numpy() - 1, ratings["item"].to_numpy() - 1
            matrix = csr_matrix(
                (np.ones(len(ratings), np.float32), pairs), (user_count, item_count)
            )
            seconds = {"implicit": [], "penchant": []}
            with threadpool_limits(1, "blas"):  # As it advises; its own threads use both cores.
                model = AlternatingLeastSquares(factors=64, iterations=2)
                model.fit(matrix, show_progress=False)
                for _ in range(bench.repeats):
                    started = time.perf_counter()
                    model.recommend(np.arange(user_count), matrix, N=10)
                    between = time.perf_counter()
                    deployment.run("recommend", "--all", "--output", "all.parquet")
                    seconds["implicit"].append(between - started)
                    seconds["penchant"].append(time.perf_counter() - between)
        peer, own = map(median, seconds.values())
        row(
            store,
            f"{user_count:,}",
            f"{item_count:,}",
            f"{peer:.1f} s",
            f"{own:.1f} s",
            f"{peer / own:.2f}x",
        )
