"""From a solver that has converged to a whole rating model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from penchant.arrays import Floats
from penchant.feedback import Ratings
from penchant.models import timing
from penchant.models.bayes import posterior
from penchant.models.bayes.chain import Chain
from penchant.models.calibration import Calibration
from penchant.models.factorization import Factorization, Users
from penchant.models.mmmf.solver import Solver
from penchant.models.rating_model import Pairs, RatingModel
from penchant.training import attributes, calibrating
from penchant.training.gains import Gain
from penchant.training.problem import Plan, Problem


def assemble(
    problem: Problem,
    plan: Plan,
    solver: Solver,
    random: np.random.Generator,
    gibbs_sweeps: int = 0,
    report: Callable[[float], None] = lambda done: None,
) -> RatingModel:
    """With no calibration and no effects of time. Any Gibbs sweeps make it a Bayesian model."""
    recipe, users, items = solver.recipe, solver.users, solver.items
    if gibbs_sweeps:
        chain = Chain(solver, problem.grouped, problem.levels, random)
        factorization, users = posterior.sample(chain, gibbs_sweeps, report)
    else:
        factorization = Factorization.of(recipe.loss, users, recipe.user_penalty, items)
    # Items' vectors already hold what their features add.
    items = replace(items, rows=factorization.item_vectors, weights={})
    of_users, of_items = map(attributes.effects, problem.chosen(plan), (users, items))
    vectors = attributes.topped_up(items, problem.chosen(plan)[1], of_items)
    factorization = replace(factorization, item_vectors=vectors)
    calibration = Calibration.plain(recipe.threshold_count)
    untimed = timing.Timing.none()
    return RatingModel(problem.levels, factorization, of_users, of_items, untimed, calibration)


def calibrated(
    model: RatingModel,
    problem: Problem,
    held_out: Ratings,
) -> tuple[RatingModel, Users, dict[str, Gain]]:
    """The model, everyone as folded in to it, and what each effect of time gained."""
    users = model.fold_in(problem.grouped.histories(problem.user_values))
    item_count, every_effect = len(problem.grouped.item_counts), np.ones_like(model.timing.weights)
    timed = timing.Timing.of(users, item_count, every_effect)
    pairs = Pairs(held_out.users, held_out.items, held_out.times, {})
    logits, effects = model.raw_logits(users, pairs), timed.effects(users, *pairs[:3])
    calibration, weights, gains = calibrating.calibrate(
        logits, effects, model.levels, held_out.values
    )
    model = replace(model, timing=replace(timed, weights=weights), calibration=calibration)
    return model, users, gains


def finished(
    model: RatingModel, problem: Problem, calibration: Calibration, effect_weights: Floats
) -> RatingModel:
    """With the last steps of a prediction as they were fitted for an earlier model."""
    if effect_weights.any():
        users = model.fold_in(problem.grouped.histories(problem.user_values))
        timed = timing.Timing.of(users, len(problem.grouped.item_counts), effect_weights)
        model = replace(model, timing=timed)
    return replace(model, calibration=calibration)
