"""Stochastic descent on one host: Adagrad on the item vectors, Adam on the network.

Each step takes a few batches side by side and applies them in a fixed order, so a fit comes out
the same on any number of cores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.kernels import fetch_ahead, kernel, side_by_side
from penchant.models.choice import objective
from penchant.models.choice.batches import Batch, Likings
from penchant.models.choice.memory import RATES
from penchant.models.choice.network import Network
from penchant.models.choice.objective import Slopes

RIVALS = 768  # Far fewer make the gradient too noisy for the top of a list.
RIVAL_POWER = 0.7  # of popularity
VECTOR_RATE, NETWORK_RATE = 0.15, 0.002
PENALTY = 0.02  # on a vector's squared norm, for each use of it
_DROPOUT_BANK = 1 << 19


@dataclass
class Learned:
    """All that descent changes."""

    vectors: Floats
    squares: Floats  # Adagrad's sum for each vector
    network: Network
    moments: list[Floats]  # Adam's, for each of the network's tables
    steps: int = 0


class Descent:
    def __init__(
        self, learned: Learned, counts: Doubles, dropout: float, random: np.random.Generator
    ) -> None:
        """`counts` has each row's popularity."""
        self._learned, self._random = learned, random
        self._places = np.full(len(counts), -1, np.int32)
        shares = counts**RIVAL_POWER
        shares /= shares.sum()
        self._draws = np.cumsum(shares)
        self._log_odds = np.log(np.minimum(RIVALS * shares, 1), dtype=np.float32)
        is_kept = random.random(2 * _DROPOUT_BANK, np.float32) >= dropout
        self._kept = is_kept.astype(np.float32) / np.float32(1 - dropout)

    def step(self, histories: Likings, lanes: Sequence[Longs], pace: float) -> None:
        """Each lane has the pieces of one batch. `pace` multiplies the rates."""
        tasks = (
            partial(self._learn, histories, pieces, np.random.default_rng(seed))
            for pieces, seed in zip(
                lanes, self._random.integers(2**62, size=len(lanes)), strict=True
            )
        )
        found, learned = side_by_side(*tasks), self._learned
        self._move_vectors(found, pace * VECTOR_RATE)
        learned.steps += 1
        by_tables = zip(*(slopes.by_network for _, _, slopes in found), strict=True)
        for table, moments, by_lane in zip(
            learned.network, learned.moments, by_tables, strict=True
        ):
            slope = sum(by_lane[1:], by_lane[0]).ravel()
            _adam(table.ravel(), moments, slope, pace * NETWORK_RATE, max(0.01, 1 / learned.steps))

    def _learn(
        self, histories: Likings, pieces: Longs, random: np.random.Generator
    ) -> tuple[Batch, Ints, Slopes]:
        batch, vectors = Batch.of(histories, pieces, random), self._learned.vectors
        evenly = (random.random() + np.arange(RIVALS)) / RIVALS
        rivals = _drawn(self._draws, evenly)
        shape = len(batch.ends), len(RATES), vectors.shape[1]
        kept = self._kept[random.integers(_DROPOUT_BANK) :][: np.prod(shape)].reshape(shape)
        network = self._learned.network
        return (
            batch,
            rivals,
            objective.slopes(batch, rivals, self._log_odds, vectors, network, kept),
        )

    def _move_vectors(self, found: list[tuple[Batch, Ints, Slopes]], rate: float) -> None:
        vectors, count = self._learned.vectors, 0
        size = sum(len(batch.rows) + len(rivals) for batch, rivals, _ in found)
        touched, uses = np.empty(size, np.int32), np.zeros(size, np.float32)
        totals = np.zeros((size, vectors.shape[1]), np.float32)
        for batch, rivals, slopes in found:
            for rows, by_row, use in (
                (batch.rows, slopes.by_entry, len(batch.ends) / len(batch.rows)),
                (batch.targets, slopes.by_target, 1.0),
                (rivals, slopes.by_rival, 0.0),
            ):
                count = _collect(rows, by_row, use, self._places, touched, count, totals, uses)
        self._places[touched[:count]] = -1
        _adagrad(vectors, self._learned.squares, touched[:count], totals, uses, rate)


@kernel
def _drawn(draws: Doubles, rising: Doubles) -> Ints:
    """The distinct rows that these numbers fall on."""
    rows, count = np.searchsorted(draws[:-1], rising).astype(np.int32), 1
    for k in range(1, len(rows)):
        if rows[k] != rows[count - 1]:
            rows[count], count = rows[k], count + 1
    return rows[:count]


@kernel
def _collect(
    rows: Ints,
    slopes: Floats,
    use: float,
    places: Ints,
    touched: Ints,
    count: int,
    totals: Floats,
    uses: Floats,
) -> int:
    """Add slopes up by row: an item's pulls and pushes must cancel before they set its step."""
    for k, row in enumerate(rows):
        if places[row] < 0:
            places[row], touched[count], count = count, row, count + 1
        place = np.uint32(places[row])
        uses[place] += use
        for f in range(slopes.shape[1]):
            totals[place, f] += slopes[k, f]
    return count


@kernel
def _adagrad(
    vectors: Floats, squares: Floats, rows: Ints, slopes: Floats, uses: Floats, rate: float
) -> None:
    width = vectors.shape[1]
    for k in range(len(rows)):
        fetch_ahead(vectors, rows, k)
        row, square = np.uint32(rows[k]), np.float32(0)
        for f in range(width):
            square += slopes[k, f] * slopes[k, f]
        squares[row] += square / width
        step = np.float32(rate / np.sqrt(squares[row]))
        shrink = np.float32(1 / (1 + step * PENALTY * uses[k]))
        for f in range(width):
            vectors[row, f] = shrink * (vectors[row, f] - step * slopes[k, f])


@kernel
def _adam(table: Floats, moments: Floats, slopes: Floats, rate: float, freshness: float) -> None:
    step, fresh, tiny = np.float32(rate), np.float32(freshness), np.float32(1e-6)
    for k in range(len(table)):
        moments[0, k] += np.float32(0.1) * (slopes[k] - moments[0, k])
        moments[1, k] += fresh * (slopes[k] * slopes[k] - moments[1, k])
        table[k] -= step * moments[0, k] / (np.sqrt(moments[1, k]) + tiny)
