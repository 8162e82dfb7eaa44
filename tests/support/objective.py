"""A small problem, and the maximum-margin objective written out plainly.

`ops` is NumPy's arithmetic or cvxpy's, so that one definition serves both kinds of proof.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from penchant.feedback import Dataset, Ratings
from penchant.models.layout import FIXED, row_weights
from penchant.models.levels import Levels
from penchant.models.losses import Loss
from penchant.models.mmmf.recipe import MEAN_PENALTY
from penchant.models.sides import Block
from penchant.training.material import Material
from penchant.training.problem import Plan, Problem

USERS, ITEMS, WIDTH = 14, 10, 8
NUMPY = SimpleNamespace(
    logistic=lambda x: np.logaddexp(0, x),
    pos=lambda x: np.maximum(x, 0),
    huber=lambda x: np.where(np.abs(x) < 1, x**2, 2 * np.abs(x) - 1),
    log=np.log,
    exp=np.exp,
)


def small_problem(loss, strength=0.08, sparsity=0, rated_at_all=False, lay_out=lambda one: one):
    """Four levels, and some ratings between two of them."""
    random = np.random.default_rng(0)
    users, items = np.array(np.nonzero(random.random((USERS, ITEMS)) < 0.8), np.int32)
    liking = random.normal(size=(USERS, 2)) @ random.normal(size=(2, ITEMS))
    values = np.clip(np.round(2.5 + liking[users, items]), 1, 4)
    ratings = Ratings(users, items, values, np.zeros(len(users), np.int64))
    tally = np.unique(values, return_counts=True)
    values[::7] = np.minimum(values[::7] + 0.25, 4)
    problem = Problem.of(lay_out(Material.of(Dataset(ratings))))
    problem = replace(
        problem, ratings=replace(problem.ratings, tally=tally), levels=Levels.of(*tally)
    )
    recipe = replace(problem.recipe(loss, sparsity), width=WIDTH, strength=strength)
    return problem, Plan(recipe, rated_at_all)


def total_loss(loss, ratings, scores, thresholds, ops=NUMPY):
    """`thresholds` has a row for each rating."""
    margin_loss = [
        lambda z: ops.logistic(-z),
        lambda z: ops.huber(ops.pos(1 - z)) / 2,
        lambda z: ops.pos(1 - z) ** 2,
    ][loss % 3]
    shares = np.maximum(1 - np.abs(ratings.values[:, None] - np.arange(1, 5)), 0)
    reach, total = 4 if loss <= Loss.SQUARES_ALL else 1, 0
    for r in range(3):
        above, below = shares[:, r + 1 :][:, :reach], shares[:, : r + 1][:, -reach:]
        total += above.sum(1) @ margin_loss(scores - thresholds[:, r])
        total += below.sum(1) @ margin_loss(thresholds[:, r] - scores)
        if loss is Loss.PROPORTIONAL_ODDS and r:
            own = np.flatnonzero(shares[:, r])
            gaps = thresholds[own, r] - thresholds[own, r - 1]
            total -= shares[own, r] @ ops.log(1 - ops.exp(-gaps))
    return total


def loss_at(loss, ratings, users, item_vectors):
    own = users[ratings.users].astype(float)
    scores = np.sum(own[:, :WIDTH] * item_vectors[ratings.items], axis=1)
    return total_loss(loss, ratings, scores, own[:, WIDTH:])


def objective(problem, solver):
    recipe, users, items = solver.recipe, solver.users, solver.items
    ratings, is_rated = problem.ratings.gather(), np.zeros((USERS, ITEMS))
    is_rated[ratings.users, ratings.items] = 1
    total = loss_at(recipe.loss, ratings, users.rows, items.rows)
    total += recipe.sparsity * recipe.strength * np.abs(items.rows[:, :-2]).sum()
    for side, rated, penalty, ridges in (
        (users, is_rated, recipe.user_penalty, recipe.user_ridges(users.counts)),
        (items, is_rated.T, recipe.item_penalty, recipe.item_ridges(items.counts)),
    ):
        means = sum(
            as_matrix(side, block, rated) @ weights for block, weights in side.weights.items()
        )
        growing = np.outer(row_weights(side.counts), penalty.growing)
        flat = penalty.flat * (penalty.flat < FIXED)
        total += np.sum((flat + growing) * (side.rows - means) ** 2) / 2
        total += MEAN_PENALTY * np.sum(growing * means**2) / 2
        for block, weights in side.weights.items():
            total += (
                np.sum(ridges[block] * (ridges[block] < FIXED) * weights.astype(float) ** 2) / 2
            )
    return total


def as_matrix(side, block, is_rated):
    if block is Block.RATED:
        return is_rated / np.linalg.norm(is_rated, axis=1, keepdims=True)
    starts, rows, values = side.features[block]
    matrix = np.zeros((len(side.rows), len(starts) - 1))
    matrix[rows, np.repeat(np.arange(len(starts) - 1), np.diff(starts))] = values
    return matrix


def central_differences(function, point):
    steps = 1e-4 * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(function(point + step) - function(point - step)) / 2e-4 for step in steps]
    return np.reshape(slopes, point.shape)
