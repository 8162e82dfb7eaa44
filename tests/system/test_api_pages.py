from playwright.sync_api import expect

from tests.support.deployment import ADMIN_KEY


def test_the_api_pages_work_with_no_internet(embedded, page):
    embedded.variables["admin_key"] = ADMIN_KEY
    client, foreign = embedded.serve("--no-worker"), []
    address = str(client.base_url)
    page.route(
        lambda url: not url.startswith(address),
        lambda route: (foreign.append(route.request.url), route.abort()),
    )
    page.goto(f"{address}/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(ADMIN_KEY)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()
    page.locator("#operations-Ratings-post_ratings").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"accepted": 2')
    assert foreign == []
    assert client.get("/status").json()["ratings"] == 2
