"""A generated catalogue with attributes of every type, and conditions that a test can check."""

import operator
from typing import NamedTuple

import orjson
import polars as pl
from hypothesis import strategies as st

from penchant import synthetic, times
from tests.support.in_process import import_text

TAGS = "new", "cult", "3D"


def catalogue(genres):
    """By item id. Some items lack a year or tags, and two attributes are the operator's secret."""
    rows = orjson.loads(pl.DataFrame(synthetic.describe(genres)).write_json())
    for n, row in enumerate(rows):
        row |= {"margin": n % 7, "tags": [tag for bit, tag in enumerate(TAGS) if n // 8 >> bit & 1]}
        if n % 11 == 0:
            del row["year"]
    return {str(n): row for n, row in enumerate(rows)}


def stock(api, database, user_count=150, item_count=160):
    """Load and train. Returns the items' attributes, and what each user rated."""
    generated = synthetic.generate(user_count, item_count, 20)
    items, ratings = catalogue(generated.genres), generated.ratings
    api.ok("POST", "/items", [{"item": item, "attributes": each} for item, each in items.items()])
    columns = ratings.users, ratings.items, ratings.values, ratings.times // times.SECOND
    frame = pl.DataFrame(columns, schema=["user", "item", "rating", "timestamp"])
    import_text(database, frame.write_csv())
    api.train()
    api.wait_for_trends()
    by_user = frame.group_by("user").agg("item").iter_rows()
    return items, {str(user): set(map(str, own)) for user, own in by_user}


class Condition(NamedTuple):
    text: str
    holds: object  # a function of an item's attributes


def _compared(name, sign, value):
    test = {"<": operator.lt, ">=": operator.ge, "==": operator.eq}[sign]
    return Condition(f"{name} {sign} {value}", lambda own: name in own and test(own[name], value))


def _among(genres):
    return Condition(
        f"genre in {orjson.dumps(genres).decode()}", lambda own: own["genre"] in genres
    )


def _added_within(days):
    since = times.now() - days * times.DAY
    return Condition(f"added > now - {days}d", lambda own: times.from_iso(own["added"]) > since)


def _joined(word, parts):
    test = all if word == "and" else any
    text = f" {word} ".join(f"({each.text})" for each in parts)
    return Condition(text, lambda own: test(each.holds(own) for each in parts))


def _negated(part):
    return Condition(f"not ({part.text})", lambda own: not part.holds(own))


_SIGNS = st.sampled_from(["<", ">=", "=="])
_TESTS = st.one_of(
    st.builds(_compared, st.just("year"), _SIGNS, st.integers(1955, 2030)),
    st.builds(_compared, st.just("margin"), _SIGNS, st.integers(0, 7)),
    st.builds(_among, st.lists(st.sampled_from([*synthetic.GENRES, "Opera"]), max_size=12)),
    st.builds(_added_within, st.integers(0, 800)),
    st.sampled_from(TAGS).map(
        lambda tag: Condition(f"tags has '{tag}'", lambda own: tag in own["tags"])
    ),
    st.just(Condition("in_stock == true", lambda own: own["in_stock"])),
    st.just(Condition("year == null", lambda own: "year" not in own)),
    st.just(Condition("year != 1999", lambda own: own.get("year") != 1999)),
)
CONDITIONS = st.recursive(
    _TESTS,
    lambda parts: (
        parts.map(_negated)
        | st.builds(
            _joined, st.sampled_from(["and", "or"]), st.lists(parts, min_size=2, max_size=3)
        )
    ),
    max_leaves=6,
)
