"""Penchant as it is shipped: a wheel, a git URL, and the compose file's processes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
import yaml

from tests.support import servers
from tests.support.deployment import Deployment
from tests.support.in_process import as_csv, two_camps
from tests.support.servers import eventually, find_program

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source, tmp_path):
    uv = find_program("uv", ROOT / ".tools" / "bin")
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+file://{ROOT}"
    else:
        pytest.skip("this is not a git checkout")
    environment = tmp_path / "environment"
    run(uv, "venv", "--python", sys.executable, environment, cwd=tmp_path)
    run(uv, "pip", "install", "--compile-bytecode", "--python", environment, package, cwd=tmp_path)

    with Deployment(
        tmp_path / "project", environment / "bin" / "penchant", retrain_every=None
    ) as deployment:
        # Someone else's, in the working directory.
        for name in ("app", "cli", "worker", "migrations"):
            (deployment.folder / name).mkdir()
            (deployment.folder / name / "__init__.py").write_text(
                "raise SystemExit('wrong package')"
            )
        assert (
            "Imported 720 ratings"
            in deployment.run("import", "-", stdin=as_csv(two_camps())).stdout
        )
        if source == "git":  # The rest is the same for both, and compiles every kernel anew.
            return
        assert len(deployment.json("recommend", "stranger")["items"]) == 10
        client = deployment.serve("--workers", 2)
        eventually(lambda: client.get("/status").json()["model"], 300)
        assert client.get("/recommend/horror-fan-0").json()["items"][0]["item"].startswith("horror")
        assert client.get("/static-offline-docs/swagger-ui.css").is_success


@pytest.fixture
def compose(tmp_path):
    """The services, as Compose resolves them with the secrets that `make up` would generate."""
    for name in ("Makefile", "docker-compose.yml", "Dockerfile"):
        shutil.copy(ROOT / name, tmp_path)
    run("make", ".env", f"PYTHON={sys.executable}", cwd=tmp_path)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    plugin = ["docker", "compose"]
    has_plugin = (
        shutil.which("docker")
        and not subprocess.run([*plugin, "version"], capture_output=True).returncode
    )
    program = plugin if has_plugin else [find_program("docker-compose")]
    environment = {name: value for name, value in os.environ.items() if "PENCHANT" not in name}
    return yaml.safe_load(
        run(*program, "--profile", "cluster", "config", cwd=tmp_path, env=environment)
    )["services"]


def test_compose_publishes_only_the_api_and_checks_everything(compose):
    assert [name for name, service in compose.items() if "ports" in service] == ["api"]
    assert "127.0.0.1" in str(compose["api"]["ports"])
    assert [name for name, service in compose.items() if "healthcheck" not in service] == [
        "dask-worker",  # Its nanny restarts it.
        "migrate",
    ]


def test_the_compose_processes_work_without_containers(compose, postgres, tmp_path, request):
    redis = servers.Redis(password=compose["redis"]["command"][-1])
    request.addfinalizer(redis.stop)
    port = str(servers.free_port())
    here = {
        "postgres:5432/penchant": postgres.new_database().partition("@")[2],
        "redis:6379": redis.url.partition("@")[2],
        "0.0.0.0": "127.0.0.1",
        "8000": port,
    }

    def local(text):
        return re.sub(
            "|".join(rf"\b{re.escape(each)}\b" for each in here), lambda found: here[found[0]], text
        )

    def host(name):
        given = compose[name]["environment"].items()
        variables = {
            key.removeprefix("PENCHANT_").lower(): local(str(value)) for key, value in given
        }
        return Deployment(tmp_path / name, **variables)

    def is_healthy(deployment, name):
        _, program, *arguments = map(local, compose[name]["healthcheck"]["test"])
        command = [Path(sys.executable).with_name(program), *arguments]
        return (
            subprocess.run(command, env=deployment.environment, capture_output=True).returncode == 0
        )

    with host("migrate") as migrate, host("api") as api, host("worker") as worker:
        migrate.run(*compose["migrate"]["command"])
        for name, deployment in (("api", api), ("worker", worker)):
            assert not is_healthy(deployment, name)
            deployment.start(*map(local, compose[name]["command"]))
            eventually(lambda name=name, deployment=deployment: is_healthy(deployment, name))
        api.run("import", "-", stdin=as_csv(two_camps()))
        url = f"http://127.0.0.1:{port}/recommend/horror-fan-0"
        headers = {"Authorization": f"Bearer {api.variables['admin_key']}"}
        eventually(lambda: httpx2.get(url, headers=headers).json()["source"] == "personal")
