"""Files that are posted, and read by a worker."""

import gzip
from unittest.mock import Mock

import pytest

from app.routes import imports as route
from penchant import limits
from penchant.errors import DiskFull
from penchant.store import imports, jobs, uploads

FILE = "customer;film;stars\nada;alien;4,5\nbo;alien;x\ncy;up;2\n"
READING = {"columns": "user=customer,item=film,rating=stars", "skip_bad": True}


def post(api, content=FILE, **options):
    answer = api.post("/imports", content=content, params=READING | options)
    assert answer.status_code == 202, answer.text
    return answer.json()


def test_a_preview_stores_nothing_and_an_import_does(api, database, monkeypatch):
    monkeypatch.setattr(route, "PIECE_BYTES", 1)
    post(api, dry_run=True, skip_bad=False)
    preview = api.work(jobs.FILES)["result"]
    assert [row["rating"] for row in preview["preview"]] == [4.5, 2]
    assert (preview["bad_rows"][0]["line"], "nothing was imported" in preview["refusal"]) == (
        3,
        True,
    )
    assert api.stored() == {}
    post(api, gzip.compress(FILE.encode()))
    assert api.work(jobs.FILES)["result"]["accepted"] == 2
    assert api.stored() == {("ada", "alien"): 4.5, ("cy", "up"): 2}
    with database.reading() as connection:
        assert len(uploads.forsaken(connection)) == 2


def test_an_import_does_not_wait_for_a_retrain(api, database):
    with database.writing() as transaction:
        jobs.request(transaction)
        jobs.claim(transaction)
    post(api, skip_bad=False)
    job = api.work(jobs.FILES)
    assert (job["state"], job["error"][:6], api.stored()) == ("failed", "Line 3", {})


def test_an_import_that_was_committed_is_finished_and_not_read_again(api, monkeypatch):
    job = post(api)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "LEASE", 0)
        patch.setattr(imports, "finish", Mock(side_effect=DiskFull))
        with pytest.raises(jobs.LeaseLost, match="will go on"):
            api.work(jobs.FILES)
    assert api.delete(f"/jobs/{job['id']}").status_code == 409
    assert (api.work(jobs.FILES)["result"]["accepted"], len(api.stored())) == (2, 2)


def test_a_file_that_lost_a_piece_or_unpacks_too_far_is_not_imported(api, database, monkeypatch):
    post(api)
    with database.locked() as connection:
        connection.exec_driver_sql("DELETE FROM uploads")
    assert "lost part of the file" in api.work(jobs.FILES)["error"]
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    post(api, gzip.compress(100 * FILE.encode()))
    assert "expands" in api.work(jobs.FILES)["error"]


def test_a_scrub_removes_what_jobs_quote(api):
    for options in ({"dry_run": True}, {"skip_bad": False}, {}):
        post(api, **options)
        api.work(jobs.FILES)
    assert "ada" in api.get("/jobs").text
    api.ok("DELETE", "/users/ada")
    api.work()
    assert not any(word in api.get("/jobs").text for word in ("ada", "bo;", "'x'"))
    assert "is not a number" in api.ok("GET", "/jobs/2")["error"]


def test_what_cannot_be_an_import_is_refused_at_once(api, database, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100)
    monkeypatch.setattr(route, "PIECE_BYTES", 1)
    for request, status, cause in [
        ({"content": "x" * 101}, 413, "penchant import"),
        ({"content": iter([b"x" * 60] * 2)}, 413, "penchant import"),
        ({}, 422, "empty"),
        ({"files": {"file": b"u,i,1"}}, 422, "--data-binary"),
        ({"content": "u,i,1", "params": {"sync": True}}, 422, "--kind items"),
        ({"content": "u,i,1", "params": {"columns": "user"}}, 422, "NAME=VALUE"),
        ({"content": "u,i,1", "params": {"kind": "cats"}}, 422, "kind"),
    ]:
        answer = api.post("/imports", **request)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    assert database.fetch("SELECT * FROM uploads") == api.ok("GET", "/jobs")["jobs"] == []
