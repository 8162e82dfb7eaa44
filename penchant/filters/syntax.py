"""The language of filters and boosts, and the conditions that it is read into."""

import math
import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from penchant import limits
from penchant.errors import InvalidInput, quoted
from penchant.times import DAY, MINUTE, SECOND

_GRAMMAR = r"""
    ?filter: either
    boost: NUMBER _IF either

    ?either: both (_OR both)*
    ?both: part (_AND part)*
    ?part: test | "(" either ")" | _NOT part -> negated
    test: field                           -> is_true
        | field COMPARISON value          -> compared
        | field _IS value                 -> equal
        | field _IS _NOT value            -> unequal
        | field _IN values                -> among
        | field _NOT _IN values           -> not_among
        | field _HAS (value | values)     -> holding

    ?field: NAME | QUOTED_NAME
    values: "[" (value ("," value)* ","?)? "]"
    value: TEXT -> text | NUMBER -> number | WORD -> word | _NOW (SIGN SPAN)? -> moment

    NAME: /[^\W\d][\w.-]*/
    QUOTED_NAME: /`[^`]+`/
    COMPARISON: /[<>=!]=|[<>=]/
    TEXT: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/s
    NUMBER: /[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?/i
    WORD: /(true|false|null)\b/i
    SIGN: /[-+]/
    SPAN: /\d+(\.\d+)?\s*(seconds?|minutes?|hours?|days?|weeks?|[smhdw])\b/
    _NOW: /now\b(\(\))?/i
    _NOT.2: /not(?![\w.-])/i
    _AND: /and\b/i
    _OR: /or\b/i
    _IN: /in\b/i
    _IS: /is\b/i
    _HAS: /has\b/i
    _IF: /if\b/i
    %ignore /\s+/
"""
_UNITS = {"s": SECOND, "m": MINUTE, "h": 60 * MINUTE, "d": DAY, "w": 7 * DAY}
_WORDS = {"true": True, "false": False, "null": None}
# What to say that the parser wanted: the first of these that would have fitted.
_WANTED = {
    "TEXT": 'a value, such as "text" in quotes, 12, true, null or now - 7d',
    "NAME": "an attribute's name",
    "COMPARISON": "==, !=, <, <=, >, >=, in or has",
    "NUMBER": 'a factor, as in 1.5 if genres has "Drama"',
    "SPAN": "a span of time, such as 7d, in s, m, h, d or w",
    "LSQB": 'a list, such as ["a", "b"]',
    "RSQB": "a comma or ]",
    "RPAR": "and, or, or )",
    "_AND": "and, or, or the end",
    "_IN": "in",
    "_IF": "if",
}


class FilterError(InvalidInput):
    def __init__(self, position: int, problem: str) -> None:
        super().__init__(f"at position {position}, {problem}")


class FromNow(NamedTuple):
    microseconds: float


type Literal = str | float | bool | FromNow | None


# Conditions are told apart by identity, as `== 1` is not `== true`. One text gives one object.
@dataclass(frozen=True, eq=False)
class Test:
    field: str
    position: int  # of the field's name, from 1
    operator: str  # in, has, or an order such as <=
    values: tuple[Literal, ...]

    @property
    def tests(self) -> tuple[Test, ...]:
        return (self,)

    @property
    def depth(self) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class Joined:
    word: str  # and, or, not
    parts: tuple[Condition, ...]
    depth: int

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        return tuple(test for part in self.parts for test in part.tests)


type Condition = Test | Joined


class Boost(NamedTuple):
    factor: float
    condition: Condition


@lru_cache(maxsize=1024)
def parse_filter(text: str) -> Condition:
    return _within_limit(_parse(text, "filter"))


@lru_cache(maxsize=1024)
def parse_boost(text: str) -> Boost:
    factor, condition = _parse(text, "boost")
    return Boost(factor, _within_limit(condition))


def _parse(text: str, start: str) -> Any:
    if len(text) > limits.FILTER_LENGTH:
        raise InvalidInput(f"is longer than {limits.FILTER_LENGTH:,} characters")
    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        is_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = len(text) if is_end else error.pos_in_stream or 0
        fitting = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        wanted = next((words for name, words in _WANTED.items() if name in fitting), "the end")
        if re.search(r"\b\d{4}$", text[:place]) and re.match(r"-\d\d", text[place:]):
            raise FilterError(place - 3, 'a date needs quotes, as in "2026-01-31"') from None
        found = "the text ends" if is_end else f"found {quoted(text[place : place + 20])}"
        raise FilterError(place + 1, f"expected {wanted}, but {found}") from None


def _within_limit(condition: Condition) -> Condition:
    if beyond := condition.tests[limits.FILTER_TESTS :]:
        problem = f"there are over {limits.FILTER_TESTS} comparisons; `in` takes many values"
        raise FilterError(beyond[0].position, problem)
    return condition


def _joined(word: str, *parts: Condition) -> Joined:
    joined = Joined(word, parts, 1 + max(part.depth for part in parts))
    if joined.depth > limits.FILTER_DEPTH:
        problem = f"and, or and not are nested over {limits.FILTER_DEPTH} deep"
        raise FilterError(joined.tests[0].position, problem)
    return joined


def _test(field: Token, operator: str, *values: Literal) -> Test:
    return Test(field.strip("`"), (field.start_pos or 0) + 1, operator, values)


@v_args(inline=True)
class _Reader(Transformer[Token, Any]):
    """A method for each rule of the grammar."""

    def boost(self, factor: Token, condition: Condition) -> tuple[float, Condition]:
        if not 1 / limits.BOOST_FACTOR <= float(factor) <= limits.BOOST_FACTOR:
            ends = f"{1 / limits.BOOST_FACTOR:f} to {limits.BOOST_FACTOR:,}"
            raise FilterError(1, f"a factor runs from {ends}; a filter leaves items out")
        return float(factor), condition

    def either(self, *parts: Condition) -> Condition:
        return _joined("or", *parts)

    def both(self, *parts: Condition) -> Condition:
        return _joined("and", *parts)

    def negated(self, part: Condition) -> Condition:
        return _joined("not", part)

    def is_true(self, field: Token) -> Condition:
        return self.equal(field, True)

    def compared(self, field: Token, comparison: Token, value: Literal) -> Condition:
        if comparison in ("=", "==", "!="):
            return (self.unequal if comparison == "!=" else self.equal)(field, value)
        return _test(field, str(comparison), value)

    def equal(self, field: Token, value: Literal) -> Condition:
        return self.among(field, [value])

    def unequal(self, field: Token, value: Literal) -> Condition:
        return self.not_among(field, [value])

    def among(self, field: Token, values: list[Literal]) -> Condition:
        return _test(field, "in", *values)

    def not_among(self, field: Token, values: list[Literal]) -> Condition:
        return self.negated(self.among(field, values))

    def holding(self, field: Token, wanted: Literal | list[Literal]) -> Condition:
        return _test(field, "has", *(wanted if isinstance(wanted, list) else [wanted]))

    def values(self, *values: Literal) -> list[Literal]:
        return list(values)

    def text(self, written: Token) -> str:
        return re.sub(r"""\\([\\"'])""", r"\1", written[1:-1])

    def number(self, written: Token) -> float:
        if not math.isfinite(number := float(written)):
            raise FilterError((written.start_pos or 0) + 1, "the number is too large")
        return number

    def word(self, written: Token) -> bool | None:
        return _WORDS[written.casefold()]

    def moment(self, sign: str = "+", span: str = "0s") -> FromNow:
        amount, unit, _ = re.split(r"\s*([smhdw])", span, maxsplit=1)
        return FromNow(float(sign + amount) * _UNITS[unit])


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["filter", "boost"], transformer=_Reader())
