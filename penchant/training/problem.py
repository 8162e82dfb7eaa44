"""The data in the form that trainers take, and the choices that tuning makes about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from penchant.arrays import Floats
from penchant.feedback import Ratings
from penchant.models import losses
from penchant.models.encoding import Attribute, features_of
from penchant.models.grouping import Rows
from penchant.models.levels import Levels
from penchant.models.mmmf.passes import Passes
from penchant.models.mmmf.recipe import Recipe
from penchant.models.mmmf.shard import Shard
from penchant.models.mmmf.solver import FIRST_SEED_SIZE, Solver
from penchant.models.sides import Block, Side
from penchant.models.vocabulary import Encoded
from penchant.training.material import Material
from penchant.training.numbering import Numbered

# The width of a vector, by the fewest ratings for each user and item that can use it.
WIDTHS = {30: 64, 8: 32, 0: 16}
COLD_SWEEPS = 10
UNTUNED_STRENGTH = 0.3  # times the typical slope of the loss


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

    ratings: Numbered
    levels: Levels
    users: Encoded
    items: Encoded

    @classmethod
    def of(cls, material: Material) -> Self:
        ratings = Numbered.of(material.ratings)
        return cls(ratings, Levels.of(*ratings.tally), material.users, material.items)

    def split(self, count: int, random: np.random.Generator) -> tuple[Self, Ratings]:
        rest, held_out = self.ratings.split(count, random)
        return replace(self, ratings=rest), held_out

    @cached_property
    def user_attributes(self) -> dict[str, Attribute]:
        return _by_row(self.users, self.ratings.users)

    @cached_property
    def item_attributes(self) -> dict[str, Attribute]:
        return _by_row(self.items, self.ratings.items)

    def recipe(self, loss: losses.Loss, sparsity: float = 0) -> Recipe:
        """With a lambda for when there is too little data to choose one."""
        slope, curvature = self.loss_size(loss)
        density = len(self.ratings) / sum(map(len, self.ratings.counts))
        width = next(width for fewest, width in WIDTHS.items() if density >= fewest)
        # Adding up thresholds counts one rating's evidence several times, by this much.
        unit = (slope * loss.logit_per_margin) ** 2 / curvature
        count = self.levels.threshold_count
        return Recipe(loss, width, count, unit, UNTUNED_STRENGTH * slope, sparsity)

    def loss_size(self, loss: losses.Loss) -> tuple[float, float]:
        """A rating's typical slope and curvature, before anything is learned."""
        distinct, counts = self.ratings.tally
        positions = self.levels.positions(distinct)
        sums, (slopes, curvatures) = np.zeros((2, 2, len(positions)), np.float32)
        for r, threshold in enumerate(self._thresholds(loss)):
            margins = np.full_like(positions, -threshold)
            losses.derive(int(loss), r, positions, margins, slopes, curvatures)
            sums += slopes, curvatures
        slope = np.sqrt(np.average(sums[0] ** 2, weights=counts))
        return max(float(slope), 0.1), max(float(np.average(sums[1], weights=counts)), 0.01)

    def solver(self, plan: Plan) -> Solver:
        recipe, (user_counts, item_counts) = plan.recipe, self.ratings.counts
        users = Side.blank(user_counts, recipe.layout.user(0, 0, 1, self._thresholds(recipe.loss)))
        items = Side.blank(item_counts, recipe.layout.item(0, 0, 1))
        solver = Solver(recipe, self._passes, users, items)
        if plan.rated_at_all:
            users.add_rated(len(item_counts))
            items.add_rated(len(user_counts))
            users.duals = np.zeros_like(users.rows)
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

    @cached_property
    def _passes(self) -> Passes:
        ratings = self.ratings
        layout = self.levels, len(ratings.items.ids), ratings.cuts, ratings.host_cuts
        return Passes(ratings.by_row.keep(Shard.of, *layout), ratings.host_cuts)

    def _thresholds(self, loss: losses.Loss) -> Floats:
        """Where they lie if a score of zero is to give each level's frequency."""
        logits = self.levels.thresholds(*self.ratings.tally)
        if loss.is_immediate:
            shares = np.diff(1 / (1 + np.exp(-logits)), prepend=0, append=1)
            logits = -np.diff(np.log(shares.clip(1e-6)))
        return np.asarray(logits / loss.logit_per_margin, np.float32)


def _by_row(encoded: Encoded, rows: Rows) -> dict[str, Attribute]:
    """Without those that none of these rows has."""
    columns = encoded.described.columns
    return {
        name: Attribute(encoding, features.renumbered(rows[features.rows], len(rows.ids)))
        for name, (encoding, features) in encoded.attributes.items()
        if np.any(rows[columns[name].ids] < len(rows.ids))
    }
