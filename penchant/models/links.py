"""A sparse table from sources, such as items or attributes, to the items that they point to."""

from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.grouping import group_by

WAYS = 2  # of weighing the sources, in one pass
STRIDE = 7919  # between probes; ids come in runs, which a step of 1 would walk through


class Totals(NamedTuple):
    """Sums by item, in a hash table, so that their cost does not grow with the catalogue."""

    slots: Ints  # places among the items; 0 is an empty slot
    items: Ints  # The first place holds no item, and its sums are 0.
    sums: Floats  # a column for each way of weighing the sources

    def of(self, items: Ints, out: Floats) -> None:
        _look_up(*self, items, out)


class Links(NamedTuple):
    starts: Longs  # by source
    items: Ints
    weights: Floats

    @classmethod
    def strongest(
        cls, sources: Ints, items: Ints, weights: Floats, ranks: Floats | Doubles, most: int
    ) -> Self:
        """Of each source's links, the `most` with the highest ranks."""
        by_merit = np.argsort(-ranks, kind="stable")
        starts, order = group_by(sources[by_merit], int(sources.max(initial=0)) + 1)
        order = by_merit[order]
        kept = order[np.arange(len(order)) - starts[sources[order]] < most]
        starts = np.cumulative_sum(np.minimum(np.diff(starts), most), include_initial=True)
        return cls(starts, items[kept].astype(np.int32), weights[kept].astype(np.float32))

    def totals(self, sources: Ints, shares: Floats) -> Totals:
        """`shares` has a row for each source, and a column for each way; or one for both."""
        return Totals(*add_up(*self, sources, shares, len(self.items)))


@kernel
def add_up(
    starts: Longs, targets: Ints, weights: Floats, sources: Ints, shares: Floats, most: int
) -> tuple[Ints, Ints, Floats]:
    """The fields of `Totals`, over the first `most` links of each source."""
    link_count, size = 1, 2
    for source in sources:
        if source + 1 < len(starts):
            link_count += min(starts[source + 1] - starts[source], most)
    while size < 2 * link_count:
        size *= 2
    slots, items = np.zeros(size, np.int32), np.zeros(link_count + 1, np.int32)
    sums, count = np.zeros((link_count, WAYS), np.float32), np.uint32(1)
    for k, source in enumerate(sources):
        if source + 1 >= len(starts):
            continue
        first, second = shares[k, 0], shares[k, -1]
        for link in range(starts[source], min(starts[source + 1], starts[source] + most)):
            item, weight = targets[np.uint64(link)], weights[np.uint64(link)]
            slot = np.uint32(item & (size - 1))
            place = np.uint32(slots[slot])
            # Whether an item is new cannot be foreseen, so no branch depends on that.
            while (place != 0) & (items[place] != item):
                slot = np.uint32((slot + STRIDE) & (size - 1))
                place = np.uint32(slots[slot])
            is_new = np.uint32(place == 0)
            place = np.uint32(place + is_new * count)
            slots[slot], items[place], count = place, item, np.uint32(count + is_new)
            sums[place, 0] += first * weight
            sums[place, 1] += second * weight
    return slots, items[:count], sums[:count]


@kernel
def merits(sums: Floats) -> Floats:
    """Each item's sums, over all the ways."""
    totals = np.empty(len(sums), np.float32)
    for place in range(len(sums)):
        totals[place] = sums[place, 0] + sums[place, 1]
    return totals


@kernel
def _look_up(slots: Ints, items: Ints, sums: Floats, wanted: Ints, out: Floats) -> None:
    last = len(slots) - 1
    for k, item in enumerate(wanted):
        slot = item & last
        while (slots[slot] != 0) & (items[slots[slot]] != item):
            slot = (slot + STRIDE) & last
        for way in range(len(out)):
            out[way, k] = sums[slots[slot], way]
