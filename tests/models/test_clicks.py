"""What clicks teach the blend, and what exploring slots tell of items."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from penchant.ranking import blend, exploration
from penchant.ranking.recommender import Candidates
from penchant.training import clicks
from penchant.training.clicks import Click
from tests.support.shops import SERIES, retrain

SITUATION = blend.situation(20, 0)


@pytest.fixture(scope="module")
def recommender():
    trained = retrain(SERIES).recommender
    return replace(trained, weights=np.full_like(trained.weights, 0.3))


def clicked(recommender, wanted, count=3000):
    """On lists in the blend's order, by people who seldom look far down and weigh as `wanted`."""
    random, found = np.random.default_rng(0), []
    for user in range(count):
        features = random.normal(size=(len(wanted), 40)).astype(np.float32)
        shown = Candidates(np.arange(40), features, SITUATION)
        best = np.argsort(-shown.scores(recommender.weights))[:10]
        chances = softmax(wanted @ features[:, best] - 1.2 * np.log(1 + np.arange(10)))
        found.append(
            Click(
                user // 3,
                Candidates(best, features[:, best], SITUATION),
                random.choice(10, p=chances),
                [],
            )
        )
    return found


def test_a_click_is_preferred_to_those_above_it_and_the_one_below():
    assert np.flatnonzero(clicks.passed_over_by(6)[2]).tolist() == [0, 1, 3]
    assert np.flatnonzero(clicks.passed_over_by(6)[0]).tolist() == [1]


@pytest.mark.parametrize("weight", [0, 0.3])
def test_clicks_by_position_or_as_the_blend_expects_change_nothing(recommender, weight):
    wanted = np.full(len(recommender.features), weight)
    taught, metrics = clicks.taught(recommender, clicked(recommender, wanted))
    assert (taught is recommender, metrics) == (True, {"clicks": 3000, "gains": {}})


def test_clicks_raise_the_weight_of_what_people_want(recommender):
    wanted = np.full(len(recommender.features), 0.3)
    free = next(place for place, each in enumerate(recommender.features) if each.most > 2)
    wanted[free] = 1.3
    taught, metrics = clicks.taught(recommender, clicked(recommender, wanted))
    moved = SITUATION @ taught.click_weights
    assert moved[free] == pytest.approx(1.3, abs=0.3)
    assert np.median(np.abs(np.delete(moved, free) - 0.3)) < 0.1
    assert list(metrics["gains"]) == ["users"]


def test_promise_allows_for_the_place_and_the_number_of_trials():
    # 1 is usual at the top; 2 has half its clicks at the bottom; 3 fails; 4 has failed just twice.
    trials = [
        (0, 0, 400, 40),
        (0, 9, 400, 4),
        (1, 0, 100, 10),
        (2, 9, 100, 5),
        (3, 0, 100, 0),
        (4, 0, 2, 0),
    ]
    rows = [(item, place, n < got) for item, place, count, got in trials for n in range(count)]
    _, usual, good, poor, early, untried = exploration.promise(*np.array(rows).T)
    assert good > untried > early > usual > poor
