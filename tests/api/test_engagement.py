"""Served lists are logged, and feedback is tied to them."""

import asyncio

import pytest

from app.live import list_log
from penchant import showings, times
from penchant.errors import Unavailable
from penchant.showings import Showing
from penchant.store import lists, shelves
from tests.support.in_process import Api, feedback, items_of, two_camps
from tests.support.servers import eventually
from worker.retention import ListRetention

COUNTS = "lists", "impressions", "clicks", "conversions"


@pytest.fixture
def shop(api):
    api.rate(*two_camps())
    api.ok("PUT", "/scenarios/home", {"k": 4})
    return api


def counts(api, by="total", **only):
    found = api.ok("GET", "/reports/engagement", **only)
    if by == "total":
        return [found[by][name] for name in COUNTS]
    return {row[by]: [row[name] for name in COUNTS] for row in found[f"by_{by}"]}


def logged(database):
    return database.fetch("SELECT count(*) FROM lists")[0][0]


def test_feedback_is_tied_to_its_list_position_scenario_and_model(shop):
    early = shop.ok("GET", "/trending", k=2)
    shop.train()
    first = shop.ok("GET", "/recommend/ada", scenario="home")
    second = shop.ok("GET", "/recommend/ada", scenario="home", cursor=first["next"])
    events = [feedback(first, 1), feedback(first, 1), feedback(first, 1, "purchase")]
    events += [feedback(first, 2, "dismiss"), feedback(first, 3, "purchase", value=-1)]
    shop.ok("POST", "/events", [*events, feedback(early, 0, "view", session="visit")])
    shop.ok("POST", "/ratings", [feedback(second, 0, 5), feedback(second, 1, 1)])
    shop.rate(("ada", items_of(second)[0], 4))

    assert counts(shop) == [3, 10, 4, 2]
    assert counts(shop, "day") == {
        times.to_iso(showings.time_of(int(first["id"], 16)))[:10]: [3, 10, 4, 2]
    }
    assert counts(shop, "scenario") == {None: [1, 2, 1, 0], "home": [2, 8, 3, 2]}
    assert counts(shop, "model") == {None: [1, 2, 1, 0], 1: [2, 8, 3, 2]}
    assert counts(shop, route="trending") == counts(shop, "route")["trending"] == [1, 2, 1, 0]
    by_position = counts(shop, "position", scenario="home")
    assert [own[2:] for own in by_position.values()] == [
        [0, 0],
        [1, 1],
        [0, 0],
        [0, 0],
        [1, 1],
        [1, 0],
        [0, 0],
        [0, 0],
    ]
    total = shop.ok("GET", "/reports/engagement")["total"]
    assert (total["click_rate"], total["conversion_rate"]) == (0.4, 0.2)
    served = shop.ok("GET", f"/lists/{second['id']}")
    assert (served["scenario"], served["model"], items_of(served)) == ("home", 1, items_of(second))
    assert served["items"][0] == {
        "position": 5,
        "item": items_of(second)[0],
        "clicked": True,
        "converted": True,
        "probability": None,
    }
    assert (
        "'buy' is no event type" in shop.patch("/settings", json={"conversion_types": ["buy"]}).text
    )
    shop.ok("PATCH", "/settings", {"conversion_types": ["view"]})
    assert counts(shop, "scenario") == {None: [1, 2, 1, 1], "home": [2, 8, 3, 1]}


def test_feedback_that_fits_no_list_is_stored_and_counts_for_none(shop):
    answer = shop.ok("GET", "/recommend/ada")
    strays = [
        {"item": "unlisted"},
        {"recommendation": answer["id"][:-4] + "ffff"},
        {"recommendation": "mine"},
    ]
    assert shop.ok("POST", "/events", [feedback(answer, 0) | each for each in strays]) == {
        "accepted": 3
    }
    assert (counts(shop), shop.ok("GET", "/reports/engagement")["unmatched"]) == ([1, 10, 0, 0], 3)
    assert shop.get("/lists/mine").status_code == 404


def test_only_apps_lists_are_logged_and_only_while_the_log_is_on(shop):
    session, token = shop.ok("POST", "/sessions"), shop.ok("POST", "/tokens", {"user": "ada"})
    for holder in (session, token):
        shop.get("/recommend/ada", headers={"Authorization": f"Bearer {holder['token']}"})
    shop.ok("PATCH", "/settings", {"list_log_days": 0})
    assert len(shop.top("ada")) == 10
    assert counts(shop) == [1, 10, 0, 0]


def test_lists_reach_the_database_by_themselves_and_at_the_end(shop, config, database):
    shop.top("ada")
    eventually(lambda: logged(database) == 1)
    with Api(config) as other:
        other.top("ada")
    assert logged(database) == 2


def test_lists_follow_a_merge_and_go_with_their_user(shop, start_api, database, monkeypatch):
    monkeypatch.setattr(shelves, "LISTS_PER_SHELF", 1)
    shop.rate(("ada", "horror-1", 5))
    users = "ada", "guest:1", "bo"
    answers = [
        shop.ok("GET", f"/lists/{shop.ok('GET', f'/recommend/{each}')['id']}") for each in users
    ]
    assert database.fetch("SELECT shelf FROM lists ORDER BY id") == [(0,), (1,), (2,)]
    shop.ok("POST", "/merges", {"from": "guest:1", "into": "ada"})
    held = shop.ok("GET", "/user-data/ada")["lists"]
    assert [(each["id"], items_of(each)) for each in held] == [
        (each["id"], items_of(each)) for each in answers[:2]
    ]

    other = start_api()
    waiting = other.app_state["service"].list_log._turn
    other.portal.call(waiting.acquire)
    other.top("ada")
    shop.ok("DELETE", "/users/ada")
    other.portal.call(waiting.release)
    assert counts(other) == [1, 10, 0, 0]
    assert shop.delete("/users/bo").status_code == 404
    assert logged(database) == 0


def showing(age=0, study=None):
    list_id = showings.first_id_at(times.now() - age)
    return None, Showing(
        list_id, None, "recommend", None, None, None, None, 0, bytes(40), study=study
    )


def test_old_lists_and_studies_are_deleted(api, database, monkeypatch):
    monkeypatch.setattr(lists, "STUDIES_KEPT", 2)
    lists.append(database, [showing(days * times.DAY, b"x") for days in (31, 29, 8, 1)])
    (retention := ListRetention(database)).enforce()
    assert [each for (each,) in database.fetch("SELECT study FROM lists ORDER BY id")] == [
        None,
        b"x",
        b"x",
    ]
    assert (counts(api, days=2)[0], counts(api, days=31)[0]) == (1, 3)
    api.ok("PATCH", "/settings", {"list_log_days": 7})
    retention.enforce()
    assert logged(database) == 1


def test_lists_wait_out_an_outage_in_bounded_memory(database, monkeypatch):
    def down(*_):
        raise Unavailable("down")

    monkeypatch.setattr(list_log, "MOST_BYTES", 44_000)
    log = list_log.ListLog(database)
    for number in range(500):
        log.add(*showing(number * times.SECOND))
    with monkeypatch.context() as patch:
        patch.setattr(lists, "append", down)
        with pytest.raises(Unavailable):
            asyncio.run(log.flush())
    asyncio.run(log.flush())
    log.add(*showing())
    asyncio.run(log.flush())
    assert logged(database) == 101


def test_rotation_lowers_what_was_shown_often_and_ignored(shop, monkeypatch):
    monkeypatch.setattr(shelves, "LISTS_PER_SHELF", 5)
    shop.train()
    user, asked = "horror-fan-0", {"k": 2, "include_seen": True}
    first = shop.ok("GET", f"/recommend/{user}", **asked)

    def later(**more):
        return [items_of(shop.ok("GET", f"/recommend/{user}", **asked, **more)) for _ in range(25)]

    assert later() == [items_of(first)] * 25
    shop.ok("POST", "/events", feedback(first, 0))
    shop.wait_for_trends()
    taken_up, ignored = usual = items_of(first)
    asked["k"], usual = 6, items_of(shop.ok("GET", f"/recommend/{user}", k=6, include_seen=True))
    assert {taken_up, ignored} <= set(usual)
    shop.ok("PATCH", "/settings", {"rotation": 1})
    counts(shop)  # The lists so far are then in the database.
    rotated = later()
    assert ignored not in rotated[0]
    assert all(taken_up in each for each in rotated)
    assert len(set().union(*rotated)) > 9
    assert items_of(shop.ok("GET", f"/recommend/{user}", **asked, rotation=0)) == usual
