"""A user's damped Newton step against fixed item vectors. Training and folding in both take it.

In this file a user is one array: their vector, followed by their thresholds.
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models import losses
from penchant.models.gather import ZERO, add_derivatives, add_rows, dot, dots, zeros

CONJUGATE_GRADIENT_ITERATIONS = 3
NEGLIGIBLE = np.float32(1e-12)
# After a step that gains less than this for each rating, the next would move no prediction visibly.
SETTLED = 0.005


class Hessian(NamedTuple):
    """The parts that a user's is made of."""

    curvatures: Floats  # by threshold and rating
    gap_curvatures: Floats  # by the threshold below the gap
    penalties: Floats


@kernel
def turn(
    gradient: Floats, diagonal: Floats, direction: Floats, previous_size: np.float32
) -> np.float32:
    """Half an iteration of conjugate gradients: the next direction. Returns the gradient's size."""
    size = ZERO
    for f in range(len(gradient)):
        size += gradient[f] * gradient[f] / diagonal[f]
    kept = size / (previous_size + NEGLIGIBLE)
    for f in range(len(gradient)):
        direction[f] = gradient[f] / diagonal[f] + kept * direction[f]
    return size


@kernel
def advance(
    point: Floats, gradient: Floats, direction: Floats, product: Floats, size: np.float32
) -> np.float32:
    """The other half, where `product` is the Hessian times `direction`. Returns the fall."""
    length = size / (dot(direction, product) + NEGLIGIBLE)
    for f in range(len(point)):
        point[f] -= length * direction[f]
        gradient[f] -= length * product[f]
    return np.float32(length * size / 2)


@kernel
def derive_user(
    loss: int,
    items: Ints,
    positions: Floats,
    item_vectors: Floats,
    user: Floats,
    hessian: Hessian,
    slopes: Floats,
    curvatures: Floats,
) -> tuple[Floats, Floats]:
    """The loss's gradient and its Hessian's diagonal. Fills in `hessian` and each rating's sums."""
    width = item_vectors.shape[1]
    gradient, diagonal = zeros(len(user)), zeros(len(user))
    scores, margins, own_slopes = zeros(len(items)), zeros(len(items)), zeros(len(items))
    dots(item_vectors, items, user, scores)
    for k in range(len(items)):
        slopes[k] = curvatures[k] = 0
    for r in range(len(hessian.curvatures)):
        own_curvatures = hessian.curvatures[r]
        for k in range(len(items)):
            margins[k] = scores[k] - user[width + r]
        losses.derive(loss, r, positions, margins, own_slopes, own_curvatures)
        slope = curvature = ZERO
        for k in range(len(items)):
            slopes[k] += own_slopes[k]
            curvatures[k] += own_curvatures[k]
            slope += own_slopes[k]
            curvature += own_curvatures[k]
        gradient[width + r], diagonal[width + r] = -slope, curvature
    add_derivatives(item_vectors, items, slopes, curvatures, gradient, diagonal)

    for r in range(len(hessian.gap_curvatures)):
        low, high = width + r, width + r + 1
        push, bend = losses.gap_derivatives(r + 1, positions, user[high] - user[low])
        hessian.gap_curvatures[r] = bend
        gradient[low], gradient[high] = gradient[low] - push, gradient[high] + push
        diagonal[low], diagonal[high] = diagonal[low] + bend, diagonal[high] + bend
    return gradient, diagonal


@kernel
def hessian_product(
    items: Ints, item_vectors: Floats, hessian: Hessian, direction: Floats
) -> Floats:
    width, product = item_vectors.shape[1], np.empty_like(direction)
    for f in range(len(direction)):
        product[f] = hessian.penalties[f] * direction[f]
    score_changes, slope_changes = zeros(len(items)), zeros(len(items))
    dots(item_vectors, items, direction, score_changes)
    for r in range(len(hessian.curvatures)):
        curvatures, total, moved = hessian.curvatures[r], ZERO, direction[width + r]
        for k in range(len(items)):
            change = curvatures[k] * (score_changes[k] - moved)
            slope_changes[k] += change
            total += change
        product[width + r] -= total
    add_rows(item_vectors, items, slope_changes, product)
    for r, bend in enumerate(hessian.gap_curvatures):
        widening = bend * (direction[width + r + 1] - direction[width + r])
        product[width + r] -= widening
        product[width + r + 1] += widening
    return product


@kernel
def step_users(
    first: int,
    last: int,
    starts: Longs,
    items: Ints,
    positions: Floats,
    loss: int,
    item_vectors: Floats,
    item_variances: Floats,
    most_steps: int,
    means: Floats,
    penalties: Floats,
    users: Floats,
    diagonals: Floats,
    by_rating: Floats,
) -> None:
    """Move `users` toward their optimum, held to their `means` by their `penalties`.

    Leaves the diagonals of the loss's Hessians, and in `by_rating` each rating's slope and
    curvature, as they were before the last step. `item_variances` may be empty.
    """
    threshold_count = users.shape[1] - item_vectors.shape[1]
    gap_count = max(threshold_count - 1, 0) if loss == losses.PROPORTIONAL_ODDS else 0
    direction, held = zeros(users.shape[1]), zeros(users.shape[1])
    for row in range(first, last):
        own, user = slice(starts[row], starts[row + 1]), users[row]
        rated, slopes, curvatures = items[own], by_rating[0][own], by_rating[1][own]
        by_threshold = np.empty((threshold_count, len(rated)), np.float32)
        hessian = Hessian(by_threshold, np.empty(gap_count, np.float32), held)
        for _ in range(most_steps):
            gradient, diagonal = derive_user(
                loss, rated, positions[own], item_vectors, user, hessian, slopes, curvatures
            )
            # Doubt about an item's factor makes it costly to lean on: a pull toward zero.
            held.fill(0)
            if len(item_variances):
                add_rows(item_variances, rated, curvatures, held)
            for f in range(len(user)):
                diagonals[row, f] = diagonal[f]
                gradient[f] += held[f] * user[f] + penalties[row, f] * (user[f] - means[row, f])
                held[f] += penalties[row, f]
                diagonal[f] += held[f]

            direction.fill(0)
            size, fall = np.float32(1), ZERO
            for _ in range(CONJUGATE_GRADIENT_ITERATIONS + gap_count):  # Gaps are stiff.
                size = turn(gradient, diagonal, direction, size)
                product = hessian_product(rated, item_vectors, hessian, direction)
                fall += advance(user, gradient, direction, product, size)
            if fall <= SETTLED * len(rated):
                break
