"""Lists about an item, for a visitor, and for everyone; reasons; audiences; merges."""

import time

import numpy as np
import pytest

from app.listing import audience
from penchant import times
from tests.support import films
from tests.support.in_process import two_camps


def names(answer, field="item"):
    return [each[field] for each in answer[f"{field}s"]]


def camps(found):
    return {name.partition("-")[0] for name in found}


@pytest.fixture
def trained(api):
    api.rate(*two_camps())
    api.train()
    return api


def test_similar_items_by_audience_even_for_a_hidden_one(trained):
    trained.ok("PATCH", "/items/horror-1", {"hidden": True})
    for item in ("horror-1", "cartoon-2"):
        found = trained.ok("GET", f"/similar/{item}", k=5)
        assert (found["source"], camps(names(found))) == ("similar", camps([item]))
        assert not {"horror-1", item} & set(names(found))
    assert trained.get("/similar/unknown").status_code == 404


@pytest.mark.parametrize("has_model", [False, True])
def test_a_new_item_is_placed_by_its_attributes(api, database, has_model):
    if has_model:
        items, _ = films.stock(api, database)
    else:
        items = films.catalogue(np.arange(80) % 8)
        api.ok("POST", "/items", [{"item": item, "attributes": own} for item, own in items.items()])
    for genre in ("Western", "Horror"):
        api.ok("POST", "/items", {"item": "a/new one", "attributes": {"genre": genre}})
        found = api.ok("GET", "/similar/a%2Fnew%20one", k=5)
        assert found["source"] == "attributes"
        assert [items[item]["genre"] for item in names(found)] == [genre] * 5


def test_bought_together_means_one_order_and_not_one_customer(api):
    orders = [("torch", "battery"), ("torch", "battery"), ("torch", "rope"), ("tea", "cup")]
    rows = [
        {"user": user, "item": item, "type": "purchase", "session": f"{user}-{order}"}
        for user in range(6)
        for order, bought in enumerate(orders)
        for item in bought
    ]
    daily = [("tea", 1), ("milk", 1), ("nails", 2)]  # With no session, a day is an order.
    rows += [
        {"user": "x", "item": item, "type": "purchase", "timestamp": f"2026-01-0{day}T12:00Z"}
        for item, day in daily
    ]
    api.ok("POST", "/events", rows)
    api.train()
    torch, tea = (api.ok("GET", f"/similar/{item}", by="purchase") for item in ("torch", "tea"))
    assert (torch["source"], names(torch)[:2]) == ("purchase", ["battery", "rope"])
    assert [each["item"] for each in tea["items"] if each["score"] > 20] == ["cup", "milk"]


def test_trending_follows_what_is_chosen_now(trained):
    trained.rate(*((f"late-{n}", "premiere", 5) for n in range(40)))
    trained.wait_for_trends()
    found = trained.ok("GET", "/trending")
    assert (found["source"], names(found)[0], found["user"]) == ("trending", "premiere", None)
    assert "premiere" not in names(trained.ok("GET", "/trending", user="late-0"))


def test_onboarding_asks_about_what_is_known_and_divides(api):
    users = {user for user, _, _ in two_camps()}
    api.rate(*two_camps(), *((user, "loved-by-all", 5) for user in users))
    api.rate(("horror-fan-0", "obscure", 5), ("cartoon-fan-0", "obscure", 1))
    assert api.ok("GET", "/onboarding")["source"] == "popular"
    api.train()
    found = api.ok("GET", "/onboarding", k=6)
    assert found["source"] == "onboarding"
    assert camps(names(found)) <= {"horror", "cartoon"}


def test_a_history_gives_the_list_of_a_user_who_posted_it_and_stores_nothing(trained):
    trained.ok("PATCH", "/settings", {"signals_off": ["trends", "kindred"]})
    history = [{"item": "horror-1", "rating": 5}, {"item": "cartoon-1", "rating": 1}]
    before = trained.ok("GET", "/status")
    visitor = trained.ok("POST", "/recommend", {"history": [*history, {"item": "unknown"}]})
    assert trained.ok("GET", "/status") == before
    assert (visitor["source"], camps(names(visitor)[:5])) == ("personal", {"horror"})
    trained.ok("POST", "/ratings", [row | {"user": "same"} for row in history])
    assert trained.ok("GET", "/recommend/same")["items"] == visitor["items"]

    changed = [{"item": "horror-1", "rating": 1}, {"item": "cartoon-1", "rating": 5}]
    viewed = [{"item": "cartoon-2"}, {"item": "cartoon-3"}]
    wishes = [{"user": "same", "history": changed, "k": 5}, {"history": viewed, "k": 22}]
    turned, viewer = trained.ok("POST", "/recommend", wishes)
    assert camps(names(turned)) == {"cartoon"}
    assert not {"cartoon-2", "cartoon-3"} & set(names(viewer))
    response = trained.post("/recommend", json={"history": [{"item": "a", "rating": 9}]})
    assert "history.0.rating: 9 is outside the scale" in response.json()["detail"]


def test_candidates_come_back_in_the_users_order(trained):
    whole = names(trained.ok("GET", "/recommend/horror-fan-0", k=99, include_seen=True))
    seen, given = {item for _, item in trained.stored(user="horror-fan-0")}, sorted(whole)[::2]
    wish = {"user": "horror-fan-0", "candidates": [*given, *given, "unknown"], "k": 99}
    ordered = [item for item in whole if item in given]
    assert names(trained.ok("POST", "/recommend", wish | {"include_seen": True})) == ordered
    assert names(trained.ok("POST", "/recommend", wish)) == [i for i in ordered if i not in seen]
    assert names(trained.ok("POST", "/recommend", wish | {"candidates": []})) == []


def test_the_first_reason_is_the_rating_whose_removal_costs_most(api, database):
    """Checked from outside: by scoring the history again without each of its items."""
    films.stock(api, database)
    history = [{"item": item, "rating": 5} for item in ("1", "10", "19", "28")]
    history.append({"item": "5", "rating": 1})
    wish = {"k": 1000, "include_seen": True, "at": times.now() // times.SECOND}

    def above_the_mean(own):
        entries = api.ok("POST", "/recommend", wish | {"history": own})["items"]
        mean = np.mean([each["score"] for each in entries])
        return {each["item"]: each["score"] - mean for each in entries}

    without = {met["item"]: above_the_mean([h for h in history if h != met]) for met in history[:4]}
    entries = api.ok("POST", "/recommend", {"history": history, "explain": True})["items"]
    explained = [each for each in entries if each["because"]]
    assert len(explained) >= 7
    for each in explained:  # The API takes a mean over fewer items, which may swap a near tie.
        left = {name: scores[each["item"]] for name, scores in without.items()}
        assert left[each["because"][0]["item"]] < min(left.values()) + 0.05
    assert {reason["item"] for each in entries for reason in each["because"]} <= without.keys()
    assert len({each["because"][0]["item"] for each in entries if each["because"]}) > 1
    assert api.ok("GET", "/recommend/stranger", explain=True)["items"][0]["because"] == []


@pytest.mark.parametrize("most_weighed", [1000, 5])
def test_an_audience_is_those_who_would_want_it_and_have_not_had_it(
    trained, monkeypatch, most_weighed
):
    monkeypatch.setattr(audience, "MOST_WEIGHED", most_weighed)
    monkeypatch.setattr(audience, "USERS_PER_READ", 4)
    trained.ok("POST", "/events", {"user": "horror-fan-1", "item": "horror-1", "type": "dismiss"})
    trained.ok("POST", "/events", {"session": "s", "item": "horror-2", "type": "like"})
    had = {user for user, _ in trained.stored(item="horror-1")} | {"horror-fan-1"}
    best, everyone = (names(trained.ok("GET", "/audience/horror-1", k=k), "user") for k in (3, 30))
    assert camps(best) == {"horror"}
    assert set(everyone) == {user for user, _ in trained.stored()} - had
    assert trained.get("/audience/unknown").status_code == 404


def test_a_merge_moves_everything_once(api, start_api):
    other, now = start_api(), time.time()
    ratings = [("v", "a", 1, -9), ("ada", "a", 2, -5), ("v", "b", 3, -5), ("ada", "b", 4, -9)]
    api.ok(
        "POST",
        "/ratings",
        [
            {
                "user": user,
                "item": item,
                "rating": stars,
                "timestamp": now + ago,
                "recommendation": user,
            }
            for user, item, stars, ago in ratings
        ],
    )
    events = [("v", "c", "one"), ("ada", "c", "one"), ("v", "c", None), ("v", "d", "one")]
    api.ok(
        "POST",
        "/events",
        [{"user": u, "item": i, "type": "purchase", "id": n} for u, i, n in events],
    )
    for user in ("v", "ada"):  # One id, but two orders.
        api.ok(
            "POST", "/events", {"user": user, "item": "c", "type": "cart", "id": 1, "session": user}
        )
    described = {"v": {"city": "Oslo", "age": 1}, "ada": {"age": 36}}
    api.ok("POST", "/users", [{"user": user, "attributes": own} for user, own in described.items()])
    assert other.top("ada") == ["d"]
    for outcome in ({"accepted": 1}, {"accepted": 0, "dropped": 1}):
        assert api.ok("POST", "/merges", {"from": "v", "into": "ada"}) == outcome
        stored = api.ok("GET", "/ratings")["ratings"]
        assert [(each["user"], each["rating"], each["recommendation"]) for each in stored] == [
            ("ada", 2, "ada"),
            ("ada", 3, "v"),
        ]
        moved = api.ok("GET", "/events")["events"]
        assert [(each["user"], each["item"]) for each in moved] == [
            ("ada", item) for item in "ccdcc"
        ]
        assert api.ok("GET", "/users")["users"] == [
            {"user": "ada", "attributes": {"city": "Oslo", "age": 36}}
        ]
        assert (other.top("ada"), len(other.top("v"))) == ([], 4)
    api.ok("POST", "/merges", {"from": "ada", "into": "new"})
    assert api.stored() == {("new", "a"): 2, ("new", "b"): 3}
    assert api.post("/merges", json={"from": "new", "into": "new"}).status_code == 422
