"""Exploring slots, and what a retrain and an evaluation make of clicks."""

from collections import Counter

import numpy as np
import pytest

from app.listing import ranking
from app.live import list_log
from tests.support.deployment import Deployment
from tests.support.in_process import feedback, items_of, published
from tests.support.shops import GENRE_ATTRIBUTES, SERIES, as_rows

USERS = [str(n) for n in range(1, 301)]
NEW = [f"new-{n}" for n in range(12)]


@pytest.fixture
def shop(api, monkeypatch):
    monkeypatch.setattr(ranking, "_RANDOM", np.random.default_rng(0))
    monkeypatch.setattr(list_log, "STUDIES_PER_FLUSH", 10**6)
    api.ok("POST", "/ratings", as_rows(SERIES))
    api.ok(
        "POST",
        "/items",
        [{"item": item, "attributes": own} for item, own in GENRE_ATTRIBUTES.items()],
    )
    api.train()
    api.ok(
        "POST",
        "/items",
        [{"item": item, "attributes": {"genre": f"n{n % 2}"}} for n, item in enumerate(NEW)],
    )
    api.wait_for_trends()
    return api


def lists_of(api, **controls):
    return api.ok("POST", "/recommend", [{"user": user} | controls for user in USERS])


def explorers(answers):
    return [
        (own, place)
        for own in answers
        for place, each in enumerate(own["items"])
        if "explored" in each
    ]


def test_a_share_of_the_slots_goes_to_new_items(shop):
    plain = lists_of(shop)
    assert not explorers(plain)
    shop.ok("PATCH", "/settings", {"exploration": 0.2})
    assert not explorers(
        [*lists_of(shop, exploration=0), *(shop.ok("GET", "/trending") for _ in range(9))]
    )
    answers = lists_of(shop)
    explored = Counter(items_of(own)[place] for own, place in explorers(answers))
    assert explored.total() == pytest.approx(600, abs=70)
    assert sum(explored[each] for each in NEW) > 0.5 * explored.total()
    for old, new in zip(plain, answers, strict=True):
        kept = [each["item"] for each in new["items"] if "explored" not in each]
        assert (kept, len(set(items_of(new)))) == (items_of(old)[: len(kept)], 10)
        assert [each["score"] for each in new["items"]] == [each["score"] for each in old["items"]]
    own, place = explorers(answers)[0]
    assert 0 < shop.ok("GET", f"/lists/{own['id']}")["items"][place]["probability"] < 1


def test_explorers_keep_every_rule(shop):
    shop.ok("PATCH", "/items/new-0", {"hidden": True})
    shop.ok(
        "POST", "/events", [{"user": user, "item": "new-2", "type": "dismiss"} for user in USERS]
    )
    controls = {"filter": 'genre != "n1"', "exclude": ["new-4"], "max_per": ["genre:2"], "k": 6}
    answers, rated = lists_of(shop, exploration=0.5, attributes=True, **controls), shop.stored()
    listed = {each for own in answers for each in items_of(own)}
    assert (
        listed.intersection(NEW) <= {"new-6", "new-8", "new-10"},
        len(explorers(answers)) > 600,
    ) == (True, True)
    for own in answers:
        assert max(Counter(each["attributes"]["genre"] for each in own["items"]).values()) <= 2
        assert (
            len(own["items"]),
            {(own["user"], each) for each in items_of(own)} & rated.keys(),
        ) == (6, set())
    paged, cursor = [], None
    while cursor or not paged:
        page = shop.ok(
            "POST", "/recommend", {"user": "1", "k": 50, "exploration": 0.5, "cursor": cursor}
        )
        paged, cursor = paged + items_of(page), page["next"]
    assert sorted(paged) == sorted(shop.top("1", 1000))


def test_the_logs_tell_other_policies_rates_and_which_items_promise(shop, config, tmp_path):
    command = Deployment(tmp_path, database_url=config.database_url)
    assert "0 clicks" in command.run("evaluate", "--split", "logs", succeeds=False).stderr
    slots = explorers(lists_of(shop, exploration=0.3))
    # People click one new item, and every old one.
    clicked = [(own, place) for own, place in slots if items_of(own)[place] not in NEW[1:]]
    shop.ok("POST", "/events", [feedback(*each) for each in clicked])
    shop.ok("GET", "/reports/engagement")
    found = command.json("evaluate", "--split", "logs", "--set", "pinned_weights=popularity:1")
    served, popular, changed = (
        found["policies"][name] for name in ("served", "popular", "changed")
    )
    assert (found["slots"], found["clicks"]) == (len(slots), len(clicked))
    assert served["low"] < served["click_rate"] == pytest.approx(len(clicked) / len(slots))
    assert (popular["low"] > served["high"], changed) == (True, popular)
    assert "The most popular" in command.run("evaluate", "--split", "logs").stdout
    assert (
        "only tell about"
        in command.run(
            "evaluate", "--split", "logs", "--set", "loss=hinge-all", succeeds=False
        ).stderr
    )

    unheard = "evaluate", "--split", "logs", "--set", "pinned_weights=context:1"
    assert "had no say" in command.run(*unheard, succeeds=False).stderr

    promise = published(config, shop.train()).facts.promise
    clicked_on, *passed_over = promise[161 : 161 + len(NEW)]
    assert clicked_on > promise[-1] > max(passed_over)


def test_a_retrain_learns_from_clicks_unless_told_not_to(shop):
    likings, answers = (
        Counter(map(str, SERIES.items[SERIES.values == 5])),
        lists_of(shop) + lists_of(shop, k=20),
    )
    most_liked = [(own, np.argmax([likings[each] for each in items_of(own)])) for own in answers]
    shop.ok("POST", "/events", [feedback(*each, "view") for each in most_liked])
    shop.ok("GET", "/reports/engagement")
    assert shop.train().metrics["traffic"]["clicks"] == 600
    shop.wait_for_trends()

    def mean_likings():
        return np.mean([likings[each] for own in lists_of(shop) for each in items_of(own)])

    learned = mean_likings()
    shop.ok("PATCH", "/settings", {"learn_from_clicks": False})
    assert learned > 1.03 * mean_likings()
