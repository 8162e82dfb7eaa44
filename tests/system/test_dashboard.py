"""The dashboard, in a real browser."""

import json
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from playwright.sync_api import expect

from penchant import times
from tests.support.deployment import ADMIN_KEY, retrain
from tests.support.in_process import feedback
from tests.support.shops import GENRE_ATTRIBUTES, SERIES, as_rows

MARKUP = "<img src=x onerror=alert(1)>/../?#&"
expect.set_options(timeout=30_000)


@pytest.fixture
def client(embedded, page):
    """Any script error, breach of the policy, or request to another site fails the test."""
    embedded.variables |= {"admin_key": ADMIN_KEY, "retrain_every": 0}
    client, troubles = embedded.serve(), []
    client.address = str(client.base_url)
    page.on("pageerror", troubles.append)
    page.on("console", lambda said: "status of 4" in said.text or troubles.append(said.text))
    page.on("request", lambda sent: client.address in sent.url or troubles.append(sent.url))
    page.on("dialog", lambda box: box.accept() if box.type == "confirm" else troubles.append(box))
    page.goto(client.address)
    yield client
    assert troubles == []


def sign_in(page, key=ADMIN_KEY):
    page.get_by_label("Admin key").fill(key)
    press(page, "Sign in")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title))


def preview(page, content, kind="ratings"):
    file = {"name": "file.csv", "mimeType": "text/csv", "buffer": content.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_label("It holds").select_option(kind)
    press(page, "Preview")


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1280, "height": 800})
    return fits and page.locator("main img").count() == 0


def test_from_an_empty_install_to_a_rollback(client, page):
    sign_in(page)
    page.get_by_role("link", name="Import a file").click()
    preview(page, "user,item,rating\nada,a,9")
    expect(page.locator(".notice.problem").last).to_contain_text("outside the scale")
    rows = pl.DataFrame(as_rows(SERIES)).with_columns(
        pl.col("user", "item").cast(str).replace("1", MARKUP)
    )
    preview(page, rows.write_csv(separator=";"))
    expect(card(page, "Preview")).to_contain_text("user ← user")
    assert (client.get("/status").json()["ratings"], fits_a_phone(page)) == (0, True)
    press(page, f"Import {len(rows):,} ratings")
    expect(card(page, "Imported")).to_be_visible()
    items = [
        {"item": MARKUP if n == 1 else str(n), "title": f"{MARKUP} {n}"} | own
        for n, own in GENRE_ATTRIBUTES.items()
    ]
    preview(page, pl.DataFrame(items).write_csv(), "items")
    press(page, "Import 160 items")
    expect(card(page, "Imported 160")).to_be_visible()

    go(page, "Models")
    press(page, "Retrain now")
    expect(page.get_by_role("progressbar")).to_be_visible()
    press(page, "Cancel")
    expect(card(page, "Jobs")).to_contain_text("cancelled")
    for version in (1, 2):
        press(page, "Retrain now")
        expect(card(page, f"Accuracy of model {version}")).to_contain_text("Popular")
    expect(card(page, "Blend")).to_contain_text("choice")
    expect(card(page, "Lambda path").locator(".chosen")).to_have_count(1)
    press(page, "Roll back")
    expect(page.get_by_text("Model 1 is pinned.")).to_be_visible()
    assert (client.get("/recommend/2").json()["model"], fits_a_phone(page)) == (1, True)
    client.get("/recommend/stranger")
    go(page, "Overview")
    expect(page.locator(".notice.warning")).to_contain_text("pinned")
    expect(page.locator(".tile", has_text="Ratings")).to_contain_text(f"{len(rows):,}")
    expect(page.locator(".tile", has_text="Fallback")).to_contain_text("50%")
    expect(card(page, "Ratings by value").locator(".columns > div")).to_have_count(2)
    assert fits_a_phone(page)
    go(page, "Models")
    press(page, "Lift the pin")
    expect(card(page, "Accuracy of model 2")).to_be_visible()
    explore(client, page)


def explore(client, page):
    go(page, "Explore")
    page.get_by_label("Find users").fill("onerror")
    expect(card(page, "Users").get_by_role("link")).to_have_count(1)
    card(page, "Users").get_by_role("link").click()
    listed = card(page, "Their list").locator("li")
    expect(listed.first).to_contain_text(f"Because of {MARKUP}")
    expect(card(page, "Latest history").locator("li").first).to_contain_text(MARKUP)
    page.get_by_label("Filter").fill("genre === 1")
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("filter")
    page.get_by_label("Filter").fill('genre == "g3"')
    press(page, "Apply")
    expect(listed.filter(has_text="g3")).to_have_count(10)
    page.get_by_label("Scenario's name").fill("third")
    press(page, "Save as scenario")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert client.get("/scenarios/third").json()["filter"] == 'genre == "g3"'
    assert fits_a_phone(page)
    client.put("/scenarios/third", json={"filter": 'genre == "g3"', "k": 4})
    page.reload()
    page.get_by_role("combobox").select_option("third")
    expect(listed.filter(has_text="g3")).to_have_count(4)
    press(page, "Delete")
    expect(listed).to_have_count(10)
    assert client.get("/scenarios").json() == {"scenarios": []}
    page.get_by_label("Filter").fill('genre == "g3"')
    press(page, "Apply")
    expect(listed.filter(has_text="g3")).to_have_count(10)
    with page.expect_download() as download:
        press(page, "Download data")
    assert json.loads(download.value.path().read_text())["user"] == MARKUP
    listed.first.get_by_role("link").first.click()
    expect(card(page, "Similar items").locator("li").first).to_contain_text("g3")
    page.go_back()
    press(page, "Erase")
    page.get_by_role("link", name="Start rating").click()
    assert client.get("/history", params={"user": MARKUP}).status_code == 404

    stored = client.get("/status").json()
    page.get_by_label("Find items").fill("g2")
    for place in range(3):
        page.locator(".matches li").nth(place).get_by_label("5 of 5").click()
        expect(page.get_by_role("button", name="Undo")).to_have_count(place + 1)
    for place in range(3):
        expect(card(page, "Your list").locator("li").nth(place)).to_contain_text("g2")
    assert (client.get("/status").json(), fits_a_phone(page)) == (stored, True)


def test_engagement_experiments_and_suspects(client, page):
    now = times.to_iso(times.now())
    client.post(
        "/ratings",
        json=[*as_rows(SERIES), *({"user": n, "item": MARKUP, "rating": 1} for n in range(1, 99))],
    )
    bots = [
        {"user": f"{MARKUP} {n}", "item": MARKUP, "rating": 5, "timestamp": now} for n in range(30)
    ]
    client.post("/ratings", json=bots)
    client.put("/scenarios/home", json={})
    retrain(client)
    sign_in(page)
    expect(page.locator(".notice.warning")).to_contain_text("30 accounts rated in concert")
    go(page, "Suspects")
    expect(card(page, f"30 accounts pushed {MARKUP}")).to_contain_text("30 left out")
    page.get_by_text("Accounts", exact=True).click()
    press(page, "Trust")
    expect(page.get_by_text("29 left out")).to_be_visible()
    press(page, "Exclude all")
    expect(page.get_by_text("30 left out")).to_be_visible()
    assert (
        {each["ruling"] for each in client.get("/suspects").json()["suspects"]},
        fits_a_phone(page),
    ) == ({"excluded"}, True)

    go(page, "Engagement")
    expect(page.get_by_text("No app was served")).to_be_visible()
    go(page, "Experiments")
    page.get_by_label("Name").fill("first")
    press(page, "Start")
    expect(card(page, "first")).to_contain_text("Too early to say")
    answers = client.post(
        "/recommend", json=[{"user": n, "scenario": "home"} for n in range(1, 201)]
    ).json()
    clicks = [feedback(each, 1) for each in answers if each["variant"] == "usual"]
    client.post("/events", json=clicks)
    press(page, "Stop")
    expect(card(page, "first")).to_contain_text("usual wins")
    assert fits_a_phone(page)
    press(page, "Delete")
    expect(card(page, "first")).to_have_count(0)
    client.get("/trending")
    go(page, "Engagement")
    expect(page.locator(".tile").first).to_contain_text("201")
    page.get_by_label("Scenario").first.select_option("home")
    expect(page.locator(".tile").first).to_contain_text("2,000 items")
    expect(page.locator(".tile", has_text="Click rate")).to_contain_text(f"{len(clicks)} clicks")
    expect(card(page, "by position").locator(".columns > div")).to_have_count(10)
    assert fits_a_phone(page)


def test_keys_settings_and_signing_in(client, page):
    weak = client.post("/keys", json={"role": "write"}).json()["key"]
    for key, cause in (("wrong", "unknown"), (weak, "admin role")):
        sign_in(page, key)
        expect(page.get_by_role("alert")).to_contain_text(cause)
    sign_in(page)
    go(page, "Settings")
    page.get_by_label("scale").first.fill("5:1")
    press(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("MIN below MAX")
    page.get_by_label("scale").first.fill("1:10")
    page.get_by_label("signals_off").fill('["trends"]')
    page.get_by_label("catalogue_only").check()
    client.patch("/settings", json={"token_rate": 5})
    press(page, "Save changes")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    wanted = {"scale": "1:10", "signals_off": ["trends"], "catalogue_only": True, "token_rate": 5}
    assert client.get("/settings").json().items() > wanted.items()
    assert fits_a_phone(page)

    go(page, "Keys")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Role").select_option("admin")
    press(page, "Create")
    key = page.locator(".secret").inner_text()
    press(page, "Sign out")
    sign_in(page, key)
    expect(page.get_by_role("row", name=MARKUP)).to_be_visible()
    assert key not in page.evaluate(
        "JSON.stringify([sessionStorage, localStorage, document.cookie])"
    )
    assert fits_a_phone(page)
    page.get_by_role("row", name=MARKUP).get_by_role("button").click()
    expect(page.get_by_label("Admin key")).to_be_visible()


class Blank(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_can_neither_frame_it_nor_use_its_session(embedded, page):
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        embedded.variables |= {"admin_key": ADMIN_KEY, "cors_origins": origin}
        client = embedded.serve("--no-worker")
        page.goto(origin)
        site.shutdown()
    address, session = str(client.base_url), client.post("/sessions").json()["token"]
    request = """([address, session]) => fetch(`${address}/jobs`, {
        method: "POST", headers: {Authorization: `Bearer ${session}`}, body: '{"kind": "retrain"}',
    }).then((answer) => answer.status)"""
    assert page.evaluate(request, [address, session]) == 403
    with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
        page.set_content(f'<iframe src="{address}/"></iframe>')
    assert not re.search(r"unsafe|\*|http", client.get("/").headers["Content-Security-Policy"])
