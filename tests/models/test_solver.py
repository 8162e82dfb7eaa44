"""Where the solver ends, against an outside solver of the convex program."""

from functools import partial

import cvxpy
import numpy as np
import pytest

from penchant.models.factorization import Factorization
from penchant.models.grouping import Grouped
from penchant.models.layout import row_weights
from penchant.models.losses import Loss
from penchant.models.mmmf.recipe import FREE
from penchant.models.sides import Block
from tests.support.hosts import Hosts, dealt
from tests.support.objective import (
    ITEMS,
    USERS,
    WIDTH,
    central_differences,
    objective,
    small_problem,
    total_loss,
)


def solved(*arguments, sweeps=300, **options):
    problem, plan = small_problem(*arguments, **options)
    return problem, problem.solve(plan, np.random.default_rng(0), sweeps)


def minimum(cost):
    return cvxpy.Problem(cvxpy.Minimize(cost)).solve(cvxpy.CLARABEL, canon_backend="SCIPY")


@pytest.mark.parametrize("loss", Loss, ids=lambda loss: loss.name)
def test_it_finds_the_optimum_of_the_trace_norm_program(loss):
    problem, solver = solved(loss, strength=0.1 * loss.logit_per_margin)
    recipe, ratings = solver.recipe, problem.ratings.gather()
    matrix, thresholds = cvxpy.Variable((USERS, ITEMS)), cvxpy.Variable((USERS, 3))
    user_biases, item_biases = cvxpy.Variable(USERS), cvxpy.Variable(ITEMS)
    usual_thresholds, usual_bias = cvxpy.Variable((1, 3)), cvxpy.Variable()
    scores = (
        matrix[ratings.users, ratings.items]
        + user_biases[ratings.users]
        + item_biases[ratings.items]
    )
    left, right = (
        np.diag(row_weights(each.counts) ** 0.5) for each in (solver.users, solver.items)
    )
    squares = (
        recipe.user_penalty.flat[WIDTH - 2] * cvxpy.sum_squares(user_biases)
        + recipe.user_penalty.flat[WIDTH] * cvxpy.sum_squares(thresholds - usual_thresholds)
        + recipe.item_penalty.flat[-1] * cvxpy.sum_squares(item_biases - usual_bias)
        + FREE * (cvxpy.sum_squares(usual_thresholds) + usual_bias**2)
    )
    lowest = minimum(
        total_loss(loss, ratings, scores, thresholds[ratings.users], cvxpy)
        + recipe.strength * cvxpy.normNuc(left @ matrix @ right)
        + squares / 2
    )
    assert objective(problem, solver) == pytest.approx(lowest, rel=1e-4)
    product = solver.users.rows[:, : WIDTH - 2] @ solver.items.rows[:, : WIDTH - 2].T
    assert np.abs(matrix.value).max() > 1
    np.testing.assert_allclose(product, matrix.value, atol=0.02)


def test_the_l1_term_gives_the_lassos_exact_zeros():
    problem, solver = solved(Loss.HINGE_ALL, sparsity=8)
    recipe, ratings, found = solver.recipe, problem.ratings.gather(), solver.items.rows
    users, factors = solver.users.rows[ratings.users], cvxpy.Variable((ITEMS, WIDTH - 2))
    scores = cvxpy.sum(cvxpy.multiply(users[:, : WIDTH - 2], factors[ratings.items]), axis=1)
    scores += users[:, WIDTH - 2] + found[ratings.items, -1]
    squares = row_weights(solver.items.counts) @ cvxpy.sum(factors**2, axis=1)
    minimum(
        total_loss(recipe.loss, ratings, scores, users[:, WIDTH:], cvxpy)
        + recipe.strength * (squares / 2 + recipe.sparsity * cvxpy.sum(cvxpy.abs(factors)))
    )
    np.testing.assert_allclose(found[:, :-2], factors.value, atol=0.01)
    live = found[:, :-2][:, found[:, :-2].any(axis=0)]
    assert 0.2 < np.mean(live == 0) < 0.9


@pytest.mark.parametrize(("hosts", "shards_each"), [(1, 1), (1, 3), (3, 1)])
def test_with_features_it_ends_where_the_objective_is_flat(hosts, shards_each):
    lay_out = partial(dealt, hosts=Hosts(hosts), shards_each=shards_each)
    problem, solver = solved(Loss.LOGISTIC_ALL, strength=0.2, rated_at_all=True, lay_out=lay_out)
    for side in (solver.users, solver.items):
        assert np.abs(side.weights[Block.RATED]).max() > 0.05
        for block in (Block.RATED, Block.COUNT):
            found = side.weights[block]

            def moved(weights, side=side, block=block):
                side.weights[block] = weights
                return objective(problem, solver)

            slopes = central_differences(moved, found)
            side.weights[block] = found
            assert np.abs(slopes[found != 0]).max() < 0.01


def test_a_larger_lambda_gives_a_lower_rank():
    solvers = (solved(Loss.LOGISTIC_ALL, strength, sweeps=60)[1] for strength in (0.01, 0.2, 5))
    ranks = [np.count_nonzero(solver.singular_values() > 0.001) for solver in solvers]
    assert ranks[0] > ranks[1] == 2 > ranks[2] == 0


def test_folding_in_comes_close_to_the_trained_users():
    problem, solver = solved(Loss.LOGISTIC_ALL, strength=0.2, rated_at_all=True)
    users, recipe = solver.users, solver.recipe
    model = Factorization.of(recipe.loss, users, recipe.user_penalty, solver.items)
    starts, items, values, times, _ = Grouped.of(problem.ratings.gather(), USERS, ITEMS).histories(
        {}
    )
    means = model.prior_means(starts, items)
    np.testing.assert_allclose(means, users.means, atol=1e-3)
    folded = model.fold_in(starts, items, problem.levels.positions(values), times, means)
    assert np.abs(folded.parameters - users.rows).max() < 0.1 < np.abs(means - users.rows).max() / 5
