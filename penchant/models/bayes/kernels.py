"""The draws that touch every rating. All their randomness comes in as arguments."""

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.kernels import fetch_ahead, kernel
from penchant.models.gather import ZERO, dots
from penchant.models.losses import HALF, ONE, TWO

EDGE = np.float32(1e-6)
# Each draw lands on the far side of its mean from the last (Adler, 1981), which mixes faster.
OVERRELAXATION = np.float32(-0.7)


@kernel
def log_posterior(
    odds: Floats, levels: Ints, thresholds: Floats, means: Floats, precisions: Floats
) -> float:
    """Of one user's thresholds, up to a constant. `odds` is the exponential of each score."""
    edges, total, product = _edges(thresholds), 0.0, 1.0
    for r in range(len(thresholds)):
        if r and thresholds[r] <= thresholds[r - 1]:
            return -np.inf
        total -= precisions[r] * (thresholds[r] - means[r]) ** 2 / 2
    for k in range(len(odds)):
        low, high = edges[levels[k]], edges[levels[k] + 1]
        product *= odds[k] * (high - low) / ((odds[k] + high) * (odds[k] + low))
        if product < 1e-200:  # One logarithm for hundreds of ratings
            total, product = total + np.log(product), 1.0
    return float(total + np.log(product))


@kernel
def _edges(thresholds: Floats) -> Doubles:
    """The exponentials of the ends of each level."""
    edges = np.empty(len(thresholds) + 2)
    edges[0], edges[-1] = 0, 1e60
    for r in range(len(thresholds)):
        edges[r + 1] = np.exp(np.float64(thresholds[r]))
    return edges


@kernel
def draw_thresholds_and_noise(
    first: int,
    last: int,
    starts: Longs,
    items: Ints,
    levels: Ints,
    item_vectors: Floats,
    users: Floats,
    means: Floats,
    precisions: Floats,
    proposals: Floats,
    tolerances: Floats,
    noise: Floats,
    weights: Floats,
) -> None:
    """Each user tries their `proposals`, steps for their thresholds, against standard exponential
    `tolerances`. `noise` comes in uniform and `weights` as Gamma(2); both are overwritten."""
    width = item_vectors.shape[1]
    for row in range(first, last):
        own = slice(starts[row], starts[row + 1])
        rated, thresholds = levels[own], users[row][width:]
        odds, proposed = np.empty(len(rated), np.float32), thresholds.copy()
        dots(item_vectors, items[own], users[row], odds)
        for k in range(len(odds)):
            odds[k] = np.exp(min(max(odds[k], np.float32(-40)), np.float32(40)))

        prior = means[row][width:], precisions[width:]
        current = log_posterior(odds, rated, thresholds, *prior)
        for attempt in range(proposals.shape[1]):
            for r in range(len(thresholds)):
                proposed[r] = thresholds[r] + proposals[row, attempt, r]
            candidate = log_posterior(odds, rated, proposed, *prior)
            if candidate > current - tolerances[row, attempt]:
                current = candidate
                for r in range(len(thresholds)):
                    thresholds[r] = proposed[r]
        draw_noise(odds, rated, _edges(thresholds), noise[own], weights[own])


@kernel
def draw_noise(odds: Floats, levels: Ints, edges: Doubles, noise: Floats, weights: Floats) -> None:
    """Logistic noise that puts each score in its level, and its Polya-Gamma(2, noise) weight.

    That weight is an endless sum of gamma variables. The first, most of the whole, is drawn, and
    the rest are replaced by their mean.
    """
    for k in range(len(odds)):
        low, high = edges[levels[k]], edges[levels[k] + 1]
        least, most = low / (low + odds[k]), high / (high + odds[k])
        share = min(max(np.float32(least + (most - least) * noise[k]), EDGE), ONE - EDGE)
        noise[k] = drawn = np.log(share / (ONE - share))
        mean = (TWO * share - ONE) / drawn if abs(drawn) > 0.01 else HALF
        weights[k] = mean + (weights[k] - TWO) * TWO / (np.float32(np.pi**2) + drawn * drawn)


@kernel
def draw_vectors(
    first: int,
    last: int,
    starts: Longs,
    others: Ints,
    other_vectors: Floats,
    weights: Floats,
    noise: Floats,
    means: Floats,
    precisions: Floats,
    normals: Floats,
    vectors: Floats,
) -> None:
    """Draw each number of each vector given all the rest, keeping `noise` as what is left over."""
    width, spread = other_vectors.shape[1], np.sqrt(ONE - OVERRELAXATION**2)
    longest = np.max(starts[first + 1 : last + 1] - starts[first:last])
    space = np.empty((width + 2) * longest, np.float32)
    for row in range(first, last):
        start, count = starts[row], starts[row + 1] - starts[row]
        # The row's own regression, a line a column, and scaled so that every rating weighs 1.
        design = space[: (width + 2) * count].reshape(width + 2, count)
        left, scales = design[width], design[width + 1]
        for k in range(count):
            fetch_ahead(other_vectors, others, start + k)
            other, scale = np.uint32(others[start + k]), np.sqrt(weights[start + k])
            scales[k], left[k] = scale, scale * noise[start + k]
            for f in range(width):
                design[f, k] = scale * other_vectors[other, f]
        for f in range(width):
            slope = curvature = ZERO
            for k in range(count):
                slope += design[f, k] * left[k]
                curvature += design[f, k] * design[f, k]
            curvature += precisions[f]
            to_mean = (slope - precisions[f] * (vectors[row, f] - means[row, f])) / curvature
            step = (ONE - OVERRELAXATION) * to_mean + spread * normals[row, f] / np.sqrt(curvature)
            vectors[row, f] += step
            for k in range(count):
                left[k] -= step * design[f, k]
        for k in range(count):
            noise[start + k] = left[k] / scales[k]
