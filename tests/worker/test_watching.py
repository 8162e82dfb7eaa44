"""Drift and suspects, from ratings that come in to what an operator sees."""

from contextlib import closing

import numpy as np
import pytest

from penchant import synthetic, times
from penchant.activity import Log
from penchant.registry.registry import Registry
from penchant.store import schema
from tests.support import attacks
from tests.support.in_process import items_of
from tests.support.shops import as_rows
from worker.drift import Lookout

SITE = synthetic.generate(500, 200, 30).ratings
ROWS = as_rows(Log.of_ratings(SITE.at(np.random.default_rng(0).permutation(len(SITE)))))


def post(api, rows):
    for first in range(0, len(rows), 10_000):
        api.ok("POST", "/ratings", rows[first : first + 10_000])


def warnings(api, part):
    return [each for each in api.ok("GET", "/overview")["checks"] if each["part"] == part]


def gauge(api, name):
    [line] = [
        each
        for each in api.get("/metrics").text.splitlines()
        if each.startswith(f"penchant_{name} ")
    ]
    return float(line.split()[1])


@pytest.mark.parametrize("retrain_every", [0, 3600])
def test_a_flipped_scale_warns_and_asks_for_a_cold_retrain(api, database, config, retrain_every):
    post(api, ROWS[1300:])
    api.train()
    with closing(Registry(config, schema.installation(database))) as registry:
        lookout = Lookout(
            config.model_copy(update={"retrain_every": retrain_every}), database, registry
        )
        post(api, ROWS[:1000])
        post(api, [{"user": "contrary", "item": n, "rating": 1 + 4 * (n % 2)} for n in range(200)])
        lookout.look()
        assert (gauge(api, "drift"), warnings(api, "drift")) == (0, [])
        assert "warm_start" in api.train().metrics
        post(api, [row | {"rating": 6 - row["rating"]} for row in ROWS[1000:1300]])
        lookout.look()
        lookout.look()
    assert (gauge(api, "drift"), gauge(api, "drift_evidence")) == (1, 1)
    assert "the next retrain adapts" in warnings(api, "drift")[0]["advice"]
    assert [each["state"] for each in api.ok("GET", "/jobs")["jobs"]].count("queued") == bool(
        retrain_every
    )
    assert "warm_start" not in api.train().metrics
    assert (gauge(api, "drift"), gauge(api, "drift_evidence")) == (1, 0)
    assert "has been retrained" in warnings(api, "drift")[0]["advice"]


def test_a_group_is_left_out_until_it_is_trusted(api):
    counts, means = attacks.item_means(SITE)
    target = int(np.argmin(np.where(counts > 20, means, 9)))
    made = attacks.accounts(SITE, target, 60, 8, "random", np.random.default_rng(0))
    now, bots = times.to_iso(times.now()), sorted({str(each) for each in made.users})
    post(api, ROWS)
    api.train()
    honest = api.predict("stranger", target)["rating"]
    post(api, [row | {"timestamp": now} for row in as_rows(Log.of_ratings(made))])

    def reach():
        api.wait_for_trends()
        is_trending = str(target) in items_of(api.ok("GET", "/trending"))
        return is_trending, api.predict("stranger", target)["rating"] > honest + 0.2

    assert reach() == (True, False)
    assert "warm_start" not in api.train().metrics
    assert reach() == (False, False)
    assert (api.ok("GET", "/status")["ratings"], gauge(api, "suspects")) == (
        len(SITE) + len(made),
        60,
    )
    first = api.ok("GET", "/suspects", limit=50)
    found = first["suspects"] + api.ok("GET", "/suspects", cursor=first["next"])["suspects"]
    assert sorted((each["user"], each["item"], each["left_out"]) for each in found) == [
        (each, str(target), True) for each in bots
    ]
    assert found[0]["reason"].startswith("A group of 60 new accounts gave the item the top rating")
    assert api.ok("GET", f"/user-data/{found[0]['user']}")["suspect"] == found[0]
    assert "60 accounts" in warnings(api, "suspects")[0]["text"]
    api.rate(("u", 1, 3))
    assert "warm_start" in api.train().metrics

    api.ok("POST", "/suspects", [{"user": each, "ruling": "trusted"} for each in bots])
    assert (reach(), warnings(api, "suspects")) == ((True, False), [])
    api.train()
    assert reach() == (True, True)
    api.ok("POST", "/suspects", [{"user": each, "ruling": "excluded"} for each in bots])
    api.train()
    assert reach() == (False, False)
    api.ok("DELETE", f"/users/{bots[0]}")
    assert len(api.ok("GET", "/suspects")["suspects"]) == 59
    refused = api.post("/suspects", json=[{"user": each, "ruling": None} for each in bots[::-1]])
    assert "user in row 60" in refused.json()["detail"]


def test_an_exclusion_follows_a_merge(api):
    api.rate(*((user, "i", 5) for user in "abc"))
    api.ok(
        "POST",
        "/suspects",
        [{"user": "a", "ruling": "excluded"}, {"user": "c", "ruling": "trusted"}],
    )
    for source, target, rulings in (
        ("a", "b", {"b": "excluded", "c": "trusted"}),
        ("b", "c", {"c": "trusted"}),
    ):
        api.ok("POST", "/merges", {"from": source, "into": target})
        assert {
            each["user"]: each["ruling"] for each in api.ok("GET", "/suspects")["suspects"]
        } == rulings
