import pytest

from tests.support.servers import eventually


def event(user="u", item="i", type="view", **more):
    return {"user": user, "item": item, "type": type, **more}


def stored(api, *names, **params):
    found = api.ok("GET", "/events", limit=10_000, **params)["events"]
    return [tuple(each[name] for name in names) for each in found]


def test_an_event_comes_back_as_it_was_sent(api):
    given = event("é/1", "007", "purchase", value=2.5, id="e'1", session="s", recommendation="r")
    given |= {"timestamp": "2024-03-01T10:00:00Z", "context": {"device": 'ph"one', "hour": "9"}}
    assert api.ok("POST", "/events", given | {"type": "Purchase"}) == {"accepted": 1}
    assert api.ok("GET", "/events", user="é/1") == {"events": [given], "next": None}
    assert api.ok("GET", "/status")["events"] == 1


def test_an_event_is_stored_once_for_its_id_user_item_and_type(api):
    rows = [event(id=1), event(id="1", value=9), event(id=1, item="j"), event(id=1, type="cart")]
    assert api.ok("POST", "/events", rows) == {"accepted": 3, "duplicates": 1}
    assert api.ok("POST", "/events", rows) == {"accepted": 0, "duplicates": 4}
    assert api.ok("POST", "/events", [event(), event()]) == {"accepted": 2}
    assert stored(api, "value") == [(1,)] * 5


def test_a_session_stands_in_for_a_missing_user(api):
    api.ok("POST", "/events", [event(None, session=7), event("7", "j", session="other")])
    assert stored(api, "user", "item") == [("guest:7", "i"), ("7", "j")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (event(type="purchse"), "type in row 2 (index 1): 'purchse' is no event type; there are"),
        (event(None), "needs a user, or a session"),
        (event(value="2"), "value in row 2"),
        (event(value=1e13), "value in row 2"),
        (event(context={"a": ["b"]}), "context in row 2"),
        (event(context={"a": "\0"}), "context in row 2"),
        (event(context={str(n): n for n in range(21)}), "up to 20 names"),
        (event(rating=5), "rating in row 2"),
    ],
)
def test_a_bad_event_refuses_its_whole_write(api, row, message):
    response = api.post("/events", json=[event(), row])
    assert response.status_code == 422
    assert message in response.json()["detail"]
    assert api.ok("GET", "/status")["users"] == 0


def test_operators_add_types_and_change_weights(api):
    api.ok("PATCH", "/settings", {"event_weights": {"Share": 0.8}})
    weights = api.ok("PATCH", "/settings", {"event_weights": {"view": 0}})["event_weights"]
    assert (weights["share"], weights["view"], weights["purchase"]) == (0.8, 0, 1)
    api.ok("POST", "/events", [event("a", "seen"), event("b", "seen"), event("c", "sent", "share")])
    assert api.top("stranger") == ["sent", "seen"]
    api.ok("PATCH", "/settings", {"event_weights": {"view": 1}})
    eventually(lambda: api.top("stranger") == ["seen", "sent"])
    for bad in ({"a,b": 1}, {"view": 2}, {f"t{n}": 1 for n in range(99)}):
        assert api.patch("/settings", json={"event_weights": bad}).status_code == 422


def test_paging_and_deleting(api):
    rows = [
        event(user, item, kind, id=kind)
        for user in "ab"
        for item in "xy"
        for kind in ("view", "cart")
    ]
    api.ok("POST", "/events", rows)
    first = api.ok("GET", "/events", limit=5)
    rest = api.ok("GET", "/events", limit=5, cursor=first["next"])
    assert [
        (each["user"], each["item"], each["type"]) for each in first["events"] + rest["events"]
    ] == [(each["user"], each["item"], each["type"]) for each in rows]
    assert stored(api, "user", item="y", type="cart") == [("a",), ("b",)]
    for query in ("user=a", "user=a&item=x&type=veiw"):
        assert api.delete(f"/events?{query}").status_code == 422
    api.ok("DELETE", "/events", user="a", item="x", type="view")
    api.ok("DELETE", "/events", user="a", item="y", id="cart")
    assert stored(api, "item", "type", user="a") == [("x", "cart"), ("y", "view")]
    api.ok("DELETE", "/users/a")
    api.ok("DELETE", "/items/x")
    assert api.ok("POST", "/events", event("c", "x")) == {"accepted": 0, "dropped": 1}
    assert stored(api, "user", "item") == [("b", "y")] * 2


def test_what_says_nothing_makes_no_list_personal(api):
    api.ok("POST", "/events", [event(type="purchase", value=-1), event("v"), event("v", "j")])
    api.train()
    assert [api.ok("GET", f"/recommend/{user}")["source"] for user in "uv"] == [
        "popular",
        "personal",
    ]


def test_one_strong_event_among_weak_ones_is_no_trend(api):
    api.ok("POST", "/events", [event(user, item) for user in range(15) for item in range(10)])
    api.train()
    api.ok("POST", "/events", event("one", "pushed", "purchase"))
    api.wait_for_trends()
    assert "pushed" not in api.top("stranger")


def test_what_leaves_a_users_list(api):
    kinds = "view", "cart", "like", "purchase", "dismiss"
    returned = [event("u", "returned", "purchase", value=value) for value in (2, -2)]
    api.ok("POST", "/events", [*(event("u", kind, kind) for kind in kinds), *returned])
    for _ in ("before a model", "with one"):
        assert set(api.top("u")) == {"view", "cart", "like"}
        api.ok("PATCH", "/settings", {"repeat_purchases": True})
        assert set(api.top("u")) == {"view", "cart", "like", "purchase"}
        api.ok("PATCH", "/settings", {"repeat_purchases": False})
        api.train()
    api.ok("DELETE", "/events", user="u", item="dismiss")
    assert "dismiss" in api.top("u")
