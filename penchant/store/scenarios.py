"""Named sets of list controls. The API checks them; here they are plain JSON."""

from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from penchant import limits
from penchant.errors import Conflict, InvalidInput, NotFound, quoted
from penchant.store import experiments
from penchant.store.tables import scenarios
from penchant.store.transaction import Transaction


def read(connection: Connection) -> dict[str, dict[str, Any]]:
    return {row.name: row.controls for row in connection.execute(select(scenarios))}


def put(transaction: Transaction, name: str, controls: dict[str, Any]) -> None:
    transaction.execute(delete(scenarios).where(scenarios.c.name == name))
    others = transaction.execute(select(func.count()).select_from(scenarios)).scalar_one()
    if others >= limits.SCENARIOS:
        raise InvalidInput(f"There may be {limits.SCENARIOS:,} scenarios; delete one first.")
    transaction.execute(insert(scenarios).values(name=name, controls=controls))
    transaction.change.controls = True


def remove(transaction: Transaction, name: str) -> None:
    for each in experiments.running(transaction.connection):
        if each.scenario == name:
            raise Conflict(
                f"The experiment {quoted(each.name)} runs on this scenario; stop it first."
            )
    doomed = delete(scenarios).where(scenarios.c.name == name).returning(scenarios.c.name)
    if not transaction.execute(doomed).all():
        raise NotFound(f"There is no scenario {quoted(name)}.")
    transaction.change.controls = True
