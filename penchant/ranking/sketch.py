"""Finding the items with the highest `vector . query`, while looking at few of them.

Vectors are kept in single bytes, in groups of items that most queries score alike. A group's hope
is its centre's score, plus what a few standard deviations along the query could add within its
radius. Groups are scanned from the most hopeful down, until none is likely to better the list. So
a narrow filter only makes the scan go further.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.gather import dot
from penchant.models.grouping import group_by
from penchant.ranking.nominees import count_above, is_among, keep_best, take_first

WIDTH = 64  # The loop is several times faster when the compiler knows its length.
DEVIATIONS = 2.5
UNSEEN_QUERIES = 0.05  # the weight of all directions alike, beside the sample's
SAMPLED_PER_GROUP, ROUNDS = 40, 6
KEPT_AHEAD = 4  # times as many as are wanted, before the worst of them are dropped
_LARGEST = 127
_ROWS_AT_ONCE = 4096


class Sketch(NamedTuple):
    starts: Longs  # by group
    items: Ints
    codes: NDArray[np.int8]
    steps: Floats  # by column
    centres: Floats
    reaches: Floats  # by group, for a query of length 1 once it is whitened
    whitening: Floats

    @classmethod
    def of(cls, items: Ints, vectors: Floats, queries: Floats) -> Self:
        """`queries` is a sample of those to come."""
        energies, axes = np.linalg.eigh(queries.T @ queries.astype(np.float64))
        roots = np.sqrt(energies + UNSEEN_QUERIES * energies.mean() + 1e-12)
        points, whitening = vectors @ (axes * roots).astype(np.float32), (axes / roots).T
        centres, groups = _k_means(points, math.isqrt(len(points)))
        radii = np.zeros(len(centres), np.float32)
        points -= centres[groups]
        np.maximum.at(radii, groups, np.sqrt(np.vecdot(points, points)))
        starts, order = group_by(groups, len(centres))
        steps = np.abs(vectors).max(axis=0) / _LARGEST + np.float32(1e-9)
        return cls(
            starts,
            items[order],
            np.rint(vectors / steps).astype(np.int8)[order],
            steps,
            (centres @ whitening).astype(np.float32),
            radii * np.float32(DEVIATIONS / math.sqrt(WIDTH)),
            whitening.astype(np.float32, order="C"),
        )

    def take_best(self, query: Floats, is_free: Flags, count: int) -> Ints:
        """Nearly as `nominees.take_best` would, given every score."""
        return _search(*self, query, is_free, count)


def _k_means(points: Floats, count: int) -> tuple[Floats, Ints]:
    sample = points[np.random.default_rng(0).permutation(len(points))[: SAMPLED_PER_GROUP * count]]
    centres, places = sample[:count], np.arange(len(sample))
    for _ in range(ROUNDS):
        cells = _nearest(sample, centres), places
        members = sparse.csr_array((np.ones(len(sample), np.float32), cells), (count, len(sample)))
        centres = (members @ sample / np.maximum(members.sum(axis=1), 1)[:, None]).astype(
            np.float32
        )
    return centres, _nearest(points, centres)


def _nearest(points: Floats, centres: Floats) -> Ints:
    halves = np.vecdot(centres, centres) / 2
    blocks = np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE))
    return np.concatenate(
        [(each @ centres.T - halves).argmax(axis=1) for each in blocks], dtype=np.int32
    )


@kernel
def _search(
    starts: Longs,
    items: Ints,
    codes: NDArray[np.int8],
    steps: Floats,
    centres: Floats,
    reaches: Floats,
    whitening: Floats,
    query: Floats,
    is_free: Flags,
    count: int,
) -> Ints:
    unit, squares = np.float32(1e-30), np.float32(0)
    for f in range(WIDTH):
        unit = max(unit, abs(query[f] * steps[f]) / np.float32(30_000))
        squares += dot(whitening[f], query) ** 2
    scaled, hopes = np.empty(WIDTH, np.int16), np.empty(len(centres), np.float32)
    for f in range(WIDTH):
        scaled[f] = round(query[f] * steps[f] / unit)
    for each in range(len(centres)):
        hopes[each] = dot(centres[each], query) + np.sqrt(squares) * reaches[each]

    room = KEPT_AHEAD * count + _largest(starts)
    scores, held = np.empty(room, np.float32), np.empty(room, np.int32)
    size, least = 0, np.float32(-np.inf)
    for group in np.argsort(-hopes):
        if count_above(scores[:size], hopes[group]) >= count:
            break
        first, end = np.uint32(starts[group]), np.uint32(starts[group + 1])
        place = np.uint32(size)
        for row in range(first, end):
            total = np.int32(0)
            for f in range(WIDTH):
                total = np.int32(total + np.int32(codes[row, f]) * np.int32(scaled[f]))
            score = scores[place] = np.float32(total) * unit
            held[place], place = items[row], np.uint32(place + (score > least))
        for k in range(size, place):
            scores[size], held[size] = scores[k], held[k]
            size += is_among(is_free, held[k])
        if size > KEPT_AHEAD * count:
            size, least = count, np.float32(keep_best(scores[:size], held, count))
    keep_best(scores[:size], held, count)
    return take_first(held[:size], is_free, count)


@kernel
def _largest(starts: Longs) -> int:
    largest = 0
    for group in range(len(starts) - 1):
        largest = max(largest, starts[group + 1] - starts[group])
    return largest
