"""Each kind of side information is kept when the data has it, and dropped when it does not."""

from dataclasses import replace

import numpy as np
import pytest

from penchant import synthetic
from penchant.described import Described
from penchant.evaluation import scoring
from penchant.feedback import Dataset
from penchant.models.encoding import Attribute
from penchant.times import DAY, SECOND, UNTIMED
from penchant.training import attributes
from tests.support.generated import (
    FILMS,
    STARS,
    fit,
    held_out,
    predict,
    rmse,
    self_selected,
    shifted,
)

ITEMS = range(len(FILMS.genres))
SPELLINGS = {
    "category": lambda genre, item: synthetic.GENRES[genre],
    "list": lambda genre, item: [synthetic.GENRES[genre], f"shelf {item % 5}"],
    "words": lambda genre, item: f"A {synthetic.GENRES[genre].upper()} story, part {item}!",
    "code": lambda genre, item: int(genre),
    "number": lambda genre, item: 10.0**genre * (1 + item / 1000),
    "date": lambda genre, item: f"{1950 + 9 * genre}-01-{1 + item % 27:02}",
}


def used(trained):
    return {name for name, signal in trained.metrics["signals"].items() if signal["used"]}


def test_what_was_rated_at_all_is_used_only_where_it_tells():
    assert used(fit(STARS)) == {"rated_at_all"}
    assert used(fit(self_selected([1] * 5)[0])) == set()


def test_a_users_mood_of_the_day():
    random = np.random.default_rng(0)
    days = random.integers(6, size=len(STARS))
    times = 30 * DAY * days + SECOND * random.integers(3600, size=len(STARS))
    moods = random.normal(0, 0.7, (STARS.users.max() + 1, 6))[STARS.users, days]
    known, test = held_out(shifted(replace(STARS, times=times), moods))
    trained = fit(known)
    assert "same_day" in used(trained)
    untimed = replace(test, times=np.full(len(test), UNTIMED))
    assert rmse(trained, known, test) < 0.92 * rmse(trained, known, untimed)


@pytest.mark.parametrize(("drifting", "signal"), [("users", "user_drift"), ("items", "item_drift")])
def test_drift(drifting, signal):
    rows = getattr(STARS, drifting)
    season = (STARS.times - STARS.times.mean()) / np.ptp(STARS.times)
    known, test = held_out(shifted(STARS, np.where(rows % 2, 2, -2) * season))
    trained = fit(known)
    assert signal in used(trained)
    rising = test.at(getattr(test, drifting) % 2 == 1)
    early, late, far_later = (
        predict(trained, known, replace(rising, times=np.full(len(rising), time))).mean()
        for time in (STARS.times.min(), STARS.times.max(), STARS.times.max() + 9999 * DAY)
    )
    assert late - early > 0.4
    assert early < far_later < late + 0.05


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_item_with_no_ratings_is_placed_by_its_attributes(spelling):
    luck = np.random.default_rng(0).integers(6, size=len(ITEMS))
    described = {
        item: {"about": SPELLINGS[spelling](FILMS.genres[item], item), "luck": f"l{luck[item]}"}
        for item in ITEMS
    }
    known, new = STARS.at(STARS.items % 5 > 0), STARS.at(STARS.items % 5 == 0)
    data = Dataset(known, {}, described)
    trained = fit(data)
    assert trained.plan.item_attributes == ["about"]
    assert rmse(trained, data, new) < 0.9 * rmse(trained, known, new)


@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
def test_a_users_attributes_help_with_few_ratings_and_with_none(rating_model):
    few = synthetic.generate(4000, 100, 3).ratings
    ratings = shifted(few, np.where(few.users % 2 == few.items % 2, 1, -1))
    described = {user: {"is_odd": user % 2 == 1} for user in range(4000)}
    known, test = held_out(ratings.at(ratings.users < 3800))
    data = Dataset(known, described)
    trained, without = fit(data, rating_model=rating_model), fit(known, rating_model=rating_model)
    assert "attributes" in used(trained)
    for wanted, share in ((test, 0.97), (ratings.at(ratings.users >= 3800), 0.85)):
        assert rmse(trained, data, wanted) < share * rmse(without, known, wanted)


@pytest.mark.parametrize("reason", ["ignored", "too many"])
def test_attributes_that_were_not_tried_get_an_estimate(reason, monkeypatch):
    described = {
        item: {"genre": f"g{FILMS.genres[item]}", "luck": f"l{item % 7}"} for item in ITEMS
    }
    ignored = ["genre", "luck"] if reason == "ignored" else []
    if not ignored:
        monkeypatch.setattr(attributes, "MOST_TRIALS", 0)
    trained = fit(Dataset(STARS, {}, described), ignored_attributes=ignored)
    genre, luck = trained.metrics["attributes"]
    assert (genre["name"], genre["used"], genre["gain"]) == ("genre", False, None)
    assert genre["correlation"] > 0.6 > 0.15 > luck["correlation"]
    assert not trained.predictor.model.item_attributes.encodings


def learned(values):
    described = Described.of((place, {"": value}) for place, value in enumerate(values))
    return Attribute.of(described.columns[""]).encoding


@pytest.mark.parametrize(
    "values", [["ada@example.org", "x", "x", "x"], [["ada"], ["x"], ["x"], ["x"]]]
)
def test_a_rare_value_is_not_kept_in_a_model(values):
    assert list(learned(values).tokens) == ["x"]


def test_a_value_of_a_new_type_is_left_out():
    assert learned([1, 2, 3])("many") == learned(["a"] * 3)(7.5) == {}


def test_a_number_that_one_person_has_is_not_kept_in_a_model():
    phones = [5551234567, 5559876543, 5550001111, 5552223333, 5557000001, 5554004000]
    knots = learned(phones).knots
    assert len(knots) == 2
    assert not set(knots) & set(phones)


def test_an_items_first_rating_does_not_undo_its_attributes():
    is_new = STARS.items % 5 == 0
    is_first = np.isin(np.arange(len(STARS)), np.unique(STARS.items, return_index=True)[1])
    described, errors = {item: {"genre": f"g{FILMS.genres[item]}"} for item in ITEMS}, []
    for known in (~is_new, ~is_new | is_first):
        data = Dataset(STARS.at(known), {}, described)
        errors.append(rmse(fit(data), data, STARS.at(is_new & ~is_first)))
    assert errors[1] < 1.02 * errors[0]


def test_each_of_a_new_users_first_ratings_helps():
    """Though every user in training had many more."""
    ratings = synthetic.generate(1500, 200, 40).ratings
    trained, later = fit(ratings.at(ratings.users < 500)), ratings.at(ratings.users >= 500)
    later = later.at(np.lexsort((later.times, later.users)))
    turns = np.arange(len(later)) - np.searchsorted(later.users, later.users)
    errors = [
        rmse(trained, later.at(turns < count), later.at(turns >= 9)) for count in (0, 1, 2, 4, 8)
    ]
    assert np.all(np.diff(errors) < 0)


@pytest.mark.parametrize("times", [0 * STARS.times, STARS.times], ids=["all equal", "at random"])
def test_times_that_say_nothing_are_not_used(times):
    noisy = shifted(STARS, np.random.default_rng(0).normal(0, 1.5, 500)[STARS.users])
    assert used(fit(replace(noisy, times=times))) <= {"rated_at_all"}


@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
def test_chances_for_a_stranger_are_as_wide_as_all_ratings(rating_model):
    predictor = fit(STARS, rating_model=rating_model).predictor
    stranger = replace(
        STARS.at([0]), users=np.array([9999], np.int32), items=np.array([9999], np.int32)
    )
    [chances] = predictor.levels.probabilities(
        scoring.chances_above(predictor, Dataset(STARS), stranger)
    )
    np.testing.assert_allclose(
        chances, np.bincount(STARS.values.astype(int))[1:] / len(STARS), atol=0.09
    )
