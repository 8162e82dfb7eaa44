"""How features add up to a score: feature-weighted linear stacking (Sill et al. 2009).

The weights depend on the user's situation. A stranger has a set of their own. For anyone else they
are interpolated between four corners, by the log of the history's length and of the pause since its
last entry. That is each feature times 1, length, pause and both, in a form that can be bounded.
"""

import math
from collections.abc import Mapping

import numpy as np

from penchant.arrays import Floats
from penchant.models.fading import BEAT
from penchant.times import DAY

SITUATIONS = (
    "no history",
    "short history, mid-visit",
    "short history, returning",
    "long history, mid-visit",
    "long history, returning",
)
LONG_HISTORY, LONG_PAUSE = 200, 2 * DAY
RANK_OFFSET = 20  # It keeps one signal's first place from outweighing agreement.
PINNED_SPREADS = {"score": 2, "rank": 8}
_STRANGER: Floats = np.eye(len(SITUATIONS), dtype=np.float32)[0]


def situation(length: int, pause: float) -> Floats:
    """The share of each of `SITUATIONS`."""
    if not length:
        return _STRANGER
    long = min(math.log(length) / math.log(LONG_HISTORY), 1)
    back = min(math.log1p(pause / BEAT) / math.log1p(LONG_PAUSE / BEAT), 1)
    shares = 0, (1 - long) * (1 - back), (1 - long) * back, long * (1 - back), long * back
    return np.array(shares, np.float32)


def pinned(
    scores: Mapping[str, Floats], weights: Mapping[str, float], by: str, size: int
) -> Floats:
    """An operator's own blend of each signal's scores, standardised or as reciprocal ranks."""
    total = np.zeros(size, np.float32)
    for name, own in scores.items():
        if size and np.ptp(own) > 0:
            if by == "rank":
                better = size - np.searchsorted(np.sort(own), own, side="right")
                total += weights[name] * RANK_OFFSET / (RANK_OFFSET + better)
            else:
                total += weights[name] * (own - own.mean()) / own.std()
    # Only the weights' ratios matter, so that a boost or diversity is worth the same under any.
    return total * np.float32(PINNED_SPREADS[by] / sum(weights.values()))
