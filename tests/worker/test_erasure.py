"""An erased user goes from everywhere, and stays gone."""

import pytest

from penchant import times
from penchant.files.options import Kind
from penchant.store import jobs, uploads
from tests.support.in_process import import_text, plan_import, two_camps
from tests.support.servers import eventually
from worker import schedule
from worker.retention import Retention

NIGHTLY = {
    "ratings": "ada,a,5,2020-01-01\nada,only-hers,1,2020-01-02\nbo,a,3,2020-01-01",
    "events": "user,item,type\nada,a,view\nbo,a,view",
    "users": "user,town\nada,Bath\nbo,York",
}
CLUB = ["horror-fan-1", "horror-fan-2", "horror-fan-3"]


def import_nightly(database):
    return [import_text(database, text, kind=Kind(kind)) for kind, text in NIGHTLY.items()]


def test_a_users_data_comes_in_one_call(api, database):
    import_nightly(database)
    data = api.ok("GET", "/user-data/ada")
    assert (data["user"], data["attributes"]) == ("ada", {"town": "Bath"})
    assert [(each["item"], each["rating"], each["timestamp"]) for each in data["ratings"]] == [
        ("a", 5, "2020-01-01T00:00:00Z"),
        ("only-hers", 1, "2020-01-02T00:00:00Z"),
    ]
    assert data["events"] == api.ok("GET", "/events", user="ada")["events"] != []
    assert api.get("/user-data/nobody").status_code == 404


def test_old_rows_do_not_bring_a_user_back(api, database):
    import_nightly(database)
    ahead = {"user": "ada", "item": "b", "rating": 2, "timestamp": times.now() // 10**6 + 3600}
    api.ok("POST", "/ratings", ahead)
    api.ok("DELETE", "/users/ada")
    assert [each["dropped"] for each in import_nightly(database)] == [2, 1, 1]
    late = {"user": "ada", "item": "a", "type": "like", "timestamp": "2024-05-05"}
    assert api.ok("POST", "/events", [late, late]) == {"accepted": 0, "dropped": 2}
    assert api.ok("POST", "/ratings", ahead) == {"accepted": 0, "dropped": 1}
    assert api.get("/user-data/ada").status_code == 404
    assert "ada" not in str(database.fetch("SELECT * FROM tombstones"))

    assert api.rate(("ada", "new", 4)) == {"accepted": 1}
    import_nightly(database)
    assert api.ok("GET", "/users/ada")["attributes"] == {}
    api.ok("POST", "/users", {"user": "ada"})
    import_nightly(database)
    assert api.ok("GET", "/users/ada")["attributes"] == {"town": "Bath"}
    assert api.stored(user="ada") == {("ada", "new"): 4}

    api.ok("DELETE", "/tombstones/ada")
    import_nightly(database)
    assert len(api.stored(user="ada")) == 3
    assert api.delete("/tombstones/ada").status_code == 404


def test_a_user_whose_rows_are_still_on_their_way_is_erased_too(api, database):
    assert api.delete("/users/ada").status_code == 404
    import_nightly(database)
    assert [each["user"] for each in api.ok("GET", "/users")["users"]] == ["bo"]
    assert "ada" not in str(plan_import(database, NIGHTLY["users"], kind=Kind.USERS).preview())


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_old_file_leaves_no_trace_of_an_erased_user(api, database, tmp_path):
    nightly = "ada@example.org,a,5,2020-01-01\nbo,a,3,2020-01-01"
    api.delete("/users/ada@example.org")
    api.post("/imports", content=nightly)
    api.work(jobs.FILES)
    with database.reading() as connection:
        [upload] = uploads.forsaken(connection)
    uploads.remove(database, upload)
    import_text(database, nightly)
    assert not any(b"ada@" in path.read_bytes() for path in tmp_path.glob("penchant.db*"))


def test_a_scrub_reaches_every_kept_model_and_every_copy(start_api, redis, tmp_path):
    api = start_api(redis_url=redis.url)
    remote = start_api(redis_url=redis.url, home=tmp_path / "remote")

    def holders(word):
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        chunks = [redis.client.lrange(key, 0, -1) for key in redis.client.keys("*:model:*")]
        contents = [path.read_bytes() for path in files] + list(map(b"".join, chunks))
        return sum(word in content for content in contents)

    api.rate(*two_camps())
    fans = sorted({user for user, _, _ in two_camps()})
    described = {
        user: {"club": "zanzibar" if user in CLUB else user.split("-")[0]} for user in fans
    }
    api.ok("POST", "/users", [{"user": user, "attributes": own} for user, own in described.items()])
    liked = {"item": "horror-0", "type": "like", "context": {"place": "timbuktu"}}
    api.ok("POST", "/events", [liked | {"user": user} for user in CLUB])
    for number in range(2):
        api.rate(("u", number, 3))
        remote.wait_for_model(api.train().version)
    api.ok("POST", "/models/1/activate")
    api.ok("POST", "/users", {"user": "newcomer", "attributes": {"club": "cartoon"}})
    before = api.top("newcomer"), api.predict("newcomer", "cartoon-1")["rating"]
    assert min(holders(b"zanzibar"), holders(b"timbuktu")) >= 6

    for user in CLUB:
        api.ok("DELETE", f"/users/{user}")
    assert remote.ok("GET", f"/recommend/{CLUB[0]}")["source"] == "popular"
    [scrub] = [job for job in api.ok("GET", "/jobs")["jobs"] if job["kind"] == "scrub"]
    assert api.delete(f"/jobs/{scrub['id']}").status_code == 409
    assert api.work()["state"] == "succeeded"
    words = b"zanzibar", b"timbuktu", b"horror-fan-2"
    eventually(lambda: not any(map(holders, words)), 15, ignoring=FileNotFoundError)
    assert [each["pinned"] for each in api.ok("GET", "/models")["models"]] == [False, True]
    assert (remote.ok("GET", "/status")["model"], remote.ok("GET", "/status")["degraded"]) == (
        1,
        None,
    )
    assert remote.predict("newcomer", "cartoon-1")["rating"] == pytest.approx(before[1])
    assert len(set(remote.top("newcomer")) & set(before[0])) >= 8


def test_a_scrub_that_cannot_reach_a_model_says_so_and_is_tried_again(
    api, start_api, database, tmp_path
):
    api.rate(("ada", "a", 1), ("bo", "a", 2))
    api.train()
    api.ok("DELETE", "/users/ada")
    assert "Model 1 could not be scrubbed" in start_api(home=tmp_path / "other").work()["error"]
    assert "erasure is incomplete" in str(api.ok("GET", "/overview")["checks"])
    with database.reading() as connection:
        failed = jobs.last(connection, jobs.JobKind.SCRUB)
    later = (failed.finished_at + minutes * times.MINUTE for minutes in (1, 10))
    assert [schedule.is_scrub_due(now, failed) for now in later] == [False, True]


def test_a_scrub_follows_the_retrain_before_it_and_train_runs_both(api):
    api.rate(("ada", "a", 1), ("bo", "a", 2), ("cy", "a", 2))
    api.ok("DELETE", "/users/ada")
    assert api.train().version == 1
    api.ok("POST", "/jobs", {"kind": "retrain"})
    api.ok("DELETE", "/users/bo")
    assert [api.work()["kind"] for _ in range(2)] == ["retrain", "scrub"]
    assert {job["state"] for job in api.ok("GET", "/jobs")["jobs"]} == {"succeeded"}


def test_events_past_their_retention_go(api, database):
    def event(who, days):
        return {
            "item": "a",
            "type": "purchase",
            "timestamp": times.now() / 10**6 - days * 86_400,
        } | who

    ada, old, new = {"user": "ada"}, {"session": "old"}, {"session": "new"}
    api.ok("POST", "/events", [event(ada, 31), event(old, 31), event(new, 31), event(new, 29)])
    import_text(database, "user,item,type\nbo,a,view", kind=Kind.EVENTS)
    api.ok("POST", "/ratings", {"user": "bo", "item": "a", "rating": 1, "timestamp": "2001-01-01"})
    retention = Retention(database)
    retention.enforce()
    assert (api.ok("GET", "/status")["events"], api.top("ada")) == (5, [])
    api.ok("PATCH", "/settings", {"event_retention_days": 30})
    retention.enforce()
    assert [each["user"] for each in api.ok("GET", "/events")["events"]] == ["guest:new", "bo"]
    assert [each["user"] for each in api.ok("GET", "/users")["users"]] == ["ada", "guest:new", "bo"]
    assert (len(api.stored()), api.top("ada")) == (1, ["a"])
    assert api.ok("POST", "/events", event(old, 31)) == {"accepted": 0, "dropped": 1}
    nightly = "user,item,type,timestamp\nada,a,view,2020-01-01"
    assert import_text(database, nightly, kind=Kind.EVENTS)["dropped"] == 1
