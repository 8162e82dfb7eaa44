"""Metrics, logs and `penchant status`."""

import json
import logging
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2
import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from cli import logs
from penchant.config import Config
from tests.support.deployment import ADMIN_KEY, retrain
from tests.support.in_process import as_csv, two_camps
from tests.support.servers import eventually, free_port

ALERTS = Path(__file__).parents[2] / "examples" / "alerts.yml"
ANEW = {"Connection": "close"}  # so that either process may get the next request


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics", headers=ANEW).text)
    return [sample for family in families for sample in family.samples]


def value(client, name, **labels):
    own = (each for each in samples(client) if labels.items() <= each.labels.items())
    return sum(each.value for each in own if each.name == f"penchant_{name}")


def test_metrics_add_up_across_processes_and_outlive_one(embedded, redis):
    embedded.variables |= {"admin_key": ADMIN_KEY, "redis_url": redis.url, "retrain_every": 0}
    embedded.run("import", "-", stdin=as_csv(two_camps()))
    embedded.run("train")
    client = embedded.serve("--workers", 2)
    for number in range(30):
        user = f"horror-fan-{number}"
        for method, path in (
            ("GET", f"/recommend/{user}"),
            ("GET", f"/{user}"),
            ("PURGE", f"/{user}"),
        ):
            client.request(method, path, headers=ANEW)
    lists = [value(client, "lists_total", source=each) for each in ("personal", "popular")]
    assert (lists, value(client, "request_seconds_count", route="other")) == ([20, 10], 60)
    assert "horror" not in str(samples(client))
    assert "PURGE" not in str(samples(client))
    traffic = client.get("/overview").json()["traffic"]
    assert (traffic["requests"], traffic["list_requests"], traffic["failures"]) == (30, 30, 0)

    def listens(process):
        return any(each.status == "LISTEN" for each in process.net_connections())

    eventually(lambda: value(client, "model_version") == 1)
    next(filter(listens, psutil.Process(client.process.pid).children())).kill()
    eventually(lambda: value(client, "workers") == 1, ignoring=httpx2.TransportError)
    retrain(client)
    eventually(lambda: value(client, "model_version") == 2)
    assert value(client, "request_seconds_count", route="/recommend/{user}") == 30

    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"penchant_\w+", rule["expr"])}
    assert {each.name for each in samples(client)} > used > set()


def test_logs_are_json_with_request_ids_and_no_secrets(embedded):
    embedded.variables |= {"admin_key": ADMIN_KEY, "log_requests": "all"}
    client = embedded.serve("--no-worker")
    key = client.post("/keys", json={"role": "write"}).json()["key"]
    token = client.post("/tokens", json={"user": "ada"}).json()["token"]
    for secret in (key, token, ADMIN_KEY):
        for headers in ({"Authorization": f"Bearer {secret}"}, {"X-Request-ID": secret}):
            client.get(f"/recommend/ada?key={secret}", headers=headers)
    given, made = (
        client.get("/users/ada", headers={"X-Request-ID": each}) for each in ("a-1", 'a "b')
    )
    assert (given.headers["X-Request-ID"], len(made.headers["X-Request-ID"])) == ("a-1", 16)
    eventually(lambda: made.headers["X-Request-ID"] in client.process.log.read_text())
    text = client.process.log.read_text()
    assert not any(secret in text for secret in (key, token, ADMIN_KEY, "/users/ada"))
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    [line] = [each for each in lines if each.get("request_id") == "a-1"]
    assert (line["route"], line["status"], line["level"]) == ("/users/{user}", 200, "info")


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_a_users_text_stays_on_its_line(log_format):
    message = "a\n\x1b[2J\ud800 redis://:hunter2@host"
    formatter = logs._Formatter(Config(log_format=log_format))
    line = formatter.format(logging.makeLogRecord({"msg": message, "levelname": "INFO"}))
    assert (line.isprintable(), "hunter2" in line, "@host" in line) == (True, False, True)


def test_status_says_what_to_do(embedded, redis):
    def problems(succeeds=False):
        checks = json.loads(embedded.run("status", "--json", succeeds=succeeds).stdout)["checks"]
        return {
            each["part"]: each["advice"] or each["text"] for each in checks if each["level"] != "ok"
        }

    assert "penchant serve" in problems()["database"]
    assert not embedded.home.exists()
    embedded.run("import", "-", stdin="u,i,4")
    embedded.variables |= {"redis_url": f"redis://127.0.0.1:{free_port()}", "retrain_every": 0}
    assert problems().keys() == {"redis", "worker", "model"}
    embedded.variables["redis_url"] = redis.url
    embedded.run("train")
    worker = embedded.start("worker")
    eventually(lambda: problems(succeeds=True) == {}, ignoring=AssertionError)
    worker.terminate()
    worker.wait()
    redis.client.flushall()
    next(embedded.home.glob("models/*/*")).unlink()
    assert "cannot be served" in embedded.run("status", succeeds=False).stdout


def test_a_newer_database_is_left_byte_for_byte(embedded):
    embedded.run("migrate")
    with closing(sqlite3.connect(path := embedded.home / "penchant.db")) as connection:
        connection.executescript(
            "UPDATE penchant_schema SET version_num = '99'; PRAGMA journal_mode = DELETE"
        )
    before = path.read_bytes()
    for command in (["status"], ["migrate"], ["serve", "--port", 0], ["export", "copy"]):
        done = embedded.run(*command, succeeds=False)
        assert "newer Penchant" in done.stdout + done.stderr
    assert path.read_bytes() == before
