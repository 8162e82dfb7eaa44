"""Filters, boosts, caps, scenarios and paging, on every kind of list."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.store import keys
from tests.support import films

PATHS = "/recommend/3", "/recommend/stranger", "/similar/1", "/trending", "/onboarding"


@pytest.fixture
def items(api, database):
    return films.stock(api, database)[0]


def listed(api, path, **controls):
    return [each["item"] for each in api.ok("GET", path, **controls)["items"]]


def refusal(api, path, **controls):
    response = api.get(path, params=controls)
    assert response.status_code == 422
    return response.json()["detail"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_promises_hold_under_any_controls(api, database):
    """With too many items to score them all, and most of them unrated."""
    items, rated = films.stock(api, database, item_count=2500)
    hidden = {item for item in items if int(item) % 13 == 0}
    api.ok("POST", "/items", [{"item": item, "hidden": True} for item in hidden])
    api.ok("PATCH", "/settings", {"filter": "margin != 3"})
    allowed = {item for item in items.keys() - hidden if items[item]["margin"] != 3}
    optional = {
        "boost": st.builds("{} if {.text}".format, st.sampled_from([0.1, 3]), films.CONDITIONS),
        "exclude": st.lists(st.integers(0, 40).map(str), min_size=1),
        "include_seen": st.booleans(),
        "diversity": st.floats(0, 1),
        "novelty": st.floats(0, 1),
    }

    @settings(max_examples=200)
    @given(
        st.sampled_from(["/recommend/{}", "/similar/1", "/similar/13", "/trending", "/onboarding"]),
        st.sampled_from(["0", "7", "stranger"]),
        films.CONDITIONS,
        st.fixed_dictionaries({}, optional=optional),
        st.sampled_from([1, 10, 37, 150]),
        st.sampled_from([None, 1, 4]),
    )
    def check(path, user, condition, controls, k, most):
        left = {item for item in allowed if condition.holds(items[item])}
        left -= {*controls.get("exclude", ()), path.removeprefix("/similar/")}
        left -= set() if controls.get("include_seen") else rated.get(user, set())
        asked = controls | {"k": k, "filter": condition.text}
        asked |= {"max_per": f"genre:{most}"} if most else {}
        asked |= {} if "{}" in path else {"user": user}
        for _ in range(2):
            page = api.ok("GET", path.format(user), **asked)
            found, scores = ([each[name] for each in page["items"]] for name in ("item", "score"))
            by_genre = Counter(items[item]["genre"] for item in left)
            assert set(found) <= left
            assert len(set(found)) == len(found)
            assert len(found) == min(k, sum(min(count, most or k) for count in by_genre.values()))
            assert all(n <= (most or k) for n in Counter(items[i]["genre"] for i in found).values())
            assert scores == sorted(scores, reverse=True)
            left -= set(found)
            assert (page["next"] is not None) == bool(left)
            if not left:
                break
            asked["cursor"] = page["next"]

    check()

    def exactly(**controls):
        wish = {"user": "7", "candidates": [*items]} | controls
        return [each["item"] for each in api.ok("POST", "/recommend", wish)["items"]]

    few = sorted(allowed - set().union(*rated.values()))[:12]
    api.ok("POST", "/items", [{"item": item, "attributes": {"rare": True}} for item in few])
    assert listed(api, "/recommend/7", filter="rare") == exactly(candidates=few)
    both = ["1000 if year < 1994", "1000 if year > 1992"]
    for controls in ({}, {"boost": both}, {"max_per": "genre:1"}, {"filter": "year > 1980"}):
        assert np.isin(listed(api, "/recommend/7", **controls), exactly(**controls)).mean() >= 0.8

    pages = [api.ok("GET", "/recommend/7", k=400)]
    while pages[-1]["next"]:
        pages.append(api.ok("GET", "/recommend/7", k=400, cursor=pages[-1]["next"]))
    assert len({each["item"] for page in pages for each in page["items"]}) == 1200


def test_a_filter_keeps_the_order_and_follows_attributes_at_once(api, start_api, items):
    other, cheap = start_api(), {"filter": "price < 15 and in_stock"}
    whole = listed(other, "/recommend/3", k=1000)
    passing = [item for item in whole if items[item]["price"] < 15 and items[item]["in_stock"]]
    assert listed(other, "/recommend/3", **cheap) == passing[:10]
    api.ok("PATCH", f"/items/{passing[0]}", {"attributes": {"in_stock": False}})
    api.ok("PATCH", f"/items/{passing[1]}", {"attributes": {"price": None}})
    api.ok("POST", "/items", {"item": "new", "attributes": {"price": 1, "in_stock": True, "x": 1}})
    assert set(listed(other, "/recommend/3", k=1000, **cheap)) == {*passing[2:], "new"}
    assert listed(other, "/trending", filter="x == 1") == ["new"]


def test_boosts_diversity_and_novelty_do_what_they_say(api, items):
    def mean(measure, **controls):
        return np.mean([measure(listed(api, f"/recommend/{n}", **controls)) for n in range(15)])

    def dramas(found):
        return sum(items[item]["genre"] == "Drama" for item in found)

    by_factor = [mean(dramas, boost=f'{each} if genre == "Drama"') for each in (0.01, 1, 2, 1000)]
    assert by_factor[0] < 0.5 < by_factor[1] == mean(dramas) < by_factor[2] < 9 < by_factor[3]
    genres = [
        mean(lambda own: len({items[i]["genre"] for i in own}), diversity=d) for d in (0, 0.5, 1)
    ]
    assert genres[0] < genres[1] <= genres[2] > 7
    counts = Counter(item for _, item in api.stored())
    fame = [mean(lambda own: np.mean([counts[i] for i in own]), novelty=n) for n in (0, 0.5, 1)]
    assert fame[0] > fame[1] > fame[2]


def test_mistakes_name_their_control(api):
    api.ok("POST", "/items", {"item": "1", "attributes": {"genres": ["a"], "year": 1}})
    for path in PATHS:
        for controls, message in [
            ({"filter": "year >"}, "filter: at position 7"),
            (
                {"filter": "genre has 'a'"},
                "filter: at position 1, there is no attribute 'genre'; did",
            ),
            ({"filter": "year == 'a'"}, "has the type number"),
            ({"filter": ["year > 1", "year > 2"]}, "filter: is given more than once"),
            ({"boost": ["2 if year > 1", "2 if yaer > 1"]}, "boost.1: at position 6"),
            ({"max_per": "genres"}, "max_per.0: is written ATTRIBUTE:COUNT"),
            ({"max_per": "brand:2"}, "max_per: there is no attribute 'brand'"),
            ({"attributes": "year,titel"}, "attributes: there is no attribute 'titel'"),
            ({"diversity": 2}, "diversity: "),
            ({"novelty": "nan"}, "novelty: "),
            ({"scenario": "home"}, "scenario: there is no scenario 'home'"),
            ({"cursor": "é"}, "cursor: is not the `next`"),
        ]:
            assert message in refusal(api, path, **controls)
    response = api.post("/recommend", json=[{}, {"filter": "yeer > 1"}])
    assert response.json()["detail"].startswith("row 2 (index 1): filter: at position 1")


def test_the_next_page_is_the_best_of_what_is_left_now(api, start_api, items):
    other, controls = start_api(), {"filter": "in_stock", "k": 5}
    first = api.ok("GET", "/recommend/3", **controls)
    shown = [each["item"] for each in first["items"]]
    upcoming = listed(api, "/recommend/3", cursor=first["next"], **controls)
    api.rate(("3", upcoming[0], 1), ("3", shown[0], 5))
    api.ok("PATCH", f"/items/{upcoming[1]}", {"attributes": {"in_stock": False}})
    other.wait_for_model(api.train().version)
    other.wait_for_trends()
    best = [
        item for item in listed(other, "/recommend/3", filter="in_stock", k=30) if item not in shown
    ]
    assert listed(other, "/recommend/3", cursor=first["next"], **controls) == best[:5] != upcoming


def test_a_cursor_is_bound_to_its_user_its_query_and_the_secret(api, database):
    api.ok("POST", "/items", [{"item": n, "attributes": {"year": n}} for n in range(9)])
    asked = {"k": 2, "filter": "year > 0"}
    asked["cursor"] = cursor = api.ok("GET", "/recommend/a", **asked)["next"]
    assert len(listed(api, "/recommend/a", **asked | {"k": 9, "attributes": True})) == 6
    assert len(api.ok("POST", "/recommend", asked | {"user": "a"})["items"]) == 2
    for path, changes in [
        ("/recommend/b", {}),
        ("/trending", {"user": "a"}),
        ("/recommend/a", {"filter": "year > 1"}),
        ("/recommend/a", {"diversity": 0.5}),
        ("/recommend/a", {"cursor": cursor + "A"}),
    ]:
        assert "cursor: is not" in refusal(api, path, **asked | changes)
    with database.writing() as transaction:
        keys.rotate_secret(transaction)
    assert "cursor: is not" in refusal(api, "/recommend/a", **asked)


def test_a_request_can_only_narrow_the_site_and_its_scenario(api, start_api, items):
    other = start_api()
    api.ok("PATCH", "/settings", {"filter": "in_stock"})
    stored = {"k": 3, "filter": "year > 1980", "exclude": ["2"], "attributes": ["year"]}
    assert api.ok("PUT", "/scenarios/row", stored) == stored | {"name": "row"}
    assert other.ok("GET", "/scenarios") == {"scenarios": [stored | {"name": "row"}]}
    passing = {i for i, own in items.items() if own["in_stock"] and own.get("year", 0) > 1980}
    for path in PATHS:
        entries = other.ok("GET", path, scenario="row")["items"]
        assert [each["attributes"] for each in entries] == [
            {"year": items[each["item"]]["year"]} for each in entries[:3]
        ]
        widely = {"k": 1000, "filter": "margin >= 0 or not in_stock", "include_seen": True}
        found = listed(other, path, scenario="row", exclude="4", **widely)
        assert set(found) == passing - {"2", "4", path.removeprefix("/similar/")}
    assert "did you mean 'row'" in refusal(other, "/trending", scenario="rows")
    api.ok("DELETE", "/scenarios/row")
    assert (
        other.get("/scenarios/row").status_code == api.delete("/scenarios/row").status_code == 404
    )
    assert "no scenario" in refusal(other, "/trending", scenario="row")


def test_exclude_takes_commas_unless_they_are_part_of_an_id(api):
    api.ok("POST", "/items", [{"item": item} for item in ("a", "b", "c", "a,b")])
    assert sorted(listed(api, "/trending", exclude="a,b")) == ["a", "b", "c"]
    assert sorted(listed(api, "/trending", exclude="a,c")) == ["a,b", "b"]


def test_a_requests_time_moves_only_its_own_filter(api):
    api.ok("POST", "/items", {"item": "expired", "attributes": {"until": "2020-01-01"}})
    live, then = {"filter": "until > now"}, {"at": "2019-01-01"}
    assert (listed(api, "/trending", **live), listed(api, "/trending", **live | then)) == (
        [],
        ["expired"],
    )
    api.ok("PUT", "/scenarios/live", live)
    assert listed(api, "/trending", scenario="live", **then) == []
    api.ok("PATCH", "/settings", live)
    assert listed(api, "/trending", **then) == []


def test_stored_filters_are_checked_when_they_are_written(api):
    api.ok("POST", "/items", {"item": "1", "attributes": {"year": 1}})
    for method, path in (("PATCH", "/settings"), ("PUT", "/scenarios/row")):
        for text, message in (("year >", "position 7"), ("yeer > 1", "did you mean 'year'")):
            assert message in api.request(method, path, json={"filter": text}).json()["detail"]
    api.ok("PATCH", "/settings", {"filter": "year > 1"})
    assert listed(api, "/trending") == []
    api.ok("PATCH", "/settings", {"filter": None})
    assert listed(api, "/trending") == ["1"]
