import pytest

from penchant.attributes import AttributeType, Description
from penchant.errors import InvalidInput
from penchant.files import descriptions
from penchant.files.options import Kind, Options
from penchant.files.table import Table


def read(text, stored=(), encoding="utf-8", **options):
    options = Options(**{"kind": Kind.ITEMS} | options)
    table = Table(text.encode(encoding), options)
    found = descriptions.read(table, dict(stored))
    table.refuse_bad_rows()
    return list(found.between(0, len(found))), found.types


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "2", ""], "number", [1, 2, None]),
        (["1,5", "1.234,5", "n/a"], "number", [1.5, 1234.5, None]),
        (["1,234.5", "1,234"], "number", [1234.5, 1234]),
        (["90210", "02139"], "text", ["90210", "02139"]),
        (["12345678901234567890"], "text", ["12345678901234567890"]),
        (["1", "2", "x"], "text", ["1", "2", "x"]),
        (["1.2.10", "1.2.11"], "text", ["1.2.10", "1.2.11"]),
        (["TRUE", "no"], "boolean", [True, False]),
        (["25/01/2024", "2024-02-03"], "date", ["2024-01-25", "2024-02-03"]),
        (["2024-01-25 10:30"], "date", ["2024-01-25T10:30:00Z"]),
        (["a|b", "c", ""], "list", [["a", "b"], ["c"], None]),
    ],
)
def test_a_type_is_inferred_from_the_whole_column(cells, kind, values):
    rows, types = read("item;x\n" + "\n".join(f"{n};{cell}" for n, cell in enumerate(cells)))
    assert types == {"x": kind}
    assert [row.attributes["x"] for row in rows] == values


def test_an_unheaded_latin_1_catalogue():
    columns = {"item": "1", "title": "2", "genres": "3"}
    rows, _ = read(
        "007::Amélie, la vie::Comedy|Romance\n8::Item::Book", encoding="latin-1", columns=columns
    )
    assert rows == [
        Description("007", {"title": "Amélie, la vie", "genres": ["Comedy", "Romance"]}),
        Description("8", {"title": "Item", "genres": ["Book"]}),
    ]


def test_titles_stay_text_and_hidden_sets_the_flag():
    rows, _ = read("Our films\nid,title,Hidden\n1,1984,yes\n2,300,0\n3,2012,")
    assert [(row.attributes["title"], row.hidden) for row in rows] == [
        ("1984", True),
        ("300", False),
        ("2012", None),
    ]


def test_json_lines_may_leave_an_attribute_alone_or_remove_it():
    rows, _ = read(
        '{"user":1,"attributes":{"tags":["a|b"],"age":3}}\n{"user":2,"age":null}', kind=Kind.USERS
    )
    assert rows == [Description("1", {"tags": ["a|b"], "age": 3}), Description("2", {"age": None})]


def test_a_row_that_is_cut_short_removes_nothing():
    rows, _ = read("item,title,price\n1,A,\n2,B\n")
    assert [row.attributes for row in rows] == [{"title": "A", "price": None}, {"title": "B"}]


def test_stray_quotes_between_tabs_swallow_no_rows():
    rows, _ = read('item\ttitle\n1\t"Weird Al\n2\tB\n3\tVinyl 12"')
    assert [row.attributes["title"] for row in rows] == ['"Weird Al', "B", 'Vinyl 12"']


def test_a_first_row_that_could_be_a_header_is_asked_about():
    text, columns = "alien,unknown\nheat,1995", {"item": "1", "year": "2"}
    with pytest.raises(InvalidInput, match="--no-header"):
        read(text, columns=columns)
    assert [len(read(text, columns=columns, header=each)[0]) for each in (True, False)] == [1, 2]


def test_a_file_of_ids_alone():
    assert read("item\nToy Story\nThe Thing")[0] == [
        Description("Toy Story"),
        Description("The Thing"),
    ]


def test_declared_and_stored_types_come_first():
    rows, _ = read(
        "item,Zip Code,size\n1,90210,07", {"zip_code": AttributeType.TEXT}, types={"size": "number"}
    )
    assert rows[0].attributes == {"zip_code": "90210", "size": 7}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "item,price\n1,2\n2,cheap",
            {"types": {"price": "number"}},
            "Line 3: price .'cheap'. does not fit",
        ),
        ("item,price\n1,2", {"types": {"cost": "number"}}, "the attributes are 'price'"),
        ("item,on\n1,01/02/2024", {}, "--dates day-first"),
        ('item,title\na,"24 inch\nb,Radio\nc,Lamp 12"\n', {}, "Line 2: its quotes do not pair up"),
        ("item,a,a\n1,2,3", {}, "Two columns are named 'a'"),
        ("1::Toy Story\n2::Heat", {}, "no header; name it with --columns item=1"),
        ("item,hidden\n1,maybe", {}, "Line 2: hidden"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(InvalidInput, match=message):
        read(text, **options)
