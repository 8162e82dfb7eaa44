"""The pipeline of every list: gather candidates among the free items, score them, and pick k."""

from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.gather import dot

SCORED_IN_FULL = 1_000  # With no more free items than this, all are candidates.
_NO_PORTRAITS: Floats = np.zeros((0, 0, 0), np.float32)
_NO_GROUPS: tuple[Longs, Longs, Longs] = (np.zeros(0, np.int64),) * 3


class Scorer(Protocol):
    """What a list is about. A point of score is roughly a doubling of an item's chance."""

    def nominate(self, is_free: Flags, k: int) -> Ints:
        """Free items that may be among the best k. They are taken out of `is_free`."""

    def scores(self, items: Ints) -> Floats: ...


class Tilt(Protocol):
    """A thumb on the scale."""

    def points(self, items: Ints) -> Floats: ...

    def favoured(self, is_free: Flags) -> Flags:
        """A new array: those that gain on the others, and so get nominees of their own."""


class Grouping(Protocol):
    def groups_of(self, items: Ints) -> list[Sequence[Hashable]]: ...

    def matching(self, wanted: Collection[Any]) -> Flags: ...


class Cap(NamedTuple):
    grouping: Grouping
    most: int  # items of one group


class Variety(NamedTuple):
    points: float  # what an item loses for being just like one that stands above it
    portray: Callable[[Ints], Floats]


class Shape(NamedTuple):
    tilts: Sequence[Tilt] = ()
    caps: Sequence[Cap] = ()
    variety: Variety | None = None


PLAIN = Shape()


class Picked(NamedTuple):
    items: Ints
    scores: Floats  # They never rise.


def select(
    scorer: Scorer, is_free: Flags, k: int, shape: Shape = PLAIN, in_full: int = SCORED_IN_FULL
) -> Picked:
    """The best k, while k are left within the caps. `is_free` is used up."""
    items, wanted = _gather(scorer, is_free, k, shape.tilts, in_full), k
    while True:
        picked, full = _pick_among(items, scorer, k, shape)
        if not full or (len(picked.items) == k and wanted > k):
            return picked
        # The groups that filled up may have taken all the good candidates.
        for place, cap in enumerate(shape.caps):
            is_full = cap.grouping.matching([group for own, group in full if own == place])
            is_free &= ~is_full[: len(is_free)]
        wanted *= 2
        if not len(more := _gather(scorer, is_free, wanted, shape.tilts, in_full)):
            return picked
        items = np.concatenate([items, more])


def _gather(scorer: Scorer, is_free: Flags, k: int, tilts: Sequence[Tilt], in_full: int) -> Ints:
    found = [_nominees(scorer, is_free, k, in_full)]
    for tilt in tilts:
        found.append(_nominees(scorer, tilt.favoured(is_free), k, 0))
        is_free[found[-1]] = False
    return np.concatenate(found) if tilts else found[0]


def _nominees(scorer: Scorer, is_free: Flags, k: int, in_full: int) -> Ints:
    if np.count_nonzero(is_free) <= in_full:
        return _take_newest(is_free, in_full)
    if len(items := scorer.nominate(is_free, k)) >= k:
        return items
    # Nothing points to the rest, though they may yet score well by their attributes.
    return np.concatenate([items, _take_newest(is_free, k + SCORED_IN_FULL)])


def _take_newest(is_free: Flags, count: int) -> Ints:
    items = np.flatnonzero(is_free)[::-1][:count].astype(np.int32)
    is_free[items] = False
    return items


def _pick_among(
    items: Ints, scorer: Scorer, k: int, shape: Shape
) -> tuple[Picked, list[tuple[int, Hashable]]]:
    """Also the groups that are full, each with the place of its cap."""
    scores = scorer.scores(items)
    for tilt in shape.tilts:
        scores += tilt.points(items)
    variety = shape.variety
    likeness = (variety.portray(items), variety.points) if variety else (_NO_PORTRAITS, 0.0)
    if not shape.caps:
        return Picked(*_pick(items, scores, k, *likeness, *_NO_GROUPS)), []
    numbers: dict[tuple[int, Hashable], int] = {}
    by_item = [
        [
            numbers.setdefault((cap, group), len(numbers))
            for cap, own in enumerate(all_)
            for group in own
        ]
        for all_ in zip(*(cap.grouping.groups_of(items) for cap in shape.caps), strict=True)
    ]
    starts = np.array([0, *accumulate(map(len, by_item))])
    groups = np.array([group for own in by_item for group in own], np.int64)
    room = np.array([shape.caps[cap].most for cap, _ in numbers], np.int64)
    picked = Picked(*_pick(items, scores, k, *likeness, starts, groups, room))
    return picked, [group for group, left in zip(numbers, room.tolist(), strict=True) if not left]


@kernel
def _pick(
    items: Ints,
    scores: Floats,
    k: int,
    portraits: Floats,
    points: float,
    starts: Longs,
    groups: Longs,
    room: Longs,
) -> tuple[Ints, Floats]:
    """Greedily, by maximal marginal relevance. A tie goes to the newer item. `room` is used up."""
    left, count = scores.copy(), 0
    picked, kept = np.empty(k, np.int32), np.empty(k, np.float32)
    while count < min(k, len(items)):
        best = 0
        for other in range(len(items)):
            if left[other] >= left[best] and (
                left[other] > left[best] or items[other] > items[best]
            ):
                best = other
        if left[best] == -np.inf:
            break
        picked[count], kept[count], left[best] = items[best], left[best], -np.inf
        count += 1
        if len(room):
            _use_room(best, starts, groups, room, left)
        for other in range(len(items) if len(portraits) else 0):
            likeness = np.float32(0)
            for view in range(len(portraits)):
                likeness += dot(portraits[view, best], portraits[view, other])
            left[other] = min(left[other], scores[other] - points * likeness / len(portraits))
    return picked[:count], kept[:count]


@kernel
def _use_room(place: int, starts: Longs, groups: Longs, room: Longs, left: Floats) -> None:
    for at in range(starts[place], starts[place + 1]):
        room[groups[at]] -= 1
    for other in range(len(left)):
        for at in range(starts[other], starts[other + 1]):
            if room[groups[at]] == 0:
                left[other] = -np.inf
