"""What moves a list, as callers see it."""

import numpy as np
import pytest

from penchant import times
from penchant.activity import Corpus
from penchant.errors import UnusableModel
from penchant.evaluation import list_measures
from penchant.evaluation.replay import Replay, in_order
from penchant.ranking.signals.popularity import Popularity
from penchant.store import dataset
from tests.support.in_process import published
from tests.support.servers import eventually
from tests.support.shops import GENRE_ATTRIBUTES, SERIES, as_rows, genre_of, series


@pytest.fixture
def shop(api):
    """Purchases and no ratings. A user's town, and their device, give their genre away."""
    log = SERIES.at(SERIES.values == 5)
    rows = [
        {name: row[name] for name in ("user", "item", "timestamp")}
        | {"type": "purchase", "context": {"device": f"d{row['user'] % 4}"}}
        for row in as_rows(log)
    ]
    api.ok("POST", "/events", rows)
    api.ok(
        "POST", "/items", [{"item": n, "attributes": own} for n, own in GENRE_ATTRIBUTES.items()]
    )
    api.ok(
        "POST", "/users", [{"user": n, "attributes": {"town": f"t{n % 4}"}} for n in range(1, 301)]
    )
    api.train()
    return api


def act(api, kind, item, *users):
    api.ok("POST", "/events", [{"user": user, "item": item, "type": kind} for user in users])


def genres(api, user, **params):
    items = api.ok("GET", f"/recommend/{user}", **params)["items"]
    return np.bincount([genre_of(each["item"]) for each in items], minlength=4)


def test_events_attributes_and_context_move_the_next_list(shop):
    assert shop.ok("GET", "/recommend/new")["source"] == "popular"
    for genre in (0, 2):
        assert genres(shop, "new", context=f"Device:D{genre}")[genre] >= 8
        shop.ok("POST", "/users", {"user": "new", "attributes": {"town": f"t{genre + 1}"}})
        assert genres(shop, "new")[genre + 1] >= 8
        assert shop.ok("GET", "/recommend/new")["source"] == "attributes"
        shop.ok("DELETE", "/users/new")
    assert shop.top("new") == [
        each["item"] for each in shop.ok("GET", "/recommend/new", context="a:b")["items"]
    ]
    assert shop.get("/recommend/new?context=phone").status_code == 422

    for item in (50, 51):
        act(shop, "purchase", item, "new")
    assert shop.ok("GET", "/recommend/new")["source"] == "personal"
    assert genres(shop, "new")[1] >= 9
    assert "52" in shop.top("new", 2)

    genre = genres(shop, "fussy").argmax().item()
    for item in range(3):
        act(shop, "dismiss", 40 * genre + 10 * item + 1, "fussy")
    assert genres(shop, "fussy")[genre] == 0


def test_a_new_item_is_listed_by_its_attributes_and_its_trend(shop, start_api):
    other = start_api()
    shop.ok("POST", "/items", {"item": "fresh", "attributes": {"genre": "g1"}})
    shop.ok(
        "POST", "/items", [{"item": f"n{n}", "attributes": {"genre": "g3"}} for n in range(500)]
    )
    for api in (other, start_api()):
        assert "fresh" in api.top("1", 20)
        assert "fresh" not in api.top("2", 20)
    shop.ok("PATCH", "/items/fresh", {"attributes": {"genre": "g2"}})
    assert "fresh" in other.top("2", 20)

    act(shop, "purchase", "pushed", *["one user"] * 500)
    old = {"item": "backfill", "type": "like", "timestamp": "2001-01-01"}
    shop.ok("POST", "/events", [old | {"user": f"fan-{n}"} for n in range(15)])
    act(shop, "like", "hit", *(f"fan-{n}" for n in range(15)))
    for api in (other, start_api()):
        eventually(lambda api=api: api.top("stranger", 1) == ["hit"])
        assert not {"pushed", "backfill"} & set(api.top("stranger"))
    act(shop, "like", "flop", *(f"fan-{n}" for n in range(4)))
    act(shop, "dismiss", "flop", *(f"critic-{n}" for n in range(60)))
    other.wait_for_trends()
    assert "flop" not in other.top("stranger", 50)
    for n in range(15):
        shop.ok("DELETE", f"/users/fan-{n}")
    eventually(lambda: "hit" not in other.top("stranger"))


def test_operators_see_pin_and_switch_off(shop):
    weights = shop.ok("GET", "/models")["models"][0]["metrics"]["lists"]["weights"]
    assert weights["choice"]["influence"] > 0
    assert "liking" not in weights
    counts = np.bincount(SERIES.items[SERIES.values == 5])
    for by in ("score", "rank"):
        shop.ok("PATCH", "/settings", {"pinned_weights": {"popularity": 1}, "pinned_by": by})
        assert counts[int(shop.top("stranger", 1)[0])] == counts.max()
        assert genres(shop, "1")[1] < 8
        shop.ok("PATCH", "/settings", {"pinned_weights": {"popularity": 1, "attributes": 9}})
        assert genres(shop, "1")[1] == 10
    shop.ok("PATCH", "/settings", {"pinned_weights": {"choice": 1}, "signals_off": ["trends"]})
    assert counts[int(shop.top("stranger", 1)[0])] == counts.max()
    personal = ["attributes", "choice", "kindred", "lookalikes", "neighbours"]
    shop.ok("PATCH", "/settings", {"pinned_weights": {}, "signals_off": personal})
    assert genres(shop, "1")[1] < 8
    assert not shop.train().metrics["lists"]["weights"].keys() & personal
    response = shop.patch("/settings", json={"signals_off": ["luck"]})
    assert "'luck' is no signal; there are attributes, choice" in response.json()["detail"]


def test_a_retrain_that_is_worse_than_the_popular_list_is_not_published(api, monkeypatch):
    random = np.random.default_rng(0)
    api.rate(*((user, int(item), 5) for user in range(800) for item in random.zipf(1.3, 5) % 500))
    api.train()
    monkeypatch.setattr(Popularity, "nominate", lambda *_: np.zeros(0, np.int32))
    off = ["choice", "kindred", "neighbours", "trends"]
    api.ok("PATCH", "/settings", {"signals_off": off})
    with pytest.raises(UnusableModel):
        api.train()
    assert "the popular list gives" in api.ok("GET", "/jobs/2")["error"]
    assert api.ok("GET", "/status")["model"] == 1


def test_the_replay_sees_what_the_api_serves(api, database):
    rows = as_rows(series(user_count=100))
    api.ok("POST", "/ratings", rows[:-40])
    recommender, served = published(api.config, api.train()), []
    for row in rows[-40:]:
        api.wait_for_trends()
        answer = api.ok("GET", f"/recommend/{row['user']}", at=row["timestamp"])
        served.append([each["item"] for each in answer["items"]])
        api.ok("POST", "/ratings", row)

    snapshot = dataset.snapshot(database, lambda: None)
    corpus, settings = snapshot.corpus(database), snapshot.settings
    log = in_order(corpus.log, corpus.log.arrivals)
    assert times.to_iso(int(log.times[-1])) == rows[-1]["timestamp"]
    replay, rankers = (
        Replay(Corpus(log), settings, recommender.meaning(settings)),
        {"": list_measures.ranker(recommender)},
    )
    places = np.arange(len(log))[-40:]
    [replayed] = list_measures.make_lists(
        replay, recommender, rankers, places, lambda _: 0
    ).values()
    names = dict(database.fetch("SELECT id, external_id FROM items"))
    assert [[names[item] for item in own] for own in replayed.items] == served
