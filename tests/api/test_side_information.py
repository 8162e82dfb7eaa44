"""Attributes, times and the training settings, as a caller meets them."""

import time

import pytest

from cli import foreground
from tests.support.in_process import two_camps
from worker.retrain import Wishes


def genre_of(name):
    return {"genre": name.split("-")[0].title()}


@pytest.fixture
def described(api):
    ratings = two_camps()
    api.rate(*ratings)
    for kind, names in (
        ("user", {each[0] for each in ratings}),
        ("item", {each[1] for each in ratings}),
    ):
        api.ok(
            "POST",
            f"/{kind}s",
            [{kind: name, "attributes": genre_of(name)} for name in sorted(names)],
        )
    return api


@pytest.mark.parametrize("rating_model", ["mmmf", "bayes"])
def test_a_new_item_is_predicted_from_its_attributes_at_once(described, start_api, rating_model):
    described.ok("PATCH", "/settings", {"rating_model": rating_model})
    version, other = described.train(), start_api()
    assert [(each["of"], each["used"]) for each in version.metrics["attributes"]] == [
        ("users", True),
        ("items", True),
    ]
    for genre, lowest, highest in (("Horror", 3.6, 5), ("CARTOON", 1, 2.4), (None, 2.6, 3.4)):
        described.ok("POST", "/items", {"item": "new", "attributes": {"genre": genre}})
        predicted = other.predict("horror-fan-0", "new")["rating"]
        assert lowest < predicted < highest
        listed = other.ok("GET", "/recommend/horror-fan-0", k=100)["items"]
        assert {each["item"]: each["predicted_rating"] for each in listed}["new"] == pytest.approx(
            predicted, abs=0.01
        )


def test_a_user_with_only_attributes_is_served_by_them_as_they_are_now(described):
    described.train()
    for genre in ("horror", "cartoon"):
        described.ok("POST", "/users", {"user": "new", "attributes": genre_of(genre)})
        assert described.ok("GET", "/recommend/new")["source"] == "attributes"
        assert all(item.startswith(genre) for item in described.top("new", 5))
        assert described.predict("new", f"{genre}-0")["rating"] > 3.8
    described.ok("DELETE", "/users/new")
    assert described.ok("GET", "/recommend/new")["source"] == "popular"


def test_only_the_bayesian_model_gives_an_uncertainty_and_ratings_shrink_it(api):
    api.rate(*two_camps())
    api.train()
    assert "uncertainty" not in api.predict("horror-fan-0", "horror-0")
    api.ok("PATCH", "/settings", {"rating_model": "bayes"})
    api.train()
    before = api.predict("new", "horror-0")["uncertainty"]
    api.rate(*(("new", f"horror-{number}", 5) for number in range(1, 12)))
    after = api.predict("new", "horror-0")["uncertainty"]
    assert 0 < after < 0.7 * before
    assert api.predict("new", "unheard of")["uncertainty"] > after


def test_a_prediction_follows_the_mood_at_its_timestamp(api):
    def rating(user, item):
        day = (user + item) % 2 if item % 3 else user % 2
        return {
            "user": user,
            "item": item,
            "rating": 2 + 2 * day,
            "timestamp": f"2026-0{1 + day}-01",
        }

    api.ok(
        "POST",
        "/ratings",
        [rating(user, (7 * user + 11 * n * n + n) % 997) for user in range(60) for n in range(40)],
    )
    api.train()
    asked = [{"user": 0, "item": "new", "timestamp": f"2026-0{month}-01"} for month in (1, 2)]
    glum, merry = api.ok("POST", "/predict", asked)["predictions"]
    assert merry["rating"] - glum["rating"] > 0.4

    api.rate(*((0, f"dud-{number}", 2) for number in range(9)))
    at_once = api.ok("POST", "/predict", asked[0] | {"timestamp": time.time()})["predictions"][0]
    assert api.predict(0, "new")["rating"] > at_once["rating"]


def test_a_retrain_starts_warm_unless_what_it_was_tuned_for_has_changed(api, database):
    def warm_start():
        return api.train().metrics.get("warm_start")

    api.rate(*two_camps())
    assert [warm_start(), warm_start()] == [None, 1]
    assert "warm_start" not in foreground.train(api.config, database, Wishes(is_cold=True)).metrics
    for change in (
        lambda: api.ok("PATCH", "/settings", {"loss": "hinge-all"}),
        lambda: api.ok("POST", "/items", {"item": "horror-0", "attributes": {"year": 1979}}),
    ):
        change()
        assert warm_start() is None
    # Changes add up from the last tuning, not from the last retrain.
    for user, is_warm in (("a", True), ("b", False)):
        api.rate(*((f"{user}{n}", "horror-0", 4 + n % 2) for n in range(100)))
        assert (warm_start() is not None) == is_warm


def test_attributes_and_training_settings_ask_for_another_retrain(api, database):
    def changes():
        return database.fetch("SELECT data_changes FROM counters")[0][0]

    for path, body, is_learned in (
        ("/items", {"item": "a", "attributes": {"year": 1979}}, True),
        ("/items", {"item": "a", "attributes": {"year": 1979}, "hidden": True}, False),
        ("/settings", {"rating_model": "bayes"}, True),
        ("/settings", {"catalogue_only": True}, False),
    ):
        before = changes()
        api.ok("PATCH" if path == "/settings" else "POST", path, body)
        assert (changes() > before) == is_learned


@pytest.mark.parametrize(
    "settings",
    [{"loss": "hinge"}, {"rating_model": None}, {"sparsity": -1}, {"ignored_attributes": "age"}],
)
def test_a_bad_training_setting_is_named(api, settings):
    answer = api.patch("/settings", json=settings)
    assert (answer.status_code, answer.json()["detail"].split(":")[0]) == (422, *settings)
