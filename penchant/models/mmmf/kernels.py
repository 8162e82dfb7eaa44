"""The items' damped Newton steps, in pieces, so that many blocks of users can add to one step."""

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import ROWS_AHEAD, fetch_ahead, kernel
from penchant.models import losses, newton
from penchant.models.gather import add_derivatives, add_rows, dots, zeros


@kernel
def derive_items(
    first: int,
    last: int,
    starts: Longs,
    raters: Ints,
    positions: Floats,
    loss: int,
    user_vectors: Floats,
    thresholds: Floats,
    item_vectors: Floats,
    curvatures: Floats,
    gradients: Floats,
    diagonals: Floats,
) -> None:
    """Add the loss's gradients and its Hessians' diagonals. `thresholds` has a column a user."""
    size = _longest(starts, first, last)
    scores, margins, slopes = zeros(size), zeros(size), zeros(size)
    own_slopes, own_bends = zeros(size), zeros(size)
    for row in range(first, last):
        own = slice(starts[row], starts[row + 1])
        users, bends = raters[own], curvatures[own]
        if not len(users):
            continue
        _fetch_next(user_vectors, raters, own)
        dots(user_vectors, users, item_vectors[row], scores)
        for k in range(len(users)):
            slopes[k] = bends[k] = 0
        for r in range(len(thresholds)):
            for k in range(len(users)):
                margins[k] = scores[k] - thresholds[r, np.uint32(users[k])]
            losses.derive(loss, r, positions[own], margins, own_slopes, own_bends)
            for k in range(len(users)):
                slopes[k] += own_slopes[k]
                bends[k] += own_bends[k]
        add_derivatives(user_vectors, users, slopes, bends, gradients[row], diagonals[row])


@kernel
def add_hessian_products(
    first: int,
    last: int,
    starts: Longs,
    raters: Ints,
    curvatures: Floats,
    user_vectors: Floats,
    directions: Floats,
    products: Floats,
) -> None:
    changes = zeros(_longest(starts, first, last))
    for row in range(first, last):
        own = slice(starts[row], starts[row + 1])
        users, bends = raters[own], curvatures[own]
        _fetch_next(user_vectors, raters, own)
        dots(user_vectors, users, directions[row], changes)
        for k in range(len(users)):
            changes[k] *= bends[k]
        add_rows(user_vectors, users, changes, products[row])


@kernel
def _fetch_next(user_vectors: Floats, raters: Ints, own: slice) -> None:
    """Most items of a large catalogue have too few raters in a shard for `dots` to look ahead."""
    for place in range(max(own.start, own.stop - ROWS_AHEAD), own.stop):
        fetch_ahead(user_vectors, raters, place)


@kernel
def _longest(starts: Longs, first: int, last: int) -> int:
    longest = 0
    for row in range(first, last):
        longest = max(longest, starts[row + 1] - starts[row])
    return longest


@kernel
def turn_all(gradients: Floats, diagonals: Floats, directions: Floats, sizes: Floats) -> None:
    for row in range(len(sizes)):
        sizes[row] = newton.turn(gradients[row], diagonals[row], directions[row], sizes[row])


@kernel
def advance_all(
    points: Floats, gradients: Floats, directions: Floats, products: Floats, sizes: Floats
) -> None:
    for row in range(len(sizes)):
        newton.advance(points[row], gradients[row], directions[row], products[row], sizes[row])
