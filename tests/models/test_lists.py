"""The whole list model, trained and replayed on generated histories."""

from dataclasses import replace

import numpy as np
import pytest

from penchant import times
from penchant.activity import Corpus, Log
from penchant.evaluating import lists as evaluating
from penchant.evaluation import list_measures
from penchant.evaluation.replay import Replay
from penchant.feedback import Ratings
from penchant.ranking import signals
from penchant.ranking.recommender import Recommender
from penchant.ranking.selection import select
from penchant.registry import parts
from penchant.settings import Settings
from penchant.training import breadth, timeline
from tests.support import public_data
from tests.support.shops import GENRE_ATTRIBUTES, SERIES, START, retrain

CORPUS = Corpus(SERIES, {user: {"town": f"t{user % 4}"} for user in range(300)}, GENRE_ATTRIBUTES)


def quiet(*_):
    pass


@pytest.fixture(scope="module")
def trial():
    return evaluating.prepare(CORPUS, Settings(), 0.1, 0, quiet)


def lists_of(trial, recommender, replay=None):
    rankers = {"": list_measures.ranker(recommender)}
    found = list_measures.make_lists(
        replay or trial.replay, recommender, rankers, trial.choices, quiet
    )
    return found[""]


def test_the_report():
    found = evaluating.evaluate(Corpus(SERIES), Settings(), 0.2, 0, quiet)
    for group in (found["overall"], found["returning"]):
        assert group["rankers"]["penchant"]["ndcg"] > 0.4
        assert min(group["rankers"][name]["lead"][0] for name in ("popular", "trending")) > 0.2
    assert (
        sum(each["choices"] for each in found["by_history_length"]) == found["overall"]["choices"]
    )
    assert (
        found["variety"]["penchant"]["coverage"]
        > 0.9
        > 0.2
        > found["variety"]["popular"]["coverage"]
    )
    assert {"choice", "liking", "trends"} <= found["loss_without"].keys()
    low = found["rated_low"]["listed"]
    assert low["penchant"] < low["ratings_ignored"] / 2


def test_nothing_leaks_from_the_future(trial):
    """Whatever happens from a row on, the model and every list up to that row stay the same."""
    log, last = trial.replay.corpus.log, trial.choices[len(trial.choices) // 2]
    is_later = np.arange(len(log)) >= last
    items, values = (
        np.where(is_later, 161 - log.items, log.items),
        np.where(is_later, 5, log.values),
    )
    other = replace(CORPUS, log=replace(log, items=items, values=values))
    retried = evaluating.prepare(other, Settings(), 0.1, 0, quiet)._replace(choices=trial.choices)
    before, after = (lists_of(each, each.trained.recommender) for each in (trial, retried))
    is_same = (before.items == after.items).all(axis=1)
    assert is_same[before.places <= last].all()
    assert not is_same[before.places > last].all()


def test_the_blend_is_not_learned_on_what_the_signals_have_seen():
    """Where choices are random, a signal that had seen them would seem to foresee them."""
    items = np.random.default_rng(0).integers(1, 1000, len(SERIES), np.int32)
    assert retrain(replace(SERIES, items=items)).metrics["ndcg"] < 0.02


def test_a_published_model_gives_the_same_lists(trial):
    recommender = trial.trained.recommender
    assert set(recommender.signals) == set(signals.NAMES) - {"context"}
    loaded = parts.put_together("", Recommender, parts.take_apart("", recommender))
    np.testing.assert_array_equal(lists_of(trial, loaded).items, lists_of(trial, recommender).items)


def test_signals_nominate_as_many_as_it_takes_to_find_the_best_of_all_items(trial, monkeypatch):
    def agreement(recommender, moments):
        agreed = []
        for taste, scene in moments:
            consulted = recommender.consult(taste, scene)
            quick, full = (
                select(consulted, scene.free_for(taste), 10, in_full=most).items
                for most in (0, 1000)
            )
            agreed.append(np.isin(quick, full).mean())
        return np.mean(agreed)

    monkeypatch.setattr(breadth, "SCORED_IN_FULL", 20)  # The catalogue is small.
    recommender = trial.trained.recommender
    narrow = replace(
        recommender, nominees={name: n // 16 for name, n in recommender.nominees.items()}
    )
    moments = [stop[1:] for stop in trial.replay.stops(narrow, trial.choices)]
    wider = breadth.widened(narrow, moments[::2], np.random.default_rng(0))
    assert agreement(narrow, moments[1::2]) < 0.9 < 0.99 < agreement(wider, moments[1::2])


def test_one_fan_does_not_put_a_new_item_first_for_those_who_have_met_most_hits(data):
    """Most of FilmTrust's users have."""
    frame = public_data.ratings(data, "filmtrust").unique(["user", "item"], maintain_order=True)
    users, items = (np.array(frame[each].rank("dense"), np.int32) for each in ("user", "item"))
    known = Ratings(users, items, np.array(frame["rating"]), np.full(len(users), times.UNTIMED))
    settings = Settings(scale=public_data.SOURCES["filmtrust"].scale)
    recommender = retrain(Log.of_ratings(known), scale=settings.scale).recommender
    # A stranger likes the new item, and then everyone comes back.
    new, visitors = items.max() + 1, np.arange(users.max() + 1, 0, -1, np.int32)
    met = np.array([new] + [1] * users.max(), np.int32)
    later = Ratings(visitors, met, np.full(len(met), 4.0), START + np.arange(len(met)))
    log = Log.of_ratings(Ratings.joined([known, later]))
    replay = Replay(Corpus(log), settings, recommender.meaning(settings))
    stops = replay.stops(recommender, np.arange(len(known) + 1, len(log)))
    assert np.mean([recommender.top(*stop[1:], 10).items[0] == new for stop in stops]) < 0.03


@pytest.mark.parametrize("name", ["choice", "neighbours", "kindred", "attributes", "liking"])
def test_each_personal_signal_alone_beats_chance(trial, name):
    replay = replace(trial.replay, settings=Settings(pinned_weights={name: 1.0}))
    gains = lists_of(trial, trial.trained.recommender, replay).gains(replay.corpus.log)
    assert np.mean(gains > 0) > 2 * 10 / 150


@pytest.mark.parametrize("moments", ["none", "the server's"])
def test_rows_without_real_times_teach_no_order(moments):
    """They may come sorted by item, where the latest item would always seem to be the next."""
    log = SERIES.at(np.argsort(SERIES.items, kind="stable"))
    stamped = START + 1 + 1000 * np.arange(len(log))
    log = replace(log, times=np.full(len(log), times.UNTIMED) if moments == "none" else stamped)
    metrics = retrain(replace(log, arrivals=np.arange(len(log)))).metrics
    assert metrics["ndcg"] > 3 * metrics["ndcg_of_popular"]
    assert metrics["weights"]["trends"]["influence"] == 0


def test_real_times_between_two_loads_are_kept():
    load, real = START + 1 + 1000 * np.arange(250), START + 1 + times.DAY * np.arange(1, 501)
    every = np.concatenate([load, real, load + 600 * times.DAY])
    found = timeline.untime(every, timeline.find_loads(every)) == times.UNTIMED
    assert found.tolist() == [True] * 250 + [False] * 500 + [True] * 250
