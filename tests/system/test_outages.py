"""What Penchant stands on gives way, under load: Redis, PostgreSQL and the disk."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import servers
from tests.support.deployment import Deployment, retrain
from tests.support.in_process import as_csv, two_camps
from tests.support.ledger import Ledger
from tests.support.servers import eventually, frozen


def status(client):
    return client.get("/status").raise_for_status().json()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_lists_never_fail_whatever_befalls_redis(deployment, redis, tmp_path):
    deployment.variables["redis_url"] = redis.url
    deployment.run("import", "-", stdin=as_csv(two_camps()))
    deployment.run("settings", "list_effort=0.1")
    deployment.run("train")
    deployment.start("worker")

    def publish_in_vain():
        version = retrain(client)["model"]
        eventually(lambda: status(client)["degraded"])
        assert status(client)["model"] == version - 1
        assert "penchant_redis_up 0" in client.get("/metrics").text
        return version

    def wait_for(version):
        eventually(lambda: version in ledger.models)
        assert status(client)["degraded"] is None

    with Deployment(tmp_path / "api", **deployment.variables | {"home": tmp_path / "api"}) as host:
        client = host.serve("--no-worker")
        with Ledger(client).running(pause=0.1) as ledger:
            wait_for(retrain(client)["model"])
            redis.client.flushall()
            eventually(lambda: len(redis.client.keys("*:model:*")) == 2)

            redis.stop()
            version = publish_in_vain()
            redis.start()
            wait_for(version)

            with frozen(redis.process):
                version = publish_in_vain()
            wait_for(version)

            redis.client.config_set("maxmemory", 1)
            version = publish_in_vain()
            redis.client.config_set("maxmemory", 0)
            wait_for(version)

            for key in redis.client.keys("*:model:*"):
                redis.client.lset(key, 0, b"damage")
            for path in (tmp_path / "api").glob("models/*/*"):
                path.unlink()
            client.post("/models/1/activate").raise_for_status()
            eventually(lambda: status(client)["model"] == 1)
        assert None not in ledger.models


def test_postgres_stopped_and_then_hung(tmp_path, request):
    postgres = servers.Postgres()
    request.addfinalizer(postgres.remove)

    def check_outage():
        ledger.advance(503)
        assert [client.get(path).status_code for path in ("/ready", "/jobs")] == [503] * 2
        assert client.get("/health").is_success
        assert "penchant_database_up 0" in client.get("/metrics").text
        assert client.get("/metrics", headers={"Authorization": "Bearer x"}).status_code == 401

    with Deployment(tmp_path, database_url=postgres.new_database()) as deployment:
        deployment.run("import", "-", stdin=as_csv(two_camps()))
        client = deployment.serve()
        with Ledger(client, may_fail=True).running(pause=0.005) as ledger:
            postgres.stop()
            check_outage()
            postgres.start()
            ledger.advance()
            with frozen(postgres.process):
                check_outage()
            ledger.advance()
        assert "broken" not in ledger.outcomes
        assert retrain(client)["state"] == "succeeded"


@pytest.fixture
def small_disk(tmp_path):
    """A folder on 8 MB of its own, and the prefix of a command that can see it."""
    (folder := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m none "$0" && echo && exec sleep 600'
    command = [servers.find_program("unshare"), "-Urm", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            raise servers.NotInstalled("This system lets no user mount a file system")
        prefix = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        yield folder, Path(f"/proc/{holder.pid}/root{folder}"), prefix
        holder.kill()


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(small_disk, tmp_path):
    folder, from_outside, prefix = small_disk
    (tmp_path / "r.csv").write_text(as_csv(two_camps()))
    (tmp_path / "more.csv").write_text(as_csv((user, "x", 1) for user in range(20_000)))

    def run(*arguments):
        process = deployment.start(*arguments, prefix=prefix)
        process.wait(60)
        return process.log.read_text()

    with Deployment(tmp_path, home=folder) as deployment:
        run("import", tmp_path / "r.csv")
        client = deployment.serve(prefix=prefix)
        with Ledger(client, may_fail=True).running() as ledger:
            with pytest.raises(OSError, match="No space"):
                (from_outside / "filler").write_bytes(os.urandom(8 << 20))
            ledger.advance(503)
            answer = client.post("/ratings", json={"user": "u", "item": "i", "rating": 1})
            assert (answer.status_code, "disk is full" in answer.text) == (503, True)
            assert client.get("/recommend/horror-fan-1").is_success
            for command in (("import", tmp_path / "more.csv"), ("export", folder / "copy")):
                printed = run(*command)
                assert "Traceback" not in printed
                assert "disk is full" in printed or "No space left" in printed, printed
            (from_outside / "filler").unlink()
        assert retrain(client)["state"] == "succeeded"
        assert client.get("/items/x").status_code == 404
        client.process.terminate()
        client.process.wait(30)
    for path in from_outside.glob("penchant.db*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    with closing(sqlite3.connect(tmp_path / "penchant.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
