import math
import random

import pytest

from app.live import stand_in, tastes
from penchant.store import transaction
from tests.support.in_process import two_camps
from tests.support.servers import eventually


def genres(items):
    return {item.split("-")[0] for item in items}


def test_no_ratings(api):
    assert api.train() is None
    answer = api.ok("GET", "/recommend/u")
    assert answer.pop("id")
    assert answer == {"user": "u", "model": None, "source": "popular", "items": [], "next": None}
    assert api.predict("u", "i")["rating"] == 2.5
    assert api.ok("GET", "/status")["users"] == 0


@pytest.mark.parametrize(
    "ratings",
    [
        [("u", "a", 4)],
        [(user, item, 4) for user in range(30) for item in range(20) if user != item],
        [("u", "a", 1), ("u", "b", 5), ("v", "a", 2)],
        [("u", item, 1 + item % 5) for item in range(500)],
        [(user, "a", 1 + user % 5) for user in range(500)],
    ],
    ids=["one rating", "all equal", "fewer than the rank", "one user", "one item"],
)
def test_degenerate_data_trains_and_serves(api, ratings):
    api.rate(*ratings)
    assert api.train().version == 1
    values = [rating for _, _, rating in ratings]
    items = api.ok("GET", "/recommend/stranger")["items"]
    assert len(items) == min(10, len({item for _, item, _ in ratings}))
    for predicted in [
        api.predict(*ratings[0][:2])["rating"],
        *(x["predicted_rating"] for x in items),
    ]:
        assert min(values) <= predicted <= max(values)


def test_before_any_model_the_list_is_the_popular_one(api):
    api.rate(
        *((user, item, 4) for item, fans in (("c", 1), ("a", 5), ("b", 3)) for user in range(fans))
    )
    assert api.top("stranger") == ["a", "b", "c"]
    assert api.top("2") == ["c"]
    api.rate(*((user, "c", 4) for user in range(9)))
    api.wait_for_trends()
    assert api.top("stranger") == ["c", "a", "b"]


def test_a_large_stand_in_is_recounted_in_the_background(api, monkeypatch):
    monkeypatch.setattr(stand_in, "CHEAP_COUNT", 0)
    api.ok("PATCH", "/settings", {"signals_off": ["trends"]})
    api.rate(*((user, item, 4) for item, fans in (("a", 10), ("b", 9)) for user in range(fans)))
    assert api.top("stranger") == ["a", "b"]
    api.rate(*((user, "b", 4) for user in range(12)))
    api.ok("PATCH", "/settings", {"scale": "1:5"})
    assert api.top("stranger") == ["a", "b"]
    eventually(lambda: api.top("stranger") == ["b", "a"])


def test_one_five_star_rating_does_not_make_a_favourite(api):
    api.rate(*two_camps(), *((f"loner-{n}", f"obscure-{n}", 5) for n in range(30)))
    assert "obscure" not in genres(api.top("stranger"))
    api.train()
    assert "obscure" not in genres(api.top("stranger") + api.top("horror-fan-0", 3))


def test_a_new_user_gets_a_personal_list_from_their_first_rating(api, start_api):
    other = start_api()
    api.rate(*two_camps())
    other.wait_for_model(api.train().version)
    assert other.ok("GET", "/recommend/new")["source"] == "popular"
    for rating, liked in ((5, "horror"), (1, "cartoon"), (5, "horror")):
        api.rate(("new", "horror-0", rating))
        assert other.ok("GET", "/recommend/new")["source"] == "personal"
        assert genres(other.top("new", 5)) == {liked}
        assert "horror-0" not in other.top("new", 100)


def test_a_user_who_rated_all_but_two_gets_those_two(api):
    api.rate(*two_camps())
    api.train()
    everything = api.top("stranger", 100)
    api.rate(*(("keen", item, 3) for item in everything[:-2]))
    assert set(api.top("keen")) == set(everything[-2:])


def test_hiding_deleting_and_adding_items_after_training(api, start_api):
    api.ok("PATCH", "/settings", {"signals_off": ["trends"]})  # A deletion would move them.
    api.rate(*two_camps())
    api.train()
    other = start_api()
    first, second, *rest = other.top("stranger", 100)
    api.ok("PATCH", f"/items/{first}", {"hidden": True})
    api.ok("DELETE", f"/items/{second}")
    api.ok("POST", "/items", {"item": "brand-new"})
    assert other.top("stranger", 100) == [*rest, "brand-new"]
    api.ok("PATCH", f"/items/{first}", {"hidden": False})
    assert other.top("stranger", 1) == [first]
    api.ok("PATCH", "/settings", {"catalogue_only": True})
    assert other.top("stranger") == ["brand-new"]


def test_predictions(api):
    api.rate(*two_camps())
    api.train()
    loved, hated = api.predict("horror-fan-0", "horror-0"), api.predict("horror-fan-0", "cartoon-0")
    assert loved["rating"] > 4 > 2.5 > hated["rating"]
    assert loved["level"] in (4, 5)
    for prediction in (loved, hated, api.predict("nobody", "nothing")):
        chances = prediction["probabilities"]
        assert list(chances) == ["1", "2", "4", "5"]
        assert min(chances.values()) >= 0
        assert math.isclose(sum(chances.values()), 1)
        mean = sum(float(level) * chance for level, chance in chances.items())
        assert math.isclose(prediction["rating"], mean)
    [listed] = api.ok("GET", "/recommend/horror-fan-0", k=1)["items"]
    assert listed["predicted_rating"] == api.predict("horror-fan-0", listed["item"])["rating"]


@pytest.mark.parametrize("is_trained", [False, True])
def test_unknown_ids_fall_back_on_biases(api, is_trained):
    api.rate(
        *((n, item, stars + n % 2) for n in range(20) for item, stars in (("good", 4), ("bad", 1)))
    )
    if is_trained:
        api.train()
    api.rate(
        *(
            (user, f"new-{n}", stars)
            for n in range(9)
            for user, stars in (("kind", 5), ("harsh", 1))
        )
    )
    assert (
        api.predict("nobody", "good")["rating"] > 3.5 > 2.5 > api.predict("nobody", "bad")["rating"]
    )
    assert (
        api.predict("kind", "nothing")["rating"]
        > 3.5
        > 2.5
        > api.predict("harsh", "nothing")["rating"]
    )


def test_the_shortcut_and_the_route_agree(api):
    api.rate(*two_camps())
    api.train()
    api.wait_for_trends()
    short, long = (api.get(f"/recommend/horror-fan-1?k={k}").json() for k in ("3", "03"))
    assert short.pop("id") != long.pop("id")
    for each in short["items"]:  # The time of day moves a prediction a little.
        each["predicted_rating"] = pytest.approx(each["predicted_rating"])
    assert short == long
    for query in ("k=0", "k=1001", "k=x", "count=3"):
        assert api.get(f"/recommend/u?{query}").status_code == 422
    assert api.get("/recommend/" + "x" * 257).status_code == 422


def test_promises_hold_through_random_writes(api, start_api, monkeypatch):
    """With a change log and a user cache so small that both keep overflowing."""
    monkeypatch.setattr(transaction, "KEPT_CHANGES", 2)
    monkeypatch.setattr(transaction, "_TRIM_EVERY", 1)
    monkeypatch.setattr(tastes, "MOST_BYTES", 13_000)
    other, chance = start_api(), random.Random(0)
    existing, hidden, deleted, rated = set(), set(), set(), set()
    for step in range(150):
        user, item, action = str(chance.randrange(5)), str(chance.randrange(25)), chance.random()
        if action < 0.6:
            api.rate((user, item, chance.randint(1, 5)))
            if item not in deleted:
                existing.add(item)
                rated.add((user, item))
        elif action < 0.75:
            api.ok("DELETE", "/ratings", user=user, item=item)
            rated.discard((user, item))
        elif action < 0.93:
            api.ok("POST", "/items", {"item": item, "hidden": action < 0.83})
            existing.add(item)
            deleted.discard(item)
            (hidden.add if action < 0.83 else hidden.discard)(item)
        elif api.delete(f"/items/{item}").is_success:
            existing.remove(item)
            deleted.add(item)
            rated = {pair for pair in rated if pair[1] != item}
        if step in (50, 100):
            api.train()
        if chance.random() < 0.5:
            eligible = {each for each in existing - hidden if (user, each) not in rated}
            assert sorted(other.top(user, 100)) == sorted(eligible)
