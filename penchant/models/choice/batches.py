"""Cutting histories into batches. A step asks for an entry, given all that came before it."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.models.choice.memory import RATES
from penchant.models.fading import fading
from penchant.models.grouping import spans
from penchant.times import MINUTE, UNTIMED

LANES = 2
LONGEST_HISTORY = 1024  # A longer one is learned from in pieces.
ENTRIES_PER_STEP = 12  # So many that are only remembered cost as much as one that is asked for.
PAUSE = 60 * MINUTE
# The columns of a piece. Unless it is whole, only its news is asked for.
START, END, IS_WHOLE = range(3)


class Likings(NamedTuple):
    """Some users' histories, each oldest first."""

    starts: Longs
    rows: Ints
    times: Longs
    strengths: Floats
    news_before: Ints  # for each place, and the end: how many earlier entries are new to the model

    def sizes(self) -> tuple[int, int, int]:
        """How many entries there are, how many are news, and how many can be asked for."""
        users = int(np.count_nonzero(np.diff(self.starts)))
        return len(self.rows), int(self.news_before[-1]), len(self.rows) - users

    def pieces(self, whole_share: float, random: np.random.Generator) -> Longs:
        """In a random order."""
        counts = -(-np.diff(self.starts) // LONGEST_HISTORY)
        offsets = LONGEST_HISTORY * spans(0 * counts, counts)[1]
        cuts = np.append(np.repeat(self.starts[:-1], counts) + offsets, self.starts[-1])
        is_whole = random.random(len(offsets)) < whole_share
        pieces = np.column_stack([cuts[:-1], cuts[1:], is_whole])
        return pieces.take(random.permutation(np.flatnonzero(self._step_counts(pieces))), axis=0)

    def lanes(self, pieces: Longs, size: int, random: np.random.Generator) -> list[list[Longs]]:
        """For each move of the descent, the pieces of each of its batches of about `size` steps."""
        costs = np.maximum(self._step_counts(pieces), np.diff(pieces)[:, 0] / ENTRIES_PER_STEP)
        firsts = np.unique(np.cumsum(costs) // size, return_index=True)[1]
        batches = [pieces[first:last] for first, last in pairwise([*firsts, len(pieces)])]
        # Batches of like size go together, or one core would wait for the other.
        batches = [batches[each] for each in np.argsort(np.add.reduceat(costs, firsts))]
        firsts = random.permutation(np.arange(0, len(batches), LANES))
        return [batches[first : first + LANES] for first in firsts]

    def _step_counts(self, pieces: Longs) -> Longs:
        seconds, ends = pieces[:, START] + 1, pieces[:, END]
        news = self.news_before[ends] - self.news_before[seconds]
        return np.where(pieces[:, IS_WHOLE], ends - seconds, news)


class Batch(NamedTuple):
    """Histories, and then the steps: the place of each entry that is asked for, and so on."""

    starts: Longs
    rows: Ints
    gains: Floats
    decays: Floats
    ends: Longs
    targets: Ints
    weights: Floats
    pauses: Ints  # before each target

    @classmethod
    def of(cls, histories: Likings, pieces: Longs, random: np.random.Generator) -> Self:
        starts, places = spans(pieces[:, START], pieces[:, END])
        times, lengths = histories.times[places], np.diff(starts)
        is_asked = histories.news_before[places + 1] > histories.news_before[places]
        if times.min() == UNTIMED:  # Untimed entries come in a new order each time, news last.
            ranks = np.where(times == UNTIMED, random.random(len(times)) + is_asked, 2)
            order = np.lexsort((ranks, np.repeat(starts[:-1], lengths)))
            places, is_asked = places[order], is_asked[order]
        is_asked |= np.repeat(pieces[:, IS_WHOLE] > 0, lengths)
        is_asked[starts[:-1]] = False
        rows, strengths, ends = (
            histories.rows[places],
            histories.strengths[places],
            is_asked.nonzero()[0],
        )
        before = times[ends - 1]
        pauses = ((times[ends] - before > PAUSE) | (before == UNTIMED)).astype(np.int32)
        fades = fading(starts, times, strengths, RATES)
        return cls(starts, rows, *fades, ends, rows[ends], strengths[ends], pauses)
