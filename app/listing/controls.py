"""What a request, or a scenario, may say about a list."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
)

from app.fields import Id, Moment, Strict
from penchant import attributes, limits
from penchant.activity import NO_CONTEXT, Context, context_of
from penchant.events import check_context
from penchant.settings import AttributeName, EventType, Exploration, Rotation

SCENARIO_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$"


def _check_condition(text: str) -> str:
    """Parsing it takes longer, and waits for its list's own turn."""
    return attributes.check_text(text, limits.FILTER_LENGTH)


def _check_cap(given: object) -> object:
    parse_cap(attributes.check_text(given, limits.FILTER_LENGTH) if isinstance(given, str) else "")
    return given


def parse_cap(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(.{1,128}):0*([1-9][0-9]{0,5})", text, re.DOTALL)):
        raise ValueError("is written ATTRIBUTE:COUNT, such as brand:2, with a count from 1")
    return found[1], int(found[2])


def _as_list(given: object) -> object:
    return given if isinstance(given, list) else [] if given is None else [given]


def _as_text(given: object) -> object:
    return ",".join(given) if isinstance(given, list) else given


def _names(given: object) -> object:
    if not isinstance(given, str):
        return given
    if given.lower() in ("true", "false"):
        return given.lower() == "true"
    return [name.strip() for name in given.split(",") if name.strip()]


def _check_shown(given: object) -> bool | list[str] | None:
    if (shown := _names(given)) is None or isinstance(shown, bool):
        return shown
    if not isinstance(shown, list) or not all(isinstance(name, str) for name in shown):
        raise ValueError("must be true, false, or a list of attributes' names")
    if len(shown) > limits.ATTRIBUTE_NAMES:
        raise ValueError(f"names over {limits.ATTRIBUTE_NAMES:,} attributes")
    return list(map(attributes.check_name, shown))


def _context(given: Any) -> Context:
    if isinstance(given, list | frozenset):
        pairs = [str(each).partition(":") for each in given]
        if not all(colon for _, colon, _ in pairs):
            raise ValueError("is written NAME:VALUE, such as device:phone")
        given = {name: value for name, _, value in pairs}
    return NO_CONTEXT if given is None else context_of(check_context(given))


_MANY = BeforeValidator(_as_list)
_Condition = Annotated[str, AfterValidator(_check_condition)]
_Cap = Annotated[str, BeforeValidator(_check_cap)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Shown = Annotated[
    bool | list[str] | None,
    PlainValidator(_check_shown, json_schema_input_type=bool | list[AttributeName] | None),
]
_TEXTS = WithJsonSchema({"type": "array", "items": {"type": "string"}})


class ListControls(Strict):
    """All that a scenario can hold. What is left out has its default."""

    model_config = ConfigDict(frozen=True)

    k: int | None = Field(
        default=None, ge=1, le=limits.LIST_LENGTH, description="How many items; 10 by default."
    )
    filter: _Condition | None = Field(
        default=None, description='Such as `genres has "Comedy" and year >= 1990`.'
    )
    boost: Annotated[list[_Condition], Field(max_length=limits.BOOSTS), _MANY] = Field(
        default=[], description='Such as `1.5 if genres has "Drama"`.'
    )
    exclude: Annotated[list[Id], Field(max_length=limits.BATCH_ROWS), _MANY] = Field(
        default=[], description="Items to leave out."
    )
    include_seen: bool | None = Field(
        default=None, description="Also list what the user rated, bought or dismissed."
    )
    diversity: _Share | None = Field(default=None, description="Keeps like items apart.")
    novelty: _Share | None = Field(default=None, description="Favours less known items.")
    exploration: Exploration | None = Field(
        default=None, description="The share of slots for new or little-known items."
    )
    rotation: Rotation | None = Field(
        default=None, description="Lowers what the user was shown often and ignored."
    )
    max_per: Annotated[list[_Cap], Field(max_length=limits.CAPS), _MANY] = Field(
        default=[], description="Such as `brand:2`: the most items of one brand on a page."
    )
    attributes: _Shown = Field(default=None, description="Which to send with each item, or all.")
    explain: bool | None = Field(default=None, description="Adds `because` to each item.")

    @cached_property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


class Asked(ListControls):
    scenario: str | None = Field(
        default=None, pattern=SCENARIO_NAME, description="Stored controls, to which these add."
    )
    cursor: str | None = Field(default=None, description="The `next` of the page before.")
    at: Moment | None = Field(default=None, description="The request's time; now by default.")
    context: Annotated[
        Context, PlainValidator(_context, json_schema_input_type=dict[str, str] | None)
    ] = Field(default_factory=frozenset, description='Such as `{"device": "phone"}`.')

    @cached_property
    def query(self) -> str:
        """What a cursor is bound to: all that chooses and orders items, but not how many."""
        plain = self.scenario, self.filter or None, bool(self.include_seen)
        lists = self.boost, self.exclude, self.max_per, self.context
        return ascii([*plain, self.diversity or 0, self.novelty or 0, *map(sorted, lists)])


class InQuery(Asked):
    """As the parameters of an address, where all is text."""

    model_config = ConfigDict(strict=False)

    attributes: Annotated[_Shown, BeforeValidator(_as_text), WithJsonSchema({"type": "string"})] = (
        Field(
            default=None, description="`true` for all of each item's attributes, or `title,image`."
        )
    )
    context: Annotated[Context, PlainValidator(_context), _TEXTS] = Field(
        default_factory=frozenset, description="Such as `device:phone`."
    )


class ForAnyone(InQuery):
    user: Id | None = Field(default=None, description="Leaves out what this user has had.")


class ForAnItem(ForAnyone):
    by: Literal["likeness", "purchase"] = Field(
        default="likeness", description="`purchase` lists what was bought together with it."
    )


class Met(Strict):
    """One entry of a visitor's history."""

    item: Id
    rating: float | None = None
    type: EventType = Field(default="view", description="The event, if there is no rating.")


class ListRequest(Asked):
    user: Id | None = None
    history: list[Met] = Field(
        default=[],
        max_length=limits.BATCH_ROWS,
        description="Oldest first. It follows the user's own, and is not stored.",
    )
    candidates: list[Id] | None = Field(
        default=None, max_length=limits.BATCH_ROWS, description="List only these."
    )
