import numpy as np
import pytest

from penchant import synthetic
from penchant.errors import UnusableModel
from penchant.feedback import Ratings
from penchant.models.mmmf import training
from worker import fitting

STARS = synthetic.generate(500, 200, 40).ratings


def fit(ratings):
    return fitting.fit(ratings, np.random.default_rng(0), lambda stage, progress: None)


@pytest.mark.parametrize(
    "values",
    [
        STARS.values,
        (STARS.values > 3) * 1.0,
        STARS.values * 4 - 12 + np.random.default_rng(0).normal(size=len(STARS)),
        STARS.values * 1e9,
    ],
    ids=["stars", "thumbs", "continuous", "huge"],
)
def test_the_model_beats_biases_on_any_scale(values):
    _, metrics = fit(Ratings(STARS.users, STARS.items, values))
    assert metrics["rmse"] < 0.9 * metrics["rmse_of_biases"]
    path = [trial["lambda"] for trial in metrics["lambda_path"]]
    assert path[0] > metrics["lambda"] > path[-1]


def test_noise_is_not_learned():
    noise = np.random.default_rng(0).permutation(STARS.values)
    _, metrics = fit(Ratings(STARS.users, STARS.items, noise))
    assert metrics["rmse"] < 1.03 * metrics["rmse_of_mean"]


def test_a_collapsed_model_is_refused(monkeypatch):
    monkeypatch.setattr(
        training, "tune", lambda model, *_: (model, [training.Trial(model.strength, 9.0)])
    )
    with pytest.raises(UnusableModel, match="not published"):
        fit(STARS)
