"""One sweep of the alternating solver: users, then items, then a rebalance of the two."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np

from penchant.arrays import Doubles, Floats, Longs
from penchant.models.mmmf import kernels
from penchant.models.mmmf.model import Factorization, row_weights
from penchant.models.mmmf.shard import Shard, weighted_gram

BIAS_PENALTY = 3.0
SEED_SIZE = 0.03

Report = TypeVar("Report", Floats, Doubles, Longs)


def sweep(model: Factorization, shards: Sequence[Shard]) -> Factorization:
    for shard in shards:
        shard.step_users(model)
    user_count = sum(len(shard.users) for shard in shards)
    thresholds = _total(shard.thresholds.sum(axis=0, dtype=np.float64) for shard in shards)
    weights = row_weights(_total(shard.item_counts for shard in shards))
    item_vectors = _step_items(model, shards, weights)
    _rebalance(item_vectors[:, :-1], shards, weights)
    usual = (thresholds / user_count).astype(np.float32)
    return replace(model, item_vectors=item_vectors, usual_thresholds=usual)


def reseeded(model: Factorization, random: np.random.Generator) -> Factorization:
    """Add a little noise, since descent alone never revives a column that has reached zero."""
    noise = SEED_SIZE * random.standard_normal(model.item_vectors.shape, np.float32)
    noise[:, -1] = 0
    return replace(model, item_vectors=model.item_vectors + noise)


def _total(reports: Iterable[Report]) -> Report:
    return reduce(np.add, reports)


def _step_items(model: Factorization, shards: Sequence[Shard], weights: Floats) -> Floats:
    """A Newton step for every item, their conjugate-gradient iterations running in step."""
    vectors = model.item_vectors.copy()
    penalties = np.outer(weights, model.prior.column_penalties)
    penalties[:, -1] = BIAS_PENALTY
    gradient, diagonal = _total(shard.item_derivatives(vectors) for shard in shards)
    gradient += penalties * vectors
    diagonal += penalties
    direction, previous_size = np.zeros_like(vectors), np.ones((len(vectors), 1), np.float32)
    for _ in range(kernels.CONJUGATE_GRADIENT_ITERATIONS):
        scaled = gradient / diagonal
        size = _row_dots(gradient, scaled)
        direction = scaled + size / (previous_size + kernels.NEGLIGIBLE) * direction
        previous_size = size
        product = _total(shard.item_hessian_product(direction) for shard in shards)
        product += penalties * direction
        length = size / (_row_dots(direction, product) + kernels.NEGLIGIBLE)
        vectors -= length * direction
        gradient -= length * product
    return vectors


def _row_dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", left, right)
    return dots[:, None]


def _rebalance(item_factors: Floats, shards: Sequence[Shard], weights: Floats) -> None:
    """Give both sides the same singular values, largest first, leaving their product as it is.

    That is the factoring with the least penalty, which alternating steps would only creep toward.
    """
    user_root, user_inverse = _root_and_inverse(_total(shard.gram() for shard in shards))
    item_root, item_inverse = _root_and_inverse(weighted_gram(item_factors, weights))
    left, singular_values, right = np.linalg.svd(user_root.T @ item_root)
    share = np.sqrt(singular_values)
    for shard in shards:
        shard.transform_factors((user_inverse @ left * share).astype(np.float32))
    item_factors[:] = item_factors @ (item_inverse @ right.T * share).astype(np.float32)


def _root_and_inverse(gram: Doubles) -> tuple[Doubles, Doubles]:
    """R with R R' = gram, and its inverse transposed. Directions lost in rounding are dropped."""
    eigenvalues, axes = np.linalg.eigh(gram)
    alive = eigenvalues > max(1e-6 * eigenvalues[-1], 1e-12)
    lengths = np.sqrt(np.where(alive, eigenvalues, 1))
    return axes * lengths * alive, axes / lengths * alive
