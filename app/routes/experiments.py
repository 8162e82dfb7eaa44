"""Splitting users between variants, and what came of it."""

from typing import Annotated, Any, Literal, Self

from fastapi import Body, Path
from pydantic import AfterValidator, BaseModel, Field, model_validator

from app.fields import LARGEST_NUMBER, Strict
from app.guard import Call, needs, new_router
from app.listing.controls import SCENARIO_NAME, ListControls
from app.listing.rules import check_controls
from app.routes.training import IsoTime
from penchant import limits, showings
from penchant.engagement.results import results
from penchant.errors import InvalidInput, about
from penchant.experiments import TRIED_SETTINGS, Experiment, Variant
from penchant.filters.checking import unknown
from penchant.roles import Role
from penchant.settings import Settings
from penchant.store import attribute_types, experiments, scenarios, tables
from penchant.store.transaction import Transaction

router = new_router("Experiments")

_ADMIN = needs(Role.ADMIN)
Name = Annotated[str, Path(pattern=SCENARIO_NAME)]
_EXAMPLE = {
    "name": "more-variety",
    "variants": [{"name": "as-is"}, {"name": "varied", "controls": {"diversity": 0.3}}],
}


def _check_tried(settings: Settings) -> Settings:
    if others := settings.model_fields_set.difference(TRIED_SETTINGS):
        known = ", ".join(TRIED_SETTINGS)
        raise ValueError(f"may have {known}, but not {min(others)}; the rest are `controls`")
    return settings


class NewVariant(Strict):
    name: str = Field(pattern=SCENARIO_NAME)
    share: float = Field(default=1, ge=0.001, le=1e6, description="Of users, beside the others'.")
    controls: ListControls | None = Field(default=None, description="Each replaces the scenario's.")
    settings: Annotated[Settings, AfterValidator(_check_tried)] | None = Field(
        default=None, description=f"Any of {', '.join(TRIED_SETTINGS)}."
    )
    model: int | None = Field(default=None, ge=1, le=LARGEST_NUMBER, description="A kept version.")
    popular: bool = Field(default=False, description="Lists that are not personal.")

    def stored(self, all_shares: float) -> Variant:
        controls, settings = (
            each.model_dump(exclude_unset=True) if each else {}
            for each in (self.controls, self.settings)
        )
        return Variant(
            self.name, self.share / all_shares, controls, settings, self.model, self.popular
        )


class NewExperiment(Strict):
    name: str = Field(pattern=SCENARIO_NAME)
    scenario: str | None = Field(
        default=None, pattern=SCENARIO_NAME, description="By default, every list of /recommend."
    )
    metric: Literal["clicks", "conversions"] = Field(default="clicks", description="What decides.")
    variants: list[NewVariant] = Field(
        min_length=2, max_length=limits.VARIANTS, description="The first is the control."
    )

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({each.name for each in self.variants}) < len(self.variants):
            raise ValueError("needs variants with different names")
        return self


class StoredVariant(BaseModel):
    name: str
    share: float
    controls: dict[str, Any]
    settings: dict[str, Any]
    model: int | None
    popular: bool


class StoredExperiment(BaseModel):
    name: str
    scenario: str | None
    metric: str
    variants: list[StoredVariant]
    started_at: IsoTime
    stopped_at: IsoTime

    @classmethod
    def of(cls, experiment: Experiment, **more: Any) -> Self:
        variants = [each._asdict() for each in experiment.variants]
        started_at = showings.time_of(experiment.id)
        return cls.model_validate(
            vars(experiment) | {"variants": variants, "started_at": started_at} | more
        )


class Experiments(BaseModel):
    experiments: list[StoredExperiment]


class Interval(BaseModel):
    low: float
    high: float


class Measured(BaseModel):
    count: int
    per_list: float = Field(description="The busiest hundredth of users are scaled down.")
    difference: Interval | None = Field(
        description="Of `per_list` from the control's, at 95%. It holds however often you look."
    )


class VariantResults(BaseModel):
    name: str
    users: int
    lists: int
    clicks: Measured
    conversions: Measured


class Results(BaseModel):
    variants: list[VariantResults]
    balanced: bool = Field(description="Whether the counts of users fit the shares.")
    chance_of_split: float = Field(description="That of counts as far from the shares as these.")
    winner: str | None


class WithResults(StoredExperiment):
    results: Results


@router.post("/experiments", openapi_extra=_ADMIN)
async def post_experiment(
    call: Call, wanted: Annotated[NewExperiment, Body(examples=[_EXAMPLE])]
) -> StoredExperiment:
    """Start an experiment. It cannot be changed, and a list is part of one at most."""
    all_shares = sum(each.share for each in wanted.variants)
    variants = [each.stored(all_shares) for each in wanted.variants]

    def start(transaction: Transaction) -> Experiment:
        types = attribute_types.read(transaction.connection, tables.items)
        for place, variant in enumerate(wanted.variants):
            with about(f"variants.{place}.controls"):
                check_controls(variant.controls or ListControls(), types)
        if wanted.scenario and wanted.scenario not in (
            known := scenarios.read(transaction.connection)
        ):
            raise InvalidInput(f"scenario: {unknown('scenario', wanted.scenario, known)}")
        return experiments.start(transaction, wanted.name, wanted.scenario, wanted.metric, variants)

    started = await call.service.write(start)
    await call.service.catch_up()
    await call.service.arms.load_models()
    return StoredExperiment.of(started)


@router.get("/experiments", openapi_extra=_ADMIN)
def list_experiments(call: Call) -> Experiments:
    """Newest first, without their results."""
    with call.service.database.reading() as connection:
        return Experiments(
            experiments=list(map(StoredExperiment.of, experiments.every(connection)))
        )


@router.get("/experiments/{name}", openapi_extra=_ADMIN)
async def get_experiment(call: Call, name: Name) -> WithResults:
    """With its results so far."""

    def read() -> WithResults:
        with call.service.database.reading() as connection:
            found = experiments.get(connection, name)
        return WithResults.of(found, results=results(call.service.database, found))

    await call.service.list_log.flush()
    return await call.service.slowly(read)


@router.post("/experiments/{name}/stop", openapi_extra=_ADMIN)
async def stop_experiment(call: Call, name: Name) -> StoredExperiment:
    """Everyone gets the usual lists again. Late feedback on its lists still counts."""

    def stop(transaction: Transaction) -> Experiment:
        experiments.stop(transaction, experiments.get(transaction.connection, name))
        return experiments.get(transaction.connection, name)

    return StoredExperiment.of(await call.service.write(stop))


@router.delete("/experiments/{name}", openapi_extra=_ADMIN, status_code=204)
async def delete_experiment(call: Call, name: Name) -> None:
    """Stop it, and forget it with its results."""
    await call.service.write(lambda transaction: experiments.remove(transaction, name))
