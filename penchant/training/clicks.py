"""Moving the blend toward what people click: coactive learning (Shivaswamy and Joachims 2012).

A clicked item is preferred to those shown above it and to the one just below. Its *lead* is its
features less the mean of theirs. Leads alone would mislead, since an item's position both draws
clicks and decides whom it is compared with. So the weights move until the leads of the items that
were clicked are just what position and the blend together would have one expect:

    sum over clicks of (lead of the clicked item - sum over its list of chance * lead) = 0
    chance = softmax(position's pull + trust * the blend's score + change . features)

If people click by position alone, that holds with no change at all.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from penchant.arrays import Doubles, Flags, Floats, Longs
from penchant.ranking.recommender import Candidates, Recommender

FEWEST_CLICKS = 100
LEEWAY = 0.5  # How far, beforehand, a change in one weight is thought to spread a list's scores.
LEAST_TRUST = 0.5
CLEARLY = 2  # standard errors
MOST_STEPS, LONGEST_STEP = 30, 1


class Click(NamedTuple):
    user: int
    shown: Candidates
    clicked: int  # a place among them
    also_clicked: list[int]  # These were not passed over.


class _Lists(NamedTuple):
    """By click, then by place. The last axis has the features, the score, and each position."""

    causes: Floats
    leads: Floats
    is_offered: Flags
    clicked: Longs

    @classmethod
    def of(cls, clicks: Sequence[Click], weights: Floats) -> Self:
        depth, width = max(len(each.shown.items) for each in clicks), weights.shape[1] + 1
        causes = np.zeros((len(clicks), depth, width + depth), np.float32)
        causes[:, :, width:] = np.eye(depth)
        is_offered = np.zeros(causes.shape[:2], np.bool_)
        for own, offered, (_, shown, _, others) in zip(causes, is_offered, clicks, strict=True):
            own[: len(shown.items), :width] = np.vstack([shown.features, shown.scores(weights)]).T
            offered[: len(shown.items)], offered[others] = True, False
        passed_over = passed_over_by(depth) * is_offered[:, None, :]
        shares = passed_over / np.maximum(passed_over.sum(axis=2, keepdims=True), 1, dtype="f4")
        leads = causes.copy()
        leads[:, :, :width] -= shares @ causes[:, :, :width]
        return cls(causes, leads, is_offered, np.array([each.clicked for each in clicks]))

    def at(self, chosen: Flags) -> Self:
        return type(self)(
            self.causes[chosen], self.leads[chosen], self.is_offered[chosen], self.clicked[chosen]
        )

    def log_chances(self, effects: Doubles) -> Doubles:
        scores = np.where(self.is_offered, self.causes @ effects.astype(np.float32), -np.inf)
        return log_softmax(scores, axis=1)

    def of_clicked(self, by_place: Any) -> Any:
        return by_place[np.arange(len(self.clicked)), self.clicked]


def passed_over_by(depth: int) -> Flags:
    """Row p has the places that a click at place p is preferred to."""
    return np.tri(depth, k=1, dtype=np.bool_) & ~np.eye(depth, dtype=np.bool_)


def taught(recommender: Recommender, clicks: Sequence[Click]) -> tuple[Recommender, dict[str, Any]]:
    """With weights from these clicks, where they clearly foretell other users' clicks better."""
    weights, gains = recommender.weights.copy(), {}
    # A stranger's blend lacks most signals, so it learns apart.
    for name, situations in (("strangers", slice(1)), ("users", slice(1, None))):
        own = [each for each in clicks if each.shown.situation[situations].any()]
        if len(own) >= FEWEST_CLICKS:
            lists, users = (
                _Lists.of(own, recommender.weights),
                np.array([each.user for each in own]),
            )
            if gain := _clear_gain(lists, users, weights.shape[1]):
                weights[situations] += _change(lists, weights.shape[1])
                gains[name] = gain
    metrics = {"clicks": len(clicks), "gains": gains}
    if not gains:
        return recommender, metrics
    least, most = np.array([(each.least, each.most) for each in recommender.features]).T
    is_weighed = np.zeros(weights.shape[1], np.bool_)
    for columns in recommender.columns.values():
        is_weighed[columns] = recommender.weights[:, columns].any()
    weights = (weights.clip(least, most) * is_weighed).astype(np.float32)
    return replace(recommender, click_weights=weights), metrics


def _change(lists: _Lists, width: int) -> Doubles:
    """In the blend's own units, of which a click may make more or less."""
    effects = _solve(lists, width, LEEWAY)
    return np.asarray(effects[:width] / max(effects[width], LEAST_TRUST))


def _clear_gain(lists: _Lists, users: Longs, width: int) -> float:
    """In the log chance of a click, when each half of the users teaches the other; or else 0."""
    owners = np.unique(users, return_inverse=True)[1]
    if not owners.any():
        return 0
    gains = np.empty(len(users))
    for half in (0, 1):
        known, held_out = lists.at(owners % 2 != half), lists.at(owners % 2 == half)
        with_change, without = (
            held_out.of_clicked(held_out.log_chances(_solve(known, width, leeway)))
            for leeway in (LEEWAY, 1e-6)
        )
        gains[owners % 2 == half] = with_change - without
    error = np.linalg.norm(np.bincount(owners, gains - gains.mean())) / len(gains)
    return float(gains.mean()) if gains.mean() > max(CLEARLY * error, 1e-4) else 0


def _solve(lists: _Lists, width: int, leeway: float) -> Doubles:
    """The change, the trust and each position's pull, by Newton's method."""
    size = lists.causes.shape[2]
    causes, leads = (each.reshape(-1, size) for each in (lists.causes, lists.leads))
    spreads = np.sqrt(np.mean(leads[lists.is_offered.ravel(), :width] ** 2, axis=0)) + 0.02
    units = np.append(spreads, np.ones(size - width))
    firmness = np.append((spreads / leeway) ** 2, np.full(size - width, 0.1))
    observed, effects = lists.of_clicked(lists.leads).sum(axis=0, dtype=float), np.zeros(size)
    for _ in range(MOST_STEPS):
        chances = np.exp(lists.log_chances(effects), dtype=np.float32)[:, :, None]
        weighed = chances * lists.leads
        expected, usual = weighed.sum(axis=1), (chances * lists.causes).sum(axis=1)
        slopes = weighed.reshape(-1, size).T @ causes - expected.T @ usual + np.diag(firmness)
        surplus = observed - expected.sum(axis=0, dtype=float) - firmness * effects
        step = np.linalg.solve(slopes, surplus)
        if (length := np.abs(step * units).max()) < 1e-3:
            break
        effects += step * min(LONGEST_STEP / length, 1)
    return effects
