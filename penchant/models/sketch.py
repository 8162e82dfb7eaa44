"""Item vectors in single bytes, for a quick first look at all of them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats
from penchant.kernels import kernel

WIDTH = 64  # The loop is several times faster when the compiler knows its length.
_LARGEST = 127


class Sketch(NamedTuple):
    codes: NDArray[np.int8]
    steps: Floats  # by column

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        steps = np.abs(vectors).max(axis=0) / _LARGEST + np.float32(1e-9)
        return cls(np.rint(vectors / steps).astype(np.int8), steps)


@kernel
def rough_scores(codes: NDArray[np.int8], steps: Floats, query: Floats) -> Floats:
    """Nearly in proportion to `vectors @ query`."""
    scaled, largest = np.empty(WIDTH, np.int16), np.float32(1e-30)
    for f in range(WIDTH):
        largest = max(largest, abs(query[f] * steps[f]))
    for f in range(WIDTH):
        scaled[f] = round(query[f] * steps[f] / largest * 30_000)
    scores = np.empty(len(codes), np.float32)
    for row in range(len(codes)):
        total = np.int32(0)
        for f in range(WIDTH):
            total = np.int32(total + np.int32(codes[row, f]) * np.int32(scaled[f]))
        scores[row] = total
    return scores
