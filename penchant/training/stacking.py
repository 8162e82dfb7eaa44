"""Learning the blend's weights: a softmax over each list's candidates, held near the usual ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import Bounds, minimize

from penchant.arrays import Doubles, Flags, Floats, Longs
from penchant.kernels import kernel, on_all_cores
from penchant.ranking.recommender import Candidates
from penchant.ranking.signal import Feature

# In lists: how firmly the situations hold to one another, and their mean to the usual weights.
TOGETHER, USUAL = 4.0, 4.0
FOCUS, TYPICAL_SURPRISE = 0.45, 4.0
MOST_ITERATIONS = 100


class Example(NamedTuple):
    candidates: Candidates
    chosen: int  # the item
    importance: float


class Examples(NamedTuple):
    """Lists whose candidates held the item that was then chosen."""

    starts: Longs
    features: Floats  # a row for each feature, and a column for each candidate
    situations: Floats
    chosen: Longs  # places among the candidates
    importances: Floats

    @classmethod
    def of(cls, lists: Sequence[Example]) -> Self:
        candidates, _, importances = zip(*lists, strict=True)
        starts = np.cumsum([0, *(len(each.items) for each in candidates)])
        return cls(
            starts,
            np.concatenate([each.features for each in candidates], axis=1),
            np.array([each.situation for each in candidates]),
            starts[:-1] + [np.argmax(each.candidates.items == each.chosen) for each in lists],
            np.array(importances / np.mean(importances), np.float32),
        )

    def scores(self, weights: Floats) -> Floats:
        scores = np.empty(self.starts[-1], np.float32)
        on_all_cores(_score, self.starts, self.features, self.situations @ weights, scores)
        return scores

    def spreads(self, weights: Floats) -> Doubles:
        """The standard deviation of each list's scores."""
        scores, sizes = self.scores(weights).astype(np.float64), np.diff(self.starts)
        means, squares = (np.add.reduceat(scores**n, self.starts[:-1]) / sizes for n in (1, 2))
        return np.sqrt(np.maximum(squares - means**2, 0))


def loss(examples: Examples, weights: Floats) -> tuple[float, Doubles]:
    """Minus the sum of (the choice's chance) ^ FOCUS, scaled; and its slope by each weight.

    The log of the chance, which is the limit at 0, would let choices that no top ten could reach
    decide the weights.
    """
    starts, scores = examples.starts, examples.scores(weights)
    scores -= np.repeat(np.maximum.reduceat(scores, starts[:-1]), np.diff(starts))
    odds = np.exp(scores)
    totals = np.add.reduceat(odds, starts[:-1])
    surprises = np.log(totals, dtype=np.float64) - scores[examples.chosen]
    pulls = examples.importances * np.exp(FOCUS * (TYPICAL_SURPRISE - surprises))
    expected = np.empty((len(totals), len(examples.features)), np.float32)
    on_all_cores(_weigh, starts, examples.features, odds, expected)
    surplus = expected / totals[:, None] - examples.features[:, examples.chosen].T
    return -float(pulls.sum()) / FOCUS, (examples.situations.T * pulls) @ surplus


def learn(examples: Examples, features: Sequence[Feature], start: Floats, is_off: Flags) -> Floats:
    usual, least, most = np.array([(each.usual, each.least, each.most) for each in features]).T
    usual[is_off] = least[is_off] = most[is_off] = 0
    # In units that move the scores alike, the descent takes far fewer steps.
    spreads = examples.features[:, :: max(examples.starts[-1] // 100_000, 1)].std(axis=1) + 0.02
    firmness = np.minimum(spreads, 1) ** 2 + 0.1
    units = (np.outer(examples.situations.sum(axis=0), spreads**2) + TOGETHER * firmness) ** -0.5

    def objective(scaled: Doubles) -> tuple[float, Doubles]:
        weights = scaled.reshape(units.shape) * units
        value, slopes = loss(examples, weights.astype(np.float32))
        mean = weights[1:].mean(axis=0)
        apart, astray = weights - mean, mean - usual
        apart[0] = weights[0] - usual  # A stranger's blend lacks most signals.
        value += (TOGETHER * np.sum(apart**2 @ firmness) + USUAL * astray**2 @ firmness) / 2
        slopes += TOGETHER * firmness * apart
        slopes[1:] += USUAL * firmness * astray / len(weights[1:])
        return value, (slopes * units).ravel()

    bounds = Bounds((least / units).ravel(), (most / units).ravel())
    first = (start.clip(least, most) / units).ravel()
    options: Any = {"maxiter": MOST_ITERATIONS, "ftol": 1e-6, "maxcor": 30}
    found = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x.reshape(units.shape) * units, np.float32)


@kernel
def _score(
    first: int, last: int, starts: Longs, features: Floats, weights: Floats, scores: Floats
) -> None:
    for example in range(first, last):
        own = scores[starts[example] : starts[example + 1]]
        own[:] = 0
        for f in range(len(features)):
            values, weight = features[f, starts[example] :], weights[example, f]
            for k in range(len(own)):
                own[k] += weight * values[k]


@kernel
def _weigh(
    first: int, last: int, starts: Longs, features: Floats, odds: Floats, sums: Floats
) -> None:
    for example in range(first, last):
        own = odds[starts[example] : starts[example + 1]]
        for f in range(len(features)):
            values, total = features[f, starts[example] :], np.float32(0)
            for k in range(len(own)):
                total += own[k] * values[k]
            sums[example, f] = total
