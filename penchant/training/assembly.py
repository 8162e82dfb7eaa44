"""From a solver that has converged to a whole rating model."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.described import Described
from penchant.feedback import Histories, Ratings
from penchant.models import timing
from penchant.models.bayes import posterior
from penchant.models.bayes.chain import Chain
from penchant.models.calibration import Calibration
from penchant.models.factorization import Factorization, Users
from penchant.models.grouping import Grouped, runs
from penchant.models.mmmf.solver import Solver
from penchant.models.rating_model import Pairs, RatingModel
from penchant.shards import added
from penchant.training import attributes, calibrating
from penchant.training.gains import Gain
from penchant.training.problem import Plan, Problem

ENOUGH_FOR_A_MEAN = 300_000  # ratings


class _Predicting(NamedTuple):
    """What a host needs to fold its users in."""

    model: RatingModel
    user_ids: Ints  # by row
    described: Described

    @classmethod
    def of(cls, model: RatingModel, problem: Problem) -> Self:
        described = problem.users.described.only(model.user_attributes.encodings)
        return cls(model, problem.ratings.users.ids, described)

    def fold_in(self, ratings: Ratings, rows: Ints) -> Users:
        """The users with these rows, among whom are all who gave these ratings."""
        starts = np.append(ratings.users.searchsorted(rows), len(ratings))
        columns = ratings.items, ratings.values, ratings.times
        attributes = self.described.at(self.user_ids[rows])
        return self.model.fold_in(Histories(starts, *columns, attributes))

    def raw_predictions(
        self, ratings: Ratings, wanted: Ratings, is_own: Flags
    ) -> tuple[Floats, Floats]:
        """Logits and time's effects, with rows of 0 for the pairs that others answer for."""
        rows, raters = np.unique(wanted.users[is_own], return_inverse=True)
        users = self.fold_in(ratings, rows)
        pairs = Pairs(raters.astype(np.int32), wanted.items[is_own], wanted.times[is_own], {})
        logits = np.zeros((len(wanted), self.model.levels.threshold_count), np.float32)
        effects = np.zeros((len(wanted), timing.EFFECT_COUNT), np.float32)
        logits[is_own] = self.model.raw_logits(users, pairs)
        effects[is_own] = self.model.timing.effects(users, *pairs[:3])
        return logits, effects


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
        everyone = Grouped.of(problem.ratings.gather(), len(users.rows), len(items.rows))
        chain = Chain(solver, everyone, problem.levels, random)
        factorization, users = posterior.sample(chain, gibbs_sweeps, report)
    else:
        factorization = Factorization.of(recipe.loss, users, recipe.user_penalty, items)
    # Items' vectors already hold what their features add.
    items = replace(items, rows=factorization.item_vectors, weights={})
    of_users, of_items = map(attributes.effects, problem.chosen(plan), (users, items), strict=True)
    vectors = attributes.topped_up(items, problem.chosen(plan)[1], of_items)
    factorization = replace(factorization, item_vectors=vectors)
    calibration = Calibration.plain(recipe.threshold_count)
    untimed = timing.Timing.none()
    return RatingModel(problem.levels, factorization, of_users, of_items, untimed, calibration)


def calibrated(
    model: RatingModel, problem: Problem, held_out: Ratings
) -> tuple[RatingModel, Floats, dict[str, Gain]]:
    """The model, its chances for the held-out ratings, and what each effect of time gained."""
    model = _timed(model, problem, np.ones_like(model.timing.weights))
    predicting, is_stranger = (
        _Predicting.of(model, problem),
        problem.ratings.counts[0][held_out.users] == 0,
    )
    logits, effects = added(
        problem.ratings.by_row.add_up(_own_predictions, predicting, held_out),
        predicting.raw_predictions(held_out.at(np.arange(0)), held_out, is_stranger),
    )
    calibration, weights, gains = calibrating.calibrate(
        logits, effects, model.levels, held_out.values
    )
    model = replace(model, timing=replace(model.timing, weights=weights), calibration=calibration)
    return model, calibration.chances_above(logits, effects @ weights), gains


def finished(
    model: RatingModel, problem: Problem, calibration: Calibration, effect_weights: Floats
) -> RatingModel:
    """With the last steps of a prediction as they were fitted for an earlier model."""
    return replace(_timed(model, problem, effect_weights), calibration=calibration)


def _timed(model: RatingModel, problem: Problem, weights: Floats) -> RatingModel:
    ratings = problem.ratings
    if not (weights.any() and len(ratings.knots)):
        return model
    # Without items' drifts, only a mean is needed.
    is_drifting = weights[timing.EFFECTS["item_drift"]].any()
    stride, predicting = (
        1 if is_drifting else len(ratings) // ENOUGH_FOR_A_MEAN + 1,
        _Predicting.of(model, problem),
    )
    residuals = ratings.by_row.add_up(_residuals, predicting, ratings.knots, stride)
    return replace(model, timing=timing.Timing.of(residuals, ratings.knots, weights))


def _residuals(
    ratings: Ratings, predicting: _Predicting, knots: Longs, stride: int
) -> timing.Residuals:
    ratings = ratings.at(ratings.users % stride == 0) if stride > 1 else ratings
    users = predicting.fold_in(ratings, runs(ratings.users)[0])
    return timing.Residuals.of(users, len(predicting.model.factorization.item_vectors), knots)


def _own_predictions(
    ratings: Ratings, predicting: _Predicting, wanted: Ratings
) -> tuple[Floats, Floats]:
    ratings = ratings.at(np.isin(ratings.users, wanted.users))
    return predicting.raw_predictions(ratings, wanted, np.isin(wanted.users, ratings.users))
