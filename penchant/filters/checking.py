"""Whether a condition fits the attributes that items have."""

import difflib
from collections.abc import Collection, Mapping

from penchant.attributes import AttributeType, fits
from penchant.errors import quoted
from penchant.filters.syntax import Condition, FilterError, FromNow, Literal, Test

Types = Mapping[str, AttributeType]

_EXAMPLES = {
    AttributeType.TEXT: 'text in quotes, such as "a"',
    AttributeType.LIST: 'text in quotes, such as "a"',
    AttributeType.NUMBER: "a number",
    AttributeType.BOOLEAN: "true or false",
    AttributeType.DATE: 'a date, such as "2026-01-31" or now - 7d',
}
_MOST_NAMED = 10


def check(condition: Condition, types: Types) -> None:
    for test in condition.tests:
        if test.field not in types and test.field in ("item", "id"):
            raise FilterError(test.position, "an id is no attribute; use candidates or exclude")
        if test.field not in types:
            raise FilterError(test.position, unknown("attribute", test.field, types))
        if problem := mismatch(test, types[test.field]):
            described = f"{quoted(test.field)} has the type {types[test.field]}"
            raise FilterError(test.position, f"{described}, {problem}")


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    """What to say of a name that is none of those known."""
    by_spelling = {each.casefold(): each for each in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_spelling, 1):
        advice = f"did you mean {quoted(by_spelling[nearest[0]])}?"
    else:
        named = ", ".join(map(quoted, sorted(known)[:_MOST_NAMED])) or "none"
        advice = f"there are {named}{', ...' * (len(known) > _MOST_NAMED)}"
    return f"there is no {kind} {quoted(name)}; {advice}"


def mismatch(test: Test, kind: AttributeType) -> str | None:
    values = [each for each in test.values if each is not None or test.operator != "in"]
    if test.operator == "has" and kind is not AttributeType.LIST:
        return "and `has` is for lists; use == or in"
    if test.operator != "has" and kind is AttributeType.LIST and values:
        return "so test it with `has`"
    if test.operator not in ("in", "has") and kind in (AttributeType.TEXT, AttributeType.BOOLEAN):
        return f"and {test.operator} is for numbers and dates"
    if not all(_fits(each, kind) for each in values):
        return f"so compare it with {_EXAMPLES[kind]}"
    return None


def _fits(value: Literal, kind: AttributeType) -> bool:
    if isinstance(value, FromNow):
        return kind is AttributeType.DATE
    expected = AttributeType.TEXT if kind is AttributeType.LIST else kind
    return value is not None and fits(value, expected)
