"""Stochastic descent: Adagrad on the item vectors, Adam on the network.

Each step takes a few batches side by side and applies them in a fixed order, so a fit comes out
the same on any number of cores.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.kernels import kernel, side_by_side
from penchant.models.choice import objective
from penchant.models.choice.memory import RATES
from penchant.models.choice.network import Network
from penchant.models.choice.objective import Batch, Slopes
from penchant.models.fading import fading
from penchant.models.grouping import spans
from penchant.times import MINUTE, UNTIMED

LANES = 2
BATCH_STEPS, FEWEST_BATCHES = 384, 40
LONGEST_HISTORY = 1024  # A longer one is learned from in pieces.
RIVALS = 768  # Far fewer make the gradient too noisy for the top of a list.
RIVAL_POWER = 0.7  # of popularity
VECTOR_RATE, NETWORK_RATE = 0.15, 0.002
PENALTY = 0.02  # on a vector's squared norm, for each use of it
FIRST_SQUARES = 0.01
PAUSE = 60 * MINUTE
_DROPOUT_BANK = 1 << 20


@dataclass(frozen=True)
class Histories:
    """Likings only, each user's oldest first."""

    starts: Longs
    rows: Ints
    times: Longs
    strengths: Floats


@dataclass
class Trainer:
    vectors: Floats
    squares: Floats  # Adagrad's sum for each vector
    network: Network
    counts: Doubles  # by row
    dropout: float
    random: np.random.Generator
    steps: int = 0
    moments: list[Floats] = field(init=False)

    def __post_init__(self) -> None:
        self.moments = [np.zeros((2, table.size), np.float32) for table in self.network]
        self._places = np.full(len(self.vectors), -1, np.int32)
        shares = self.counts**RIVAL_POWER / np.sum(self.counts**RIVAL_POWER)
        self._draws = np.cumsum(shares)
        self._log_odds = np.log(np.minimum(RIVALS * shares, 1), dtype=np.float32)
        is_kept = self.random.random(2 * _DROPOUT_BANK, np.float32) >= self.dropout
        self._kept = is_kept.astype(np.float32) / np.float32(1 - self.dropout)

    def train(self, histories: Histories, passes: int, report: Callable[[float], None]) -> None:
        """The rates hold for the first half, and then fall to zero."""
        done, total = 0, passes * len(histories.rows)
        for _ in range(passes):
            for pieces in self._pieces(histories):
                tasks = [
                    partial(self._learn, histories, each, np.random.default_rng(seed))
                    for each, seed in zip(
                        pieces, self.random.integers(2**62, size=LANES), strict=False
                    )
                ]
                learned = side_by_side(*tasks)
                self._apply(learned, min(1, 2 * (1 - done / total)))
                done += sum(len(batch.rows) for batch, _, _ in learned)
                report(done / total)

    def _pieces(self, histories: Histories) -> Iterator[list[Longs]]:
        """For each step, each lane's histories, as rows of a start and an end."""
        starts = histories.starts
        counts = -(-np.diff(starts) // LONGEST_HISTORY)
        offsets = LONGEST_HISTORY * spans(0 * counts, counts)[1]
        cuts = np.append(np.repeat(starts[:-1], counts) + offsets, starts[-1])
        pieces = self.random.permutation(np.column_stack([cuts[:-1], cuts[1:]]))
        ends = np.cumsum(pieces[:, 1] - pieces[:, 0])
        firsts = np.unique(
            ends // min(BATCH_STEPS, ends[-1] // FEWEST_BATCHES + 1), return_index=True
        )[1]
        batches = [pieces[first:last] for first, last in pairwise([*firsts, len(pieces)])]
        # Batches of like size share a step, or one core would wait for the other.
        batches.sort(key=lambda batch: int(np.sum(batch[:, 1] - batch[:, 0])))
        for first in self.random.permutation(np.arange(0, len(batches), LANES)):
            yield batches[first : first + LANES]

    def _learn(
        self, histories: Histories, pieces: Longs, random: np.random.Generator
    ) -> tuple[Batch, Ints, Slopes]:
        batch = _batch(histories, pieces, random)
        evenly = (random.random() + np.arange(RIVALS)) / RIVALS
        rivals = np.unique(np.searchsorted(self._draws[:-1], evenly)).astype(np.int32)
        shape = len(batch.rows), len(RATES), self.vectors.shape[1]
        kept = self._kept[random.integers(_DROPOUT_BANK) :][: np.prod(shape)].reshape(shape)
        found = objective.slopes(batch, rivals, self._log_odds, self.vectors, self.network, kept)
        return batch, rivals, found

    def _apply(self, learned: list[tuple[Batch, Ints, Slopes]], pace: float) -> None:
        self.steps += 1
        size = sum(2 * len(batch.rows) + len(rivals) for batch, rivals, _ in learned)
        touched, count = np.empty(size, np.int32), 0
        totals, uses = (
            np.zeros((size, self.vectors.shape[1]), np.float32),
            np.zeros(size, np.float32),
        )
        for batch, rivals, slopes in learned:
            for rows, by_row, use in (
                (batch.rows, slopes.by_entry, 1),
                (batch.targets, slopes.by_target, 1),
                (rivals, slopes.by_rival, 0),
            ):
                count = _collect(rows, by_row, use, self._places, touched, count, totals, uses)
        self._places[touched[:count]] = -1
        _adagrad(self.vectors, self.squares, touched[:count], totals, uses, pace * VECTOR_RATE)
        by_tables = zip(*(slopes.by_network for _, _, slopes in learned), strict=True)
        for table, moments, by_lane in zip(self.network, self.moments, by_tables, strict=True):
            slope = sum(by_lane[1:], by_lane[0]).ravel()
            _adam(table.ravel(), moments, slope, pace * NETWORK_RATE, max(0.01, 1 / self.steps))


def _batch(histories: Histories, pieces: Longs, random: np.random.Generator) -> Batch:
    starts, places = spans(pieces[:, 0], pieces[:, 1])
    times = histories.times[places]
    if times.min() == UNTIMED:  # Untimed entries come in a new order each time.
        order = np.where(times == UNTIMED, random.random(len(times)), 1 + np.arange(len(times)))
        places = places[np.lexsort((order, np.repeat(starts[:-1], np.diff(starts))))]
    rows, strengths = histories.rows[places], histories.strengths[places]
    following = np.arange(1, len(rows) + 1) % len(rows)
    weights = strengths[following]
    weights[starts[1:] - 1] = 0
    pauses = ((times[following] - times > PAUSE) | (times == UNTIMED)).astype(np.int32)
    fades = fading(starts, times, strengths, RATES)
    return Batch(starts, rows, *fades, rows[following], weights, pauses)


@kernel
def _collect(
    rows: Ints,
    slopes: Floats,
    use: int,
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
