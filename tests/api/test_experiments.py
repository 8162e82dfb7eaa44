"""Users are split between variants, get what their variant says, and are counted for it."""

from collections import Counter

import pytest

from penchant import times
from penchant.store import versions
from tests.support.in_process import feedback, items_of, two_camps
from tests.support.servers import eventually
from worker.retention import ListRetention

FANS = [f"horror-fan-{n}" for n in range(20)]
CROWD = [f"visitor-{n}" for n in range(600)]


@pytest.fixture
def shop(api):
    api.rate(*two_camps())
    api.ok(
        "POST",
        "/items",
        [{"item": f"cartoon-{n}", "attributes": {"drawn": True}} for n in range(12)],
    )
    api.ok("PUT", "/scenarios/home", {"k": 4, "include_seen": True})
    return api


def start(api, variant, name="trial", **more):
    wanted = {"name": name, "variants": [{"name": "a"}, {"name": "b"} | variant]} | more
    return api.ok("POST", "/experiments", wanted)


def lists_of(api, users, **controls):
    return api.ok("POST", "/recommend", [{"user": user} | controls for user in users])


def test_the_split_is_stable_and_follows_the_shares(shop, start_api):
    start(shop, {"share": 3})
    split = [each["variant"] for each in lists_of(shop, CROWD)]
    assert 400 < Counter(split)["b"] < 500
    assert [each["variant"] for each in lists_of(start_api(), CROWD, scenario="home")] == split
    assert (
        shop.ok("GET", "/recommend/visitor-0").items()
        > {"experiment": "trial", "variant": split[0]}.items()
    )
    assert "variant" not in shop.ok("POST", "/recommend", {}) | shop.ok(
        "GET", "/trending", user="ada"
    )
    assert shop.ok("POST", "/experiments/trial/stop")["stopped_at"]
    assert "variant" not in shop.ok("GET", "/recommend/ada")
    start(shop, {"share": 3}, "again")
    assert [each["variant"] for each in lists_of(shop, CROWD)] != split


def compared(api, variant):
    """Each fan's list before the experiment, and then during it in the variant."""
    api.wait_for_trends()
    before = lists_of(api, FANS, scenario="home")
    start(api, variant, scenario="home")
    assert "variant" not in api.ok("GET", "/recommend/ada")
    pairs = list(zip(before, lists_of(api, FANS, scenario="home"), strict=True))
    assert all(old["items"] == new["items"] for old, new in pairs if new["variant"] == "a")
    changed = [(old, new) for old, new in pairs if new["variant"] == "b"]
    assert 0 < len(changed) < len(FANS)
    return changed


def test_a_variants_controls_replace_the_scenarios(shop):
    shop.train()
    for old, new in compared(shop, {"controls": {"k": 7, "filter": "drawn == true"}}):
        assert [[each[0] for each in items_of(own)] for own in (old, new)] == [["h"] * 4, ["c"] * 7]


def test_the_popular_list_as_a_control(shop):
    shop.train()
    changed = compared(shop, {"popular": True})
    shop.ok("POST", "/experiments/trial/stop")
    popular = items_of(shop.ok("GET", "/recommend/stranger", k=4))
    assert all((new["source"], items_of(new)) == ("popular", popular) for _, new in changed)
    start(shop, {"popular": True, "share": 10**6}, "rated")
    assert not {(FANS[0], item) for item in shop.top(FANS[0])} & shop.stored(user=FANS[0]).keys()


def test_a_variant_may_weigh_a_signal_that_the_site_has_off(shop):
    shop.train()
    shop.ok("PATCH", "/settings", {"signals_off": ["liking"]})
    tried = {"pinned_weights": {"liking": 1}, "signals_off": []}
    changed = compared(shop, {"settings": tried})
    shop.ok("DELETE", "/experiments/trial")
    shop.ok("PATCH", "/settings", tried)
    for old, new in changed:
        assert (
            old["items"]
            != new["items"]
            == lists_of(shop, [new["user"]], scenario="home")[0]["items"]
        )


def test_a_variants_model_is_served_fresh_and_kept(shop, start_api, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_VERSIONS", 1)
    shop.train()
    [(_, new), *_] = compared(shop, {"model": 1})
    for number in range(2):
        shop.rate(("u", number, 3))
        shop.train()
    assert [each["version"] for each in shop.ok("GET", "/models")["models"]] == [3, 1]
    for api in (shop, start_api()):
        assert {
            (each["variant"], each["model"]) for each in lists_of(api, FANS, scenario="home")
        } == {
            ("a", 3),
            ("b", 1),
        }
    asked = {"scenario": "home", "include_seen": False}
    [before] = lists_of(shop, [new["user"]], **asked)
    shop.rate((new["user"], best := items_of(before)[0], 5))
    [after] = lists_of(shop, [new["user"]], **asked)
    assert (after["model"], best in items_of(after)) == (1, False)


def test_nobody_takes_part_while_a_variants_model_is_missing(shop, database, config):
    first = shop.train()
    shop.rate(("u", "i", 3))
    shop.train()
    [file] = config.home.glob(f"models/*/{first.manifest.sha256}")
    content = file.read_bytes()
    file.unlink()
    start(shop, {"model": 1})
    assert not any("variant" in each for each in lists_of(shop, FANS))
    assert "experiment is on hold" in shop.ok("GET", "/status")["degraded"]
    file.with_name("whole").write_bytes(content)
    file.with_name("whole").rename(file)
    eventually(lambda: "variant" in shop.ok("GET", "/recommend/ada"))


def results(api):
    return api.ok("GET", "/experiments/trial")["results"]


def test_results_count_users_and_outlast_their_lists(shop, database, monkeypatch):
    start(shop, {})
    assert (results(shop)["winner"], results(shop)["variants"][1]["clicks"]["difference"]) == (
        None,
        None,
    )
    answers = lists_of(shop, CROWD)
    lists_of(shop, CROWD[:100])
    clicks = [
        each for n, each in enumerate(answers) if n % (2 if each["variant"] == "b" else 10) == 0
    ]
    shop.ok("POST", "/events", [feedback(each, 0) for each in clicks])
    found = results(shop)
    for own in found["variants"]:
        users, again, clicked = (
            sum(each["variant"] == own["name"] for each in some)
            for some in (answers, answers[:100], clicks)
        )
        assert (own["users"], own["lists"], own["clicks"]["count"]) == (
            users,
            users + again,
            clicked,
        )
    control, variant = (each["clicks"] for each in found["variants"])
    assert (
        0
        < variant["difference"]["low"]
        < variant["per_list"] - control["per_list"]
        < variant["difference"]["high"]
    )
    assert (found["winner"], control["difference"]) == ("b", None)
    assert shop.ok("GET", f"/lists/{answers[0]['id']}")["variant"] == answers[0]["variant"]

    later = times.now() + 31 * times.DAY
    monkeypatch.setattr(times, "now", lambda: later)
    ListRetention(database).enforce()
    assert database.fetch("SELECT count(*) FROM lists") == [(0,)]
    assert (results(shop), "variant" in shop.ok("GET", "/recommend/ada")) == (found, False)


def test_signing_in_does_not_unbalance_the_split(shop):
    start(shop, {"share": 4})
    lists_of(shop, CROWD[:200])
    before = results(shop)
    shop.ok("POST", "/merges", [{"from": each, "into": CROWD[0]} for each in CROWD[1:200]])
    assert results(shop) == before


def test_an_unbalanced_split_has_no_winner(shop):
    start(shop, {})
    answers = lists_of(shop, CROWD)
    shop.ok("POST", "/events", [feedback(each, 0) for each in answers if each["variant"] == "b"])
    assert results(shop)["winner"] == "b"
    for each in [each for each in answers if each["variant"] == "a"][60:]:
        shop.delete(f"/users/{each['user']}")
    assert (results(shop)["balanced"], results(shop)["winner"]) == (False, None)


def test_what_cannot_run_is_refused(shop):
    start(shop, {}, scenario="home")
    shop.ok("PUT", "/scenarios/mail", {})
    for changes, variant, status, cause in [
        ({"name": "trial"}, {}, 409, "already"),
        ({"scenario": None}, {}, 409, "'trial' is running"),
        ({"scenario": "mial"}, {}, 422, "scenario: "),
        ({"variants": [{"name": "a"}]}, {}, 422, "variants"),
        ({}, {"name": "a"}, 422, "different names"),
        ({}, {"share": 0}, 422, "share"),
        ({}, {"model": 9}, 404, "version 9"),
        ({}, {"controls": {"filter": "drwan == true"}}, 422, "variants.1.controls: filter"),
        ({}, {"settings": {"scale": "1:5"}}, 422, "not scale"),
        ({}, {"settings": {"pinned_weights": {"luck": 1}}}, 422, "is no signal"),
    ]:
        wanted = {
            "name": "new",
            "scenario": "mail",
            "variants": [{"name": "a"}, {"name": "b"} | variant],
        }
        refused = shop.post("/experiments", json=wanted | changes)
        assert (refused.status_code, cause in refused.json()["detail"]) == (status, True), (
            refused.text
        )
    assert [each["name"] for each in shop.ok("GET", "/experiments")["experiments"]] == ["trial"]
    assert shop.delete("/scenarios/home").status_code == 409
    assert shop.get("/experiments/new").status_code == 404
