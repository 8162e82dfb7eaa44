"""What keeps the service quick under load, and that it changes no answer."""

import asyncio

import httpx2
import numpy as np
import orjson
import psutil
import pytest
from starlette.exceptions import HTTPException

from app.live.writer import Writer
from app.routes.events import NewEvent, saving_events
from app.routes.ratings import NewRating, saving_ratings
from app.shedding import Shedding
from penchant import limits
from penchant.errors import InvalidRow
from penchant.store import bulk
from penchant.store.ratings import Outcome
from tests.support.in_process import two_camps


def together(database, *rows):
    async def scenario():
        write = Writer(database)
        savings = {NewRating: saving_ratings, NewEvent: saving_events}
        writes = [write.row(savings[type(row)], row) for row in rows]
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        write.close()
        return outcomes

    return asyncio.run(scenario())


def rating(user, item, stars):
    return NewRating(user=user, item=item, rating=stars)


def test_single_rows_that_share_a_statement_each_get_their_own_answer(api, database):
    api.rate(("u", "gone", 1))
    api.ok("DELETE", "/items/gone")
    assert together(database, rating("a", "i", 1), rating("b", "i", 2)) == [Outcome(1)] * 2
    event = NewEvent(user="a", item="i", type="view", id="once")
    rows = rating("c", "i", 3), rating("c", "gone", 3), rating("c", "i", 4), event, event
    accepted, dropped, duplicate = Outcome(1), Outcome(0, dropped=1), Outcome(0, duplicates=1)
    assert together(database, *rows) == [accepted, dropped, accepted, accepted, duplicate]
    good, bad = together(database, rating("d", "i", 5), rating("e", "i", 99))
    assert (good, type(bad), "row 1 " in str(bad)) == (accepted, InvalidRow, True)
    assert api.stored() == {("a", "i"): 1, ("b", "i"): 2, ("c", "i"): 4, ("d", "i"): 5}


def row(user=7, item="i", rating=3, timestamp=10**9, **more):
    return {"user": user, "item": item, "rating": rating, "timestamp": timestamp} | more


@pytest.mark.parametrize(
    "other",
    [
        *(row(user=each) for each in ("7", 7.0, True, "", None, "\0", 10**30, [7])),
        *(row(rating=each) for each in (4.5, True, "4", None, 99, 10**400)),
        *(
            row(timestamp=each)
            for each in (10**12, -5, 1.5e9, "2020-01-01", None, 4 * 10**9, 2**63)
        ),
        row(item="j", recommendation="list"),
        {"user": 7, "item": "j", "rating": 1, "colour": "red"},
        ["user", "item", "rating", "timestamp"],
    ],
    ids=repr,
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_shortcut_for_writes_and_the_route_agree(api, other):
    check_both_ways(api, "ratings", [row(), other], [other, other], [other])


def event(**more):
    return {"user": 7, "item": "i", "type": "view"} | more


@pytest.mark.parametrize(
    "other",
    [
        *(event(item=each) for each in (8, "", "x" * 257, "a\0", None)),
        *(event(type=each) for each in ("like", "VIEW", "odd", "a b", "", 1)),
        *(event(value=each) for each in (2, -0.5, 1e30, None, "2")),
        *(event(**{name: each}) for name in ("id", "session") for each in ("a", 1, "", None)),
        event(recommendation="list", timestamp=10**9),
        event(context={"device": "phone"}),
        event(colour="red"),
        {"session": "visit", "item": "i", "type": "view"},
    ],
    ids=repr,
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_shortcut_for_events_and_the_route_agree(api, other):
    check_both_ways(api, "events", [event(), other], [other, other])


def check_both_ways(api, kind, *batches):
    def outcome(body):
        """A body of no stated length goes the long way."""
        answer = api.post(f"/{kind}", content=body)
        stored = api.ok("GET", f"/{kind}")[kind]
        api.delete("/users/guest:visit")
        api.delete("/users/7")
        api.delete("/tombstones/7")
        return (
            answer.status_code,
            answer.json(),
            sorted(str(each | {"timestamp": each["timestamp"][:4]}) for each in stored),
        )

    for rows in batches:
        body = httpx2.Request("POST", "/", json=rows).read()
        assert outcome(body) == outcome(iter([body]))


def test_large_batches_keep_the_rules_of_small_ones(api):
    """On PostgreSQL their new rows are copied in."""
    count = 2 * bulk.WORTH_COPYING
    api.ok("POST", "/ratings", [row(n % 9, n, 1, 10**9 + n % 3) for n in range(count)])
    later = [row(n % 9, n, 2, 10**9 + 1) for n in range(2 * count)] + [row("new", 0, 2)]
    assert api.ok("POST", "/ratings", later) == {"accepted": 2 * count + 1}
    expected = {
        (str(n % 9), str(n)): 1 if n < count and n % 3 == 2 else 2 for n in range(2 * count)
    }
    assert api.stored() == expected | {("new", "0"): 2}


def test_large_batches_of_events_are_stored_once_and_whole(api):
    def rows(count):
        texts = [{}, {"session": "é" * 9}, {"context": {"a": "\\n\t"}}, {"recommendation": "r"}]
        return [event(user=n % 9, item=n % 5, id=f"e{n}", **texts[n % 4]) for n in range(count)]

    count = 2 * bulk.WORTH_COPYING
    assert api.ok("POST", "/events", rows(count) + rows(3)) == {"accepted": count, "duplicates": 3}
    again = api.ok("POST", "/events", [*rows(2 * count), event(), event()])
    assert again == {"accepted": count + 2, "duplicates": count}
    stored = {each["id"]: each for each in api.ok("GET", "/events?limit=9999")["events"]}
    for sent in rows(2 * count):
        for name in ("session", "context", "recommendation"):
            assert stored[sent["id"]][name] == sent.get(name)


def test_remembered_ids_do_not_outlive_their_users(api, database):
    """Another process deletes one, a write is taken back, and the database goes back in time."""

    def rate(user, item):
        assert together(database, rating(user, item, 3)) == [Outcome(1)]

    for item in "ab":
        rate("gone", item)
    api.ok("DELETE", "/users/gone")
    together(database, *[rating("undone", "a", 3), NewEvent(user="undone", item="a", type="odd")])
    for user in ("gone", "late", "late"):
        rate(user, "c")
    with database.locked() as connection:
        connection.exec_driver_sql("UPDATE users SET external_id = 'other' WHERE id = 4")
    database.engine.dispose()
    rate("late", "d")
    expected = [("undone", "a"), ("gone", "c"), ("other", "c"), ("late", "d")]
    assert list(api.stored()) == expected


async def call(app, method="GET", path="/", receive=None):
    sent = []

    async def send(message):
        sent.append(message)

    await app({"type": "http", "method": method, "path": path}, receive, send)
    return sent


@pytest.mark.parametrize("pauses", [0, 3])
def test_requests_beyond_the_limit_are_shed_and_later_ones_are_served(pauses):
    async def app(scope, receive, send):
        for _ in range(pauses):
            await asyncio.sleep(0)
        await send({"status": 200})

    async def scenario():
        shedding = Shedding(app)
        calls = [call(shedding) for _ in range(limits.REQUESTS_AT_ONCE + 5)]
        burst = await asyncio.gather(*calls, call(shedding, path="/health"))
        return burst, [await asyncio.create_task(call(shedding)) for _ in range(1000)]

    burst, later = asyncio.run(scenario())
    statuses = [sent[0]["status"] for sent in burst]
    assert statuses == [200] * limits.REQUESTS_AT_ONCE + [503] * 5 + [200]
    start, body = burst[-2]
    assert (dict(start["headers"])[b"retry-after"], orjson.loads(body["body"])["status"]) == (
        b"1",
        503,
    )
    assert np.all([sent[0]["status"] == 200 for sent in later])


def test_slow_senders_hold_no_place():
    async def app(scope, receive, send):
        if scope["method"] == "POST":
            await receive()
        await send({"status": 200})

    async def scenario():
        shedding, never = Shedding(app), asyncio.Event().wait
        slow = [asyncio.create_task(call(shedding, "POST", receive=never)) for _ in range(999)]
        await asyncio.sleep(0.01)
        return await call(shedding), any(each.done() for each in slow)

    assert asyncio.run(scenario()) == ([{"status": 200}], False)


@pytest.mark.parametrize("path", ["/ratings", "/predict"])
def test_a_body_beyond_those_in_hand_is_shed_and_loses_nothing(api, monkeypatch, path):
    rows = [
        {"user": "u", "item": n, **({"rating": 1} if path == "/ratings" else {})}
        for n in range(4000)
    ]
    monkeypatch.setattr(limits, "BODY_BYTES_AT_ONCE", 1000)
    refused = api.post(path, json=rows)
    assert (refused.status_code, refused.headers["retry-after"], api.stored()) == (503, "1", {})
    assert api.post(path, json=rows[:100]).is_success
    assert "penchant_shed_requests_total" in api.get("/metrics").text


def test_serving_leaves_the_models_pages_shared(api):
    """A process that wrote to one would get a copy of its own."""
    api.rate(*two_camps())
    api.train()
    for path in ("/recommend/horror-fan-1?diversity=1&explain=true", "/similar/horror-1"):
        api.ok("GET", path)
    [model] = (
        each
        for each in psutil.Process().memory_maps()
        if str(api.config.home / "models") in each.path
    )
    assert (model.rss, model.anonymous) == (model.size, 0)


def test_a_body_that_stalls_is_given_up(monkeypatch):
    async def app(scope, receive, send):
        while True:
            await receive()

    async def stalling():
        return {"body": next(pieces, None) or await asyncio.Event().wait()}

    pieces = iter([b"begun"])
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.01)
    with pytest.raises(HTTPException, match="408"):
        asyncio.run(call(Shedding(app), "POST", receive=stalling))
