"""What an operator changes while the service runs."""

from typing import Annotated, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
)

from penchant import limits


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


class Settings(BaseModel):
    """Only values that someone chose are stored, so `model_fields_set` tells them from defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scale: ScaleField = Field(
        default=Scale(0, 5), description="The lowest and highest rating, `MIN:MAX`."
    )
    catalogue_only: StrictBool = Field(
        default=False, description="List only items that were posted or imported as items."
    )
