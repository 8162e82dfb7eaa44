"""What an operator changes while the service runs."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
)

from penchant import attributes, limits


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


class TrainingSettings(BaseModel):
    """Those that take effect at the next retrain."""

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

    def of_training(self) -> dict[str, Any]:
        return self.model_dump(include=set(TrainingSettings.model_fields))


class Settings(TrainingSettings):
    """Only values that someone chose are stored, so `model_fields_set` tells them from defaults."""

    scale: ScaleField = Field(
        default=Scale(0, 5), description="The lowest and highest rating, `MIN:MAX`."
    )
    catalogue_only: StrictBool = Field(
        default=False, description="List only items that were posted or imported as items."
    )
