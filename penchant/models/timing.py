"""What the time of a rating adds to its prediction.

A user who rated above expectation a minute ago will do so again, and so, more weakly, will one who
did last month. Each of these effects is the Newton step that a bias would take, were it fitted
to the ratings near that time alone. An item's drift is the same, from its own ratings.
What holds at all times is taken out first: that is a matter for the bias.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.factorization import Users
from penchant.times import DAY, SECOND, UNTIMED

# A rating this long ago, or ahead, counts half.
REACHES = np.array([SECOND, 30 * SECOND, 600 * SECOND, DAY / 2, 20 * DAY, 300 * DAY], np.float32)
EFFECTS = {"same_day": slice(0, 4), "user_drift": slice(4, 6), "item_drift": slice(6, 7)}
EFFECT_COUNT = len(REACHES) + 1
DRIFT_KNOTS = 8
# Each effect starts from this many imagined ratings that were just as expected.
USER_DAMPING, ITEM_DAMPING = 8, 50


def next_visit(after: int) -> int:
    """The time of a prediction that names none. The mood of this minute will be over by then."""
    return after + DAY


def knots_among(times: Longs) -> Longs:
    """Of these times, or of other knots. There are none if nothing has a time."""
    knots: Longs = times[times != UNTIMED]
    if len(knots):
        knots = np.sort(knots)[np.linspace(0, len(knots) - 1, DRIFT_KNOTS).round().astype(int)]
    return np.unique(knots)


class Residuals(NamedTuple):
    """Sums over the timed ratings of some folded-in users."""

    ratings: int
    curvature: float
    by_knot: Floats  # minus the slopes, and the curvatures, by item and knot

    @classmethod
    def of(cls, users: Users, item_count: int, knots: Longs) -> Self:
        is_timed = users.times != UNTIMED
        slopes, curvatures = (each[is_timed] for each in users.derivatives)
        rows, times = users.item_rows[is_timed], users.times[is_timed]
        sums = np.zeros((2, item_count, len(knots)), np.float32)
        for total, values in zip(sums, (-slopes, curvatures), strict=True):
            _share_between_knots(rows, times, values, knots, total)
        return cls(len(times), float(curvatures.sum(dtype=np.float64)), sums)


@dataclass(frozen=True)
class Timing:
    weights: Floats  # of each effect, on the logits
    damping: float
    knots: Longs  # times
    item_drifts: Floats  # by item and knot, or with no rows

    @classmethod
    def none(cls) -> Self:
        nothing = np.zeros((0, 0), np.float32)
        return cls(np.zeros(EFFECT_COUNT, np.float32), 1.0, np.zeros(0, np.int64), nothing)

    @classmethod
    def of(cls, residuals: Residuals, knots: Longs, weights: Floats) -> Self:
        typical, sums = residuals.curvature / max(residuals.ratings, 1) + 1e-6, residuals.by_knot
        timing = replace(cls.none(), weights=weights, damping=USER_DAMPING * typical)
        if not weights[EFFECTS["item_drift"]].any():
            return timing
        sums[0] -= sums[1] * sums[0].sum(1, keepdims=True) / (sums[1].sum(1, keepdims=True) + 1e-9)
        of_all_items = sums[0].sum(0) / (sums[1].sum(0) + ITEM_DAMPING * typical)
        drifts = (sums[0] - of_all_items * sums[1]) / (sums[1] + ITEM_DAMPING * typical)
        return replace(timing, knots=knots, item_drifts=drifts + of_all_items)

    def with_unrated_item(self) -> Self:
        if not len(self.item_drifts):
            return self
        return replace(self, item_drifts=np.pad(self.item_drifts, ((0, 1), (0, 0))))

    def effects(self, users: Users, raters: Ints, item_rows: Ints, times: Longs) -> Floats:
        """A row for each pair, and a column for each effect."""
        history = users.starts, users.times, users.derivatives, self.damping
        return _effects(raters, item_rows, times, *history, self.knots, self.item_drifts)


@kernel
def _between(knots: Longs, time: int) -> tuple[int, int, float]:
    """The knots on either side, and the later one's share. Beyond the ends, the last one holds."""
    later = min(int(np.searchsorted(knots, time)), len(knots) - 1)
    earlier = max(later - 1, 0)
    share = (time - knots[earlier]) / max(knots[later] - knots[earlier], 1)
    return earlier, later, min(max(share, 0.0), 1.0)


@kernel
def _share_between_knots(
    rows: Ints, times: Longs, values: Floats, knots: Longs, totals: Floats
) -> None:
    for k in range(len(rows)):
        earlier, later, share = _between(knots, times[k])
        totals[rows[k], earlier] += (1 - share) * values[k]
        totals[rows[k], later] += share * values[k]


@kernel
def _effects(
    raters: Ints,
    item_rows: Ints,
    times: Longs,
    starts: Longs,
    rating_times: Longs,
    derivatives: Floats,
    damping: float,
    knots: Longs,
    item_drifts: Floats,
) -> Floats:
    effects = np.zeros((len(raters), EFFECT_COUNT), np.float32)
    for pair in range(len(raters)):
        if times[pair] == UNTIMED:
            continue
        if pair and raters[pair] == raters[pair - 1] and times[pair] == times[pair - 1]:
            for index in range(len(REACHES)):  # as in a list
                effects[pair, index] = effects[pair - 1, index]
        else:
            own = slice(starts[raters[pair]], starts[raters[pair] + 1])
            history = rating_times[own], derivatives[0][own], derivatives[1][own]
            _user_effects(times[pair], *history, damping, effects[pair])
        if len(item_drifts):
            earlier, later, share = _between(knots, times[pair])
            drifts = item_drifts[item_rows[pair]]
            effects[pair, -1] = (1 - share) * drifts[earlier] + share * drifts[later]
    return effects


@kernel
def _user_effects(
    time: int, times: Longs, slopes: Floats, curvatures: Floats, damping: float, effects: Floats
) -> None:
    gaps = np.empty(len(times), np.float32)
    all_slopes, all_curvatures = np.float32(0), np.float32(1e-9)
    for k in range(len(times)):
        gaps[k] = times[k] - time
        all_slopes += slopes[k]
        all_curvatures += curvatures[k]
    for index, reach in enumerate(REACHES):
        slope = curvature = np.float32(0)
        for k in range(len(gaps)):
            nearness = np.float32(1) / (np.float32(1) + (gaps[k] / reach) ** 2)
            slope += nearness * slopes[k]
            curvature += nearness * curvatures[k]
        effects[index] = (all_slopes / all_curvatures * curvature - slope) / (curvature + damping)
