"""Whole retrains on generated ratings."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from penchant import synthetic
from penchant.errors import UnusableModel
from penchant.evaluation import baselines, measures, scoring
from penchant.feedback import Dataset
from penchant.models.calibration import KNOTS
from penchant.models.levels import Levels
from penchant.models.mmmf.solver import Solver
from penchant.ranking.predictor import Predictor
from penchant.registry import parts
from penchant.settings import TrainingSettings
from penchant.training import calibrating
from tests.support.generated import STARS, fit, held_out, predict, rmse, self_selected

JITTER = np.random.default_rng(0).normal(size=len(STARS))
SCALES = {
    "stars": STARS.values,
    "thumbs": (STARS.values > 3) * 1.0,
    "half stars": np.clip(STARS.values - 0.5 * (JITTER > 0), 0.5, 5),
    "0 to 10": np.clip(np.round(2.4 * STARS.values - 2 + JITTER / 2), 0, 10),
    "continuous": STARS.values * 4 - 12 + JITTER,
    "huge": STARS.values * 1e9,
}
LOSSES = get_args(TrainingSettings.model_fields["loss"].annotation)


def share_of_the_biases_error(values, **settings):
    known, test = held_out(replace(STARS, values=values))
    trained = fit(known, **settings)
    path = [trial["lambda"] for trial in trained.metrics["lambda_path"]]
    assert path[0] > trained.metrics["lambda"] > path[-1]
    return rmse(trained, known, test) / measures.rmse(baselines.biases(known, test), test.values)


@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
@pytest.mark.parametrize("scale", SCALES)
def test_it_beats_biases_on_any_scale(scale, rating_model):
    assert share_of_the_biases_error(SCALES[scale], rating_model=rating_model) < 0.88


@pytest.mark.parametrize("scale", ["thumbs", "half stars", "continuous"])
@pytest.mark.parametrize("loss", LOSSES[1:])
def test_so_does_every_loss(scale, loss):
    assert share_of_the_biases_error(SCALES[scale], loss=loss) < (
        0.94 if "immediate" in loss else 0.88
    )


def test_sparse_factors_still_predict():
    known, test = held_out(STARS)
    sparse = fit(known, sparsity=1.0)
    assert np.mean(sparse.predictor.model.factorization.item_vectors[:-1, :-2] == 0) > 0.5
    assert rmse(sparse, known, test) < 1.06 * rmse(fit(known), known, test)


@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
def test_noise_is_not_learned(rating_model):
    known, test = held_out(
        replace(STARS, values=np.random.default_rng(0).permutation(STARS.values))
    )
    assert rmse(fit(known, rating_model=rating_model), known, test) < 1.01 * test.values.std()


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_collapsed_model_is_refused(monkeypatch, is_warm):
    def spoil(solver, sweep=Solver.sweep):
        sweep(solver)
        solver.users.rows[:, -4:] += 5

    previous = fit(STARS) if is_warm else None
    monkeypatch.setattr(Solver, "sweep", spoil)
    with pytest.raises(UnusableModel, match="not published"):
        fit(STARS, previous)


@pytest.mark.parametrize(("rating_model", "rounds"), [("mmmf", 10), ("bayes", 2)])
def test_warm_starts_lose_no_accuracy(rating_model, rounds):
    known, test = held_out(STARS)
    arrival, trained = np.random.default_rng(0).random(len(known)), None
    for share in np.linspace(0.85, 1, rounds):
        trained = fit(known.at(arrival <= share), trained, rating_model=rating_model)
    cold = fit(known, rating_model=rating_model)
    assert trained.metrics["held_out"] < cold.metrics["held_out"]  # It was tuned only once.
    assert rmse(trained, known, test) < 1.015 * rmse(cold, known, test)


@pytest.mark.parametrize(("before", "after"), [("stars", "half stars"), ("0 to 10", "continuous")])
def test_a_warm_start_gives_way_to_new_levels(before, after):
    changed = replace(STARS, values=SCALES[after])
    trained = fit(changed, fit(replace(STARS, values=SCALES[before])))
    assert trained.metrics == fit(changed).metrics


@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
def test_a_model_predicts_the_same_once_saved_and_loaded(rating_model):
    known, test = held_out(STARS)
    trained = fit(known, rating_model=rating_model)
    loaded = parts.put_together("", Predictor, parts.take_apart("", trained.predictor))
    expected = predict(trained, known, test)
    np.testing.assert_array_equal(
        predict(replace(trained, predictor=loaded), known, test), expected
    )


@pytest.mark.parametrize("settings", [{}, {"loss": "hinge-immediate"}, {"rating_model": "bayes"}])
def test_level_probabilities_are_calibrated(settings):
    known, test = held_out(synthetic.generate(2500, 200, 40).ratings)
    scores = scoring.score(fit(known, **settings).predictor, Dataset(known), test)
    assert scores["predictors"]["penchant"]["calibration"] < 0.02


def test_calibration_finds_a_curve_that_is_no_sigmoid():
    random, truth = np.random.default_rng(0), lambda logits: 0.15 + 0.6 * (logits > 0)
    logits = random.uniform(-3, 3, (300_000, 1)).astype(np.float32)
    actual = 1.0 * (random.random(len(logits)) < truth(logits[:, 0]))
    effects = np.zeros((len(logits), 7), np.float32)
    calibration, _, _ = calibrating.calibrate(logits, effects, Levels(np.arange(2.0)), actual)
    asked = np.array([[-2.5], [-1], [1], [2.5]], np.float32)
    chances = calibration.chances_above(asked, np.zeros(4, np.float32))
    np.testing.assert_allclose(chances, truth(asked), atol=0.02)
    assert calibration.curves.shape == (1, len(KNOTS))
    assert np.all(np.diff(calibration.curves) >= 0)


@pytest.mark.parametrize(
    ("chances", "share_of_error"),
    [([1, 1, 1, 4, 8], 0.8), ([6, 4, 2, 1.5, 1], 0.92), ([1, 1, 1, 1, 1], 1.03)],
    ids=["people rate what they like", "people complain", "no bias"],
)
def test_the_correction_for_selection_finds_a_hidden_bias(chances, share_of_error):
    chosen, at_random = self_selected(chances)
    plain, corrected = (
        rmse(fit(chosen, correct_selection=is_on), chosen, at_random) ** 2
        for is_on in (False, True)
    )
    assert corrected < share_of_error * plain


def test_a_fine_scale_is_cut_at_its_quantiles():
    levels = Levels.of(np.linspace(-10, 10, 2001), np.ones(2001, np.int64))
    np.testing.assert_allclose(levels.values, np.linspace(-10, 10, 11), atol=0.02)
    assert levels.positions(np.array([-99.0, -9, 99])) == pytest.approx([0, 0.5, 10], abs=0.01)


def test_a_stray_rating_does_not_change_the_levels():
    distinct = np.sort([*range(11), 7.5])
    counts = np.where(distinct == 7.5, 1, 5 + distinct**4).astype(int)
    assert Levels.of(distinct, counts).values.tolist() == list(range(11))
    assert Levels.of(np.r_[np.linspace(0, 1, 5000), 100], np.ones(5001, int)).values[-1] < 1


@pytest.mark.parametrize("place", range(4))
def test_nearly_constant_ratings_are_no_collapse(place):
    ratings = replace(STARS, values=1.0 * (np.arange(len(STARS)) != 999 * place))
    assert rmse(fit(ratings), ratings, ratings) < 0.01
