"""Fitting the last steps of a prediction to held-out ratings: time's effects, and calibration."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

from penchant.arrays import Doubles, Floats
from penchant.models import timing
from penchant.models.calibration import KNOTS, KNOTS_PER_LOGIT, Calibration
from penchant.models.levels import Levels
from penchant.training.gains import CLEAR, Gain

NEWTON_STEPS = 3
SCALE_PENALTY, EFFECT_PENALTY = 50.0, 10.0
# Each knot of a curve starts from this many imagined ratings that follow the sigmoid.
CURVE_DAMPING = 300
NEARNESS = np.array([1, 2, 3, 2, 1]) / 3  # how much the ratings at the knots around it count


class Scaled(NamedTuple):
    slope: float
    offset: float
    effect_weights: Floats
    logits: Floats
    squared_errors: Doubles


def scale(logits: Floats, levels: Levels, actual: Doubles, effects: Floats | None = None) -> Scaled:
    """Logistic regression of "above the threshold" on the raw logit, 1, and any effects."""
    above, inputs = levels.shares_above(actual), np.ones((len(actual), 1), np.float32)
    if effects is not None:
        inputs = np.hstack([inputs, effects])
    penalties = np.array([SCALE_PENALTY] * 2 + [EFFECT_PENALTY] * (inputs.shape[1] - 1))
    moved, scaled, ones = np.zeros(len(penalties), np.float32), logits, np.ones_like(logits[0])
    for _ in range(NEWTON_STEPS):
        chances = _sigmoid(scaled)
        slopes, curvatures = chances - above, chances * (1 - chances)
        gradient = np.append(np.vdot(slopes, logits), slopes @ ones @ inputs) + penalties * moved
        hessian, weighted = np.diag(penalties), curvatures * logits
        hessian[0, 0] += np.vdot(weighted, logits)
        hessian[0, 1:] = hessian[1:, 0] = weighted @ ones @ inputs
        hessian[1:, 1:] += inputs.T * (curvatures @ ones) @ inputs
        step = np.linalg.solve(hessian, gradient)
        moved -= step / max(1, 2 * abs(step[0]))  # The slope could overshoot past zero.
        scaled = (1 + moved[0]) * logits + (inputs @ moved[1:])[:, None]
    errors = np.square(levels.expected(_sigmoid(scaled)) - actual)
    return Scaled(float(1 + moved[0]), float(moved[1]), moved[2:], scaled, errors)


def calibrate(
    logits: Floats, effects: Floats, levels: Levels, actual: Doubles
) -> tuple[Calibration, Floats, dict[str, Gain]]:
    """The calibration, the weights of the effects of time that help, and what each gained."""
    is_kept, gains = np.zeros(timing.EFFECT_COUNT, np.float32), {}
    best = scale(logits, levels, actual, effects * is_kept)
    for name, columns in timing.EFFECTS.items() if np.abs(effects).max() > 1e-4 else ():
        is_kept[columns] = 1
        rival = scale(logits, levels, actual, effects * is_kept)
        gains[name] = Gain.of(best.squared_errors, rival.squared_errors, CLEAR)
        is_kept[columns] = gains[name].is_kept
        best = rival if gains[name].is_kept else best

    plain = Calibration.plain(levels.threshold_count, best.slope, best.offset)
    curves = plain.curves.copy()
    for curve, own, above in zip(curves, best.logits.T, levels.shares_above(actual).T, strict=True):
        curve[:] = _isotonic(own, above)
    return replace(plain, curves=curves), best.effect_weights, gains


def _isotonic(logits: Floats, above: Floats) -> Doubles:
    """The rising curve through `KNOTS` that lies closest to the frequencies seen near each."""
    knots = np.rint((logits - KNOTS[0]) * KNOTS_PER_LOGIT).astype(int).clip(0, len(KNOTS) - 1)
    counts, excess = (
        np.convolve(np.bincount(knots, each, len(KNOTS)), NEARNESS, "same")
        for each in (None, above - _sigmoid(logits))
    )
    weights = counts + CURVE_DAMPING
    seen = expit(KNOTS) + excess / weights
    curve: Doubles = isotonic_regression(seen, weights=weights).x
    return curve.clip(expit(KNOTS[0]), expit(KNOTS[-1]))


def _sigmoid(logits: Floats) -> Floats:
    """Several times faster than `expit`."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)
