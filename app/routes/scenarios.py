"""Named sets of list controls."""

from typing import Annotated, Any

from fastapi import Body, Path
from pydantic import BaseModel

from app.guard import Call, needs, new_router
from app.listing.controls import SCENARIO_NAME, ListControls
from app.listing.rules import check_controls
from penchant.errors import NotFound, quoted
from penchant.roles import Role
from penchant.store import attribute_types, scenarios, tables
from penchant.store.transaction import Transaction

router = new_router("Scenarios")


class Scenario(ListControls):
    name: str


class Scenarios(BaseModel):
    scenarios: list[Scenario]


Name = Annotated[str, Path(pattern=SCENARIO_NAME)]
_ADMIN: dict[str, Any] = {"openapi_extra": needs(Role.ADMIN), "response_model_exclude_unset": True}
_EXAMPLE = {"k": 12, "diversity": 0.3, "attributes": True}


@router.get("/scenarios", **_ADMIN)
async def list_scenarios(call: Call) -> Scenarios:
    stored = call.service.scenarios
    return Scenarios(scenarios=[Scenario(name=name, **stored[name]) for name in sorted(stored)])


@router.get("/scenarios/{name}", **_ADMIN)
async def get_scenario(call: Call, name: Name) -> Scenario:
    if name not in call.service.scenarios:
        raise NotFound(f"There is no scenario {quoted(name)}.")
    return Scenario(name=name, **call.service.scenarios[name])


@router.put("/scenarios/{name}", **_ADMIN)
async def put_scenario(
    call: Call, name: Name, controls: Annotated[ListControls, Body(examples=[_EXAMPLE])]
) -> Scenario:
    """Create or replace a scenario. It holds from the next list."""
    given = controls.model_dump(exclude_defaults=True)

    def put(transaction: Transaction) -> None:
        check_controls(controls, attribute_types.read(transaction.connection, tables.items))
        scenarios.put(transaction, name, given)

    await call.service.write(put)
    return Scenario(name=name, **given)


@router.delete("/scenarios/{name}", openapi_extra=needs(Role.ADMIN), status_code=204)
async def delete_scenario(call: Call, name: Name) -> None:
    await call.service.write(lambda transaction: scenarios.remove(transaction, name))
