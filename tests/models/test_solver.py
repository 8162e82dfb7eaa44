"""The kernels against the objective written out in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from penchant.feedback import Ratings
from penchant.models.levels import Levels
from penchant.models.mmmf import kernels, solver
from penchant.models.mmmf.model import Factorization, row_weights
from penchant.models.mmmf.shard import Shard

USERS, ITEMS, WIDTH = 30, 20, 6


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    users, items = (
        each.astype(np.int32) for each in np.nonzero(random.random((USERS, ITEMS)) < 0.6)
    )
    liking = random.normal(size=(USERS, 2)) @ random.normal(size=(2, ITEMS))
    ratings = Ratings(users, items, np.clip(np.round(2 * (3 + liking[users, items])) / 2, 1, 4))
    vectors = random.normal(0, 0.4, (ITEMS, WIDTH)).astype(np.float32)
    levels, thresholds = Levels(np.arange(1.0, 5)), np.array([-1, 0, 1], np.float32)
    return ratings, Factorization(vectors, levels, thresholds, strength=0.1)


def loss(ratings, users, item_vectors):
    scores = np.sum(users[ratings.users, :WIDTH] * item_vectors[ratings.items], axis=1, dtype=float)
    margins = scores[:, None] - users[ratings.users, WIDTH:]
    above = np.clip(ratings.values[:, None] - np.arange(1, 4), 0, 1)
    return np.sum(above * np.logaddexp(0, -margins) + (1 - above) * np.logaddexp(0, margins))


def user_penalty(model, user, count):
    drift = user[WIDTH:] - model.usual_thresholds
    factors = row_weights(count) * model.prior.column_penalties[:-1] @ user[: WIDTH - 1] ** 2
    return (factors + drift @ model.prior.threshold_penalty @ drift) / 2


def objective(ratings, users, model):
    factors, biases = model.item_vectors[:, :-1], model.item_vectors[:, -1]
    items = row_weights(np.bincount(ratings.items)) @ factors**2 @ model.prior.column_penalties[:-1]
    people = sum(
        user_penalty(model, *each) for each in zip(users, np.bincount(ratings.users), strict=True)
    )
    return (
        loss(ratings, users, model.item_vectors)
        + people
        + (items + solver.BIAS_PENALTY * biases @ biases) / 2
    )


def central_differences(function, point):
    steps = 1e-4 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape(
        [(function(point + s) - function(point - s)) / 2e-4 for s in steps], point.shape
    )


def one_user(ratings, model):
    own = ratings.where(ratings.users == 0)
    return (
        own,
        lambda user: (
            loss(own, user[None], model.item_vectors) + user_penalty(model, user, len(own))
        ),
    )


def test_the_user_gradient(problem):
    ratings, model = problem
    own, user_objective = one_user(ratings, model)
    user = model.blank_user + np.random.default_rng(1).normal(0, 0.3, WIDTH + 3).astype(np.float32)
    arguments = own.items, model.levels.positions(own.values), model.item_vectors, model.prior
    gradient, _, _ = kernels.user_gradient(*arguments, np.float32(row_weights(len(own))), user)
    expected = central_differences(user_objective, user.astype(float))
    np.testing.assert_allclose(
        np.delete(gradient, WIDTH - 1), np.delete(expected, WIDTH - 1), atol=1e-3
    )


def test_the_user_hessian_product(problem):
    ratings, model = problem
    items, random = ratings.items[:9], np.random.default_rng(1)
    curvatures, direction = random.random((9, 3), np.float32), random.random(WIDTH + 3, np.float32)
    hessian = np.diag(np.r_[2 * model.prior.column_penalties, 0, 0, 0])
    hessian[WIDTH:, WIDTH:] += model.prior.threshold_penalty
    for (rating, threshold), curvature in np.ndenumerate(curvatures):
        margin = np.r_[model.item_vectors[items[rating]], -np.eye(3)[threshold]]
        hessian += curvature * np.outer(margin, margin)
    arguments = items, curvatures, model.item_vectors, model.prior, np.float32(2), direction
    np.testing.assert_allclose(
        kernels.user_hessian_product(*arguments), hessian @ direction, atol=1e-4
    )


def test_the_item_gradient_and_hessian(problem):
    ratings, model = problem
    shard = Shard(ratings, USERS, model)
    shard.step_users(model)
    gradient, diagonal = shard.item_derivatives(model.item_vectors)
    point = model.item_vectors.astype(float)
    expected = central_differences(lambda vectors: loss(ratings, shard.users, vectors), point)
    np.testing.assert_allclose(gradient, expected, atol=1e-3)
    for column, axis in enumerate(np.eye(WIDTH, dtype=np.float32)):
        product = shard.item_hessian_product(np.tile(axis, (ITEMS, 1)))
        np.testing.assert_allclose(product[:, column], diagonal[:, column], rtol=1e-4)


def test_folding_in_comes_close_to_the_users_optimum(problem):
    ratings, model = problem
    own, user_objective = one_user(ratings, model)
    best = model.blank_user.astype(float)
    for _ in range(400):
        best -= (
            0.05 * central_differences(user_objective, best) * (np.arange(len(best)) != WIDTH - 1)
        )
    folded = model.fold_in(own.items, own.values)
    assert folded[WIDTH - 1] == 1
    assert (
        user_objective(folded) < user_objective(best) + 0.02 < user_objective(model.blank_user) - 1
    )


def test_sweeps_lower_the_objective_and_leave_the_factors_balanced(problem):
    ratings, model = problem
    shard, values = Shard(ratings, USERS, model), []
    for _ in range(12):
        model = solver.sweep(model, [shard])
        values.append(objective(ratings, shard.users, model))
    assert np.all(np.diff(values) < 1e-3)
    factors = model.item_vectors[:, :-1]
    item_gram = factors.T @ (factors * row_weights(shard.item_counts)[:, None])
    np.testing.assert_allclose(shard.gram(), item_gram, atol=1e-2)


def test_a_larger_lambda_gives_a_lower_rank(problem):
    ratings, start = problem
    ranks = []
    for strength in (0.02, 0.3, 5):
        model, shard = replace(start, strength=strength), Shard(ratings, USERS, start)
        for _ in range(30):
            model = solver.sweep(model, [shard])
        ranks.append(np.count_nonzero(np.linalg.norm(model.item_vectors[:, :-1], axis=0) > 0.01))
    assert ranks == [WIDTH - 1, 2, 0]


def test_two_shards_train_the_same_model_as_one(problem):
    ratings, whole = problem
    split, later = whole, ratings.where(ratings.users >= 10)
    one = [Shard(ratings, USERS, whole)]
    two = [
        Shard(ratings.where(ratings.users < 10), 10, whole),
        Shard(replace(later, users=later.users - 10), USERS - 10, whole),
    ]
    for _ in range(3):
        whole, split = solver.sweep(whole, one), solver.sweep(split, two)
    np.testing.assert_allclose(np.abs(split.item_vectors), np.abs(whole.item_vectors), atol=1e-2)


def test_a_fine_scale_is_cut_at_its_quantiles():
    levels = Levels.of(np.linspace(-10, 10, 2001), np.ones(2001, np.int64))
    np.testing.assert_allclose(levels.values, np.linspace(-10, 10, 11), atol=0.02)
    assert levels.positions(np.array([-99.0, -9, 99])) == pytest.approx([0, 0.5, 10], abs=0.01)
