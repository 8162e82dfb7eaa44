"""Which attributes to use: those that place a user or an item whose ratings are held out."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from penchant.arrays import Doubles, Floats, Ints
from penchant.models.calibration import raw_logits
from penchant.models.encoding import Attribute, AttributeEffects, features_of
from penchant.models.layout import FIXED, Penalty
from penchant.models.mmmf.solver import Solver
from penchant.models.regression import Features, add_products
from penchant.models.sides import Block, Side
from penchant.training.gains import CLEAR, Gain
from penchant.training.problem import Plan, Problem

MOST_TRIALS = 12  # for users, and again for items
FOLDS = 3
MOST_SCORED = 100_000  # ratings
HALF_RELIABLE = 5  # A row with this many ratings counts half.
RIDGE = 5.0  # in rows
PASSES = 6
FEW_RATINGS = (0, 1, 2, 4, 8)  # the ends of the groups of rows that are topped up alike


def effects(attributes: dict[str, Attribute], side: Side) -> AttributeEffects:
    """What a trained side says about these attributes."""
    weights = _reliabilities(side)
    alone = _regress(side.rows, weights, features_of(attributes))
    left = side.rows - alone.means
    # The regression listens to the well-rated, but a newcomer is like any other.
    shift = left[side.counts > 0].mean(axis=0, dtype=np.float64).astype(np.float32)
    return AttributeEffects(
        {name: attribute.encoding for name, attribute in attributes.items()},
        alone.weights[Block.USUAL][0] + shift,
        alone.weights[Block.ATTRIBUTES],
        weights @ np.square(left) / weights.sum(),
        side.weights.get(Block.ATTRIBUTES, side.rows[:0]),
    )


def topped_up(side: Side, attributes: dict[str, Attribute], found: AttributeEffects) -> Floats:
    """The rows, with their attributes counting for as much as they do for a newcomer.

    Penalties leave a row with a rating or two far less of that than one with none gets.
    """
    if not attributes:
        return side.rows.copy()
    rows, added = side.rows.copy(), np.zeros_like(side.rows)
    add_products(*features_of(attributes), found.weights_alone, added)
    for fewest, beyond in pairwise(FEW_RATINGS):
        own = (side.counts >= fewest) & (side.counts < beyond)
        if size := np.vdot(added[own], added[own]):
            present = np.vdot(rows[own] - found.newcomer, added[own]) / size
            rows[own] += np.clip(1 - present, 0, 1) * added[own]
    return rows


def choose(
    problem: Problem, plan: Plan, solver: Solver, ignored: list[str], random: np.random.Generator
) -> tuple[Plan, list[dict[str, Any]]]:
    """The plan with the attributes that help, and a line about every attribute."""
    if not (problem.user_attributes or problem.item_attributes):
        return plan, []
    ratings, users, items = problem.split(MOST_SCORED, random)[1], solver.users, solver.items

    def squared_errors(user_rows: Floats, item_rows: Floats) -> Doubles:
        logits = raw_logits(solver.recipe.loss, user_rows, ratings.users, item_rows, ratings.items)
        return np.square(problem.levels.expected(expit(logits)) - ratings.values)

    of_users = _Trials(users, ratings.users, lambda rows: squared_errors(rows, items.rows), random)
    of_items = _Trials(items, ratings.items, lambda rows: squared_errors(users.rows, rows), random)
    found = [
        *of_users.run("users", problem.user_attributes, solver.recipe.user_penalty, ignored),
        *of_items.run("items", problem.item_attributes, solver.recipe.item_penalty, ignored),
    ]
    return replace(plan, user_attributes=[*of_users.kept], item_attributes=[*of_items.kept]), found


class _Trials:
    """One side's attributes, tried one after another, the most promising first."""

    def __init__(
        self,
        side: Side,
        scored_rows: Ints,
        squared_errors: Callable[[Floats], Doubles],
        random: np.random.Generator,
    ) -> None:
        self._side, self._scored_rows, self._squared_errors = side, scored_rows, squared_errors
        self._folds = random.integers(FOLDS, size=len(side.rows))
        self.kept: dict[str, Attribute] = {}

    def run(
        self, owner: str, attributes: dict[str, Attribute], penalty: Penalty, ignored: list[str]
    ) -> list[dict[str, Any]]:
        if not attributes:
            return []
        pulls = _pulls(self._side, penalty)
        promise = {name: correlation(each.features, pulls) for name, each in attributes.items()}
        lines = {
            name: {"of": owner, "name": name, "correlation": each, "used": False, "gain": None}
            for name, each in sorted(promise.items(), key=lambda entry: -entry[1])
        }
        for name, line in lines.items():
            line["ignored"] = name.casefold() in map(str.casefold, ignored)
        untried = [name for name, line in lines.items() if promise[name] and not line["ignored"]]
        counts = np.bincount(self._scored_rows, minlength=len(self._folds))
        lowest, weights = self._errors_as_newcomers({}), counts / (counts + HALF_RELIABLE)
        for name in untried[:MOST_TRIALS]:
            errors = self._errors_as_newcomers(self.kept | {name: attributes[name]})
            gain = Gain.of(lowest, errors, CLEAR, weights)
            lines[name] |= gain.to_json()
            if gain.is_kept:
                self.kept[name], lowest = attributes[name], errors
        return list(lines.values())

    def _errors_as_newcomers(self, attributes: dict[str, Attribute]) -> Doubles:
        """Each row's mean squared error, when it is placed by what the other folds teach."""
        side, features = self._side, features_of(attributes)
        placed = np.empty_like(side.rows)
        for fold in range(FOLDS):
            is_new = self._folds == fold
            placed[is_new] = _regress(side.rows, _reliabilities(side) * ~is_new, features).means[
                is_new
            ]
        totals = np.bincount(self._scored_rows, self._squared_errors(placed), len(placed))
        return np.asarray(totals / np.bincount(self._scored_rows, minlength=len(placed)).clip(1))


def correlation(features: Features, gradients: Floats) -> float:
    """The root of the share of the rows' gradients that these features explain, beyond chance."""
    starts, rows, values = features
    matrix: Any = csr_array((values, rows, starts), shape=(features.feature_count, len(gradients)))
    sizes, squares = np.square(gradients).sum(axis=1), matrix.power(2)
    explained = np.square(matrix @ gradients).sum(axis=1) - squares @ sizes
    share = np.sum(explained / squares.sum(axis=1).clip(1e-9)) / max(sizes.sum(), 1e-9)
    return float(np.sqrt(np.clip(share, 0, 1)))


def _pulls(side: Side, penalty: Penalty) -> Floats:
    """Each row's loss gradient, which its penalty balances, in units of that penalty's root."""
    penalties = penalty.at(side.counts)
    pulls: Floats = (side.rows - side.means) * np.sqrt(penalties * (penalties < FIXED))
    pulls -= pulls.mean(axis=0)
    return pulls


def _reliabilities(side: Side) -> Floats:
    return (side.counts / (side.counts + HALF_RELIABLE)).astype(np.float32)


def _regress(rows: Floats, weights: Floats, features: Features) -> Side:
    """A side whose means are the regression of these rows on these features alone."""
    usual = weights @ rows / max(weights.sum(dtype=np.float64), 1e-9)
    side = Side.blank(np.zeros(len(rows), np.int64), usual.astype(np.float32))
    side.add({Block.ATTRIBUTES: features})
    if features.feature_count:
        residuals, precisions = rows - side.means, np.repeat(weights[:, None], len(usual), axis=1)
        ridge = np.full(len(usual), RIDGE, np.float32)
        for _ in range(PASSES):
            side.regress(residuals, precisions, dict.fromkeys(Block, ridge))
    return side
