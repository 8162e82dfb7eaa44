"""From a user and an item to the chance of a rating above each threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models import losses
from penchant.models.gather import dot

HALF_SURE = 4  # ratings, which settle half the doubt about a user or an item
WIDEST_LOGIT, KNOTS_PER_LOGIT = 10, 4
KNOTS = np.linspace(-WIDEST_LOGIT, WIDEST_LOGIT, 2 * WIDEST_LOGIT * KNOTS_PER_LOGIT + 1)


@dataclass(frozen=True)
class Calibration:
    slope: float  # multiplies the raw logits
    offset: float
    curves: Floats  # for each threshold, the chance at each of `KNOTS`; they never fall
    level_weights: Floats  # multiply each level's chance, to undo a bias in what gets rated

    @classmethod
    def plain(cls, threshold_count: int, slope: float = 1, offset: float = 0) -> Self:
        curves = np.tile(1 / (1 + np.exp(-KNOTS, dtype=np.float32)), (threshold_count, 1))
        return cls(float(slope), float(offset), curves, np.ones(threshold_count + 1, np.float32))

    def chances_above(self, raw_logits: Floats, shifts: Floats) -> Floats:
        return _chances_above(
            raw_logits, self.slope, shifts + self.offset, self.curves, self.level_weights
        )


def raw_logits(
    loss: losses.Loss, users: Floats, raters: Ints, item_vectors: Floats, item_rows: Ints
) -> Floats:
    """For each pair, the uncalibrated log odds of a rating above each threshold."""
    logits = _margins(users, raters, item_vectors, item_rows, loss.logit_per_margin)
    if not loss.is_immediate:
        return logits
    # These losses compare each level only with the next, so a margin is the log odds of those two.
    by_level = np.cumsum(np.pad(logits, ((0, 0), (1, 0))), axis=1)
    at_most = np.logaddexp.accumulate(by_level[:, :-1], axis=1)
    above = np.logaddexp.accumulate(by_level[:, :0:-1], axis=1)[:, ::-1]
    return np.ascontiguousarray(above - at_most)


@kernel
def temper(
    logits: Floats,
    logit_per_margin: float,
    users: Floats,
    raters: Ints,
    user_starts: Longs,
    user_scatter: Floats,
    item_vectors: Floats,
    item_rows: Ints,
    counts_of_items: Longs,
    item_scatter: Floats,
) -> None:
    """Flatten the logits of pairs whose user or item has too few ratings to be placed surely.

    The mean of a sigmoid over a normal score is close to the sigmoid of a score so shrunk.
    """
    for pair in range(len(logits)):
        rater = raters[pair]
        user, item = users[rater], item_vectors[item_rows[pair]]
        about_user = HALF_SURE / (HALF_SURE + user_starts[rater + 1] - user_starts[rater])
        about_item = HALF_SURE / (HALF_SURE + counts_of_items[pair])
        of_user = of_item = of_both = np.float32(0)
        for f in range(len(item)):
            of_user += user_scatter[f] * item[f] * item[f]
            of_item += item_scatter[f] * user[f] * user[f]
            of_both += user_scatter[f] * item_scatter[f]
        variance = about_user * (of_user + about_item * of_both) + about_item * of_item
        flattening = np.sqrt(1 + np.pi / 8 * logit_per_margin**2 * variance)
        for r in range(logits.shape[1]):
            logits[pair, r] /= flattening


@kernel
def _margins(
    users: Floats, raters: Ints, item_vectors: Floats, item_rows: Ints, scale: float
) -> Floats:
    width = item_vectors.shape[1]
    margins = np.empty((len(raters), users.shape[1] - width), np.float32)
    for pair in range(len(raters)):
        user = users[raters[pair]]
        score = dot(item_vectors[item_rows[pair]], user)
        for r in range(margins.shape[1]):
            margins[pair, r] = scale * (score - user[width + r])
    return margins


@kernel
def _chances_above(
    logits: Floats, slope: float, shifts: Floats, curves: Floats, level_weights: Floats
) -> Floats:
    chances = np.empty_like(logits)
    for pair in range(len(logits)):
        ceiling, total = 1.0, 0.0
        for r in range(len(curves)):
            logit = slope * logits[pair, r] + shifts[pair]
            place = min(max(logit + WIDEST_LOGIT, 0), 2 * WIDEST_LOGIT - 1e-3) * KNOTS_PER_LOGIT
            knot = int(place) if place >= 0 else 0  # NaN must not become an index.
            chance = curves[r, knot] + (place - knot) * (curves[r, knot + 1] - curves[r, knot])
            chance = min(chance, ceiling)  # Thresholds that crossed must not make a level negative.
            total += level_weights[r] * (ceiling - chance)
            chances[pair, r], ceiling = total, chance  # for now, the weight at or below r
        total += level_weights[-1] * ceiling
        for r in range(len(curves)):
            chances[pair, r] = max(1 - chances[pair, r] / total, 0)
    return chances
