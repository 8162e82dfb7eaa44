"""The ordinal losses, and their derivatives.

A rating has a margin at each threshold: z = score - threshold if it lies above that threshold, and
the negative if it lies below. It costs h(z) there, where h is one of

    logistic   log(1 + exp(-z))
    hinge      1/2 - z below 0, (1 - z)^2 / 2 up to 1, then 0    (the smooth hinge)
    squares    max(0, 1 - z)^2                                   (modified least squares)

"All thresholds" adds up every threshold, and so bounds the absolute error. "Immediate thresholds"
takes only the two beside the rated level. Proportional odds, the negative log likelihood of the
level, is the immediate logistic loss plus -log(1 - exp(-gap)), for the gap between those two.

Ratings come as positions among the levels, and one between two levels counts as part of each.
"""

from enum import IntEnum

import numpy as np

from penchant.arrays import Floats
from penchant.kernels import kernel

ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
# Far from a threshold a loss is nearly straight, and an undamped Newton step would be endless.
CURVATURE_FLOOR = np.float32(0.4)
NARROWEST_GAP = np.float32(0.05)  # Below it, a parabola continues the gap's term.


class Loss(IntEnum):
    LOGISTIC_ALL = 0
    HINGE_ALL = 1
    SQUARES_ALL = 2
    LOGISTIC_IMMEDIATE = 3
    HINGE_IMMEDIATE = 4
    SQUARES_IMMEDIATE = 5
    PROPORTIONAL_ODDS = 6

    @property
    def logit_per_margin(self) -> float:
        """Roughly; calibration finds the true figure."""
        return (1.0, 2.6, 3.4)[self % 3]

    @property
    def is_immediate(self) -> bool:
        return Loss.LOGISTIC_IMMEDIATE <= self <= Loss.SQUARES_IMMEDIATE


LOGISTIC, HINGE = 0, 1  # a loss's number, modulo 3
FIRST_IMMEDIATE, PROPORTIONAL_ODDS = int(Loss.LOGISTIC_IMMEDIATE), int(Loss.PROPORTIONAL_ODDS)


@kernel
def sigmoid(logit: np.float32) -> np.float32:
    """By a short series and five squarings, which vectorise where a call to exp would not."""
    x = min(max(-logit, np.float32(-16)), np.float32(16)) / np.float32(32)
    tail = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
    power = ONE + x * (ONE + x * (HALF + x * (np.float32(1 / 6) + x * tail)))
    for _ in range(5):
        power *= power
    return np.float32(ONE / (ONE + power))


@kernel
def _clip(share: np.float32) -> np.float32:
    return min(max(share, ZERO), ONE)


@kernel
def _one_sided(margin_loss: int, z: np.float32) -> tuple[np.float32, np.float32]:
    """-h'(z) and a curvature, for the hinge and for the squares.

    The true curvature jumps to 0, and steps would circle around that jump. This one fades instead.
    """
    if margin_loss == HINGE:
        return _clip(ONE - z), _clip(TWO - z) * _clip(ONE + z)
    return TWO * max(ONE - z, ZERO), TWO * _clip(TWO - z)


@kernel
def derive(
    loss: int,
    threshold: int,
    positions: Floats,
    margins: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> None:
    """Fill in each rating's derivatives by its score, given score - threshold as `margins`."""
    margin_loss, far = loss % 3, ONE if loss >= FIRST_IMMEDIATE else ZERO
    for k in range(len(positions)):
        beyond = positions[k] - np.float32(threshold)
        above = _clip(beyond) - far * _clip(beyond - ONE)
        below = _clip(ONE - beyond) - far * _clip(-beyond)
        if margin_loss == LOGISTIC:
            chance = sigmoid(margins[k])
            up, down = ONE - chance, chance
            bend_up = bend_down = up * down
        else:
            up, bend_up = _one_sided(margin_loss, margins[k])
            down, bend_down = _one_sided(margin_loss, -margins[k])
        slopes[k] = slope = below * down - above * up
        curvatures[k] = max(above * bend_up + below * bend_down, CURVATURE_FLOOR * abs(slope))


@kernel
def gap_derivatives(level: int, positions: Floats, gap: np.float32) -> tuple[float, float]:
    """Those of proportional odds' own term, by the gap between the thresholds around `level`."""
    count = ZERO
    for position in positions:
        count += _clip(ONE - abs(position - np.float32(level)))
    nearest = max(gap, NARROWEST_GAP)
    push = count / np.expm1(nearest)
    curvature = push * (1 + 1 / np.expm1(nearest))
    return -push + curvature * (gap - nearest), curvature
