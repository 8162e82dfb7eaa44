"""What else is being chosen by people who lately chose what this user did.

It reads the live window of `penchant.ranking.trends`, so it relates items that no model knows yet.
A busy person's entries count as several short runs, which keeps the cost of a request bounded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel, whole
from penchant.models.links import STRIDE, Totals, add_up, merits
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import take_best
from penchant.ranking.signal import Ask, Feature, LinkedSignal, People
from penchant.ranking.trends import ITEM, STRENGTH, USER, WINDOW, Trends

RUN_LENGTH = whole(50)
SHORT_RUN, NO_DAMPING = whole(5), whole(0)
RUNS_PER_ITEM, MOST_RUNS = whole(40), whole(30)
RATES = np.array([0.6, 0.97], np.float32)
MOST_REMEMBERED = 30
HALF_LIFE = 5_000  # entries
_FADING = (0.5 ** (np.arange(WINDOW) / HALF_LIFE)).astype(np.float32)


@dataclass(frozen=True)
class Kindred(LinkedSignal):
    FEATURES = (Feature("of the latest", 0.1, least=0), Feature("of the rest", 0.2, least=0))
    NOMINEES = 40
    IS_COSTLY = True
    GAIN = 1000.0

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self:
        return cls()

    def fold_in(self, people: People) -> Sequence[tuple[int, Ints, Floats] | None]:
        return [
            (int(people.interests.users[own.start]), *recalled) if recalled else None
            for own, recalled in zip(
                people.spans, people.recall(RATES, MOST_REMEMBERED), strict=True
            )
        ]

    def prepare(self, trends: Trends) -> None:
        _index(trends)

    def consult(self, own: Any, ask: Ask) -> Totals:
        return Totals(*_consult(*own, *_index(ask.trends)))


@lru_cache(maxsize=2)
def _index(trends: Trends) -> tuple[Any, ...]:
    """The arrays that `_consult` takes last."""
    rows, items, _, _ = trends.counts
    return rows, *_runs(trends.entries, rows, len(items), _FADING)


@kernel
def _runs(entries: Longs, rows: Any, row_count: int, fading: Floats) -> tuple[Any, ...]:
    """Each run's user; `Links` from items' rows to their latest runs, and from runs to items."""
    size = len(entries)
    runs, owners = np.empty(size, np.uint32), np.empty(size + 1, np.int32)
    # Each count stands two places on, so that filling in below leaves the starts behind.
    item_starts, run_starts = np.zeros(row_count + 2, np.int64), np.zeros(size + 3, np.int64)
    # A hash table by user, which the window leaves over half empty. Run 0 is none.
    open_runs, count = np.zeros(1 << 16, np.uint16), 1
    for age in range(size):
        if entries[age, STRENGTH] < 0:
            continue
        user = entries[age, USER]
        slot = np.uint16(user)
        while (open_runs[slot] != 0) & (owners[open_runs[slot]] != user):
            slot = np.uint16(slot + STRIDE)
        if (open_runs[slot] == 0) | (run_starts[open_runs[slot] + 2] == RUN_LENGTH):
            open_runs[slot], owners[count], count = count, user, count + 1
        runs[age] = open_runs[slot]
        run_starts[runs[age] + 2] += 1
        item_starts[np.uint32(rows[entries[age, ITEM]] + 2)] += 1

    of_items, of_runs = (
        _accumulate(item_starts, NO_DAMPING),
        _accumulate(run_starts[: count + 2], SHORT_RUN),
    )
    holders, held = np.empty(size, np.int32), np.empty(size, np.int32)
    likeness, freshness = np.empty(size, np.float32), np.empty(size, np.float32)
    for age in range(size):
        if entries[age, STRENGTH] < 0:
            continue
        item, run = np.uint32(rows[entries[age, ITEM]] + 1), np.uint32(runs[age] + 1)
        by_item, by_run = np.uint32(item_starts[item]), np.uint32(run_starts[run])
        item_starts[item], run_starts[run] = by_item + 1, by_run + 1
        holders[by_item], likeness[by_item] = run - 1, of_items[item + 1] * of_runs[run + 1]
        held[by_run], freshness[by_run] = entries[age, ITEM], fading[age]
    return owners, item_starts[:-1], holders, likeness, run_starts[: count + 1], held, freshness


@kernel
def _accumulate(counts: Longs, damping: int) -> Floats:
    """Turn counts into running totals. Returns one over the root of each count, damped."""
    scales = np.empty(len(counts), np.float32)
    for place in range(len(counts)):
        scales[place] = np.float32(1) / np.sqrt(np.float32(counts[place] + damping))
    for place in range(1, len(counts)):
        counts[place] += counts[place - 1]
    return scales


@kernel
def _consult(
    user: int,
    items: Ints,
    shares: Floats,
    rows: Any,
    owners: Ints,
    item_starts: Longs,
    holders: Ints,
    likeness: Floats,
    run_starts: Longs,
    held: Ints,
    freshness: Floats,
) -> tuple[Ints, Ints, Floats]:
    own = np.empty_like(items)
    for k, item in enumerate(items):
        own[k] = rows[min(item, len(rows) - 1)]
    _, runs, alike = add_up(item_starts, holders, likeness, own, shares, RUNS_PER_ITEM)
    places, is_others = np.arange(len(runs), dtype=np.int32), np.zeros(len(runs), np.bool_)
    for place in range(1, len(runs)):
        is_others[place] = owners[runs[place]] != user
    best = take_best(merits(alike), places, is_others, MOST_RUNS)
    chosen, likenesses = np.empty_like(best), np.empty((len(best), len(RATES)), np.float32)
    for k, place in enumerate(best):
        chosen[k], likenesses[k, 0], likenesses[k, 1] = (
            runs[place],
            alike[place, 0],
            alike[place, 1],
        )
    return add_up(run_starts, held, freshness, chosen, likenesses, RUN_LENGTH)
