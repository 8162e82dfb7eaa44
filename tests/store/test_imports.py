import csv

import pytest

from penchant.errors import Conflict, InvalidInput
from penchant.files.options import Kind
from penchant.importing import base, descriptions
from penchant.store import imports, reset, tables
from tests.support.in_process import as_csv, import_text, plan_import, two_camps
from tests.support.servers import eventually


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    for size in ("RATINGS_PER_EMBEDDED_CHUNK", "RATINGS_PER_SERVER_CHUNK"):
        monkeypatch.setattr(base, size, 3)
    monkeypatch.setattr(descriptions, "DESCRIPTIONS_PER_CHUNK", 3)
    monkeypatch.setattr(base, "COST_OF_A_NEW_ID", 0)
    monkeypatch.setattr(imports, "_ABANDONED_AFTER_SECONDS", 0.05)


def dump(database, *names):
    return [sorted(map(str, database.fetch(f"SELECT * FROM {name}"))) for name in names]


def count(database, name):
    return database.fetch(f"SELECT count(*) FROM {name}")[0][0]


def feed(*items):
    return "item\n" + "\n".join(items)


def test_importing_twice_changes_nothing(database):
    def import_both():
        summary = import_text(
            database, as_csv([("u", "i", 1), *two_camps(2, 3), ("u", "i", 2)]), scale="1:5"
        )
        assert summary["duplicates"] == 1
        import_text(database, "item,tags,price\ni,a|b,1.5\nj,,2", kind=Kind.ITEMS)
        return dump(database, "ratings", "users", "items", "changes", "settings")

    assert import_both() == import_both()


def test_an_untimed_row_is_older_than_any_timed_one(database, api):
    api.ok("POST", "/ratings", {"user": "u", "item": "i", "rating": 5, "timestamp": "1900-01-01"})
    import_text(database, "u,i,1\nv,i,1")
    import_text(database, "v,i,2")
    assert api.stored() == {("u", "i"): 5, ("v", "i"): 2}
    assert api.ok("GET", "/ratings", user="v")["ratings"][0]["timestamp"] is None


def test_a_running_api_sees_an_import_at_once(database, api):
    import_text(database, "u,a,5\nv,b,5\nv,c,5")
    assert set(api.top("u")) == {"b", "c"}
    import_text(database, "u,b,1")
    assert api.top("u") == ["c"]


def test_a_bad_row_stops_everything_even_the_scale(database):
    with pytest.raises(InvalidInput, match="Line 3"):
        import_text(database, "u,a,7\nu,b,8\nu,c,x", scale="1:10")
    assert dump(database, "ratings", "users", "settings", "import_chunks") == [[]] * 4


def test_bad_rows_are_set_aside_as_inert_text(database, tmp_path):
    job = plan_import(database, "u,a,1\n=SUM(A1),b,x\nu,c,2", skip_bad=True)
    job.run(lambda done: None)
    job.table.write_bad_rows(tmp_path / "bad.csv")
    assert (job.summary()["bad"], count(database, "ratings")) == (1, 2)
    _, row = csv.reader((tmp_path / "bad.csv").read_text().splitlines())
    assert row == ["2", "column 3 ('x') is not a number", "'=SUM(A1),b,x"]


def test_skipping_most_of_a_file_is_refused(database):
    text = as_csv((user, "i", 1 + user % 20) for user in range(200))
    with pytest.raises(InvalidInput, match=r"--scale.*150 of 200 rows are bad"):
        import_text(database, text, skip_bad=True)


def test_an_attribute_takes_a_new_type_once_it_has_no_values(database, api):
    def load(size, **options):
        import_text(database, f"item,size\na,{size}\n", kind=Kind.ITEMS, **options)

    load("10")
    with pytest.raises(Conflict, match="column empty"):
        load("XL", types={"size": "text"})
    load("")
    load("XL", types={"size": "text"})
    assert api.ok("GET", "/attributes")["items"] == {"size": "text"}


def test_zeros_are_asked_about_only_while_no_scale_was_ever_set(database):
    with pytest.raises(InvalidInput, match="--zero"):
        import_text(database, "u,a,0\nu,b,5")
    import_text(database, "v,a,1", scale="0:5")
    assert import_text(database, "u,a,0\nu,b,5")["accepted"] == 2


def test_a_scale_that_excludes_stored_ratings_is_refused(database):
    import_text(database, "u,a,1")
    with pytest.raises(Conflict):
        import_text(database, "u,b,7", scale="5:10")
    assert (count(database, "ratings"), count(database, "import_chunks")) == (1, 0)


def test_killed_before_its_commit_an_import_leaves_nothing(database, monkeypatch):
    monkeypatch.setattr(imports, "commit", die)
    with pytest.raises(Killed):
        import_text(database, as_csv(two_camps(2, 3)))
    imports.finish(database)
    assert count(database, "ratings") == 0 < count(database, "import_chunks")
    monkeypatch.setattr(imports, "STAGING_EXPIRES", 0)
    imports.finish_abandoned(database)
    assert count(database, "import_chunks") == 0


def test_killed_after_its_commit_an_import_is_finished_by_the_next_api(database, start_api):
    ratings = two_camps(2, 3)
    with pytest.raises(Killed):
        plan_import(database, as_csv(ratings)).run(die)
    assert count(database, "ratings") == 3
    api = start_api()
    eventually(lambda: len(api.stored()) == len(ratings))


def test_deletions_made_during_an_import_outlive_it(database, api):
    def delete_after_the_first_chunk(done):
        if api.delete("/items/b").is_success:
            api.ok("DELETE", "/users/3")
            api.ok("DELETE", "/ratings", user="4", item="a")

    api.rate((3, "b", 1))
    text = as_csv((user, item, 3) for user in range(6) for item in "ab")
    plan_import(database, text).run(delete_after_the_first_chunk)
    assert set(api.stored()) == {(user, "a") for user in "0125"}
    assert count(database, "import_overrides") == 0
    summary = import_text(database, "new,b,1\nnew,a,1")
    assert (summary["accepted"], summary["dropped"]) == (1, 1)


def test_items_written_during_an_import_keep_what_was_written(database, api):
    def write_after_the_first_chunk(done):
        if api.delete("/items/d").is_success:
            api.ok("PATCH", "/items/e", {"hidden": True, "attributes": {"price": 99}})
            api.ok("PATCH", "/items/z", {"hidden": False})

    import_text(database, feed(*"abcdez"), kind=Kind.ITEMS)
    text = "item,price,size,hidden\n" + "".join(f"{item},1,2,no\n" for item in "abcde")
    plan_import(database, text, kind=Kind.ITEMS, sync=True).run(write_after_the_first_chunk)
    assert sorted(api.top("u")) == list("abcz")
    assert api.ok("GET", "/items/e")["attributes"] == {"price": 99, "size": 2}


def test_sync_hides_nothing_for_a_row_that_it_cannot_read(database):
    import_text(database, feed(*"abcdef"), kind=Kind.ITEMS)
    text = 'item,title\na,"A\n' + "".join(f"{item},x\n" for item in "bcdef")
    with pytest.raises(InvalidInput, match="cannot tell which items"):
        import_text(database, text, kind=Kind.ITEMS, sync=True, skip_bad=True)


def test_sync_hides_what_is_missing_and_unhides_only_what_it_hid(database, api):
    def sync(items, **options):
        import_text(database, feed(*items), kind=Kind.ITEMS, sync=True, **options)
        return "".join(sorted(api.top("u", 20)))

    assert sync("abcdefghij") == "abcdefghij"
    api.ok("PATCH", "/items/a", {"hidden": True})
    assert sync("abcdefghi") == "bcdefghi"
    assert sync("abcdefghij") == "bcdefghij"
    with pytest.raises(InvalidInput, match=r"7 of 9.*--force"):
        sync("abc")
    assert sync("abc", force=True) == "bc"


def test_resetting_ratings_keeps_described_items(database, api):
    import_text(database, "u,a,7\nu,b,8", scale="1:10")
    api.ok("POST", "/items", {"item": "a", "attributes": {"x": 1}})
    api.train()
    with database.writing() as transaction:
        assert reset.empty(transaction, tables.ratings) == 2
    status = api.ok("GET", "/status")
    assert [status[name] for name in ("users", "items", "ratings", "model")] == [0, 1, 0, None]
    assert (api.top("u"), api.ok("GET", "/settings")["scale"]) == (["a"], "0:5")


def test_resetting_items_keeps_ratings(database, api):
    api.rate(("u", "a", 5))
    import_text(database, "item,x,hidden\na,1,true\nb,2,false", kind=Kind.ITEMS)
    with database.writing() as transaction:
        reset.empty(transaction, tables.items)
    assert api.ok("GET", "/items")["items"] == [{"item": "a", "attributes": {}, "hidden": False}]
    assert (api.stored(), api.ok("GET", "/attributes")["items"]) == ({("u", "a"): 5}, {})
