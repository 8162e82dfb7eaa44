import json
import os
import signal
import socket
import stat
import subprocess
import sys

import pytest

from tests.support.in_process import as_csv, two_camps
from tests.support.servers import eventually, find_program, free_port

COMMANDS = ["serve", "demo", "worker", "import", "train", "settings", "reset", "migrate", "keys"]
COMMANDS += [
    "keys create",
    "keys list",
    "keys revoke",
    "keys rotate-secret",
    "recommend",
    "similar",
]


def run_printed_curl_line(client):
    [line] = [
        each for each in client.process.log.read_text().splitlines() if each.startswith("curl")
    ]
    find_program("curl")
    return json.loads(subprocess.run(line, shell=True, check=True, capture_output=True).stdout)


def test_each_command_has_help_with_an_example(embedded):
    for command in COMMANDS:
        assert "Example: " in embedded.run(*command.split(), "--help").stdout
    assert not embedded.home.exists()


def test_help_loads_nothing_heavy():
    heavy = {"numba", "numpy", "sqlalchemy", "fastapi"}
    script = f"import sys, cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_demo_keeps_to_its_own_home_and_its_curl_line_works(embedded):
    embedded.variables["database_url"] = f"sqlite:///{embedded.folder}/real.db"
    answer = run_printed_curl_line(embedded.serve(command="demo"))
    assert (answer["source"], len(answer["items"])) == ("personal", 10)
    assert all(each["item"].startswith("demo-") for each in answer["items"])
    assert not embedded.home.exists()
    assert not (embedded.folder / "real.db").exists()


def test_the_admin_key_is_generated_once_kept_private_and_replaced_by_a_given_one(embedded):
    first = embedded.serve("--no-worker")
    path = embedded.home / "admin.key"
    key = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert key not in first.process.log.read_text()
    assert run_printed_curl_line(embedded.serve("--no-worker"))["source"] == "popular"
    assert path.read_text().strip() == key
    embedded.variables["admin_key"] = "a-key-from-the-environment"
    given = embedded.serve("--no-worker")
    assert given.get("/jobs").is_success
    assert given.get("/jobs", headers={"Authorization": f"Bearer {key}"}).status_code == 401


def test_an_empty_service_trains_as_soon_as_data_arrives_and_stops_cleanly(deployment):
    deployment.variables["retrain_every"] = None
    client = deployment.serve()
    deployment.run("import", "-", stdin=as_csv(two_camps()))
    eventually(lambda: client.get("/recommend/horror-fan-0").json()["source"] == "personal")
    assert deployment.json("worker", "--check") == {"workers": 1}
    client.process.send_signal(signal.SIGTERM)
    assert client.process.wait(30) == 0
    deployment.run("worker", "--check", succeeds=False)
    assert "Traceback" not in client.process.log.read_text()


def test_keys_settings_and_reset(deployment):
    created = deployment.run("keys", "create", "--role", "read", "--name", "site")
    assert "Created the database" in created.stderr
    assert len(created.stdout.split()) == 1
    assert [key["name"] for key in deployment.json("keys", "list")] == ["site"]
    deployment.run("keys", "revoke", "site")
    assert deployment.json("keys", "list") == []
    changed = deployment.json("settings", "scale=1:10", "catalogue_only=true")
    assert (changed["scale"], changed["catalogue_only"]) == ("1:10", True)
    deployment.run("import", "-", stdin="u,i,9")
    deployment.run("reset", "--kind", "ratings", succeeds=False)
    assert deployment.json("reset", "--kind", "ratings", "--yes")["reset"] == 1


def test_dry_run_previews_and_skip_bad_sets_rows_aside(embedded):
    (embedded.folder / "r.csv").write_text(
        "userId;movieId;stars\n1;007;4,5\n2;\x1b[31m;3\n3;x;lots"
    )
    preview = embedded.run("import", "r.csv", "--dry-run", succeeds=False)
    assert "item=movieId" in preview.stdout
    assert "007" in preview.stdout
    assert "\x1b" not in preview.stdout
    assert "Line 4" in preview.stderr
    embedded.run("import", "r.csv", "--dry-run", "--skip-bad")
    assert embedded.json("train") == {"model": None}
    summary = embedded.json("import", "r.csv", "--skip-bad")
    assert (summary["accepted"], summary["bad"]) == (2, 1)
    assert "3;x;lots" in (embedded.folder / summary["bad_rows_file"]).read_text()


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({}, "import missing.csv", "missing.csv: No such file"),
        ({}, "import - --columns user", "NAME=VALUE"),
        ({}, "import - --sync", "only to --kind items"),
        ({}, "settings scale=5", "MIN:MAX"),
        ({}, "settings colour=red", "scale, catalogue_only"),
        ({}, "keys revoke nothing", "0 keys match"),
        ({"admin_key": "hunter2"}, "serve --port 0", "PENCHANT_ADMIN_KEY: needs 16"),
        ({"retrain_every": "often"}, "worker", "PENCHANT_RETRAIN_EVERY"),
        ({"redis_url": "localhost"}, "train", "PENCHANT_REDIS_URL"),
        ({"database_url": "mysql://u:hunter2@localhost/db"}, "train", "PENCHANT_DATABASE_URL"),
        ({"database_url": f"sqlite:///{os.devnull}/x.db"}, "train", os.devnull),
    ],
)
def test_bad_input_gets_one_sentence(embedded, variables, arguments, message):
    embedded.variables |= variables
    stderr = embedded.run(*arguments.split(), succeeds=False, stdin="").stderr
    assert message in stderr.splitlines()[-1]
    assert "hunter2" not in stderr


def test_a_database_that_is_down_is_named_without_its_password(embedded):
    embedded.variables["database_url"] = f"postgresql://u:hunter2@127.0.0.1:{free_port()}/db"
    stderr = embedded.run("migrate", succeeds=False).stderr
    assert "cannot be used" in stderr
    assert "hunter2" not in stderr


def test_postgres_that_is_set_up_wrongly(embedded, postgres):
    url = postgres.new_database()
    postgres.execute("CREATE ROLE guest LOGIN")
    postgres.execute("CREATE DATABASE western ENCODING 'LATIN1' TEMPLATE template0")
    embedded.variables["database_url"] = url
    embedded.run("migrate")
    for wrong, message in [
        (url.replace("penchant@", "guest@"), "permission denied"),
        (f"{url}?schema=public", 'option "schema"'),
        (postgres.url("western"), "UTF8"),
    ]:
        embedded.variables["database_url"] = wrong
        assert message in embedded.run("migrate", succeeds=False).stderr


def test_a_port_in_use(embedded):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "--port"
            in embedded.run("serve", "--port", taken.getsockname()[1], succeeds=False).stderr
        )
