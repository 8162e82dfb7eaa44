"""What a product team does with the demo: the recipes, the example shop, a generated client."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from cli import demo_data
from tests.support import servers
from tests.support.deployment import Deployment

ROOT = Path(__file__).parents[2]


@pytest.fixture
def demo(tmp_path):
    shop = f"http://127.0.0.1:{servers.free_port()}"
    variables = {"admin_key": None, "home": "penchant-demo", "cors_origins": shop}
    with Deployment(tmp_path, **variables) as deployment:
        client = deployment.serve(command="demo")
        client.key = (tmp_path / "penchant-demo" / "admin.key").read_text().strip()
        client.headers["Authorization"] = f"Bearer {client.key}"
        client.deployment, client.shop, client.address = deployment, shop, str(client.base_url)
        yield client


def test_every_recipe_runs_and_lists_something(demo):
    servers.find_program("jq")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.S)
    script = "\necho; echo ---\n".join(blocks).replace("http://127.0.0.1:8000", demo.address)
    deployment = demo.deployment
    path = f"{deployment.program.parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=deployment.environment | {"PATH": path},
        cwd=deployment.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-500:] + done.stderr
    printed = done.stdout.split("---\n")[1:]
    assert len(printed) == len(blocks) - 1 > 10
    assert all(re.search(r'"score"|Score|"accepted":1', each) for each in printed)
    assert '"items":[]' not in done.stdout
    assert '"source":"purchase"' in done.stdout
    assert "Generated Western film" in printed[-1]
    assert (deployment.folder / "weekly.csv").read_text().count("\ndemo-user-1,") == 5


@pytest.fixture
def shop(demo):
    key = demo.deployment.run("keys", "create", "--role", "write").stdout.strip()
    variables = {"SHOP_API": demo.address, "SHOP_KEY": key, "SHOP_PORT": demo.shop.split(":")[-1]}
    command = [sys.executable, ROOT / "examples" / "shop" / "server.py"]
    with subprocess.Popen(command, env=os.environ | variables) as process:
        servers.eventually(lambda: httpx2.get(demo.shop).is_success, ignoring=httpx2.ConnectError)
        yield demo.shop
        process.terminate()


def test_the_example_shop(demo, shop, page):
    def items(row):
        return page.locator(f"#{row} li").evaluate_all("all => all.map(li => li.dataset.item)")

    markup = '<img src=x onerror="document.title=1">'
    first = demo.get("/trending").json()["items"][0]["item"]
    demo.patch(f"/items/{first}", json={"attributes": {"title": markup}}).raise_for_status()
    page.goto(shop)
    expect(page.locator("main li")).to_have_count(4 * 6)
    expect(page.locator("#trending .title").first).to_have_text(markup)
    assert all("comedy" in item for item in items("bargains"))

    page.locator("#for-you .more").click()
    expect(page.locator("#for-you li")).to_have_count(12)
    assert len(set(items("for-you"))) == 12

    rated = items("onboarding")[0]
    demo.post("/secret/rotate").raise_for_status()  # The page must fetch a new token.
    page.locator("#onboarding li").first.get_by_label("5 of 5").click()
    expect(page.locator("#for-you")).to_contain_text("Because of")
    assert rated not in items("for-you")
    [stored] = [
        each
        for each in demo.get("/ratings", params={"item": rated, "limit": 1000}).json()["ratings"]
        if each["user"].startswith("visitor-")
    ]
    assert (stored["rating"], len(stored["recommendation"])) == (5, 16)

    page.locator("#bargains .title").first.click()
    expect(page.locator("#similar li")).to_have_count(6)
    assert sum("comedy" in item for item in items("similar")) >= 4
    expect(page.locator("#problem")).to_be_empty()


USE_THE_CLIENT = """
import json, sys
from penchant_client import AuthenticatedClient
from penchant_client.api.browsers_and_sign_in import post_token
from penchant_client.api.operating import patch_settings
from penchant_client.api.ratings import post_ratings
from penchant_client.api.recommendations import post_recommend, recommend, similar
from penchant_client.models import ListRequest, NewRating, NewToken, Settings

key = AuthenticatedClient(*sys.argv[1:])
own = AuthenticatedClient(sys.argv[1], post_token.sync(client=key, body=NewToken("a/b")).token)
post_ratings.sync(client=own, body=[NewRating("a/b", "demo-drama-2", 5)])
controls = {"filter_": 'genre == "Drama"', "exclude": ["demo-drama-10"], "attributes": "genre"}
first = recommend.sync("a/b", client=own, k=2, explain=True, **controls)
second = recommend.sync("a/b", client=own, k=2, cursor=first.next_, **controls)
many = post_recommend.sync(client=key, body=[ListRequest(user="a/b", k=1)] * 2)
changed = patch_settings.sync(client=key, body=Settings(token_rate=5))
answers = first, second, *many, similar.sync("?", client=key), changed
print(json.dumps([each.to_dict() for each in answers]))
"""


def test_a_generated_client_works(demo, tmp_path):
    uv = servers.find_program("uv", ROOT / ".tools" / "bin")
    # The generator's own dependencies conflict with Penchant's, so it runs apart.
    tool = [uv, "tool", "run", "--from", "openapi-python-client"]
    (tmp_path / "openapi.json").write_text(demo.get("/openapi.json").text)
    (tmp_path / "generator.json").write_text('{"post_hooks": []}')
    options = ["--path", "openapi.json", "--config", "generator.json", "--fail-on-warning"]
    subprocess.run([*tool, "openapi-python-client", "generate", *options], cwd=tmp_path, check=True)
    command = [*tool, "python", "-c", USE_THE_CLIENT, demo.address, demo.key]
    printed = subprocess.check_output(command, cwd=tmp_path / "penchant-client")
    first, second, *many, unknown, settings = json.loads(printed)
    entries = first["items"] + second["items"]
    assert len({each["item"] for each in entries}) == 4
    assert all(each["attributes"] == {"genre": "Drama"} for each in entries)
    assert first["items"][0]["because"][0]["item"] == "demo-drama-2"
    assert [each["source"] for each in many] == ["personal"] * 2
    assert unknown["status"] == 404
    assert (settings["token_rate"], settings["public_attributes"]) == (5, demo_data.PUBLIC)


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(tmp_path, postgres):
    with Deployment(tmp_path, database_url=postgres.new_database()) as deployment:
        client = deployment.serve("--no-worker")
        rows = [{"item": n, "attributes": {"genres": ["a"], "year": n}} for n in range(5)]
        client.post("/items", json=rows).raise_for_status()
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{client.base_url}/openapi.json", "--phases", "examples,fuzzing"]
        command += ["--header", f"Authorization: {client.headers['Authorization']}"]
        command += ["--checks", "not_a_server_error,response_schema_conformance"]
        command += ["--max-examples", "15", "--generation-deterministic"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
