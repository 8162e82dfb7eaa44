import re

from app.guard import GuardedRoute
from penchant.roles import Role
from penchant.store import keys

# Written out, so that a new route has to be given its role here too.
OPEN = {"GET /health", "GET /ready"}
LISTS = {"GET /recommend/{user}", "POST /recommend", "GET /similar/{item}", "GET /trending"}
LISTS |= {"GET /onboarding"}
FEEDBACK = {
    f"{method} /{kind}" for method in ("POST", "GET", "DELETE") for kind in ("ratings", "events")
}
READ = LISTS | {"POST /predict", "GET /items", "GET /items/{item}"}
READ |= {"GET /attributes", "GET /status", "GET /metrics"}
WRITE = FEEDBACK | {"POST /items", "POST /users", "PATCH /items/{item}", "PATCH /users/{user}"}
WRITE |= {"POST /tokens", "POST /merges"}
OPERATIONS = """
    activate_model cancel_job delete_events delete_experiment delete_item delete_key delete_pin
    delete_rating delete_scenario delete_tombstone delete_user get_audience get_engagement
    get_experiment get_history get_item get_job get_list get_metrics get_scenario get_settings
    get_user get_user_data health list_attributes list_events list_experiments list_items list_jobs
    list_keys list_models list_ratings list_scenarios list_suspects list_users onboarding overview
    overview_of_data patch_item patch_settings patch_user post_events post_experiment post_import
    post_items post_key post_merges post_ratings post_recommend post_rulings post_session post_token
    post_users predict put_scenario ready recommend request_job rotate_secret search similar status
    stop_experiment trending
"""


def new_key(database, role):
    secret = keys.new_secret()
    with database.writing() as transaction:
        keys.add(transaction, secret, role, role)
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_against_every_role(api, database):
    paths = api.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert routes > OPEN | READ | WRITE
    token = api.ok("POST", "/tokens", {"user": "1"})["token"]
    for headers, allowed, refusal in [
        ({"Authorization": ""}, OPEN, 401),
        ({"Authorization": "Bearer wrong"}, OPEN, 401),
        ({"Authorization": f"Bearer {token}"}, OPEN | LISTS | FEEDBACK, 403),
        (new_key(database, Role.READ), OPEN | READ, 403),
        (new_key(database, Role.WRITE), OPEN | READ | WRITE, 403),
        (new_key(database, Role.ADMIN), routes, None),
    ]:
        for route in routes:
            method, path = re.sub(r"\{\w+\}", "1", route.replace("keys/{id}", "keys/9")).split()
            query = "?user=1" if route in ("GET /ratings", "GET /events") else ""
            status = api.request(method, path + query, headers=headers).status_code
            assert status not in (401, 403, 500) if route in allowed else status == refusal, route


def test_no_route_is_missing_from_that_table(api):
    def endpoints(router):
        for route in router.routes:
            inner = getattr(route, "original_router", None)
            yield from endpoints(inner) if inner else [route]

    unguarded = {each.path for each in endpoints(api.app) if not isinstance(each, GuardedRoute)}
    assert unguarded == {
        "/",
        "/dashboard",
        "/docs",
        "/docs/oauth2-redirect",
        "/openapi.json",
        "/static-offline-docs",
    }
    assert all(each.include_in_schema for each in endpoints(api.app) if each.path not in unguarded)


def test_operation_ids_stay_as_clients_know_them(api):
    paths = api.get("/openapi.json").json()["paths"]
    found = [each["operationId"] for operations in paths.values() for each in operations.values()]
    assert sorted(found) == OPERATIONS.split()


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
        if path != "/imports"
        for example in operation["requestBody"]["content"]["application/json"]["schema"]["examples"]
    ]
    assert len(examples) == 16
    for method, path, example in sorted(examples, key=lambda each: each[0] != "post"):
        api.ok(method, path, example)


def test_a_session_is_for_the_dashboard_alone_and_ends_with_its_key(api):
    created = api.ok("POST", "/keys", {"role": "admin", "name": "ada"})
    by_key = {"Authorization": f"Bearer {created['key']}"}
    session = {"Authorization": f"Bearer {api.post('/sessions', headers=by_key).json()['token']}"}
    for origin, status in [
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://behind.a.proxy"}, 200),
        ({"Origin": "http://testserver"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://elsewhere"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        rating = {"user": "u", "item": "i", "rating": 1}
        answers = [api.get(path, headers=session | origin) for path in ("/keys", "/recommend/u")]
        answers.append(api.post("/ratings", json=rating, headers=session | origin))
        answers.append(api.post("/sessions", headers=by_key | origin))
        assert [each.status_code for each in answers] == [status] * 4, origin
    assert api.post("/sessions", headers=session).status_code == 403
    assert [each["name"] for each in api.ok("GET", "/keys")["keys"]] == ["ada"]
    api.ok("DELETE", f"/keys/{created['id']}")
    assert [api.get("/keys", headers=each).status_code for each in (by_key, session)] == [401] * 2
