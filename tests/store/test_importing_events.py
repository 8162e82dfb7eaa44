import json

import pytest

from penchant.errors import InvalidInput
from penchant.files.options import Kind, Zero
from penchant.store import imports, reset, tables
from tests.support.in_process import import_text, plan_import

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID,Country
1,cup,Cup,6,2024-01-05 08:26:00,17,UK
1,cup,Cup,6,2024-01-05 08:26:00,17,UK
17,jug,Jug,1,2024-01-06 09:00:00,,FR
18,pot,Pot,1,2024-01-06 09:00:00,NULL,FR
C1,cup,Cup,-2,2024-01-07 10:00:00,17,UK
"""
PURCHASES = {"kind": Kind.EVENTS, "type": "purchase"}


def stored(api, *names):
    found = api.ok("GET", "/events", limit=10_000)["events"]
    return sorted(tuple(each[name] for name in names) for each in found)


def test_orders_with_guests_and_returns(api, database):
    summary = import_text(database, ORDERS, **PURCHASES, columns={"context.land": "Country"})
    assert (summary["accepted"], summary["guests"], summary["returns"]) == (5, 2, 1)
    assert stored(api, "user", "item", "value", "session") == [
        ("17", "cup", -2, "C1"),
        ("17", "cup", 6, "1"),
        ("17", "cup", 6, "1"),
        ("guest:17", "jug", 1, "17"),
        ("guest:18", "pot", 1, "18"),
    ]
    assert api.ok("GET", "/events", item="jug")["events"][0]["context"] == {"land": "FR"}


def test_overlapping_exports_do_not_double(api, database):
    header, *rows = ORDERS.splitlines()
    import_text(database, "\n".join([header, *rows[:3]]), **PURCHASES)
    summary = import_text(database, ORDERS.replace(",", ";").replace(";6;", ";6,0;"), **PURCHASES)
    assert (summary["accepted"], summary["duplicates"], api.ok("GET", "/status")["events"]) == (
        2,
        3,
        5,
    )


@pytest.mark.parametrize("written", ["(2)", "2-", "\u22122"])
def test_returns_as_accounts_write_them(database, written):
    rows = plan_import(database, ORDERS.replace("Cup,-2", f"Cup,{written}"), **PURCHASES).preview()
    assert [row["value"] for row in rows] == [6, 6, 1, 1, -2]


def test_a_file_in_the_shape_of_the_api_shares_its_ids(api, database):
    rows = [
        {"user": "u", "item": "i", "type": "Like", "id": n, "context": {"hour": 9}}
        for n in (1, 2, 2)
    ]
    api.ok("POST", "/events", rows[0])
    summary = import_text(database, "\n".join(map(json.dumps, rows)), kind=Kind.EVENTS)
    assert (summary["accepted"], summary["duplicates"]) == (1, 2)
    assert stored(api, "id", "type", "context") == [(n, "like", {"hour": "9"}) for n in "12"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("u,i,view,1700000000", {}),
        ("u,i,Page-View,1700000000", {}),
        ("u,i,1700000000", {"type": "view"}),
        ("timestamp,visitorid,event,itemid\n1700000000000,u,VIEW,i", {}),
    ],
)
def test_columns(database, text, options):
    [row] = plan_import(database, text, kind=Kind.EVENTS, **options).preview()
    assert row == {
        "user": "u",
        "item": "i",
        "type": "view",
        "value": 1,
        "timestamp": "2023-11-14T22:13:20Z",
    }


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,item\nu,i", {}, "give every row one with --type"),
        ("user,item\nu,i", {"type": "byu"}, "--type 'byu' is no event type"),
        ("user,item,type\nu,i,byu", {}, r"Line 2: type \('byu'\) is no event type"),
        ("user,item,type\nu,i,view", {"type": "cart"}, "both --type and the column 'type'"),
        ("user,item,type\n,i,view", {}, "Line 2: user .* --columns session=NAME"),
        ("user,item,type,qty\nu,i,view,two", {}, r"Line 2: qty \('two'\) is not a number"),
        ("user,item,type,context\nu,i,view,phone", {}, "Line 2: .* is not a JSON object"),
    ],
)
def test_what_is_refused(database, text, options, message):
    with pytest.raises(InvalidInput, match=message):
        import_text(database, text, kind=Kind.EVENTS, **options)


def test_zeros_can_be_views(api, database):
    for _ in range(2):
        assert import_text(database, "u,a,0\nu,b,4", zero=Zero.SEEN)["zeros_seen"] == 1
        assert stored(api, "item", "type", "timestamp") == [("a", "view", None)]
    assert api.stored() == {("u", "b"): 4}


def test_a_deletion_during_an_import_stands(api, database, monkeypatch):
    def finish(*arguments, finish=imports.finish):
        api.ok("DELETE", "/events", user="17", item="cup", type="purchase")
        finish(*arguments)

    monkeypatch.setattr(imports, "finish", finish)
    import_text(database, ORDERS, **PURCHASES)
    assert stored(api, "item") == [("jug",), ("pot",)]


@pytest.mark.parametrize(
    ("table", "left"),
    [(tables.events, (1, 1, 1, 0)), (tables.ratings, (3, 3, 0, 5)), (tables.items, (4, 4, 1, 5))],
)
def test_resetting_one_kind_keeps_the_others(api, database, table, left):
    import_text(database, ORDERS, **PURCHASES)
    api.rate(("u", "i", 5))
    with database.writing() as transaction:
        reset.empty(transaction, table)
    assert tuple(api.ok("GET", "/status").values())[:4] == left
