"""Damped Newton steps on the objective in this package's docstring.

An item's vector is its factors and then its bias; a user's is their factors and then 1. A score is
therefore one dot product. Ratings come as positions among the levels (see `Levels`).
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import fetch_ahead, kernel

ZERO, ONE = np.float32(0), np.float32(1)
# Far from a threshold the loss is nearly straight, and an undamped step would be endless.
CURVATURE_FLOOR = np.float32(0.4)
CONJUGATE_GRADIENT_ITERATIONS = 3
NEGLIGIBLE = 1e-10
MAX_FOLD_IN_STEPS = 12
FOLDED_IN = 0.05  # A step that promises less than this moves no prediction visibly.


class UserPrior(NamedTuple):
    """What pulls a user's parameters back where their ratings say little."""

    column_penalties: Floats  # lambda * w_f
    usual_thresholds: Floats
    threshold_penalty: Floats  # a matrix, applied to the distance from the usual thresholds


@kernel
def dot(left: Floats, right: Floats) -> np.float32:
    total = ZERO
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel
def add_scaled(total: Floats, scale: np.float32, vector: Floats) -> None:
    for index in range(len(vector)):
        total[index] += scale * vector[index]


@kernel
def odds(logit: np.float32) -> np.float32:
    bounded = min(max(logit, np.float32(-30)), np.float32(30))
    return np.float32(np.exp(bounded))


@kernel
def slope_and_curvature(
    odds_above: np.float32, position: np.float32, threshold: int
) -> tuple[np.float32, np.float32]:
    """The derivatives, by the score, of one rating's loss at one threshold."""
    # A rating between two levels lies above their threshold in part.
    is_above = min(max(position - np.float32(threshold), ZERO), ONE)
    chance_above = odds_above / (ONE + odds_above)
    slope = chance_above - is_above
    return slope, max(chance_above * (ONE - chance_above), CURVATURE_FLOOR * abs(slope))


@kernel
def user_gradient(
    items: Ints,
    positions: Floats,
    item_vectors: Floats,
    prior: UserPrior,
    weight: np.float32,
    user: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The gradient and the Hessian's diagonal for `user`, and each loss term's curvature.

    `user` is their vector followed by their thresholds.
    """
    width, count = item_vectors.shape[1], len(prior.usual_thresholds)
    gradient, diagonal = np.empty_like(user), np.empty_like(user)
    for f in range(width):
        diagonal[f] = weight * prior.column_penalties[f]
        gradient[f] = diagonal[f] * user[f]
    drift = user[width:] - prior.usual_thresholds
    threshold_odds = np.empty(count, np.float32)
    for r in range(count):
        gradient[width + r] = dot(prior.threshold_penalty[r], drift)
        diagonal[width + r] = prior.threshold_penalty[r, r]
        threshold_odds[r] = odds(-user[width + r])

    curvatures = np.empty((len(items), count), np.float32)
    for rating in range(len(items)):
        fetch_ahead(item_vectors, items, rating)
        item = item_vectors[items[rating]]
        score_odds = odds(dot(item, user))
        slope_sum = curvature_sum = ZERO
        for r in range(count):
            odds_above = score_odds * threshold_odds[r]
            slope, curvature = slope_and_curvature(odds_above, positions[rating], r)
            curvatures[rating, r] = curvature
            gradient[width + r] -= slope
            diagonal[width + r] += curvature
            slope_sum += slope
            curvature_sum += curvature
        for f in range(width):
            gradient[f] += slope_sum * item[f]
            diagonal[f] += curvature_sum * item[f] * item[f]
    return gradient, diagonal, curvatures


@kernel
def user_hessian_product(
    items: Ints,
    curvatures: Floats,
    item_vectors: Floats,
    prior: UserPrior,
    weight: np.float32,
    direction: Floats,
) -> Floats:
    width, count = item_vectors.shape[1], len(prior.usual_thresholds)
    product = np.empty_like(direction)
    for f in range(width):
        product[f] = weight * prior.column_penalties[f] * direction[f]
    for r in range(count):
        product[width + r] = dot(prior.threshold_penalty[r], direction[width:])
    for rating in range(len(items)):
        item = item_vectors[items[rating]]
        score_change = dot(item, direction)
        slope_change = ZERO
        for r in range(count):
            change = curvatures[rating, r] * (score_change - direction[width + r])
            product[width + r] -= change
            slope_change += change
        add_scaled(product, slope_change, item)
    return product


@kernel
def step_user(
    items: Ints,
    positions: Floats,
    item_vectors: Floats,
    prior: UserPrior,
    weight: np.float32,
    user: Floats,
) -> np.float32:
    """Move `user` one Newton step, by conjugate gradients. Returns the fall that it promises."""
    gradient, diagonal, curvatures = user_gradient(
        items, positions, item_vectors, prior, weight, user
    )
    diagonal[item_vectors.shape[1] - 1] = np.inf  # The 1 that multiplies a bias never moves.
    direction = np.zeros_like(user)
    previous_size, fall = ONE, ZERO
    for _ in range(CONJUGATE_GRADIENT_ITERATIONS):
        scaled = gradient / diagonal
        size = dot(gradient, scaled)
        if size < NEGLIGIBLE:
            break
        add_scaled(scaled, size / previous_size, direction)
        direction, previous_size = scaled, size
        product = user_hessian_product(items, curvatures, item_vectors, prior, weight, direction)
        length = size / dot(direction, product)
        add_scaled(user, -length, direction)
        add_scaled(gradient, -length, product)
        fall += length * size / np.float32(2)
    return fall


@kernel
def fold_in(
    items: Ints,
    positions: Floats,
    item_vectors: Floats,
    prior: UserPrior,
    weight: np.float32,
    user: Floats,
) -> None:
    for _ in range(MAX_FOLD_IN_STEPS):
        if step_user(items, positions, item_vectors, prior, weight, user) < FOLDED_IN:
            break


@kernel
def step_users(
    first: int,
    last: int,
    starts: Longs,
    items: Ints,
    positions: Floats,
    item_vectors: Floats,
    prior: UserPrior,
    weights: Floats,
    users: Floats,
) -> None:
    for row in range(first, last):
        own = slice(starts[row], starts[row + 1])
        step_user(items[own], positions[own], item_vectors, prior, weights[row], users[row])


@kernel
def item_gradients(
    first: int,
    last: int,
    starts: Longs,
    raters: Ints,
    positions: Floats,
    users: Floats,
    threshold_odds: Floats,
    item_vectors: Floats,
    curvatures: Floats,
    derivatives: Floats,
) -> None:
    """Add the loss's gradient to `derivatives[0]`, and its Hessian's diagonal to `[1]`."""
    for row in range(first, last):
        item, gradient, diagonal = item_vectors[row], derivatives[0, row], derivatives[1, row]
        for rating in range(starts[row], starts[row + 1]):
            fetch_ahead(users, raters, rating)
            fetch_ahead(threshold_odds, raters, rating)
            rater = raters[rating]
            user = users[rater]
            score_odds = odds(dot(item, user))
            slope_sum = curvature_sum = ZERO
            for r in range(threshold_odds.shape[1]):
                odds_above = score_odds * threshold_odds[rater, r]
                slope, curvature = slope_and_curvature(odds_above, positions[rating], r)
                slope_sum += slope
                curvature_sum += curvature
            curvatures[rating] = curvature_sum
            for f in range(len(item)):
                gradient[f] += slope_sum * user[f]
                diagonal[f] += curvature_sum * user[f] * user[f]


@kernel
def item_hessian_products(
    first: int,
    last: int,
    starts: Longs,
    raters: Ints,
    curvatures: Floats,
    users: Floats,
    directions: Floats,
    products: Floats,
) -> None:
    for row in range(first, last):
        direction, product = directions[row], products[row]
        for rating in range(starts[row], starts[row + 1]):
            fetch_ahead(users, raters, rating)
            user = users[raters[rating]]
            slope_change = curvatures[rating] * dot(direction, user)
            for f in range(len(product)):
                product[f] += slope_change * user[f]


@kernel
def chances_above(item_vectors: Floats, items: Ints, users: Floats, raters: Ints) -> Floats:
    """For each pair of a rater and an item, the chance of a rating above each threshold."""
    width = item_vectors.shape[1]
    chances = np.empty((len(items), users.shape[1] - width), np.float32)
    for pair in range(len(items)):
        user = users[raters[pair]]
        score = dot(item_vectors[items[pair]], user)
        ceiling = ONE  # Thresholds that crossed must not give a level a negative chance.
        for r in range(chances.shape[1]):
            odds_above = odds(score - user[width + r])
            chances[pair, r] = ceiling = min(ceiling, odds_above / (ONE + odds_above))
    return chances
