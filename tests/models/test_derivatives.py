"""The kernels against plain NumPy, and each gradient against central differences."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from penchant.models import gather, losses, newton, regression
from penchant.models.losses import Loss
from tests.support.objective import WIDTH, central_differences, loss_at, small_problem


@pytest.fixture(params=Loss, ids=lambda loss: loss.name)
def point(request):
    problem, plan = small_problem(request.param)
    solver, random = problem.solver(plan), np.random.default_rng(1)
    solver.items.rows += random.normal(0, 0.5, solver.items.rows.shape)
    solver.users.rows[:, :WIDTH] += random.normal(0, 0.5, (len(solver.users.rows), WIDTH))
    return request.param, problem, solver


def derive_first_user(loss, problem, solver):
    own = problem.ratings.gather().at(problem.ratings.gather().users == 0)
    gap_count = 2 * (loss is Loss.PROPORTIONAL_ODDS)
    shapes = (3, len(own)), gap_count, WIDTH + 3
    hessian = newton.Hessian(*(np.zeros(shape, np.float32) for shape in shapes))
    ratings = int(loss), own.items, problem.levels.positions(own.values)
    state = solver.items.rows, solver.users.rows[0], hessian, *np.empty((2, len(own)), np.float32)
    return own, hessian, *newton.derive_user(*ratings, *state)


def test_the_user_gradient(point):
    loss, _, solver = point
    own, _, gradient, _ = derive_first_user(*point)
    expected = central_differences(
        lambda user: loss_at(loss, own, user[None], solver.items.rows), solver.users.rows[0]
    )
    np.testing.assert_allclose(gradient, expected, atol=2e-3)


def test_the_user_hessian(point):
    (own, hessian, _, diagonal), vectors = derive_first_user(*point), point[2].items.rows
    axes, expected = np.eye(WIDTH + 3, dtype=np.float32), np.zeros((WIDTH + 3, WIDTH + 3))
    for (threshold, rating), curvature in np.ndenumerate(hessian.curvatures):
        margin = np.r_[vectors[own.items[rating]], 0, 0, 0] - axes[WIDTH + threshold]
        expected += curvature * np.outer(margin, margin)
    for gap, curvature in zip(np.diff(axes[WIDTH:], axis=0), hessian.gap_curvatures, strict=False):
        expected += curvature * np.outer(gap, gap)
    products = [newton.hessian_product(own.items, vectors, hessian, axis) for axis in axes]
    np.testing.assert_allclose(products, expected, atol=1e-4)
    np.testing.assert_allclose(diagonal, np.diag(expected), atol=1e-4)


def test_the_item_gradient_and_hessian(point):
    loss, problem, solver = point
    users, vectors = solver.users.rows, solver.items.rows
    gradient, diagonal = solver.passes.item_derivatives(int(loss), solver.items, solver.users)
    expected = central_differences(
        lambda moved: loss_at(loss, problem.ratings.gather(), users, moved), vectors
    )
    np.testing.assert_allclose(gradient, expected, atol=2e-3)
    for column, axis in enumerate(np.eye(WIDTH, dtype=np.float32)):
        product = solver.passes.item_hessian_products(np.tile(axis, (len(vectors), 1)))
        np.testing.assert_allclose(product[:, column], diagonal[:, column], rtol=1e-4)


@given(count=st.integers(0, 11), width=st.integers(1, 70))
def test_gathering(count, width):
    random = np.random.default_rng(count)
    table, vector = random.random((20, width), np.float32), random.random(width, np.float32)
    rows, weights = (
        random.integers(20, size=count, dtype=np.int32),
        random.random(count, np.float32),
    )
    scores, (total, squares) = np.empty_like(weights), np.ones((2, width), np.float32)
    gather.dots(table, rows, vector, scores)
    gather.add_rows(table, rows, weights, total)
    gather.add_derivatives(table, rows, 2 * weights, weights, total, squares)
    np.testing.assert_allclose(scores, table[rows] @ vector, rtol=1e-5)
    np.testing.assert_allclose(total, 1 + 3 * weights @ table[rows], rtol=1e-5)
    np.testing.assert_allclose(squares, 1 + weights @ table[rows] ** 2, rtol=1e-5)


def test_the_fast_sigmoid():
    logits = np.linspace(-40, 40, 801, dtype=np.float32)
    np.testing.assert_allclose([losses.sigmoid(each) for each in logits], expit(logits), atol=2e-6)


@pytest.mark.parametrize("width", [3, 68])
def test_descent_ends_at_the_ridge_regression(width):
    random = np.random.default_rng(0)
    table, targets = (
        random.standard_normal(shape, np.float32) for shape in ((25, 90), (90, width))
    )
    weights, residuals = np.zeros((25, width), np.float32), targets.copy()
    ridge = np.arange(1, width + 1, dtype=np.float32)
    for _ in range(60):
        features = regression.Features.dense(table)
        regression.by_columns(
            partial(regression.descend, features),
            [ridge, np.ones_like(targets)],
            [weights, residuals],
        )
    np.testing.assert_allclose(residuals, targets - table.T @ weights, atol=1e-4)
    np.testing.assert_allclose(table @ residuals, ridge * weights, atol=1e-3)
