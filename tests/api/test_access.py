import re

from penchant.roles import Role
from penchant.store import keys

# Written out, so that a new route has to be given its role here too.
OPEN = {"GET /health", "GET /ready"}
READ = {"GET /recommend/{user}", "POST /predict", "GET /items", "GET /items/{item}"}
READ |= {"GET /attributes", "GET /status", "GET /metrics"}
WRITE = {"POST /ratings", "DELETE /ratings", "GET /ratings", "POST /items", "POST /users"}
WRITE |= {"PATCH /items/{item}", "PATCH /users/{user}"}
WRITE |= {"POST /events", "DELETE /events", "GET /events"}


def new_key(database, role):
    secret = keys.new_secret()
    with database.writing() as transaction:
        keys.add(transaction, secret, role, role)
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_against_every_role(api, database):
    paths = api.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert routes > OPEN | READ | WRITE
    for headers, allowed, refusal in [
        ({"Authorization": ""}, OPEN, 401),
        ({"Authorization": "Bearer wrong"}, OPEN, 401),
        (new_key(database, Role.READ), OPEN | READ, 403),
        (new_key(database, Role.WRITE), OPEN | READ | WRITE, 403),
        (new_key(database, Role.ADMIN), routes, None),
    ]:
        for route in routes:
            method, path = re.sub(r"\{\w+\}", "1", route).split()
            query = "?user=1" if route in ("GET /ratings", "GET /events") else ""
            status = api.request(method, path + query, headers=headers).status_code
            assert status not in (401, 403, 500) if route in allowed else status == refusal, route


def test_other_users_feedback_needs_admin(api, database):
    headers = new_key(database, Role.WRITE)
    for kind in ("ratings", "events"):
        assert api.get(f"/{kind}?item=1", headers=headers).status_code == 403


def test_keys_are_stored_hashed_and_revoked_at_once(api, database):
    headers = new_key(database, Role.READ)
    assert headers["Authorization"].split()[1] not in str(database.fetch("SELECT * FROM keys"))
    assert api.get("/recommend/u", headers=headers).is_success
    with database.writing() as transaction:
        keys.revoke(transaction, "read")
    assert api.get("/recommend/u", headers=headers).status_code == 401


def test_unknown_routes_and_parameters_get_problem_documents(api):
    for method, path, status in [
        ("GET", "/nope", 404),
        ("PUT", "/jobs", 405),
        ("GET", "/status?x=1", 422),
    ]:
        response = api.request(method, path)
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == response.status_code == status


def test_only_listed_sites_may_call_from_a_browser(api, start_api):
    shop = "https://shop.example"
    open_api = start_api(cors_origins=(shop,))
    for client, origin, allowed in [
        (open_api, shop, shop),
        (open_api, "https://x.example", None),
        (api, shop, None),
    ]:
        response = client.get("/recommend/u", headers={"Origin": origin})
        assert response.headers.get("access-control-allow-origin") == allowed


def test_metrics_count_requests_by_route(api):
    def count():
        line = r'_count\{method="GET",route="/recommend/\{user\}",status="200"\} (\S+)'
        return float(re.search(line, api.get("/metrics").text)[1])

    api.top("a")
    before = count()
    api.top("b")
    api.get("/recommend/c?k=01")
    assert count() == before + 2


def test_every_example_body_is_accepted(api):
    examples = [
        (method, re.sub(r"\{\w+\}", "ada" if "user" in path else "alien", path), example)
        for path, operations in api.get("/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
        if "requestBody" in operation
        for example in operation["requestBody"]["content"]["application/json"]["schema"]["examples"]
    ]
    assert len(examples) == 9
    for method, path, example in sorted(examples, key=lambda each: each[0] != "post"):
        api.ok(method, path, example)
