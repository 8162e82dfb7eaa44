"""What a user's ratings and events say about each item, as one number from -1 to 1."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from penchant.activity import RATING, Activity, Log
from penchant.arrays import Doubles, Flags, Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.grouping import runs
from penchant.settings import Settings
from penchant.times import UNTIMED

# As shares of the scale: 2 of 5 stars is low, 3 is lukewarm, and 4 is liked.
LOW_BELOW, LIKED_FROM = 0.45, 0.699
LUKEWARM = 0.5


@dataclass(frozen=True)
class Meaning:
    """How feedback is read."""

    lowest: float
    highest: float
    event_weights: dict[str, float]
    repeat_purchases: bool

    @classmethod
    def of(cls, settings: Settings, levels: Doubles) -> Self:
        """Until a scale is set, the levels that users gave show it: 0 and 1 may be thumbs."""
        lowest, highest = settings.scale
        if "scale" not in settings.model_fields_set and len(levels) > 1:
            lowest, highest = float(min(levels[0], levels[-1] / 5)), float(levels[-1])
        return cls(lowest, highest, settings.event_weights, settings.repeat_purchases)

    @property
    def liked_from(self) -> float:
        return self.lowest + LIKED_FROM * (self.highest - self.lowest)

    @property
    def low_below(self) -> float:
        return self.lowest + LOW_BELOW * (self.highest - self.lowest)

    def of_ratings(self, values: Doubles) -> Floats:
        return _opinions(values, float(self.lowest), float(self.highest))

    def of_rows(self, log: Log) -> Floats:
        """Each row's strength, were it the only one. Returns are left to `interests`."""
        strengths = self.of_ratings(log.values)
        if len(log.kind_names) > 1:
            weights = np.array([self.event_weights.get(name, 0) for name in log.kind_names])
            np.copyto(strengths, weights[log.kinds] * (log.values > 0), where=log.kinds != RATING)
        return strengths

    def interests_in(self, log: Log) -> Interests:
        """Each user's rows must lie together."""
        return self.interests(Activity(runs(log.users)[1], log, {}))

    def interests(self, activity: Activity) -> Interests:
        log, names = activity.log, activity.log.kind_names
        purchase = names.index("purchase") if "purchase" in names else -1
        rows = log.items, log.kinds, log.values, log.times, log.arrivals, self.of_rows(log)
        starts, latest, *found = _collapse(activity.starts, *rows, purchase, self.repeat_purchases)
        columns = (column[latest] for column in (log.users, log.items, log.times, log.arrivals))
        return Interests(starts, *columns, *found)  # type: ignore[arg-type]


class Interests(NamedTuple):
    """One entry for each pair of a user and an item. Each user's lie together, oldest first."""

    starts: Longs
    users: Ints
    items: Ints
    times: Longs  # of the pair's latest row
    arrivals: Longs
    strengths: Floats
    repeats: Ints  # how many rows showed interest
    is_spent: Flags  # rated, dismissed or bought: not to be listed again


@kernel
def _opinions(values: Doubles, lowest: float, highest: float) -> Floats:
    strengths = np.empty(len(values), np.float32)
    for k in range(len(values)):
        share = max((values[k] - lowest) / (highest - lowest), 0)
        strengths[k] = 1 if share >= LIKED_FROM else LUKEWARM if share >= LOW_BELOW else share - 1
    return strengths


@kernel
def _collapse(
    starts: Longs,
    items: Ints,
    kinds: Ints,
    values: Doubles,
    times: Longs,
    arrivals: Longs,
    strengths: Floats,
    purchase: int,
    repeat_purchases: bool,
) -> tuple[Longs, Longs, Floats, Ints, Flags]:
    """Returns each user's start, and each pair's latest row, strength, repeats and being spent."""
    pair_starts, latest = np.zeros(len(starts), np.int64), np.empty(len(items), np.int64)
    by_row = np.empty_like(strengths), np.empty_like(items), np.empty(len(items), np.bool_)
    count = 0
    for user in range(len(starts) - 1):
        rows, begun = np.arange(starts[user], starts[user + 1]), 0
        _sort(rows, (items[rows].astype(np.int64) << 32) + kinds[rows])
        for end in range(1, len(rows) + 1):
            if end == len(rows) or items[rows[end]] != items[rows[begun]]:
                pair, begun = rows[begun:end], end
                row = latest[count] = _latest(pair, times, arrivals, strengths)
                by_row[0][row], by_row[1][row], by_row[2][row] = _judge(
                    pair, kinds, values, times, strengths, purchase, repeat_purchases
                )
                count += 1
        own = latest[pair_starts[user] : count]
        _sort(own, arrivals[own] * (times[own] != UNTIMED))  # Untimed rows have no order.
        _sort(own, times[own])
        pair_starts[user + 1] = count
    latest = latest[:count]
    return pair_starts, latest, by_row[0][latest], by_row[1][latest], by_row[2][latest]


@kernel
def _sort(rows: Longs, keys: Longs) -> None:
    """Stably, and in place."""
    if np.any(keys[1:] < keys[:-1]):
        for place, row in enumerate(rows[np.argsort(keys, kind="mergesort")]):
            rows[place] = row


@kernel
def _latest(rows: Longs, times: Longs, arrivals: Longs, strengths: Floats) -> int:
    """A row that says nothing, such as a return, does not make an interest recent."""
    best: int = rows[0]
    for row in rows[1:]:
        if (strengths[row] != 0, times[row], arrivals[row]) > (
            strengths[best] != 0,
            times[best],
            arrivals[best],
        ):
            best = row
    return best


@kernel
def _judge(
    rows: Longs,
    kinds: Ints,
    values: Doubles,
    times: Longs,
    strengths: Floats,
    purchase: int,
    may_repeat: bool,
) -> tuple[float, int, bool]:
    """From one pair's rows, in order of kind. A rating outweighs all events.

    Of the event types whose quantities add up to more than zero, the warmest and the coldest
    count, unless the warmest came later and is as strong. An item that was bought and all sent
    back is neither liked nor listed again.
    """
    if kinds[rows[0]] == RATING:
        return strengths[rows[0]], 1, True
    warmest = coldest = (0.0, UNTIMED)  # a weight, and when it was last given
    repeats, is_bought, is_returned, first = 0, False, False, 0
    for end in range(1, len(rows) + 1):
        if end < len(rows) and kinds[rows[end]] == kinds[rows[first]]:
            continue
        given, taken, latest = 0.0, 0.0, (0.0, UNTIMED)
        for row in rows[first:end]:
            given, taken = given + max(values[row], 0), taken + max(-values[row], 0)
            repeats += strengths[row] > 0
            if values[row] > 0:
                latest = np.float64(strengths[row]), max(times[row], latest[1])
        stands = given > taken * (1 + 1e-9)
        if stands and latest > warmest:
            warmest = latest
        if stands and latest[0] < coldest[0]:
            coldest = latest
        if kinds[rows[first]] == purchase and given:
            is_bought, is_returned = True, not stands
        first = end
    is_spent = coldest[0] < 0 or is_returned or (is_bought and not may_repeat)
    if is_returned:
        return coldest[0], repeats, is_spent
    is_forgiven = warmest[0] >= -coldest[0] and warmest[1] > coldest[1]
    return warmest[0] + (0 if is_forgiven else coldest[0]), repeats, is_spent
