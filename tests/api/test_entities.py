import pytest


@pytest.mark.parametrize("kind", ["item", "user"])
def test_attributes_merge_by_key(api, kind):
    path = f"/{kind}s/a%2Fb"
    api.ok(
        "POST", f"/{kind}s", {kind: "a/b", "attributes": {"title": "É", "year": 1, "tags": ["x"]}}
    )
    api.ok("POST", f"/{kind}s", {kind: "a/b", "attributes": {"year": 2.5}})
    api.ok("PATCH", path, {"attributes": {"tags": None, "on": "2024-01-02", "new": True}})
    assert api.ok("GET", path)["attributes"] == {
        "title": "É",
        "year": 2.5,
        "on": "2024-01-02",
        "new": True,
    }
    types = {"title": "text", "year": "number", "tags": "list", "on": "date", "new": "boolean"}
    assert api.ok("GET", "/attributes")[f"{kind}s"] == types


@pytest.mark.parametrize("kind", ["items", "users"])
def test_unknown_ids_are_404(api, kind):
    assert api.patch(f"/{kind}/nothing", json={}).status_code == 404
    assert api.get(f"/{kind}/nothing").status_code == 404
    assert api.delete(f"/{kind}/nothing").status_code == 404


def test_a_conflicting_type_refuses_the_whole_write(api):
    rows = [
        {"item": "a", "attributes": {"year": 1999}},
        {"item": "b", "attributes": {"year": "new"}},
    ]
    response = api.post("/items", json=rows)
    assert response.status_code == 422
    assert "attributes.year in row 2" in response.json()["detail"]
    assert api.ok("GET", "/items")["items"] == []
    assert api.ok("GET", "/attributes")["items"] == {}


def test_an_absent_hidden_stays_as_it_was(api):
    api.ok("POST", "/items", {"item": "a", "hidden": True})
    api.ok("POST", "/items", {"item": "a", "attributes": {"x": 1}})
    api.rate(("u", "a", 5))
    assert api.ok("GET", "/items/a") == {"item": "a", "attributes": {"x": 1}, "hidden": True}


def test_paging(api):
    api.ok("POST", "/users", [{"user": n} for n in range(4)])
    first = api.ok("GET", "/users", limit=2)
    second = api.ok("GET", "/users", limit=2, cursor=first["next"])
    assert [each["user"] for each in first["users"] + second["users"]] == ["0", "1", "2", "3"]
    assert second["next"] is None


def test_feedback_never_revives_a_deleted_item_but_posting_it_does(api):
    api.rate(("u", "a", 5), ("v", "a", 4), ("v", "b", 3))
    api.ok("DELETE", "/items/a")
    assert api.rate(("new", "a", 5), ("u", "b", 1)) == {"accepted": 1, "dropped": 1}
    assert api.stored() == {("v", "b"): 3, ("u", "b"): 1}
    assert api.get("/items/a").status_code == api.get("/users/new").status_code == 404
    api.ok("POST", "/items", {"item": "a"})
    assert api.top("v") == ["a"]
    assert api.rate(("u", "a", 2)) == {"accepted": 1}


def test_deleting_a_user_erases_their_ratings(api):
    api.rate(("u", "a", 5), ("v", "a", 4))
    assert api.top("u") == []
    api.ok("DELETE", "/users/u")
    assert api.stored() == {("v", "a"): 4}
    assert api.top("u") == ["a"]
