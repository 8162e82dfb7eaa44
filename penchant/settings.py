"""What an operator changes while the service runs."""

import json
import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
)

from penchant import attributes, limits
from penchant.errors import InvalidInput, quoted
from penchant.ranking import signals


class Scale(NamedTuple):
    lowest: float
    highest: float

    @classmethod
    def parse(cls, given: object) -> Self:
        """From `MIN:MAX`, or from a pair of numbers."""
        ends = given if isinstance(given, list | tuple) else str(given).split(":")
        try:
            lowest, highest = (float(str(end)) for end in ends)
        except ValueError:
            raise ValueError("a scale is written MIN:MAX, such as 1:5") from None
        if not -limits.RATING_SIZE <= lowest < highest <= limits.RATING_SIZE:
            raise ValueError(f"a scale needs MIN below MAX, both within ±{limits.RATING_SIZE:g}")
        return cls(lowest, highest)

    def holds(self, rating: float) -> bool:
        return self.lowest <= rating <= self.highest

    def __str__(self) -> str:
        return f"{self.lowest:.15g}:{self.highest:.15g}"


ScaleField = Annotated[
    Scale,
    PlainValidator(Scale.parse),
    PlainSerializer(str),
    WithJsonSchema({"type": "string", "examples": ["1:5"]}),
]


AttributeName = Annotated[str, AfterValidator(attributes.check_name)]


def _check_signal(name: str) -> str:
    if name not in signals.NAMES:
        raise ValueError(f"{quoted(name)} is no signal; there are {', '.join(signals.NAMES)}")
    return name


def check_event_type(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,40}", name):
        raise ValueError("an event type is up to 40 letters, digits, _ and -")
    return name.lower()


def _check_filter(given: object) -> object:
    if isinstance(given, str):
        return attributes.check_text(given, limits.FILTER_LENGTH).rstrip()
    return "" if given is None else given


SignalName = Annotated[str, AfterValidator(_check_signal)]
EventType = Annotated[str, AfterValidator(check_event_type)]
PinnedWeights = dict[SignalName, Annotated[float, Field(ge=0, le=1e6, strict=True)]]
Exploration = Annotated[float, Field(ge=0, le=limits.EXPLORATION)]
Rotation = Annotated[float, Field(ge=0, le=1)]
EVENT_WEIGHTS = {"view": 0.2, "click": 0.3, "like": 1, "cart": 0.6, "purchase": 1, "dismiss": -1}


class TrainingSettings(BaseModel):
    """Those that a retrain reads."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rating_model: Literal["mmmf", "bayes"] = Field(
        default="mmmf", description="Maximum-margin factorization, or the slower Bayesian one."
    )
    loss: Literal[
        "logistic-all",
        "hinge-all",
        "squares-all",
        "logistic-immediate",
        "hinge-immediate",
        "squares-immediate",
        "proportional-odds",
    ] = Field(default="logistic-all", description="What `mmmf` minimises.")
    sparsity: float = Field(
        default=0.0,
        ge=0,
        le=100,
        strict=True,
        description="The weight of an L1 term on `mmmf`'s item factors, as a multiple of lambda.",
    )
    ignored_attributes: list[AttributeName] = Field(
        default=[],
        max_length=2 * limits.ATTRIBUTE_NAMES,
        description="Attributes of users or items that no model may use.",
    )
    correct_selection: StrictBool = Field(
        default=False,
        description="Predict for any item, allowing for users' habit of rating what they like.",
    )
    event_weights: dict[EventType, Annotated[float, Field(ge=-1, le=1, strict=True)]] = Field(
        default={name: float(weight) for name, weight in EVENT_WEIGHTS.items()},
        max_length=limits.EVENT_TYPES,
        description="Each event type's weight: 1 is a top rating, -1 the lowest. Merged by type.",
    )
    repeat_purchases: StrictBool = Field(
        default=False, description="Let items that a user has bought return to their lists."
    )
    signals_off: list[SignalName] = Field(
        default=[], max_length=100, description="Signals that lists do without."
    )
    list_effort: float = Field(
        default=1.0,
        ge=0.1,
        le=20,
        strict=True,
        description="Multiplies the time that a retrain gives the `choice` signal.",
    )

    def of_training(self) -> dict[str, Any]:
        return self.model_dump(include=set(TrainingSettings.model_fields))


def _hide_defaults(schema: dict[str, Any]) -> None:
    """A generated client would send them with every change, and so undo all earlier ones."""
    for field in schema["properties"].values():
        field["description"] += f" By default `{json.dumps(field.pop('default'))}`."


# Only values that someone chose are stored, so `model_fields_set` tells them from defaults.
class Settings(TrainingSettings):
    model_config = ConfigDict(json_schema_extra=_hide_defaults)

    scale: ScaleField = Field(
        default="0:5",
        validate_default=True,
        description="The lowest and highest rating, `MIN:MAX`.",
    )
    catalogue_only: StrictBool = Field(
        default=False, description="List only items that were posted or imported as items."
    )
    pinned_weights: PinnedWeights = Field(
        default={}, description="Your own weight for each signal, in place of the learned blend."
    )
    pinned_by: Literal["score", "rank"] = Field(
        default="score", description="Whether pinned weights blend standardised scores, or ranks."
    )
    filter: Annotated[str, BeforeValidator(_check_filter)] = Field(
        default="", description="A condition that the items of every list must meet."
    )
    public_attributes: list[AttributeName] = Field(
        default=[],
        max_length=limits.ATTRIBUTE_NAMES,
        description="The attributes of items that a token may see and filter on.",
    )
    token_event_types: list[EventType] = Field(
        default=[name for name in EVENT_WEIGHTS if name != "purchase"],
        max_length=limits.EVENT_TYPES,
        description="The types of event that a token may send.",
    )
    token_rate: int = Field(
        default=300, ge=1, le=10**9, strict=True, description="A token's requests a minute."
    )
    event_retention_days: int = Field(
        default=0,
        ge=0,
        le=36_500,
        strict=True,
        description="Events older than this are deleted; 0 keeps them all.",
    )
    list_log_days: int = Field(
        default=30,
        ge=0,
        le=3_650,
        strict=True,
        description="How long served lists stay in the log; 0 logs none.",
    )
    conversion_types: list[EventType] = Field(
        default=["purchase"],
        max_length=limits.EVENT_TYPES,
        description="The types of event that count as a conversion, as a high rating does.",
    )
    learn_from_clicks: StrictBool = Field(
        default=True, description="Use what clicks on served lists have taught the blend."
    )
    exploration: Exploration = Field(
        default=0.0,
        strict=True,
        description="The share of /recommend's slots for new or little-known items.",
    )
    rotation: Rotation = Field(
        default=0.0,
        strict=True,
        description="How far to lower what a user was shown often and ignored.",
    )

    @property
    def unknown_event_type(self) -> str:
        """What to say after the name of one."""
        known = ", ".join(self.event_weights)
        return f"is no event type; there are {known}, and the setting event_weights adds more"

    def changed(self, wanted: Settings) -> Self:
        """With the fields that are set in `wanted`. Event weights merge by type."""
        given = wanted.model_dump(exclude_unset=True)
        if "event_weights" in given:
            given["event_weights"] = self.event_weights | wanted.event_weights
            if len(given["event_weights"]) > limits.EVENT_TYPES:
                raise InvalidInput(
                    f"event_weights: there may be {limits.EVENT_TYPES} types at most."
                )
        changed = type(self)(**self.model_dump(exclude_unset=True) | given)
        for name in set(given.get("conversion_types", ())).difference(changed.event_weights):
            raise InvalidInput(f"conversion_types: {quoted(name)} {changed.unknown_event_type}.")
        return changed

    def without(self, signal: str) -> Self:
        return self.model_copy(update={"signals_off": [*self.signals_off, signal]})
