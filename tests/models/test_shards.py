"""Training on many shards, and on many hosts, against training on one."""

import gc
from dataclasses import replace

import numpy as np
import pytest

from penchant import synthetic
from penchant.activity import Corpus, Log, context_of
from penchant.evaluating import lists as evaluating
from penchant.evaluation import list_measures
from penchant.feedback import Dataset, IdColumn
from penchant.ranking.nearness import MOST_NEIGHBOURS, Entries, nearest
from penchant.settings import Settings
from penchant.shards import Host, Shards
from penchant.training import fitting, retraining
from penchant.training.material import Material
from tests.support.generated import STARS, fit, held_out, rmse
from tests.support.hosts import Hosts, dealt
from tests.support.shops import GENRE_ATTRIBUTES, SERIES, retrain

LAYOUTS = {
    "three shards on disk": lambda material: dealt(material, Host(), 3),
    "two hosts": lambda material: dealt(material, Hosts(2)),
    "a host that keeps being lost": lambda material: dealt(
        material, Hosts(2, range(0, 9999, 17)), 2
    ),
}
each_layout = pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)


def quiet(*_):
    pass


def test_a_host_drops_what_nothing_refers_to(tmp_path):
    made = []
    source = Shards(host := Host(tmp_path), [[1, 2]])
    kept = source.keep(lambda size: made.append(size) or np.ones(size))
    doubled = kept.view(np.multiply, 2)
    del kept
    assert [doubled.add_up(np.copy).tolist() for _ in range(2)] == [[4, 2]] * 2
    assert (made, list(tmp_path.iterdir())) == ([1, 2], [])
    del doubled
    gc.collect()
    source.gather()
    assert not host._kept


@each_layout
@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
def test_ratings_are_predicted_as_well(lay_out, rating_model):
    known, test = held_out(STARS)
    whole = fit(known, rating_model=rating_model)
    split = fit(lay_out(Material.of(Dataset(known))), rating_model=rating_model)
    assert rmse(split, known, test) == pytest.approx(rmse(whole, known, test), rel=0.01)
    for name in ("ratings", "users", "items", "held_out", "rmse_of_biases"):
        assert split.metrics[name] == pytest.approx(whole.metrics[name])


@pytest.fixture(scope="module")
def trial():
    views = SERIES.at(slice(None, None, 7))
    columns, zeros = [*vars(views).values()][:5], 0 * views.users
    contexts = [context_of({"hour": hour}) for hour in "abc"], views.items % 3
    log = SERIES.with_events(columns, IdColumn(["view"], zeros), contexts)
    towns = {user: {"town": f"t{user % 4}"} for user in range(300)}
    return evaluating.prepare(Corpus(log, towns, GENRE_ATTRIBUTES), Settings(), 0.2, 0, quiet)


def ndcg(trial, recommender):
    rankers = {"": list_measures.ranker(recommender)}
    listed = list_measures.make_lists(trial.replay, recommender, rankers, trial.choices, quiet)
    return listed[""].gains(trial.replay.corpus.log).mean()


@each_layout
def test_lists_are_as_good(trial, lay_out):
    past = replace(trial.replay.corpus, log=trial.replay.corpus.log.at(slice(trial.cut)))
    whole, split = trial.trained.recommender, retrain(lay_out(Material.of(past))).recommender
    assert ndcg(trial, split) == pytest.approx(ndcg(trial, whole), rel=0.03)
    for name, field in (("popularity", "table"), ("vintage", "newness"), ("trends", "is_known")):
        np.testing.assert_allclose(
            *(getattr(each.signals[name], field) for each in (whole, split)), atol=1e-5
        )
    for name in ("context", "lookalikes"):
        weights = (np.sort(each.signals[name].links.weights) for each in (whole, split))
        np.testing.assert_allclose(*weights, atol=1e-4)


@each_layout
def test_neighbours_add_up_over_shards(lay_out):
    def table(material):
        entries = material.logs.view(as_entries)
        starts, items, weights = nearest(entries, np.random.default_rng(0))
        found = np.zeros((40, 40))
        found[np.repeat(np.arange(len(starts) - 1), np.diff(starts)), items] = weights
        return found

    whole = Material.of(Corpus(replace(SERIES, items=SERIES.items % 40)))
    assert np.count_nonzero(table(whole)) > 1000
    np.testing.assert_allclose(table(lay_out(whole)), table(whole), rtol=1e-4)


def as_entries(log):
    return Entries(log.users, log.items, log.times, np.ones(len(log), np.float32))


def test_large_data_is_tuned_on_a_sample_at_little_cost(monkeypatch):
    known, test = held_out(synthetic.generate(2000, 1000, 40).ratings)
    whole = fit(known)
    monkeypatch.setattr(fitting, "MOST_TUNED_ON", 30_000)
    monkeypatch.setattr(fitting, "SAMPLE_TUNED_ON", 15_000)
    sampled = fit(known)
    assert sampled.metrics["sample"] == pytest.approx(15_000, rel=0.2)
    assert sampled.metrics["ratings"] == len(known)
    assert rmse(sampled, known, test) < 1.01 * rmse(whole, known, test)


def test_warm_lists_learn_of_new_items_and_lose_nothing(trial):
    """The first model has never met a tenth of the items."""
    log, settings, random = (
        trial.replay.corpus.log.at(slice(trial.cut)),
        Settings(),
        np.random.default_rng(0),
    )
    is_late = log.items % 10 == 0
    log = replace(log, arrivals=log.arrivals + len(log) * is_late)
    previous = retraining.COLD
    for last in np.quantile(log.arrivals[is_late], np.linspace(0, 1, 6)).astype(int):
        material = Material.of(Corpus(log.at(log.arrivals <= last)))
        listed, ratings = retraining.retrain(material, settings, random, quiet, previous)
        known = retraining.lists.Previous(listed.recommender, listed.metrics, last)
        previous = retraining.Previous(ratings, known)
    assert listed.rehearsed is None
    assert ndcg(trial, listed.recommender) > 0.97 * ndcg(trial, retrain(log).recommender)


def test_logs_join_whatever_their_kinds():
    def events(kind, hour):
        ones = np.ones(1, np.int32)
        contexts = [context_of({"hour": hour})], 0 * ones
        return Log.empty().with_events([ones] * 5, IdColumn([kind], 0 * ones), contexts)

    log = Log.joined(
        [events("view", "9"), SERIES.at(slice(1)), events("cart", "8"), events("view", "8")]
    )
    assert [log.kind_names[each] for each in log.kinds] == ["view", "", "cart", "view"]
    assert [[*log.known_contexts[each]] for each in log.contexts] == [
        ["hour:9"],
        [],
        ["hour:8"],
        ["hour:8"],
    ]


def test_an_item_keeps_its_strongest_neighbours_wherever_they_were_met():
    others = np.r_[2:100, [100] * 50].astype(np.int32)
    items, baskets = (
        np.c_[0 * others + 1, others].ravel(),
        np.arange(len(others), dtype=np.int32).repeat(2),
    )
    entries = Entries(
        baskets, items, np.zeros(len(items), np.int64), np.ones(len(items), np.float32)
    )
    starts, linked, _ = nearest(Shards.of(entries), np.random.default_rng(0))
    assert (starts[2] - starts[1], 100 in linked[starts[1] : starts[2]]) == (MOST_NEIGHBOURS, True)


def test_a_shard_may_have_gained_items_when_it_is_read_again():
    def read(_):
        items = np.array(next(readings), np.int32)
        return Entries(0 * items, items, np.arange(len(items)), np.ones(len(items), np.float32))

    readings = iter([[1, 3], [1, 2, 3, 9]])
    links = nearest(Shards.of(None).view(read), np.random.default_rng(0))
    assert links.items.tolist() == [3, 1]
