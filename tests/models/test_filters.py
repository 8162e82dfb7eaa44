import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.listing import cursors
from penchant import attributes, times
from penchant.errors import InvalidInput
from penchant.filters.checking import check
from penchant.filters.syntax import parse_boost, parse_filter
from penchant.filters.table import AttributeTable
from tests.support import films

ITEMS = [*films.catalogue(np.arange(200) % 8).values()]
TYPES = {name: attributes.type_of(value) for name, value in ITEMS[1].items()}
TABLE = AttributeTable(TYPES, {}, len(ITEMS)).with_columns(TYPES, enumerate(ITEMS))


def meeting(text, table=TABLE):
    check(parse_filter(text), TYPES)
    return table.meeting(parse_filter(text), times.now()).tolist()


@settings(max_examples=300)
@given(films.CONDITIONS)
def test_a_filter_passes_what_plain_python_does(condition):
    assert meeting(condition.text) == list(map(condition.holds, ITEMS))


@given(films.CONDITIONS, st.permutations(range(len(ITEMS))))
def test_an_update_makes_a_new_table_and_leaves_the_old_one(condition, order):
    changed = {place: ITEMS[other] for place, other in enumerate(order[:50])}
    after = [changed.get(place, each) for place, each in enumerate(ITEMS)]
    table = TABLE.with_columns(TYPES, changed.items())
    assert meeting(condition.text, table) == list(map(condition.holds, after))
    assert meeting(condition.text) == list(map(condition.holds, ITEMS))


@pytest.mark.parametrize(
    ("text", "plainly"),
    [
        (
            "in_stock or margin < 2 and year > 1990",
            "in_stock == true or (margin < 2 and year > 1990)",
        ),
        ("not in_stock == true and margin = 1", "(not (in_stock == true)) and margin == 1"),
        ("`genre` NOT IN ['Drama',] AND year IS NOT NULL", 'genre != "Drama" and year != null'),
        ("tags has ['new', '3D']", "tags has 'new' or tags has '3D'"),
        ("added >= now() - 10 weeks", "added >= now-70d"),
        ('added < "2999-01-01T00:00:00+01:00"', "margin >= 0"),
    ],
)
def test_other_spellings(text, plainly):
    assert meeting(text) == meeting(plainly)
    assert any(meeting(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year >= ", "position 9, expected a value"),
        ("genre == Drama", "position 10, expected a value"),
        ("year > 1 && margin < 2", "position 10, expected and, or"),
        ("year > 1)", "position 9, expected the end"),
        ("(year > 1", "position 10, expected and, or, or )"),
        (
            "in_stock and Genres == 'a'",
            "position 14, there is no attribute 'Genres'; did you mean 'genre'",
        ),
        ("year == '1990'", "'year' has the type number, so compare it with a number"),
        ("genre has 'Drama'", "`has` is for lists"),
        ("tags == 'new'", "test it with `has`"),
        ("genre < 'b'", "< is for numbers and dates"),
        ("in_stock == 1", "true or false"),
        ("added > 'last week'", "a date, such as"),
        ("added > 2020-01-01", "position 9, a date needs quotes"),
        ("item == 'a'", "use candidates or exclude"),
        ("year > null", "a number"),
        ("year > 1e999", "position 8, the number is too large"),
        ("not " * 21 + "in_stock", "nested over 20 deep"),
        (" or ".join(["year == 1"] * 101), "over 100 comparisons"),
        ("(" * 4001, "longer than 4,000"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, message):
    with pytest.raises(InvalidInput) as refusal:
        meeting(text)
    assert message in str(refusal.value)


SYMBOLS = "and or not in has is if now null true ( ) [ ] , == < - + 1 1e9 7d 'a' \" ` \\"
WORDS = [*TYPES, *SYMBOLS.split()]


@settings(max_examples=600)
@given(
    films.CONDITIONS,
    st.integers(0, 12),
    st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=4),
)
def test_any_text_gives_a_flag_for_each_item_or_a_position(condition, kept, junk):
    text = " ".join(condition.text.split()[:kept] + junk)
    try:
        outcome = len(meeting(text))
    except InvalidInput as error:
        outcome = str(error)
    assert outcome == len(ITEMS) or outcome.startswith("at position")


@pytest.mark.parametrize("text", ["0 if in_stock", "-1 if in_stock", "in_stock", "2", "2 if"])
def test_a_boost_needs_a_positive_factor_and_a_condition(text):
    with pytest.raises(InvalidInput, match="at position"):
        parse_boost(text)


@given(st.sets(st.integers(1, 2**31 - 1) | st.integers(1, 50), min_size=1))
def test_a_cursor_gives_back_its_items(shown):
    assert cursors.from_cursor(b"s", "q", cursors.to_cursor(b"s", "q", [*shown])) == sorted(shown)


def test_the_last_cursor_into_a_million_items_fits_in_an_address():
    shown = 1 + np.random.default_rng(0).choice(10**6, 999, replace=False)
    assert len(cursors.to_cursor(b"s", "q", shown.tolist())) < 2000
