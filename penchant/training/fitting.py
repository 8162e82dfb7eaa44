"""Fitting the rating model: tune on some of the ratings, then fit to all of them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from penchant.arrays import Floats, Ints
from penchant.attributes import Values
from penchant.errors import UnusableModel
from penchant.evaluation import baselines, measures, splits
from penchant.feedback import Dataset, Ratings
from penchant.models.calibration import Calibration
from penchant.models.grouping import Grouped, Rows
from penchant.models.losses import Loss
from penchant.models.mmmf.solver import Solver
from penchant.models.rating_model import Pairs
from penchant.models.timing import Timing
from penchant.ranking.predictor import Predictor
from penchant.settings import TrainingSettings
from penchant.training import assembly, attributes, selection
from penchant.training.problem import Plan, Problem
from penchant.training.tuning import Tuner

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 100_000
FEWEST_HELD_OUT = 30  # Fewer would choose lambda by luck.
FEWEST_TO_JUDGE = 200
MOST_TO_JUDGE = 20_000
COLLAPSE = 1.1  # times the error of always predicting the mean
LEEWAY = 0.01  # of the range of the ratings
WARM_SWEEPS, ROUGH_SWEEPS = 4, 5
GIBBS_SWEEPS, GIBBS_SWEEPS_TO_CALIBRATE = 200, 50

Report = Callable[[str, float], None]


@dataclass(frozen=True)
class Trained:
    """Also a warm start for the next retrain."""

    predictor: Predictor
    plan: Plan
    metrics: dict[str, Any]


class _Tuned(NamedTuple):
    plan: Plan
    item_vectors: Floats
    calibration: Calibration
    effect_weights: Floats
    metrics: dict[str, Any]


def fit(
    data: Dataset,
    settings: TrainingSettings,
    random: np.random.Generator,
    report: Report,
    previous: Trained | None = None,
) -> Trained:
    """Start from any `previous` model, and keep all that tuning chose for it, if that works."""
    if previous:
        with suppress(UnusableModel):
            return _fit(data, settings, random, report, previous)
    return _fit(data, settings, random, report, None)


def fit_alike(data: Dataset, trained: Trained, random: np.random.Generator) -> Predictor:
    """A quick model with the choices that tuning made for `trained`, but none of its vectors."""
    problem, items = _problem(data, trained.plan)
    problem = replace(problem, levels=trained.predictor.levels)
    solver = problem.solve(trained.plan, random, ROUGH_SWEEPS)
    model = assembly.assemble(problem, trained.plan, solver, random)
    return Predictor.build(replace(model, calibration=trained.predictor.model.calibration), items)


def _problem(data: Dataset, plan: Plan | None) -> tuple[Problem, Rows]:
    (users, raters), (items, rated) = Rows.of(data.ratings.users), Rows.of(data.ratings.items)
    problem = Problem.of(
        Grouped.of(
            replace(data.ratings, users=raters, items=rated), len(users.ids), len(items.ids)
        ),
        _by_row(data.user_attributes, users.ids),
        _by_row(data.item_attributes, items.ids),
        plan.user_attributes + plan.item_attributes if plan else None,
    )
    return problem, items


def _fit(
    data: Dataset,
    settings: TrainingSettings,
    random: np.random.Generator,
    report: Report,
    previous: Trained | None,
) -> Trained:
    problem, items = _problem(data, previous.plan if previous else None)
    if previous and not previous.predictor.levels.resemble(problem.levels):
        raise UnusableModel("The levels have changed.")

    gibbs_sweeps = GIBBS_SWEEPS if settings.rating_model == "bayes" else 0
    tuning_share = 0.02 if previous else 0.3 if gibbs_sweeps else 0.8
    if previous:
        problem, tuned = (
            replace(problem, levels=previous.predictor.levels),
            _inherit(previous, items.ids),
        )
    else:
        tuned = _tune(problem, settings, random, stage(report, "tuning", 0, tuning_share))
    progress = stage(report, "fitting", tuning_share, 1)
    solver = problem.solver(tuned.plan)
    solver.start_from(tuned.item_vectors)
    solver.reseed(random)
    for done in range(WARM_SWEEPS):
        solver.sweep()
        progress(0 if gibbs_sweeps else (done + 1) / WARM_SWEEPS)
    _check_fit(problem, solver, random)
    singular_values = solver.singular_values().tolist()
    model = assembly.assemble(problem, tuned.plan, solver, random, gibbs_sweeps, progress)
    model = assembly.finished(model, problem, tuned.calibration, tuned.effect_weights)

    metrics = tuned.metrics | {
        "ratings": len(data.ratings),
        "users": len(problem.grouped.user_counts),
        "items": len(items.ids),
        "rating_model": settings.rating_model,
        "lambda": tuned.plan.recipe.strength,
        "ignored_attributes": settings.ignored_attributes,
        "singular_values": singular_values,
    }
    return Trained(Predictor.build(model, items), tuned.plan, metrics)


def _tune(
    problem: Problem,
    settings: TrainingSettings,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> _Tuned:
    is_bayesian = settings.rating_model == "bayes"
    if is_bayesian:
        plan = Plan(problem.recipe(Loss.LOGISTIC_ALL))
    else:
        plan = Plan(
            problem.recipe(Loss[settings.loss.upper().replace("-", "_")], settings.sparsity)
        )
    ratings = problem.grouped.ratings
    held_out_count = min(int(HELD_OUT_SHARE * len(ratings)), MOST_HELD_OUT)
    if held_out_count < FEWEST_HELD_OUT:
        return _untuned(problem, plan, settings, random)

    rest, held_out = splits.at_random(ratings, held_out_count, random)
    reduced, share = problem.with_ratings(rest), 0.4 if is_bayesian else 1
    tuner = Tuner(reduced, held_out, random, lambda done: report(share * done))
    plan, solver, plain_plan, metrics = tuner.tune(plan, settings.ignored_attributes)
    item_vectors, sweeps = solver.items.rows.copy(), GIBBS_SWEEPS_TO_CALIBRATE * is_bayesian
    model = assembly.assemble(
        reduced, plan, solver, random, sweeps, lambda done: report(share + (1 - share) * done)
    )
    model, users, gains = assembly.calibrated(model, reduced, held_out)
    chances = model.chances_above(users, Pairs(held_out.users, held_out.items, held_out.times, {}))
    metrics["signals"] |= {name: gain.to_json() for name, gain in gains.items()}
    metrics |= {
        "held_out": held_out_count,
        "rmse": measures.rmse(model.levels.expected(chances), held_out.values),
        "rmse_of_biases": measures.rmse(baselines.biases(rest, held_out), held_out.values),
        "rmse_of_mean": measures.rmse(baselines.mean(rest, held_out), held_out.values),
    }
    _refuse_collapse("held-out", reduced, held_out, metrics["rmse"])

    calibration = model.calibration
    if settings.correct_selection:
        weights = selection.level_weights(problem, plain_plan, random, lambda: report(1))
        calibration = replace(calibration, level_weights=weights)
        metrics["chances_of_rating"] = {
            f"{level:.15g}": float(weights.min() / weight)
            for level, weight in zip(problem.levels.values, weights, strict=True)
        }
    return _Tuned(plan, item_vectors, calibration, model.timing.weights, metrics)


def _untuned(
    problem: Problem, plan: Plan, settings: TrainingSettings, random: np.random.Generator
) -> _Tuned:
    solver = problem.solve(plan, random)
    plan, found = attributes.choose(problem, plan, solver, settings.ignored_attributes, random)
    calibration, untimed = Calibration.plain(problem.levels.threshold_count), Timing.none()
    return _Tuned(plan, solver.items.rows, calibration, untimed.weights, {"attributes": found})


def _inherit(previous: Trained, item_ids: Ints) -> _Tuned:
    model = previous.predictor.model
    vectors = model.factorization.item_vectors[previous.predictor.rows[item_ids]]
    return _Tuned(previous.plan, vectors, model.calibration, model.timing.weights, previous.metrics)


def stage(report: Report, name: str, begun: float, done: float) -> Callable[[float], None]:
    return lambda share: report(name, begun + share * (done - begun))


def part(report: Report, begun: float, done: float) -> Report:
    return lambda name, share: stage(report, name, begun, done)(share)


def _by_row(by_id: Mapping[int, Values], ids: Ints) -> dict[int, Values]:
    return {row: by_id[each] for row, each in enumerate(ids.tolist()) if each in by_id}


def _check_fit(problem: Problem, solver: Solver, random: np.random.Generator) -> None:
    """The last fit holds nothing out, but must at least explain the ratings that it saw."""
    ratings = problem.grouped.ratings
    some = ratings.at(random.integers(len(ratings), size=min(len(ratings), MOST_TO_JUDGE)))
    predicted = problem.levels.expected(expit(solver.raw_logits(some)))
    _refuse_collapse("training", problem, some, measures.rmse(predicted, some.values))


def _refuse_collapse(kind: str, problem: Problem, judged: Ratings, rmse: float) -> None:
    of_mean = measures.rmse(baselines.mean(problem.grouped.ratings, judged), judged.values)
    # Where nearly all ratings are the same, any error at all is many times the mean's.
    leeway = LEEWAY * np.ptp(problem.tally[0]) + 1e-6
    if len(judged) >= FEWEST_TO_JUDGE and not rmse <= COLLAPSE * of_mean + leeway:
        raise UnusableModel(
            f"The model was not published: its {kind} RMSE is {rmse:.4f}, and always predicting "
            f"the mean gives {of_mean:.4f}."
        )
