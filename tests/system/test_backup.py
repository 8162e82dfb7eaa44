"""Export and restore, between both kinds of database."""

import json
from contextlib import closing

import polars as pl
import pytest

from penchant import backup
from penchant.backup import layout
from penchant.errors import Conflict, InvalidInput
from penchant.files.options import Kind
from penchant.registry.registry import Registry
from penchant.store import copying, schema
from tests.support.deployment import Deployment
from tests.support.in_process import as_csv, import_text, two_camps

ODD = "=é/\"\n'; DROP"


def quiet(*_):
    pass


def with_registry(action, config, folder, report=quiet):
    with closing(schema.connect(config)) as database:
        schema.prepare(database)
        with closing(Registry(config, schema.installation(database))) as registry:
            return action(database, registry, folder, report)


def everything(config):
    with closing(schema.connect(config)) as database, database.reading() as connection:
        return copying.read_service(connection), [
            sorted(
                (row for part in copying.read_parts(connection, table, 99) for row in part), key=str
            )
            for table in copying.LARGE
        ]


@pytest.fixture
def other(config, postgres, tmp_path):
    """An empty database of the other kind."""
    url = postgres.new_database() if config.database_url.startswith("sqlite") else None
    return config.model_copy(update={"home": tmp_path / "other", "database_url": url})


@pytest.fixture
def filled(api, database):
    import_text(database, as_csv(two_camps()))
    import_text(database, "user,item,type\n007,horror-1,view", kind=Kind.EVENTS)
    rating = {"rating": 0.1 + 0.2, "timestamp": "1900-01-01T00:00:00.000001", "recommendation": "r"}
    api.ok("POST", "/ratings", [{"user": user, "item": ODD} | rating for user in (ODD, "gone")])
    event = {"session": ODD, "item": "horror-1", "type": "cart", "id": "1", "context": {"a": ODD}}
    api.ok("POST", "/events", event | {"value": -2.5})
    attributes = {"n": 2**60, "x": 0.1, "tags": [ODD], "day": "2020-01-01", "on": False}
    api.ok("POST", "/items", {"item": ODD, "attributes": attributes, "hidden": True})
    api.ok("POST", "/users", {"user": ODD, "attributes": {ODD: ODD}})
    api.ok("PATCH", "/settings", {"scale": "0:6", "token_rate": 7})
    api.ok("PUT", "/scenarios/home", {"k": 3})
    for path in ("/users/gone", "/items/cartoon-0"):
        api.ok("DELETE", path)
    for number in range(2):
        api.rate(("u", number, 3))
        api.train()
    api.ok("POST", "/models/1/activate")
    api.ok(
        "POST",
        "/experiments",
        {"name": "e", "variants": [{"name": "a"}, {"name": "b", "model": 2}]},
    )
    api.ok("POST", "/suspects", {"user": ODD, "ruling": "excluded"})
    served = api.ok("GET", "/recommend/horror-fan-1", exploration=0.5, k=3)
    api.ok("GET", f"/lists/{served['id']}")
    api.ok("POST", "/experiments/e/stop")
    api.ok("PATCH", "/settings", {"list_log_days": 0})  # so that comparing lists adds none
    return api


def test_everything_comes_back_in_the_other_kind(filled, other, start_api, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "ROWS_PER_PART", 400)
    key = filled.ok("POST", "/keys", {"role": "write"})["key"]
    token = filled.post("/tokens", json={"user": "u"}, headers={"Authorization": f"Bearer {key}"})
    counts = with_registry(backup.export, filled.config, tmp_path / "copy")
    ratings = pl.read_parquet(tmp_path / "copy" / "ratings")
    assert {(user, item): stars for user, item, stars in ratings[:, :3].rows()} == filled.stored()

    restored = start_api(home=other.home, database_url=other.database_url)  # It is running.
    assert (
        with_registry(backup.restore, other, tmp_path / "copy") | {"models_left_out": []} == counts
    )
    assert everything(other) == everything(filled.config)
    restored.wait_for_model(1)
    for api in (filled, restored):
        api.wait_for_trends()
    assert restored.top("horror-fan-1") == filled.top("horror-fan-1")
    by_token = {"Authorization": f"Bearer {token.json()['token']}"}
    assert len(restored.get("/recommend/u?scenario=home", headers=by_token).json()["items"]) == 3
    session = {"Authorization": f"Bearer {filled.ok('POST', '/sessions')['token']}"}
    assert restored.get("/keys", headers=session).status_code == 401
    old = {"user": "gone", "item": "horror-1", "rating": 1, "timestamp": "2020-01-01"}
    assert restored.ok("POST", "/ratings", [old, old | {"user": "new"}]) == {
        "accepted": 1,
        "dropped": 1,
    }
    with pytest.raises(Conflict, match="not empty"):
        with_registry(backup.restore, other, tmp_path / "copy")


def test_writes_during_an_export_are_not_in_it(api, other, tmp_path):
    api.rate(("u", "i", 1))
    before, numbers = everything(api.config), iter(range(99))

    def write(*_):
        api.rate((f"u{next(numbers)}", "new", 2), ("u", "i", 5))

    with_registry(backup.export, api.config, tmp_path / "copy", write)
    with_registry(backup.restore, other, tmp_path / "copy")
    assert everything(other) == before != everything(api.config)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_spoiled_or_interrupted_restore_leaves_nothing(api, other, tmp_path):
    def interrupt(stage, _):
        if stage.endswith("events"):
            raise KeyboardInterrupt

    api.rate(("u", "i", 1))
    with pytest.raises(KeyboardInterrupt):
        with_registry(backup.export, api.config, copy := tmp_path / "copy", interrupt)
    with_registry(backup.export, api.config, copy)
    with pytest.raises(InvalidInput, match="not empty"):
        with_registry(backup.export, api.config, copy)
    for name, content, cause in [
        ("ratings/000000.parquet", b"PAR1", "ratings/000000.parquet is missing or changed"),
        ("manifest.json", b'{"format": 2}', "newer Penchant"),
        ("manifest.json", b"[", "damaged"),
    ]:
        intact = (copy / name).read_bytes()
        (copy / name).write_bytes(content)
        with pytest.raises(InvalidInput, match=cause):
            with_registry(backup.restore, other, copy)
        (copy / name).write_bytes(intact)
    with pytest.raises(KeyboardInterrupt):
        with_registry(backup.restore, other, copy, interrupt)
    assert with_registry(backup.restore, other, copy)["ratings"] == 1


def test_the_commands(embedded, tmp_path):
    assert "no Penchant database" in embedded.run("export", "copy", succeeds=False).stderr
    embedded.run("import", "-", stdin="u,i,4")
    assert "1 ratings" in embedded.run("export", "copy").stdout
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0
    assert json.loads((tmp_path / "copy" / "manifest.json").read_text())["rows"]["users"] == 1
    assert "not empty" in embedded.run("restore", "copy", succeeds=False).stderr
    with Deployment(tmp_path / "new") as new:
        assert "no finished export" in new.run("restore", "nowhere", succeeds=False).stderr
        assert new.json("restore", tmp_path / "copy")["ratings"] == 1
