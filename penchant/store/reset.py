"""Emptying one kind of data, after a wrong import."""

from sqlalchemy import ColumnElement, Table, delete, func, select

from penchant.errors import Conflict
from penchant.store import experiments, jobs, suspects, tables
from penchant.store.transaction import Transaction


def empty(transaction: Transaction, table: Table) -> int:
    """Returns how many rows were reset. Resetting one kind never costs data of another."""
    if transaction.execute(select(tables.imports)).first():
        raise Conflict("An import is being applied; try again when it has finished.")
    count: int = transaction.execute(select(func.count()).select_from(table)).scalar_one()
    if table in (tables.ratings, tables.events):
        _empty_feedback(transaction, table)
    else:
        _empty_descriptions(transaction, table)
    suspects.forget_the_gone(transaction)
    transaction.counters.id_epoch += 1
    transaction.counters.data_changes += 1
    transaction.change.everything = True
    return count


def _empty_feedback(transaction: Transaction, table: Table) -> None:
    """The models go too, and so do the users and items that nothing else mentions."""
    for job in jobs.unfinished(transaction.connection, (jobs.JobKind.RETRAIN,)):
        jobs.cancel(transaction, job.id)
    transaction.execute(delete(table))
    transaction.execute(delete(tables.model_versions))
    transaction.execute(delete(tables.drift))
    for experiment in experiments.running(transaction.connection):
        experiments.stop(transaction, experiment)
    if table is tables.ratings:
        suspects.record(transaction, [])
        transaction.execute(delete(tables.settings).where(tables.settings.c.name == "scale"))
    for owner in (tables.users, tables.items):
        transaction.execute(delete(owner).where(~owner.c.described, _is_unmentioned(owner)))


def _is_unmentioned(table: Table) -> ColumnElement[bool]:
    column = "item_id" if table is tables.items else "user_id"
    mentioned = (select(each.c[column]) for each in (tables.ratings, tables.events))
    return table.c.id.in_(select(table.alias().c.id).except_(*mentioned))


def _empty_descriptions(transaction: Transaction, table: Table) -> None:
    """Whatever has ratings or events stays, as if it had only been mentioned."""
    blank = {"attributes": {}, "described": False}
    if table is tables.items:
        blank |= {"hidden": False, "hidden_by_sync": False}
    types = tables.attribute_types
    for statement in (
        delete(table).where(_is_unmentioned(table)),
        table.update().values(**blank),
        delete(types).where(types.c.owner == table.name),
    ):
        transaction.execute(statement)
