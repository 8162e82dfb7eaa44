"""Choosing the penalties and the side information, on held-out ratings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from penchant.arrays import Doubles
from penchant.feedback import Ratings
from penchant.models.mmmf.solver import Solver
from penchant.training import attributes, calibrating
from penchant.training.gains import ANY, LIKELY, Gain
from penchant.training.problem import Plan, Problem

# Where paths start, times the loss's typical slope. Features lift the best lambda.
PLAIN_START, FEATURED_START = 1.25, 2.3
STEP, BIAS_STEP = 1.18, 2.0
HEAD_START = STEP**3  # above a sample's lambda. A fit that starts too low never quite recovers.
AMPLE_RATINGS = 50  # With so many, a row's bias hardly depends on its penalty.
LONGEST_PATH = 20
SWEEPS_PER_VISIT, EXTRA_FIRST_SWEEPS = 2, 2
# A smaller lambda must win clearly. Overfitting sets in slowly, so a few sweeps flatter it.
BETTER = 0.9985
PAST_THE_BEST = 1.002  # A path ends once its error is rising, and this many times its lowest.


@dataclass(frozen=True)
class Point:
    solver: Solver
    squared_errors: Doubles
    path: dict[float, float]  # the RMSE at each lambda of the path that this point is on

    @cached_property
    def rmse(self) -> float:
        return float(np.sqrt(self.squared_errors.mean()))


class Outcome(NamedTuple):
    plan: Plan
    solver: Solver
    metrics: dict[str, Any]


@dataclass
class Tuner:
    problem: Problem
    held_out: Ratings
    random: np.random.Generator
    report: Callable[[float], None]
    visits: int = 0
    best: Point = field(init=False)  # Only here, so that a large one is freed once it is beaten.
    plain_plan: Plan = field(init=False)  # the best with no side information

    def tune(self, plan: Plan, ignored: list[str], *, is_sample: bool = False) -> Outcome:
        size = self.problem.loss_size(plan.recipe.loss)[0]
        best = self._walk(self._cold(plan, PLAIN_START * size))
        self.plain_plan = Plan(best.solver.recipe)
        rival = self._walk(self._cold(replace(plan, rated_at_all=True), FEATURED_START * size))
        gains = {"rated_at_all": Gain.of(best.squared_errors, rival.squared_errors, ANY)}
        plan, found = attributes.choose(self.problem, plan, best.solver, ignored, self.random)
        if is_sample:  # It has only a part of what each user rated, and so underrates that.
            del gains["rated_at_all"]
        if is_sample or gains["rated_at_all"].is_kept:
            plan, best = replace(plan, rated_at_all=True), rival

        if plan.user_attributes or plan.item_attributes:
            solver = best.solver.copy()
            self.problem.add_attributes(solver, plan)
            # The same further sweeps without them, or those would pass for their gain.
            further = self._visit(best.solver, best.path, "strength", 1)
            best = further if further.rmse < best.rmse else best
            rival = self._walk(solver)
            gains["attributes"] = Gain.of(best.squared_errors, rival.squared_errors, LIKELY)
            if gains["attributes"].is_kept:
                plan, best = replace(plan, attributes_beside_ratings=True), rival

        self.best, signals = best, {name: gain.to_json() for name, gain in gains.items()}
        return self._finished(plan, {"signals": signals, "attributes": found})

    def adjust(self, plan: Plan, metrics: dict[str, Any]) -> Outcome:
        """Only the penalties of a plan that was tuned on a sample."""
        plan = replace(plan, recipe=replace(plan.recipe, user_bias_scale=1, item_bias_scale=1))
        self.best = self._visit(
            self._cold(plan, plan.recipe.strength * HEAD_START), {}, "strength", 1
        )
        self._climb_either_way("strength", 1 / STEP)
        return self._finished(plan, metrics)

    def _finished(self, plan: Plan, metrics: dict[str, Any]) -> Outcome:
        for name, counts in zip(("user", "item"), self.problem.ratings.counts, strict=True):
            if np.median(counts) < AMPLE_RATINGS:
                self._climb_either_way(f"{name}_bias_scale", BIAS_STEP)
        solver, path = self.best.solver, sorted(self.best.path.items())[::-1]
        metrics = metrics | {"lambda_path": [{"lambda": at, "rmse": rmse} for at, rmse in path]}
        return Outcome(replace(plan, recipe=solver.recipe), solver, metrics)

    def _cold(self, plan: Plan, strength: float) -> Solver:
        recipe = replace(plan.recipe, strength=strength)
        return self.problem.solve(replace(plan, recipe=recipe), self.random, EXTRA_FIRST_SWEEPS)

    def _walk(self, solver: Solver) -> Point:
        """Down from the solver's lambda by warm starts; and up, if going down gained nothing."""
        best = last = first = self._visit(solver, {}, "strength", 1)
        for _ in range(LONGEST_PATH):
            previous, last = last, self._visit(last.solver, last.path, "strength", 1 / STEP)
            if last.rmse < BETTER * best.rmse:
                best = last
            elif last.rmse > max(PAST_THE_BEST * best.rmse, previous.rmse):
                break
        self.best = best
        if best is first:
            self._climb("strength", STEP)
        return self.best

    def _climb_either_way(self, name: str, factor: float) -> None:
        if not self._climb(name, factor):
            self._climb(name, 1 / factor)

    def _climb(self, name: str, factor: float) -> int:
        """Returns how many steps were worth taking."""
        for steps in range(LONGEST_PATH):
            rival = self._visit(self.best.solver, self.best.path, name, factor)
            if not rival.rmse < BETTER * self.best.rmse:
                return steps
            self.best = rival
        return LONGEST_PATH

    def _visit(self, start: Solver, path: dict[float, float], name: str, factor: float) -> Point:
        """Multiply one number of the recipe, and sweep on from a copy of `start`."""
        solver, held_out = start.copy(), self.held_out
        solver.recipe = replace(solver.recipe, **{name: getattr(solver.recipe, name) * factor})
        solver.reseed(self.random)
        for _ in range(SWEEPS_PER_VISIT):
            solver.sweep()
        self.visits += 1
        self.report(1 - 0.9**self.visits)  # Nobody knows how many there will be.

        logits = solver.raw_logits(held_out)
        errors = calibrating.scale(logits, self.problem.levels, held_out.values).squared_errors
        point = Point(solver, errors, path)
        path.setdefault(solver.recipe.strength, point.rmse)
        return point
