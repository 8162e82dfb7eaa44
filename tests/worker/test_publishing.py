import gc
from contextlib import closing

import numpy as np
import psutil
import pytest

from penchant.config import Config
from penchant.errors import UnusableModel
from penchant.registry import redis_carrier
from penchant.registry.registry import Registry
from penchant.store import tables, versions
from tests.support.in_process import two_camps
from tests.support.servers import eventually

ARRAYS = {"big": np.arange(600_000, dtype=np.float32).reshape(-1, 3), "none": np.zeros(0, np.int32)}


@pytest.fixture
def hosts(tmp_path, redis):
    configs = [Config(home=tmp_path / name, redis_url=redis.url) for name in ("a", "b")]
    with closing(Registry(configs[0], "test")) as one, closing(Registry(configs[1], "test")) as two:
        yield one, two


def model_files(home):
    return list(home.glob("models/*/*"))


def test_a_model_crosses_hosts_in_small_chunks(hosts, redis):
    loaded = hosts[1].load(hosts[0].save(ARRAYS))
    np.testing.assert_equal(loaded, ARRAYS)
    [key] = redis.client.keys()
    assert [
        len(chunk) <= redis_carrier.CHUNK_BYTES for chunk in redis.client.lrange(key, 0, -1)
    ] == [True] * 3
    assert redis.client.ttl(key) == -1


def test_a_damaged_copy_is_never_loaded_and_is_replaced(hosts, redis, tmp_path):
    manifest = hosts[0].save(ARRAYS)
    redis.client.lset(redis.client.keys()[0], 1, b"damage")
    with pytest.raises(UnusableModel):
        hosts[1].load(manifest)
    hosts[0].replicate(manifest)
    hosts[1].load(manifest)
    model_files(tmp_path / "a")[0].write_bytes(b"damage")
    np.testing.assert_equal(hosts[0].load(manifest), ARRAYS)


def test_a_newer_format_is_refused_and_left_alone(api, start_api, database):
    api.rate(("u", "i", 1))
    api.train()
    [path] = model_files(api.config.home)
    path.write_bytes(b"of the future")
    manifest = {"format": 99, "sha256": path.name, "more": 1}
    with database.writing() as transaction:
        transaction.execute(tables.model_versions.update().values(manifest=manifest))
    later = start_api()
    assert "newer Penchant" in later.ok("GET", "/status")["degraded"]
    later.ok("DELETE", "/users/u")
    assert "newer Penchant" in later.work()["error"]
    assert path.read_bytes() == b"of the future"


def test_redis_and_disks_stay_bounded(start_api, redis, tmp_path):
    trainer = start_api(redis_url=redis.url)
    remote = start_api(redis_url=redis.url, home=tmp_path / "remote")
    for number in range(12):
        trainer.rate(("u", number, 1 + number % 5))
        remote.wait_for_model(trainer.train().version)
    assert len(redis.client.keys()) == versions.KEPT_VERSIONS
    for home in (trainer.config.home, remote.config.home):
        eventually(lambda home=home: len(model_files(home)) == versions.KEPT_VERSIONS)


def test_a_swap_lets_go_of_the_old_model_without_the_garbage_collector(api):
    def mapped():
        return {
            each.path
            for each in psutil.Process().memory_maps()
            if str(api.config.home) in each.path
        }

    api.rate(*two_camps())
    api.ok("POST", "/items", {"item": "horror-1", "attributes": {"genre": "horror"}})
    api.train()
    api.rate(("u", "b", 2))
    api.train()
    gc.collect()
    gc.disable()
    try:
        for version in (1, 2, 1):
            api.ok("POST", f"/models/{version}/activate")
            for path in ("/recommend/horror-fan-1?explain=true", "/similar/horror-1", "/trending"):
                api.ok("GET", path)
            eventually(lambda: len(mapped()) == 1, 10)
    finally:
        gc.enable()


def test_a_rollback_holds_until_its_pin_is_deleted(api):
    for number in range(8):
        api.rate(("u", number, 1 + number % 5))
        api.train()
        if number == 1:
            assert api.ok("POST", "/models/1/activate")["pinned"]
    assert api.ok("GET", "/recommend/u")["model"] == 1
    assert [each["version"] for each in api.ok("GET", "/models")["models"]] == [8, 7, 6, 5, 4, 1]
    assert api.post("/models/2/activate").status_code == 404
    api.ok("DELETE", "/models/pin")
    assert api.ok("GET", "/recommend/u")["model"] == 8


def test_with_no_copy_of_its_model_an_api_serves_popular_lists_and_says_so(
    api, start_api, tmp_path
):
    api.rate(*two_camps())
    api.train()
    stranded = start_api(home=tmp_path / "elsewhere")
    assert "Model 1 cannot be served" in stranded.ok("GET", "/status")["degraded"]
    answer = stranded.ok("GET", "/recommend/horror-fan-1", k=3)
    assert (answer["model"], answer["source"], len(answer["items"])) == (None, "popular", 3)
    assert stranded.get("/ready").is_success


def test_an_api_that_lacks_the_newest_model_starts_with_an_older_one(api, start_api, tmp_path):
    api.rate(("u", "a", 1))
    api.train()
    elsewhere = start_api(home=tmp_path / "elsewhere")
    elsewhere.rate(("u", "b", 5))
    elsewhere.train()
    status = start_api().ok("GET", "/status")
    assert (status["model"], status["degraded"][:7]) == (1, "Model 2")
