"""Choosing the penalties and the side information, on held-out ratings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
    plain_plan: Plan  # the best with no side information
    metrics: dict[str, Any]


@dataclass
class Tuner:
    problem: Problem
    held_out: Ratings
    random: np.random.Generator
    report: Callable[[float], None]
    visits: int = 0

    def tune(self, plan: Plan, ignored: list[str]) -> Outcome:
        size = self.problem.loss_size(plan.recipe.loss)[0]
        best = plain = self._walk(self._cold(plan, PLAIN_START * size))
        rival = self._walk(self._cold(replace(plan, rated_at_all=True), FEATURED_START * size))
        gains = {"rated_at_all": Gain.of(best.squared_errors, rival.squared_errors, ANY)}
        plan, found = attributes.choose(self.problem, plan, best.solver, ignored, self.random)
        if gains["rated_at_all"].is_kept:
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

        grouped = self.problem.grouped
        for name, counts in (("user", grouped.user_counts), ("item", grouped.item_counts)):
            if np.median(counts) < AMPLE_RATINGS:
                firmer = self._climb(best, f"{name}_bias_scale", BIAS_STEP)
                is_stuck = firmer is best
                best = (
                    self._climb(best, f"{name}_bias_scale", 1 / BIAS_STEP) if is_stuck else firmer
                )

        path = [{"lambda": at, "rmse": rmse} for at, rmse in sorted(best.path.items())[::-1]]
        signals = {name: gain.to_json() for name, gain in gains.items()}
        metrics = {"lambda_path": path, "signals": signals, "attributes": found}
        plan = replace(plan, recipe=best.solver.recipe)
        return Outcome(plan, best.solver, Plan(plain.solver.recipe), metrics)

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
        return self._climb(best, "strength", STEP) if best is first else best

    def _climb(self, best: Point, name: str, factor: float) -> Point:
        for _ in range(LONGEST_PATH):
            rival = self._visit(best.solver, best.path, name, factor)
            if not rival.rmse < BETTER * best.rmse:
                break
            best = rival
        return best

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
