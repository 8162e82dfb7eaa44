"""The parts that lists are made from, each against a few plain lines."""

from collections import defaultdict
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from penchant.activity import Activity, Log
from penchant.feedback import IdColumn, Ratings, latest_of_each_pair
from penchant.models.lifts import lifts
from penchant.models.links import Links
from penchant.ranking import blend, trends
from penchant.ranking.interests import Meaning
from penchant.ranking.nominees import take_best
from penchant.ranking.recommender import Candidates
from penchant.ranking.signal import Ask, Feature
from penchant.ranking.signals import kindred
from penchant.settings import Settings
from penchant.times import UNTIMED
from penchant.training import stacking

SEEDS = st.integers(0, 10**6)


def interests_of(*rows, **settings):
    """One user's, from rows of an item, a type or None for a rating, a value and a time."""

    def columns(is_event):
        own = [
            (1, item, value, time, n)
            for n, (item, kind, value, time) in enumerate(rows)
            if bool(kind) == is_event
        ]
        table = np.array(own, "i4,i4,f8,i8,i8")
        return [table[name].copy() for name in table.dtype.names]

    *ratings, arrivals = columns(False)
    types = IdColumn.of(kind for _, kind, _, _ in rows if kind)
    log = Log.of_ratings(Ratings(*ratings), arrivals).with_events(columns(True), types)
    meaning = Meaning.of(Settings(**settings), np.arange(1.0, 6))
    return meaning.interests(Activity(np.array([0, len(log)]), log, {}))


@pytest.mark.parametrize(
    ("rows", "strength", "is_spent", "is_spent_if_purchases_repeat"),
    [
        ([(None, 4)], 1, True, True),
        ([(None, 3)], 0.5, True, True),
        ([(None, 1), ("purchase", 3)], -1, True, True),
        ([("view", 1)] * 50, 0.2, False, False),
        ([("view", 1), ("cart", 1)], 0.6, False, False),
        ([("cart", 1), ("cart", -1)], 0, False, False),
        ([("view", 1), ("dismiss", 1)], -0.8, True, True),
        ([("purchase", 12), ("purchase", -1)], 1, True, False),
        ([("cart", 1), ("purchase", 2), ("purchase", -2)], 0, True, True),
        ([("purchase", 0.1), ("purchase", 0.2), ("purchase", -0.3)], 0, True, True),
        ([("purchase", -1)], 0, False, False),
        ([("like", 0)], 0, False, False),
    ],
)
def test_what_a_pairs_rows_mean(rows, strength, is_spent, is_spent_if_purchases_repeat):
    for may_repeat, expected in ((False, is_spent), (True, is_spent_if_purchases_repeat)):
        for ordered in (rows, rows[::-1]):
            found = interests_of(*((7, *row, 0) for row in ordered), repeat_purchases=may_repeat)
            assert found.strengths.tolist() == [pytest.approx(strength)]
            assert found.is_spent.tolist() == [expected]


def test_a_later_purchase_outweighs_a_dismissal():
    for kind, time, strength in (("purchase", 9, 1), ("purchase", 1, 0), ("view", 9, -0.8)):
        found = interests_of((7, "dismiss", 1, 5), (7, kind, 1, time))
        assert found.strengths.tolist() == [pytest.approx(strength)]


def test_lifts_count_absence_and_hide_what_few_chose():
    choices = sparse.csr_array([[0.0, 1, 50, 2], [500, 500, 50, 0]])
    found = np.empty((1, 4), np.float32)
    totals = lifts(choices, choices).totals(np.zeros(1, np.int32), np.ones((1, 1), np.float32))
    totals.of(np.arange(4, dtype=np.int32), found)
    assert found[0, 0] < found[0, 1] < found[0, 3] == 0 < found[0, 2]


def test_interests_follow_time_and_then_arrival():
    rows = [(5, "view", 1, 9), (4, None, 5, 9), (3, "like", 1, 1), (3, "like", -0.5, 99)]
    untimed = [(2, None, 5, UNTIMED), (1, None, 5, UNTIMED)]
    assert interests_of(*rows, *untimed).items.tolist() == [1, 2, 3, 5, 4]


@pytest.mark.parametrize(
    ("scale", "levels", "kinds"),
    [
        (None, [1, 2, 3, 4, 5], "--0++"),
        (None, [0, 1], "-+"),
        (None, [4, 5], "++"),
        (None, [0.5, 2.5, 3, 3.5, 4, 5], "--00++"),
        (None, [1], "-"),
        ("0:10", [4, 5, 6, 7], "-00+"),
        ("-1:1", [-1, 1], "-+"),
    ],
)
def test_which_ratings_are_low_and_which_liked(scale, levels, kinds):
    settings, levels = Settings(scale=scale) if scale else Settings(), np.array(levels, float)
    found = Meaning.of(settings, levels).of_ratings(levels)
    assert "".join("-" if each < 0 else "+" if each == 1 else "0" for each in found) == kinds


@given(seed=SEEDS, count=st.integers(0, 60))
def test_the_best_free_items_are_taken(seed, count):
    random = np.random.default_rng(seed)
    scores, items = random.random(50, np.float32), random.permutation(50).astype(np.int32)
    is_free = random.random(45) < 0.7
    expected = [each for each in items[np.argsort(-scores)] if each < 45 and is_free[each]][:count]
    assert sorted(take_best(scores, items, is_free, count)) == sorted(expected)
    assert not is_free[expected].any()


@given(st.lists(st.sampled_from([-1e30, -1, 0, 1e-40, 1, 1.0000001, 3e38])), st.integers(0, 9))
def test_so_they_are_among_ties_and_extremes(scores, count):
    scores, items = np.array(scores, np.float32), np.arange(len(scores), dtype=np.int32)
    taken = take_best(scores, items, np.ones(len(items) + 1, np.bool_), count)
    assert sorted(taken) == sorted(np.argsort(-scores, kind="stable")[:count])


@given(seed=SEEDS, spacing=st.sampled_from([1, 1024]))
def test_links_add_up(seed, spacing):
    random = np.random.default_rng(seed)
    dense = (random.random((9, 30)) * (random.random((9, 30)) < 0.5)).astype(np.float32)
    sources, items = np.array(np.nonzero(dense), np.int32)
    links = Links.strongest(sources, spacing * items, *[dense[sources, items]] * 2, most=8)
    dense[dense < np.sort(dense)[:, [-8]]] = 0
    asked, shares = np.array([0, 3, 8, 99], np.int32), random.random((4, 2), np.float32)
    found = np.empty((2, 30), np.float32)
    links.totals(asked, shares).of(spacing * np.arange(30, dtype=np.int32), found)
    np.testing.assert_allclose(found, shares[:3].T @ dense[asked[:3]], atol=1e-6)


def window(random, size, users, items):
    """Trends that were told of each user twice, in turn; and the pairs that stand, newest first."""
    meaning, found, standing = Meaning.of(Settings(), np.zeros(0)), trends.Trends.none(), {}
    for user in [*range(1, users)] * 2:
        own = random.permutation(np.arange(1, items, dtype=np.int32))[: size // users]
        moments = np.where(own % 7, random.integers(10**12, size=len(own)), UNTIMED)
        ratings = Ratings(0 * own + user, own, np.where(own % 5, 5.0, 0.0), moments)
        activity = Activity(np.array([0, len(own)]), Log.of_ratings(ratings), {})
        found = found.updated([user], meaning.interests(activity))
        standing[user] = [(t, user, i) for t, i in zip(moments, own, strict=True) if i % 7]
    return found, [row[1:] for row in sorted(chain(*standing.values()), reverse=True)]


def test_trends_count_the_latest_likings_and_dislikes():
    found, pairs = window(np.random.default_rng(0), 3000, 30, 200)
    by_item = found.counts.by_row[found.counts.rows]
    expected = np.zeros_like(by_item)
    for age, (_, item) in enumerate(pairs):
        weights = 0.5 ** (age / trends.HALF_LIVES)
        expected[item] += [*weights, 0] if item % 5 else [0, 0, 0, weights[-1]]
    np.testing.assert_allclose(by_item, expected, rtol=1e-4, atol=1e-6)


def test_the_window_is_bounded():
    found, pairs = window(np.random.default_rng(0), 50_000, 10, 6000)
    assert len(found.entries) <= trends.WINDOW < len(pairs)
    assert (
        found.entries[:1000, [trends.USER, trends.ITEM]].tolist() == np.array(pairs[:1000]).tolist()
    )


def test_kindred_users_vouch_for_their_items():
    found, pairs = window(np.random.default_rng(0), 400, 20, 60)
    own, held, expected = np.array([1, 2, 3], np.int32), defaultdict(dict), np.zeros(60)
    for age, (user, item) in enumerate(pairs):
        if item % 5:
            held[user][item] = 0.5 ** (age / kindred.HALF_LIFE)
    uses = np.bincount([item for _, item in pairs])
    for items in (each for user, each in held.items() if user != 1):
        alike = sum((uses[i] * (len(items) + kindred.SHORT_RUN)) ** -0.5 for i in own if i in items)
        expected[list(items)] += alike * np.array(list(items.values()))
    ask, sums = Ask(found, frozenset(), 0), np.zeros((1, 60), np.float32)
    totals = kindred.Kindred().consult((1, own, np.ones((3, 2), np.float32)), ask)
    totals.of(np.arange(60, dtype=np.int32), sums)
    np.testing.assert_allclose(sums[0], expected, rtol=1e-4)


def examples(truth, count):
    random, lists = np.random.default_rng(0), []
    for n in range(count):
        features, situation = (
            random.normal(size=(3, 20)).astype(np.float32),
            blend.situation(n % 2, 0),
        )
        chosen = np.argmax(situation @ truth @ features + random.gumbel(size=20))
        lists.append(stacking.Example(Candidates(np.arange(20), features, situation), chosen, 1.0))
    return stacking.Examples.of(lists)


def test_the_blends_slopes_match_central_differences():
    weights, step = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
    some, step = examples(weights, 50), step / 100
    rise = stacking.loss(some, weights + step)[0] - stacking.loss(some, weights - step)[0]
    assert rise / 2 == pytest.approx(np.sum(stacking.loss(some, weights)[1] * step), rel=0.01)


def test_the_blend_is_learned_for_each_situation_within_its_bounds():
    truth = np.array([[1, 0, -1], [0, 1, -1], *[[0, 0, 0]] * 3], np.float32)
    features = [Feature("a", 0), Feature("b", 0), Feature("c", 1, least=0.25)]
    found = stacking.learn(examples(truth, 2000), features, 0 * truth, np.zeros(3, np.bool_))
    assert min(found[0, 0], found[1, 1]) > 0.7
    assert max(abs(found[0, 1]), abs(found[1, 0])) < 0.25
    np.testing.assert_allclose(found[:2, 2], 0.25)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), max_size=30))
def test_the_latest_of_each_pair_stands(rows):
    latest = {}
    for index, (user, item, time) in enumerate(rows):
        latest[user, item] = max(latest.get((user, item), (time, index)), (time, index))
    users, items, times = np.array(rows, np.int32).reshape(-1, 3).T
    expected = [index for _, (_, index) in sorted(latest.items())]
    assert latest_of_each_pair(users, items, times).tolist() == expected
