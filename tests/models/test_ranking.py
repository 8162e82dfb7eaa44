from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from penchant.feedback import Histories, Tallies, latest_of_each_pair
from penchant.models.encoding import AttributeEffects
from penchant.models.layout import FIXED, Layout, Penalty
from penchant.models.levels import Levels
from penchant.models.rating_model import RatingModel
from penchant.ranking import blend
from penchant.ranking.recommender import Recommender


@given(seed=st.integers(0, 10**6), known=st.integers(1, 300), k=st.integers(1, 400))
def test_the_scan_equals_scoring_every_item(seed, known, k):
    random = np.random.default_rng(seed)
    item_ids = np.sort(random.choice(np.arange(1, 350), known, replace=False)).astype(np.int32)
    vectors = (random.normal(size=(known, 8)) * random.random((known, 1))).astype(np.float32)
    model = RatingModel.of_biases(Levels(np.arange(3.0)), np.array([-1, 1]), np.zeros(known))
    layout, vectors[:, -2] = Layout(8, 2), 1
    user = layout.user(0, 0, 1, np.array([-1, 1]))
    factorization = replace(
        model.factorization,
        item_vectors=vectors,
        user_penalty=Penalty(layout.user(1, 1, FIXED, 1), 0 * user),
        usual_user=user,
        count_weights=0 * user,
    )
    model = replace(
        model,
        factorization=factorization,
        user_attributes=AttributeEffects.none(user),
        item_attributes=AttributeEffects.none(layout.item(0, 0, 1)),
    )
    rows = np.arange(known, dtype=np.int32)
    tallies = Tallies(
        rows, random.integers(3, size=known) * 1.0, random.zipf(1.5, known) % 10**6 + 1
    )
    recommender = Recommender.build(model, item_ids, tallies)
    seen = random.choice(np.arange(1, 400), 30, replace=False).astype(np.int32)
    given = random.integers(3, size=30) * 1.0, np.zeros(30, np.int64)
    [taste] = recommender.tastes(Histories(np.array([0, 30]), seen, *given, {}))
    listable = random.random(400) < 0.8
    listable[0] = False

    expected = np.full(400, blend.UNRATED_PRIOR)
    priors = blend.priors(tallies.repeats, blend.standard_biases(*tallies, known))
    expected[item_ids] = priors + vectors @ taste.query
    expected[~listable] = expected[seen] = -np.inf
    best = np.sort(expected[expected > -np.inf])[::-1][:k]

    items, scores = recommender.top(taste, listable, k)
    assert len(set(items)) == len(best)
    np.testing.assert_allclose(scores, best, atol=1e-4)
    np.testing.assert_allclose(expected[items], best, atol=1e-4)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), max_size=30))
def test_the_latest_of_each_pair_stands(rows):
    latest = {}
    for index, (user, item, time) in enumerate(rows):
        latest[user, item] = max(latest.get((user, item), (time, index)), (time, index))
    users, items, times = np.array(rows, np.int32).reshape(-1, 3).T
    expected = [index for _, (_, index) in sorted(latest.items())]
    assert latest_of_each_pair(users, items, times).tolist() == expected
