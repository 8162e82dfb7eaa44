"""Fitting the rating model: tune on some of the ratings, then fit to all of them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from penchant.arrays import Doubles, Floats
from penchant.errors import UnusableModel
from penchant.evaluation import baselines, drift, measures
from penchant.feedback import Ratings
from penchant.models.calibration import Calibration
from penchant.models.losses import Loss
from penchant.models.mmmf.solver import Solver
from penchant.models.timing import Timing
from penchant.ranking.predictor import Predictor
from penchant.settings import TrainingSettings
from penchant.training import assembly, attributes, selection
from penchant.training.material import Material
from penchant.training.problem import Plan, Problem
from penchant.training.tuning import Outcome, Tuner

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 100_000
FEWEST_HELD_OUT = 30  # Fewer would choose lambda by luck.
FEWEST_TO_JUDGE = 200
MOST_TO_JUDGE = 20_000
COLLAPSE = 1.1  # times the error of always predicting the mean
LEEWAY = 0.01  # of the range of the ratings
MOST_TUNED_ON, SAMPLE_TUNED_ON = 3_000_000, 1_500_000
SWEEPS, SWEEPS_IF_LARGE, ROUGH_SWEEPS = 4, 2, 5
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
    material: Material,
    settings: TrainingSettings,
    random: np.random.Generator,
    report: Report,
    previous: Trained | None = None,
) -> Trained:
    """Start from any `previous` model, and keep all that tuning chose for it, if that works."""
    problem = Problem.of(material)
    if previous and previous.predictor.levels.resemble(problem.levels):
        with suppress(UnusableModel):
            inherited = replace(problem, levels=previous.predictor.levels)
            return _fit(inherited, settings, random, report, previous)
    return _fit(problem, settings, random, report, None)


def fit_alike(material: Material, trained: Trained, random: np.random.Generator) -> Predictor:
    """A quick model with the choices that tuning made for `trained`, but none of its vectors."""
    problem = replace(Problem.of(material), levels=trained.predictor.levels)
    solver = problem.solve(trained.plan, random, ROUGH_SWEEPS)
    model = assembly.assemble(problem, trained.plan, solver, random)
    model = replace(model, calibration=trained.predictor.model.calibration)
    return Predictor.build(model, problem.ratings.items)


def _fit(
    problem: Problem,
    settings: TrainingSettings,
    random: np.random.Generator,
    report: Report,
    previous: Trained | None,
) -> Trained:
    ratings = problem.ratings
    gibbs_sweeps = GIBBS_SWEEPS if settings.rating_model == "bayes" else 0
    tuning_share = 0.02 if previous else 0.3 if gibbs_sweeps else 0.7
    if previous:
        tuned = _inherit(previous, problem)
    else:
        tuned = _tune(problem, settings, random, stage(report, "tuning", 0, tuning_share))
    progress = stage(report, "fitting", tuning_share, 1)
    solver = problem.solver(tuned.plan)
    solver.start_from(tuned.item_vectors)
    solver.reseed(random)
    sweeps = SWEEPS_IF_LARGE if len(ratings) > MOST_TUNED_ON else SWEEPS
    for done in range(sweeps):
        solver.sweep()
        progress(0 if gibbs_sweeps else (done + 1) / sweeps)
    _check_fit(problem, solver, random)
    singular_values = solver.singular_values().tolist()
    model = assembly.assemble(problem, tuned.plan, solver, random, gibbs_sweeps, progress)
    del solver
    model = assembly.finished(model, problem, tuned.calibration, tuned.effect_weights)

    metrics = tuned.metrics | {
        "ratings": len(ratings),
        "users": len(ratings.users.ids),
        "items": len(ratings.items.ids),
        "rating_model": settings.rating_model,
        "lambda": tuned.plan.recipe.strength,
        "ignored_attributes": settings.ignored_attributes,
        "singular_values": singular_values,
    }
    return Trained(Predictor.build(model, ratings.items), tuned.plan, metrics)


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
    if _held_out_count(problem) < FEWEST_HELD_OUT:
        return _untuned(problem, plan, settings, random)

    (rest, held_out), share = _split(problem, random), 0.4 if is_bayesian else 1
    tuner = Tuner(rest, held_out, random, lambda done: report(share * done))
    sample = problem
    if len(problem.ratings) > MOST_TUNED_ON:
        sample = replace(problem, ratings=problem.ratings.core(SAMPLE_TUNED_ON, random))
        plan, solver, metrics = _tune_by_sample(sample, tuner, plan, settings.ignored_attributes)
    else:
        plan, solver, metrics = tuner.tune(plan, settings.ignored_attributes)
    item_vectors, sweeps = solver.items.rows.copy(), GIBBS_SWEEPS_TO_CALIBRATE * is_bayesian
    model = assembly.assemble(
        rest, plan, solver, random, sweeps, lambda done: report(share + (1 - share) * done)
    )
    model, chances, gains = assembly.calibrated(model, rest, held_out)
    metrics["signals"] |= {name: gain.to_json() for name, gain in gains.items()}
    metrics |= _errors(rest, held_out, model.levels.expected(chances))
    metrics["errors"] = drift.tally(drift.grades(model.levels, chances, held_out.values))
    _refuse_collapse("held-out", rest, held_out, metrics["rmse"])

    calibration = model.calibration
    if settings.correct_selection:
        weights = selection.level_weights(sample, tuner.plain_plan, random, lambda: report(1))
        calibration = replace(calibration, level_weights=weights)
        metrics["chances_of_rating"] = {
            f"{level:.15g}": float(weights.min() / weight)
            for level, weight in zip(problem.levels.values, weights, strict=True)
        }
    return _Tuned(plan, item_vectors, calibration, model.timing.weights, metrics)


def _held_out_count(problem: Problem) -> int:
    return min(int(HELD_OUT_SHARE * len(problem.ratings)), MOST_HELD_OUT)


def _split(problem: Problem, random: np.random.Generator) -> tuple[Problem, Ratings]:
    return problem.split(_held_out_count(problem), random)


def _tune_by_sample(sample: Problem, tuner: Tuner, plan: Plan, ignored: list[str]) -> Outcome:
    """The sample chooses the side information, and a lambda for `tuner` to start from."""
    of_sample = Tuner(*_split(sample, tuner.random), tuner.random, lambda _: tuner.report(0))
    plan, _, metrics = of_sample.tune(plan, ignored, is_sample=True)
    tuner.plain_plan = of_sample.plain_plan
    return tuner.adjust(plan, metrics | {"sample": len(sample.ratings)})


def _errors(rest: Problem, held_out: Ratings, predicted: Doubles) -> dict[str, Any]:
    ratings, actual = rest.ratings, held_out.values
    biases = baselines.fit_biases(ratings.by_row, ratings.mean, *map(len, ratings.counts))
    return {
        "held_out": len(held_out),
        "rmse": measures.rmse(predicted, actual),
        "rmse_of_biases": measures.rmse(biases(held_out).clip(*ratings.tally[0][[0, -1]]), actual),
        "rmse_of_mean": _error_of_mean(rest, held_out),
    }


def _error_of_mean(problem: Problem, judged: Ratings) -> float:
    return measures.rmse(np.full(len(judged), problem.ratings.mean), judged.values)


def _untuned(
    problem: Problem, plan: Plan, settings: TrainingSettings, random: np.random.Generator
) -> _Tuned:
    solver = problem.solve(plan, random)
    plan, found = attributes.choose(problem, plan, solver, settings.ignored_attributes, random)
    calibration, untimed = Calibration.plain(problem.levels.threshold_count), Timing.none()
    return _Tuned(plan, solver.items.rows, calibration, untimed.weights, {"attributes": found})


def _inherit(previous: Trained, problem: Problem) -> _Tuned:
    model, item_ids = previous.predictor.model, problem.ratings.items.ids
    vectors = model.factorization.item_vectors[previous.predictor.rows[item_ids]]
    return _Tuned(previous.plan, vectors, model.calibration, model.timing.weights, previous.metrics)


def stage(report: Report, name: str, begun: float, done: float) -> Callable[[float], None]:
    return lambda share: report(name, begun + share * (done - begun))


def part(report: Report, begun: float, done: float) -> Report:
    return lambda name, share: stage(report, name, begun, done)(share)


def _check_fit(problem: Problem, solver: Solver, random: np.random.Generator) -> None:
    """The last fit holds nothing out, but must at least explain the ratings that it saw."""
    some = problem.split(MOST_TO_JUDGE, random)[1]
    predicted = problem.levels.expected(expit(solver.raw_logits(some)))
    _refuse_collapse("training", problem, some, measures.rmse(predicted, some.values))


def _refuse_collapse(kind: str, problem: Problem, judged: Ratings, rmse: float) -> None:
    of_mean = _error_of_mean(problem, judged)
    # Where nearly all ratings are the same, any error at all is many times the mean's.
    leeway = LEEWAY * np.ptp(problem.ratings.tally[0]) + 1e-6
    if len(judged) >= FEWEST_TO_JUDGE and not rmse <= COLLAPSE * of_mean + leeway:
        raise UnusableModel(
            f"The model was not published: its {kind} RMSE is {rmse:.4f}, and always predicting "
            f"the mean gives {of_mean:.4f}."
        )
