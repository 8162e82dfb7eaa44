"""Links between items that stand near one another in histories, or in baskets."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.kernels import kernel, on_all_cores
from penchant.models.chance import new_seed
from penchant.models.fading import BEAT
from penchant.models.grouping import group_by
from penchant.models.links import Links
from penchant.ranking.nominees import keep_best
from penchant.shards import Held, Shards
from penchant.times import UNTIMED

REACH = 20  # steps of a history, either way
GAP_POWER = -0.4
BACKWARD = 0.7
MOST_NEIGHBOURS = 50
RUNNERS_UP = 14  # They are carried from shard to shard too, since they may yet overtake.

_NEARNESS = np.arange(1, REACH + 1) ** GAP_POWER
_BY_OFFSET = np.r_[BACKWARD * _NEARNESS[::-1], 0, _NEARNESS].astype(np.float32)
_UNORDERED = np.float32(_NEARNESS.mean())


class Entries(NamedTuple):
    """Each user's lie together, oldest first."""

    users: Ints
    items: Ints
    times: Longs
    strengths: Floats


class _Best(NamedTuple):
    """A row for each item. A short one ends in weights of 0."""

    neighbours: Ints
    weights: Floats


def nearest(entries: Shards[Entries], random: np.random.Generator) -> Links:
    """weight = sum over meetings of (steps apart) ^ power, over the roots of both popularities"""
    roots = np.sqrt(entries.add_up(_popularities), dtype=np.float32)
    best, *of_other_hosts = entries.run(_search, roots, new_seed(random))
    for other in of_other_hosts:
        on_all_cores(_merge, np.arange(len(roots) + 1), *other, *best)
    on_all_cores(_drop_runners_up, np.arange(len(roots) + 1), *best)
    neighbours, weights = best.neighbours[:, :MOST_NEIGHBOURS], best.weights[:, :MOST_NEIGHBOURS]
    is_link = weights > 0
    starts = np.cumulative_sum(np.count_nonzero(is_link, axis=1), include_initial=True)
    return Links(starts, neighbours[is_link], weights[is_link])


def _popularities(entries: Entries) -> Doubles:
    return np.bincount(entries.items, entries.strengths, 1).astype(np.float64)


def _search(held: Held[Entries], roots: Floats, seed: int) -> _Best:
    shape, random = (len(roots), MOST_NEIGHBOURS + RUNNERS_UP), np.random.default_rng(seed)
    best = _Best(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
    for users, items, times, strengths in held:
        # A shard that is read again, for a host that was lost, may have items that are new.
        if not (is_counted := np.append(roots, 0).take(items, mode="clip") > 0).all():
            users, items = users[is_counted], items[is_counted]
            times, strengths = times[is_counted], strengths[is_counted]
        if (times == UNTIMED).any():  # They have no order, so chance picks who stands near whom.
            order = np.lexsort((np.where(times == UNTIMED, random.random(len(items)), 1), users))
            items, times, strengths = items[order], times[order], strengths[order]
        shares = strengths / roots[items]
        on_all_cores(
            _add_meetings, *group_by(items, len(roots)), users, items, times, shares, *best
        )
    return best


@kernel
def _add_meetings(
    first: int,
    last: int,
    starts: Longs,
    by_item: Longs,
    users: Ints,
    items: Ints,
    times: Longs,
    shares: Floats,
    neighbours: Ints,
    weights: Floats,
) -> None:
    sums, met = _scratch(len(weights))
    gains = np.empty(len(_BY_OFFSET), np.float32)
    for item in range(first, last):
        if starts[item] == starts[item + 1]:
            continue
        count = _add(neighbours[item], weights[item], sums, met, 0)
        for own in by_item[starts[item] : starts[item + 1]]:
            low, high = max(own - REACH, 0), min(own + REACH + 1, len(items))
            near = users[low:high], times[low:high], shares[low:high]
            _weigh(own - low, *near, _BY_OFFSET[REACH - (own - low) :], gains)
            count = _add(items[low:high], gains, sums, met, count)
        _keep_best(sums, met[:count], neighbours[item], weights[item])


@kernel
def _weigh(
    own: int, users: Ints, times: Longs, shares: Floats, nearness: Floats, gains: Floats
) -> None:
    """A pause lowers a meeting's weight by the root of 1 + log(1 + pause in beats)."""
    user, time, share, one = users[own], times[own], shares[own], np.float32(1)
    for k in range(len(users)):
        gains[k] = one + np.float32(abs(times[k] - time)) * np.float32(1 / BEAT)
    bits = gains.view(np.int32)
    for k in range(len(users)):
        # A float's bits are nearly its logarithm, and unlike a call to log this vectorises.
        log = np.float32(bits[k] - 0x3F800000) * np.float32(np.log(2) / 2**23)
        is_timed = (time != UNTIMED) & (times[k] != UNTIMED)
        weight = nearness[k] / np.sqrt(one + log) if is_timed else _UNORDERED
        gains[k] = weight * share * shares[k] if (users[k] == user) & (k != own) else np.float32(0)


@kernel
def _merge(
    first: int,
    last: int,
    starts: Longs,
    more_neighbours: Ints,
    more_weights: Floats,
    neighbours: Ints,
    weights: Floats,
) -> None:
    sums, met = _scratch(len(weights))
    for item in range(first, last):
        count = _add(neighbours[item], weights[item], sums, met, 0)
        count = _add(more_neighbours[item], more_weights[item], sums, met, count)
        _keep_best(sums, met[:count], neighbours[item], weights[item])


@kernel
def _scratch(size: int) -> tuple[Floats, Ints]:
    return np.zeros(size, np.float32), np.empty(size + 1, np.int32)


@kernel
def _add(items: Ints, gains: Floats, sums: Floats, met: Ints, count: int) -> int:
    """Returns how many items have been met."""
    for k in range(len(items)):
        item = np.uint32(items[k])
        met[np.uint32(count)] = item
        count += (sums[item] == 0) & (gains[k] > 0)
        sums[item] += gains[k]
    return count


@kernel
def _keep_best(sums: Floats, met: Ints, neighbours: Ints, weights: Floats) -> None:
    """It leaves `sums` at zero."""
    totals = sums[met]
    for other in met:
        sums[other] = 0
    keep_best(totals, met, len(weights))
    for place in range(min(len(met), len(weights))):
        neighbours[place], weights[place] = met[place], totals[place]


@kernel
def _drop_runners_up(
    first: int, last: int, starts: Longs, neighbours: Ints, weights: Floats
) -> None:
    for item in range(first, last):
        keep_best(weights[item], neighbours[item], MOST_NEIGHBOURS)
