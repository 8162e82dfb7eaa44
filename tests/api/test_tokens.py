import time
from types import SimpleNamespace

import jwt
import pytest

from app.live import access
from penchant.roles import Role
from penchant.store import keys
from tests.api.test_access import new_key
from tests.support.in_process import two_camps

LISTS = "/recommend/ada", "/similar/horror-0", "/trending", "/onboarding"


def token_for(api, user, headers=None, **more):
    token = api.post("/tokens", json={"user": user} | more, headers=headers).json()["token"]
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def browser(api, start_api):
    """Ada's, on another API process."""
    attributes = {"title": "A film", "margin": 0.4}
    api.ok("POST", "/items", [{"item": f"horror-{n}", "attributes": attributes} for n in range(4)])
    api.ok("PATCH", "/settings", {"public_attributes": ["title"]})
    client = start_api()
    client.headers.update(token_for(api, "ada"))
    return client


def test_a_token_reaches_no_other_user(browser):
    feedback = {"user": "bob", "item": "horror-0"}
    for method, path, body in [
        ("GET", "/recommend/bob", None),
        *(("GET", f"{path}?user=bob", None) for path in (*LISTS[1:], "/ratings", "/events")),
        ("GET", "/ratings", None),
        ("GET", "/events?item=horror-0", None),
        ("POST", "/recommend", [{"user": "ada"}, {"user": "bob"}]),
        ("POST", "/ratings", [feedback | {"user": user, "rating": 1} for user in ("ada", "bob")]),
        ("POST", "/events", feedback | {"type": "view"}),
        ("POST", "/events", {"session": "s", "item": "horror-0", "type": "view"}),
        ("DELETE", "/ratings?user=bob&item=horror-0", None),
        ("DELETE", "/events?user=bob&item=horror-0&type=view", None),
    ]:
        assert browser.request(method, path, json=body).status_code == 403, path
    assert browser.stored(user="ada") == {}


def test_what_a_token_may_write(api, browser):
    api.ok("POST", "/items", {"item": "secret", "hidden": True})
    own = {"user": "ada", "item": "horror-0"}
    api.ok("POST", "/events", own | {"type": "purchase"})
    for path, row in (("/ratings", own | {"rating": 5}), ("/events", own | {"type": "like"})):
        for change in ({"timestamp": "2020-01-01"}, {"item": "unknown"}, {"item": "secret"}):
            assert browser.post(path, json=row | change).status_code == 403
        assert browser.post(path, json=[row] * 101).status_code == 422
        assert browser.post(path, content=" " * 70_000).status_code == 413
        assert browser.ok("POST", path, row) == {"accepted": 1}
    assert browser.post("/events", json=own | {"type": "purchase"}).status_code == 403
    assert browser.get("/recommend/ada?at=2020-01-01").status_code == 403
    for kind in ({}, {"type": "purchase"}):
        assert browser.delete("/events", params=own | kind).status_code == 403
    browser.ok("DELETE", "/events", **own, type="like")
    browser.ok("DELETE", "/ratings", **own)
    counts = api.ok("GET", "/status")
    assert [counts[name] for name in ("items", "ratings", "events")] == [5, 0, 1]
    api.ok("PATCH", "/settings", {"token_event_types": ["purchase"]})
    assert browser.post("/events", json=own | {"type": "purchase"}).is_success


def test_a_private_attribute_is_like_none(api, browser):
    api.ok("PUT", "/scenarios/row", {"filter": "margin > 0", "attributes": ["margin", "title"]})
    for path in LISTS:
        for controls in ({"attributes": True}, {"scenario": "row"}):
            assert browser.ok("GET", path, **controls)["items"][0]["attributes"] == {
                "title": "A film"
            }
        forms = {"filter": "{} > 0", "boost": "2 if {} > 0", "max_per": "{}:1", "attributes": "{}"}
        for control, form in forms.items():
            private, absent = (
                browser.get(path, params={control: form.format(name)})
                for name in ("margin", "margim")
            )
            assert private.status_code == 422
            assert private.text == absent.text.replace("margim", "margin")
            assert "margin" not in absent.text


def test_a_hidden_item_is_like_none(api, browser):
    api.rate(*two_camps(), ("ada", "horror-1", 5))
    api.ok("POST", "/events", {"user": "ada", "item": "horror-1", "type": "view"})
    api.train()
    paths = [
        "/recommend/ada?explain=true&include_seen=true&k=99",
        "/ratings?user=ada",
        "/events?user=ada",
    ]
    assert all('"horror-1"' in browser.get(path).text for path in paths)
    api.ok("PATCH", "/items/horror-1", {"hidden": True})
    assert not any('"horror-1"' in browser.get(path).text for path in paths)
    assert browser.get("/similar/horror-1").text == browser.get("/similar/x").text.replace(
        "'x'", "'horror-1'"
    )
    assert (
        browser.ok("POST", "/recommend", {"history": [{"item": "horror-1"}]})["source"] == "popular"
    )


def test_a_token_ends_with_its_key_its_user_or_the_secret(api, browser, database):
    def revoke():
        with database.writing() as transaction:
            keys.revoke(transaction, "write")

    def erase_and_return():
        api.ok("DELETE", "/users/bob")
        api.rate(("bob", "horror-0", 3))

    for end in (
        revoke,
        erase_and_return,
        lambda: api.ok("POST", "/merges", {"from": "bob", "into": "eve"}),
        lambda: api.ok("POST", "/secret/rotate"),
    ):
        headers = token_for(api, "bob", new_key(database, Role.WRITE))
        assert browser.get("/recommend/bob", headers=headers).is_success
        end()
        for path in ("/recommend/bob", "/trending"):
            assert browser.get(path, headers=headers).status_code == 401


def test_a_token_cannot_be_altered_and_runs_out(api):
    headers = token_for(api, "ada", ttl=1)
    claims = jwt.decode(headers["Authorization"].split()[1], options={"verify_signature": False})
    other_key = jwt.Key.from_secret(b"x" * 32, "HS256")
    for forged in (jwt.encode(claims, other_key), jwt.encode(claims, None, "none")):
        assert (
            api.get("/trending", headers={"Authorization": f"Bearer {forged}"}).status_code == 401
        )
    time.sleep(max(claims["exp"] - time.time(), 0) + 0.01)
    assert "expired" in api.get("/trending", headers=headers).json()["detail"]


def test_each_token_has_an_allowance_of_its_own(api, start_api, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(access, "time", clock)
    api.ok("PATCH", "/settings", {"token_rate": 6})
    site = start_api(cors_origins=("https://shop.example",))
    first, second = (token_for(api, "ada") | {"Origin": "https://shop.example"} for _ in range(2))
    answers = [site.get(path, headers=first) for path in ["/recommend/ada", "/trending"] * 4]
    assert [each.status_code for each in answers] == [200] * 6 + [429] * 2
    for refused in answers[-2:]:
        assert refused.headers["retry-after"] == "10"
        assert refused.headers["access-control-expose-headers"] == "Retry-After, X-Request-ID"
    assert site.post("/recommend", json=[{}] * 6, headers=second).is_success
    assert site.get("/trending", headers=second).status_code == 429
    clock.now += 10
    assert [site.get("/trending", headers=first).status_code for _ in range(2)] == [200, 429]
    assert all(site.get("/trending").is_success for _ in range(9))
