from dataclasses import replace

import numpy as np
import pytest

from penchant.errors import InvalidInput
from penchant.evaluation import baselines, measures, splits
from penchant.evaluation.splits import Method
from penchant.models.levels import Levels
from penchant.times import UNTIMED
from tests.support.generated import STARS, held_out


def pairs(ratings):
    return set(zip(ratings.users.tolist(), ratings.items.tolist(), strict=True))


def split(method, ratings=STARS):
    return splits.split(ratings, method, 0.1, np.random.default_rng(0))


@pytest.mark.parametrize("method", Method)
def test_no_test_rating_is_known(method):
    training, known, tests = split(method)
    tested = set.union(*map(pairs, tests.values()))
    assert pairs(training) <= pairs(known) == pairs(STARS) - tested


def test_the_split_by_time_holds_out_the_latest():
    training, _, tests = split(Method.TIME)
    assert training.times.max() <= tests["time"].times.min()
    for time in (UNTIMED, 5):
        with pytest.raises(InvalidInput, match="times"):
            split(Method.TIME, replace(STARS, times=np.full(len(STARS), time)))


def test_strong_users_take_no_part_in_training():
    training, known, tests = split(Method.WEAK_STRONG)
    assert sorted([*tests["weak"].users, *tests["strong"].users]) == list(range(500))
    assert set(training.users) == set(tests["weak"].users) < set(known.users)
    assert len(tests["strong"]) == 86


def test_item_knn_against_dense_matrices():
    known, test = held_out(STARS)
    errors = known.values - baselines._fit_biases(known, test)(known)
    matrix, is_rated = np.zeros((2, 500, 200))
    matrix[known.users, known.items], is_rated[known.users, known.items] = errors, 1
    squares, common = matrix.T**2 @ is_rated, is_rated.T @ is_rated
    similarities = matrix.T @ matrix / np.sqrt(squares * squares.T + 1e-9) * common / (common + 100)
    weights = (similarities[test.items] * is_rated[test.users]).clip(0)
    weights *= weights >= np.sort(weights, axis=1)[:, [-baselines.NEIGHBOURS]]
    shifts = np.sum(weights * matrix[test.users], axis=1) / (weights.sum(axis=1) + 0.1)
    expected = np.clip(baselines._fit_biases(known, test)(test) + shifts, 1, 5)
    np.testing.assert_allclose(baselines.item_neighbours(known, test), expected, atol=1e-3)


def test_the_measures():
    actual, stars = np.array([1.0, 5.0]), Levels(np.arange(1.0, 6))
    errors = measures.errors(np.array([4.0, 1.0]), np.array([3.0, 5.0]), actual, stars)
    assert errors == pytest.approx({"rmse": 12.5**0.5, "mae": 1, "nmae": 1 / 1.6})
    chances, came = np.tile([0.25, 0.75], (4, 1)), np.eye(2)
    assert measures.calibration(chances, came[[0, 1, 1, 1]])[0] == 0
    assert measures.calibration(chances, came[[0, 0, 0, 1]])[0] == 0.5
