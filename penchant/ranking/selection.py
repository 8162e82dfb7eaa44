"""The pipeline of every list: gather candidates among the free items, score them, and pick k."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.gather import dot

SCORED_IN_FULL = 1_000  # With no more free items than this, all are candidates.
SURE_DEPTH = 3  # Nominees hold nearly all of the best items, down to so many times k.
_NO_PORTRAITS: Floats = np.zeros((0, 0, 0), np.float32)
_NO_GROUPS: tuple[Longs, Longs, Longs] = (np.zeros(0, np.int64),) * 3


class Scorer(Protocol):
    """What a list is about. A point of score is roughly a doubling of an item's chance."""

    def nominate(self, is_free: Flags, k: int) -> Ints:
        """Free items that may be among the best k. They are taken out of `is_free`."""

    def scores(self, items: Ints) -> Floats: ...


class Tilt(Protocol):
    """A thumb on the scale."""

    @property
    def most(self) -> float:
        """Points, for any item."""

    def points(self, items: Ints) -> Floats: ...

    def favoured(self, is_free: Flags) -> Flags:
        """Those free items that gain on the others, and so get nominees of their own."""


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
    pool, wanted = _Pool(scorer, shape.tilts, _nominees(scorer, is_free, k, in_full)), k
    if shape.tilts and pool.best_unseen(k) > pool.kth_best(k):
        pool.add(_favoured_nominees(scorer, is_free, k, shape.tilts))
    while True:
        picked, full = _pick_among(pool.items, pool.scores, k, shape)
        if not full:
            return picked
        if len(picked.items) == k and (wanted > k or picked.scores[-1] >= pool.best_unseen(k)):
            return picked
        # The groups that filled up may have taken all the good candidates.
        for place, cap in enumerate(shape.caps):
            is_full = cap.grouping.matching([group for own, group in full if own == place])
            is_free &= ~is_full[: len(is_free)]
        wanted *= 2
        if not len(more := _nominees(scorer, is_free, wanted, in_full)):
            return picked
        pool.add([more, *_favoured_nominees(scorer, is_free, wanted, shape.tilts)])


class _Pool:
    """The candidates so far."""

    def __init__(self, scorer: Scorer, tilts: Sequence[Tilt], items: Ints) -> None:
        self._scorer, self._tilts = scorer, tilts
        self._score(items)

    def add(self, more: Sequence[Ints]) -> None:
        self._score(np.concatenate([self.items, *more]))

    def kth_best(self, k: int) -> float:
        return _kth_best(self.scores, k)

    def best_unseen(self, k: int) -> float:
        """What an item that no signal put forward is unlikely to beat."""
        return _kth_best(self._untilted, SURE_DEPTH * k) + sum(tilt.most for tilt in self._tilts)

    def _score(self, items: Ints) -> None:
        self.items, self._untilted = items, self._scorer.scores(items)
        self.scores = sum((tilt.points(items) for tilt in self._tilts), self._untilted)


def _kth_best(scores: Floats, k: int) -> float:
    """Of fewer than k, the worst."""
    return float(np.sort(scores)[-k:][:1].sum())


def _favoured_nominees(scorer: Scorer, is_free: Flags, k: int, tilts: Sequence[Tilt]) -> list[Ints]:
    found = []
    for is_favoured in _favoured(tilts, is_free):
        found.append(_nominees(scorer, is_favoured & is_free, k, 0))
        is_free[found[-1]] = False
    return found


def _favoured(tilts: Sequence[Tilt], is_free: Flags) -> Iterator[Flags]:
    """By each tilt; and by it together with those before, as far as any item is."""
    by_all = None
    for tilt in tilts:
        by_one = tilt.favoured(is_free)
        if by_all is None or not by_all.any():
            by_all = by_one
        elif (by_more := by_all & by_one).any():
            yield (by_all := by_more)
        yield by_one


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
    items: Ints, scores: Floats, k: int, shape: Shape
) -> tuple[Picked, list[tuple[int, Hashable]]]:
    """Also the groups that are full, each with the place of its cap."""
    variety = shape.variety
    likeness = (variety.portray(items), variety.points) if variety else (_NO_PORTRAITS, 0.0)
    if not shape.caps:
        return Picked(*_pick(items, scores, k, *likeness, *_NO_GROUPS)), []
    named, starts, groups = _numbered(shape.caps, items)
    room = np.array([shape.caps[place].most for place, _ in named], np.int64)
    picked = Picked(*_pick(items, scores, k, *likeness, starts, groups, room))
    return picked, [group for group, left in zip(named, room.tolist(), strict=True) if not left]


def _numbered(caps: Sequence[Cap], items: Ints) -> tuple[list[tuple[int, Hashable]], Longs, Longs]:
    """All groups of these items; where each item's own start; and their numbers."""
    numbers: dict[tuple[int, Hashable], int] = {}
    by_item: list[list[int]] = [[] for _ in items]
    for place, cap in enumerate(caps):
        for own, groups in zip(by_item, cap.grouping.groups_of(items), strict=True):
            for group in groups:
                own.append(numbers.setdefault((place, group), len(numbers)))
    starts = np.array([0, *accumulate(map(len, by_item))])
    return list(numbers), starts, np.fromiter(chain.from_iterable(by_item), np.int64)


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
