"""Each of the Gibbs sampler's draws against the distribution that it should have."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from penchant.models import regression
from penchant.models.bayes import kernels

DRAWS = 20_000


def floats(*values):
    return np.array(values, np.float32)


def assert_normal(draws, precision, target):
    covariance = np.linalg.inv(precision)
    np.testing.assert_allclose(draws.mean(0), covariance @ target, atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.015)


def test_a_vector():
    random = np.random.default_rng(0)
    others, weights = random.standard_normal((5, 3), np.float32), random.random(5, np.float32)
    latent, precisions = random.standard_normal(5, np.float32), floats(1, 2, 3)
    vectors, means = np.zeros((DRAWS, 3), np.float32), np.full((DRAWS, 3), 0.5, np.float32)
    ratings = 5 * np.arange(DRAWS + 1), np.tile(np.arange(5, dtype=np.int32), DRAWS)
    noise = np.tile(latent, DRAWS)
    for _ in range(30):
        normals = random.standard_normal(vectors.shape, np.float32)
        given = others, np.tile(weights, DRAWS), noise, means, precisions, normals
        kernels.draw_vectors(0, DRAWS, *ratings, *given, vectors)
    weighted = others.T * weights
    assert_normal(
        vectors, weighted @ others + np.diag(precisions), weighted @ latent + precisions / 2
    )
    np.testing.assert_allclose(noise, (latent - vectors @ others.T).ravel(), atol=1e-3)


def test_a_regressions_weights():
    random = np.random.default_rng(0)
    table, targets = (
        random.standard_normal((3, 6), np.float32),
        random.standard_normal(6, np.float32),
    )
    residuals, weights = np.tile(targets[:, None], DRAWS), np.zeros((3, DRAWS), np.float32)
    precisions, ridge = np.full_like(residuals, 2), np.full(DRAWS, 3, np.float32)
    for _ in range(30):
        noise = random.standard_normal(weights.shape, np.float32)
        features = regression.Features.dense(table)
        regression.refit(*features, precisions, ridge, noise, weights, residuals)
    assert_normal(weights.T, 2 * table @ table.T + 3 * np.eye(3), 2 * table @ targets)


@pytest.mark.parametrize(("level", "low", "high"), [(0, -np.inf, -1), (1, -1, 2), (2, 2, np.inf)])
def test_a_ratings_noise_and_weight(level, low, high):
    random, score = np.random.default_rng(0), 0.7
    noise, weights = random.random(DRAWS, np.float32), random.standard_gamma(2, DRAWS, np.float32)
    odds, levels = np.full(DRAWS, np.exp(score), np.float32), np.full(DRAWS, level, np.int32)
    kernels.draw_noise(odds, levels, np.array([0, np.exp(-1), np.exp(2), 1e60]), noise, weights)
    least, most = expit(low - score), expit(high - score)
    assert stats.kstest((expit(noise) - least) / (most - least), "uniform").pvalue > 0.01
    terms = 2 * np.pi**2 * (np.arange(300) + 0.5) ** 2 + noise[:, None] ** 2 / 2
    polya_gamma = np.sum(random.standard_gamma(2, terms.shape) / terms, axis=1)
    assert weights.mean() == pytest.approx(polya_gamma.mean(), rel=0.02)
    assert weights.std() == pytest.approx(polya_gamma.std(), rel=0.06)


def test_a_users_thresholds():
    random, scores = np.random.default_rng(0), floats(-1, 0, 0.5, 2)
    levels = np.array([0, 1, 1, 2], np.int32)
    users, precisions = np.tile(floats(1, -1, 1), (DRAWS, 1)), floats(1, 2, 3)
    ratings = 4 * np.arange(DRAWS + 1), np.tile(np.arange(4, dtype=np.int32), DRAWS)
    state = np.tile(levels, DRAWS), scores[:, None], users, users.copy(), precisions
    proposals = random.standard_normal((DRAWS, 60, 2), np.float32) / 2
    draws = (
        random.standard_exponential((DRAWS, 60), np.float32),
        *np.ones((2, 4 * DRAWS), np.float32),
    )
    kernels.draw_thresholds_and_noise(0, DRAWS, *ratings, *state, proposals, *draws)

    low, high = np.meshgrid(*[np.linspace(-5, 5, 400)] * 2)
    edges = [-np.inf, low, high, np.inf]
    density = np.exp(-((low + 1) ** 2) - 1.5 * (high - 1) ** 2) * (low < high)
    for score, level in zip(scores, levels, strict=True):
        density *= expit(edges[level + 1] - score) - expit(edges[level] - score)
    grid = np.stack([low.ravel(), high.ravel()])
    precision = np.linalg.inv(np.cov(grid, aweights=np.abs(density.ravel())))
    assert_normal(users[:, 1:], precision, precision @ (grid @ density.ravel() / density.sum()))
