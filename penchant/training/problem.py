"""The data in the form that trainers take, and the choices that tuning makes about it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Floats, Longs
from penchant.attributes import Value, Values
from penchant.feedback import Ratings
from penchant.models import losses, sides
from penchant.models.encoding import Encoding
from penchant.models.grouping import Grouped
from penchant.models.levels import Levels
from penchant.models.mmmf.recipe import Recipe
from penchant.models.mmmf.shard import Shard
from penchant.models.mmmf.solver import FIRST_SEED_SIZE, Solver
from penchant.models.regression import Features
from penchant.models.sides import Block, Side

# The width of a vector, by the fewest ratings for each user and item that can use it.
WIDTHS = {30: 64, 8: 32, 0: 16}
COLD_SWEEPS = 10
UNTUNED_STRENGTH = 0.3  # times the typical slope of the loss


class Attribute(NamedTuple):
    encoding: Encoding
    features: Features


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    rated_at_all: bool = False
    user_attributes: list[str] = field(default_factory=list)
    item_attributes: list[str] = field(default_factory=list)
    attributes_beside_ratings: bool = False  # or else only for newcomers


@dataclass(frozen=True)
class Problem:
    """Users and items are named by their rows."""

    grouped: Grouped
    levels: Levels
    tally: tuple[Doubles, Longs]  # each distinct rating, and how often it was given
    user_values: Mapping[int, Values]
    user_attributes: dict[str, Attribute]
    item_attributes: dict[str, Attribute]

    @classmethod
    def of(
        cls,
        grouped: Grouped,
        user_values: Mapping[int, Values],
        item_values: Mapping[int, Values],
        only_attributes: Collection[str] | None = None,
    ) -> Self:
        tally = np.unique(grouped.ratings.values, return_counts=True)
        encoded = (_encode(values, only_attributes) for values in (user_values, item_values))
        return cls(grouped, Levels.of(*tally), tally, user_values, *encoded)

    def with_ratings(self, ratings: Ratings) -> Self:
        counts = len(self.grouped.user_counts), len(self.grouped.item_counts)
        return replace(self, grouped=Grouped.of(ratings, *counts))

    def recipe(self, loss: losses.Loss, sparsity: float = 0) -> Recipe:
        """With a lambda for when there is too little data to choose one."""
        grouped, (slope, curvature) = self.grouped, self.loss_size(loss)
        density = len(grouped.ratings) / (len(grouped.user_counts) + len(grouped.item_counts))
        width = next(width for fewest, width in WIDTHS.items() if density >= fewest)
        # Adding up thresholds counts one rating's evidence several times, by this much.
        unit = (slope * loss.logit_per_margin) ** 2 / curvature
        count = self.levels.threshold_count
        return Recipe(loss, width, count, unit, UNTUNED_STRENGTH * slope, sparsity)

    def loss_size(self, loss: losses.Loss) -> tuple[float, float]:
        """A rating's typical slope and curvature, before anything is learned."""
        positions, counts = self.levels.positions(self.tally[0]), self.tally[1]
        sums, (slopes, curvatures) = np.zeros((2, 2, len(positions)), np.float32)
        for r, threshold in enumerate(self._thresholds(loss)):
            margins = np.full_like(positions, -threshold)
            losses.derive(int(loss), r, positions, margins, slopes, curvatures)
            sums += slopes, curvatures
        slope = np.sqrt(np.average(sums[0] ** 2, weights=counts))
        return max(float(slope), 0.1), max(float(np.average(sums[1], weights=counts)), 0.01)

    def solver(self, plan: Plan) -> Solver:
        recipe, grouped = plan.recipe, self.grouped
        user = recipe.layout.user(0, 0, 1, self._thresholds(recipe.loss))
        users = Side.blank(grouped.user_counts, user)
        items = Side.blank(grouped.item_counts, recipe.layout.item(0, 0, 1))
        solver = Solver(recipe, [Shard(grouped, self.levels, recipe.loss)], users, items)
        if plan.rated_at_all:
            for side, blocks in zip((users, items), sides.rated_at_all(grouped), strict=True):
                side.add(blocks)
        if plan.attributes_beside_ratings:
            self.add_attributes(solver, plan)
        return solver

    def solve(self, plan: Plan, random: np.random.Generator, sweeps: int = COLD_SWEEPS) -> Solver:
        """A fit from nothing, at the plan's own lambda."""
        solver = self.solver(plan)
        solver.reseed(random, FIRST_SEED_SIZE)
        for _ in range(sweeps):
            solver.sweep()
        return solver

    def add_attributes(self, solver: Solver, plan: Plan) -> None:
        for side, attributes in zip((solver.users, solver.items), self.chosen(plan), strict=True):
            if attributes:
                side.add({Block.ATTRIBUTES: features_of(attributes)})

    def chosen(self, plan: Plan) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
        """The users' attributes that the plan uses, and the items'."""
        users, items = self.user_attributes, self.item_attributes
        return (
            {name: users[name] for name in plan.user_attributes if name in users},
            {name: items[name] for name in plan.item_attributes if name in items},
        )

    def _thresholds(self, loss: losses.Loss) -> Floats:
        """Where they lie if a score of zero is to give each level's frequency."""
        logits = self.levels.thresholds(*self.tally)
        if loss.is_immediate:
            shares = np.diff(1 / (1 + np.exp(-logits)), prepend=0, append=1)
            logits = -np.diff(np.log(shares.clip(1e-6)))
        return np.asarray(logits / loss.logit_per_margin, np.float32)


def features_of(attributes: dict[str, Attribute]) -> Features:
    return Features.joined([attribute.features for attribute in attributes.values()])


def _encode(by_row: Mapping[int, Values], only: Collection[str] | None) -> dict[str, Attribute]:
    columns: dict[str, dict[int, Value]] = defaultdict(dict)
    for row, values in by_row.items():
        for name, value in values.items():
            if only is None or name in only:
                columns[name][row] = value
    encodings = {name: Encoding.learn(list(column.values())) for name, column in columns.items()}
    return {name: Attribute(each, each.features(columns[name])) for name, each in encodings.items()}
