"""The choice factorization's kernels, against NumPy and central differences."""

import numpy as np
import pytest

from penchant import times
from penchant.models import fading
from penchant.models.choice import memory, objective
from penchant.models.choice.network import Network
from penchant.ranking import sketch

RANDOM = np.random.default_rng(0)
STARTS, ROWS = np.array([0, 5, 9]), np.array([3, 1, 4, 0, 5, 2, 6, 1, 7], np.int32)
TIMES = np.array([times.UNTIMED] * 2 + [0, 0, times.DAY, 5, 6, 10**8, 10**9])
STRENGTHS = np.array([1, 1, 0.25, 1, 1, 1, -1, 1, 1], np.float32)
VECTORS = RANDOM.normal(0, 0.4, (12, 8)).astype(np.float32)
GAINS, DECAYS = fading.fading(STARTS, TIMES, STRENGTHS, memory.RATES)


def test_what_fades_and_what_enters():
    assert GAINS[0].tolist() == [0, 0, 0, 1]  # untimed
    assert (GAINS[2] == 0.5).all()
    assert not GAINS[6].any()  # a dislike
    assert (DECAYS[[0, 1, 6]] == 1).all()
    np.testing.assert_allclose(DECAYS[3], memory.RATES)
    assert (DECAYS[4] < DECAYS[3] ** 5).all()  # a day's pause


def test_memories_are_weighted_sums():
    every, _ = memory.remember(STARTS, ROWS, GAINS, DECAYS, VECTORS, np.arange(1, 10))
    last, _ = memory.remember(STARTS, ROWS, GAINS, DECAYS, VECTORS, STARTS[1:])
    weights = np.array([GAINS[k] * DECAYS[k + 1 : 5].prod(axis=0) for k in range(5)])
    expected = weights.T @ VECTORS[ROWS[:5]] / np.sqrt(weights.sum(axis=0) + 1e-3)[:, None]
    np.testing.assert_allclose(last[0, :, :-1], expected[:, :-1], atol=1e-5)
    np.testing.assert_array_equal(every[STARTS[1:] - 1], last)
    _, shares = fading.vivid(ROWS[:5], TIMES[:5], STRENGTHS[:5], memory.RATES, 5)
    np.testing.assert_allclose(shares, weights / weights.sum(axis=0), atol=1e-5)


def test_slopes_match_central_differences():
    ends, weights = np.array([1, 3, 4, 6, 8]), np.array([1, 0.5, 1, 1, 1], np.float32)
    pauses, rivals = ROWS[ends] % 2, np.arange(2, 12, dtype=np.int32)
    batch = objective.Batch(STARTS, ROWS, GAINS, DECAYS, ends, ROWS[ends], weights, pauses)
    log_odds, network = -RANDOM.random(12, np.float32), Network.new(8, RANDOM)
    kept = (RANDOM.random((5, 4, 8)) < 0.8).astype(np.float32)

    def slopes():
        return objective.slopes(batch, rivals, log_odds, VECTORS, network, kept)

    found, by_vector = slopes(), np.zeros_like(VECTORS)
    for rows, each in zip((ROWS, batch.targets, rivals), found[1:4], strict=True):
        np.add.at(by_vector, rows, each)
    for table, slope in [(VECTORS, by_vector), *zip(network, found.by_network, strict=True)]:
        step, losses = RANDOM.normal(0, 1e-3, table.shape).astype(np.float32), []
        for sign in (1, -2):
            table += sign * step
            losses.append(-weights @ np.log(slopes().chances, dtype=float))
        table += step
        assert (losses[0] - losses[1]) / 2 == pytest.approx(np.sum(slope * step), rel=0.03)


@pytest.mark.parametrize("share_free", [1, 0.1, 0.002])
def test_a_sketch_finds_nearly_all_of_the_best_free_items(share_free):
    random, items = np.random.default_rng(0), np.arange(5, 5005, dtype=np.int32)
    kinds = random.normal(size=(30, sketch.WIDTH))
    vectors = kinds[items % 30] + random.normal(size=(len(items), sketch.WIDTH))
    vectors = (vectors * random.lognormal(0, 0.5, (len(items), 1))).astype(np.float32)
    queries = random.normal(0.3, 1, (100, sketch.WIDTH)).astype(np.float32)
    sketched, recalls = sketch.Sketch.of(items, vectors, queries[:50]), []
    for query in queries[50:]:
        is_free = random.random(5000) < share_free  # The last items are newer than these flags.
        free = np.flatnonzero(is_free[5:]) + 5
        found = sketched.take_best(query, is_free, 20)
        assert len(set(found) & set(free)) == min(20, len(free))
        assert not is_free[found].any()
        recalls.append(np.isin(free[np.argsort(vectors[free - 5] @ query)[-10:]], found).mean())
    assert np.mean(recalls) > 0.99
