"""Experiments. The API checks their variants; here those are plain JSON."""

from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from penchant import limits, showings, times
from penchant.errors import Conflict, NotFound, quoted
from penchant.experiments import Experiment, Variant
from penchant.store import settings
from penchant.store.tables import experiments, model_versions
from penchant.store.transaction import Transaction


def every(connection: Connection) -> list[Experiment]:
    """Newest first."""
    rows = connection.execute(select(experiments).order_by(experiments.c.id.desc())).mappings()
    return [
        replace(Experiment(**row), variants=[Variant(**each) for each in row["variants"]])
        for row in rows
    ]


def running(connection: Connection) -> list[Experiment]:
    return [each for each in every(connection) if each.stopped_at is None]


def get(connection: Connection, name: str) -> Experiment:
    if found := [each for each in every(connection) if each.name == name]:
        return found[0]
    raise NotFound(f"There is no experiment {quoted(name)}.")


def start(
    transaction: Transaction, name: str, scenario: str | None, metric: str, variants: list[Variant]
) -> Experiment:
    new = Experiment(showings.new_id(), name, scenario, metric, variants)
    _check_room(every(transaction.connection), new)
    if not settings.read(transaction.connection).list_log_days:
        raise Conflict("An experiment needs the log of lists, and the setting list_log_days is 0.")
    if missing := new.models - set(
        transaction.connection.scalars(select(model_versions.c.version))
    ):
        raise NotFound(f"No model version {min(missing)} is kept.")
    row = asdict(new) | {"variants": [each._asdict() for each in variants]}
    transaction.execute(insert(experiments).values(row))
    transaction.change.controls = True
    return new


def stop(transaction: Transaction, experiment: Experiment) -> None:
    is_running = experiments.c.id == experiment.id, experiments.c.stopped_at.is_(None)
    transaction.execute(update(experiments).where(*is_running).values(stopped_at=times.now()))
    transaction.change.controls = True


def keep_results(transaction: Transaction, experiment: Experiment, results: dict[str, Any]) -> None:
    """The first stand: another worker may have counted after lists began to go."""
    is_open = experiments.c.id == experiment.id, experiments.c.results.is_(None)
    transaction.execute(update(experiments).where(*is_open).values(results=results))


def remove(transaction: Transaction, name: str) -> None:
    doomed = get(transaction.connection, name)
    transaction.execute(delete(experiments).where(experiments.c.id == doomed.id))
    transaction.change.controls = True


def _check_room(stored: list[Experiment], new: Experiment) -> None:
    if len(stored) >= limits.EXPERIMENTS:
        raise Conflict(f"There may be {limits.EXPERIMENTS} experiments; delete one first.")
    for other in stored:
        if other.name == new.name:
            raise Conflict(f"There is an experiment {quoted(new.name)} already.")
        if other.stopped_at is None and (other.covers(new.scenario) or new.covers(other.scenario)):
            raise Conflict(
                f"The experiment {quoted(other.name)} is running on some of the same lists; "
                "stop it first, or give each a scenario of its own."
            )
