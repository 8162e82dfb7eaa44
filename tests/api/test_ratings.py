import time

import pytest

GOOD = {"user": "u", "item": "i", "rating": 3}


def test_one_object_or_an_array(api):
    assert api.ok("POST", "/ratings", GOOD) == {"accepted": 1}
    assert api.rate(("u", "j", 4), ("v", "j", 0.5)) == {"accepted": 2}
    assert api.ok("POST", "/ratings", []) == {"accepted": 0}
    assert api.stored() == {("u", "i"): 3, ("u", "j"): 4, ("v", "j"): 0.5}
    counts = {"users": 2, "items": 2, "ratings": 3, "events": 0}
    assert api.ok("GET", "/status") == counts | {"model": None, "degraded": None}


def test_the_same_pair_twice_in_one_batch(api):
    assert api.rate(("u", "i", 1), ("u", "i", 5), ("u", "i", 2)) == {"accepted": 1, "duplicates": 2}
    assert api.stored() == {("u", "i"): 2}


def test_the_latest_rating_wins_whenever_it_arrives(api):
    for rating, day, standing in [(1, "02", 1), (2, "01", 1), (3, "03", 3), (4, "03", 4)]:
        api.ok("POST", "/ratings", GOOD | {"rating": rating, "timestamp": f"2024-01-{day}"})
        assert api.stored() == {("u", "i"): standing}
    api.rate(("u", "i", 5))
    assert api.stored() == {("u", "i"): 5}


def test_every_spelling_of_a_time(api):
    spellings = [1700000000, 1700000000000, 1.7e9, "1700000000", "2023-11-14T22:13:20"]
    spellings += ["2023-11-14T22:13:20Z", "2023-11-14 23:13:20+01:00"]
    api.ok(
        "POST", "/ratings", [GOOD | {"item": n, "timestamp": t} for n, t in enumerate(spellings)]
    )
    stored = [each["timestamp"] for each in api.ok("GET", "/ratings")["ratings"]]
    assert stored == ["2023-11-14T22:13:20Z"] * len(spellings)


def test_ids_are_text(api):
    odd = [
        "007",
        "a/b c",
        "日本語",
        "x" * 256,
        "tail\n",
        "tail",
        "50%",
        "'; DROP TABLE users; --",
        "\ufffd",
    ]
    api.rate((7, 7, 5), *((each, each, 5) for each in odd))
    assert set(api.stored()) == {(each, each) for each in ["7", *odd]}
    for each in odd:
        assert set(api.top(each, 20)) == {"7", *odd} - {each}


def test_a_bad_row_is_named_and_nothing_is_stored(api):
    for field, value in [
        ("rating", 5.5),
        ("rating", "4"),
        ("rating", True),
        ("rating", 10**400),
        ("user", ""),
        ("user", "x" * 257),
        ("item", 1.5),
        ("item", None),
        ("timestamp", "yesterday"),
        ("timestamp", time.time() + 2 * 86400),
        ("timestamp", -1e300),
        ("timestamp", 10**400),
        ("stars", 4),
    ]:
        response = api.post("/ratings", json=[GOOD, GOOD | {field: value}])
        assert response.status_code == 422
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["detail"].startswith(f"{field} in row 2 (index 1): ")
    assert api.ok("GET", "/status")["users"] == 0


def test_what_is_not_a_number_or_not_text_gets_422(api):
    bodies = [
        *(
            ("/ratings", f'{{"user":"u","item":"i","rating":{n}}}')
            for n in ("NaN", "Infinity", "1e999")
        ),
        ("/ratings", '{"user":"u","item":"i","rating":1,"timestamp":NaN}'),
        ("/items", '{"item":"i","attributes":{"a":-Infinity}}'),
        ("/items", '{"item":"i","attributes":{"a":NaN}}'),
    ]
    for bad in (r"\u0000", r"\ud800"):
        bodies += [
            ("/ratings", f'{{"user":"{bad}","item":"i","rating":1}}'),
            ("/ratings", f'{{"user":"u","item":"i","rating":1,"{bad}":1}}'),
            ("/ratings", f'{{"user":"u","item":"i","rating":1,"timestamp":"{bad}"}}'),
            ("/predict", f'{{"user":"u","item":"{bad}"}}'),
            ("/items", f'{{"item":"i","attributes":{{"{bad}":1}}}}'),
            ("/users", f'{{"user":"u","attributes":{{"a":"{bad}"}}}}'),
            ("/users", f'{{"user":"u","attributes":{{"a":["{bad}"]}}}}'),
            ("/jobs", f'{{"kind":"{bad}"}}'),
        ]
    bodies += [
        ("/ratings", body) for body in ("", "{", "null", "3", "[[]]", "[" * 100_000, b"\xff")
    ]
    assert {api.post(path, content=body).status_code for path, body in bodies} == {422}
    for path in ("/recommend/", "/items/", "/users/", "/ratings?user=", "/items?cursor="):
        assert {api.get(path + bad).status_code for bad in ("%00", "%ED%A0%80", "%FF")} == {422}


def test_limits(api):
    assert api.post("/ratings", json=[GOOD | {"item": n} for n in range(10_000)]).is_success
    assert "10,000" in api.post("/ratings", json=[GOOD] * 10_001).json()["detail"]
    assert api.post("/ratings", content=b" " * (10 * 2**20 + 1)).status_code == 413
    assert api.post("/ratings", content=iter([b" " * 2**20] * 11)).status_code == 413


def test_a_body_is_json_whatever_curl_calls_it(api):
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert api.post("/ratings", content='{"user":1,"item":2,"rating":3}', headers=form).is_success


def test_deleting_a_rating(api):
    api.rate(("u", "i", 3), ("u", "j", 3), ("v", "i", 3))
    assert api.delete("/ratings?user=u").status_code == 422
    assert api.delete("/ratings?user=u&item=i").status_code == 204
    assert api.delete("/ratings?user=nobody&item=i").status_code == 204
    assert set(api.stored()) == {("u", "j"), ("v", "i")}


@pytest.mark.parametrize(("about", "count"), [({}, 20), ({"user": "1"}, 5), ({"item": "2"}, 4)])
def test_paging_gives_each_rating_once(api, about, count):
    api.rate(*((user, item, 3) for user in range(4) for item in range(5)))
    page, seen = api.ok("GET", "/ratings", limit=2, **about), []
    while seen.extend((each["user"], each["item"]) for each in page["ratings"]) or page["next"]:
        page = api.ok("GET", "/ratings", limit=2, cursor=page["next"], **about)
    assert len(seen) == len(set(seen)) == count


def test_the_scale(api):
    assert api.ok("GET", "/settings")["scale"] == "0:5"
    assert api.ok("PATCH", "/settings", {"scale": "-10:10"})["scale"] == "-10:10"
    api.rate(("u", "i", -7.25))
    refusal = api.patch("/settings", json={"scale": [1, 10]})
    assert refusal.status_code == 409
    assert "-7.25" in refusal.json()["detail"]
    for bad in ("5:1", "1", "1:nan", None, [1, 2, 3]):
        assert api.patch("/settings", json={"scale": bad}).status_code == 422
    assert api.ok("PATCH", "/settings", {"catalogue_only": True})["scale"] == "-10:10"


def test_a_rating_keeps_the_list_that_led_to_it_until_it_names_another(api):
    rows = [{"user": "u", "item": item, "rating": 4} for item in "ab"]
    api.ok("POST", "/ratings", [rows[0] | {"recommendation": "list"}, rows[1]])
    assert [each.get("recommendation") for each in api.ok("GET", "/ratings")["ratings"]] == [
        "list",
        None,
    ]
    for given, kept in (({}, "list"), ({"recommendation": "other"}, "other")):
        api.ok("POST", "/ratings", rows[0] | given)
        assert api.ok("GET", "/ratings")["ratings"][0]["recommendation"] == kept
