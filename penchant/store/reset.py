"""Emptying one kind of data, after a wrong import."""

from sqlalchemy import Table, delete, func, select

from penchant.errors import Conflict
from penchant.store import jobs, tables
from penchant.store.transaction import Transaction


def empty(transaction: Transaction, table: Table) -> int:
    """Returns how many rows were reset. Resetting one kind never costs data of another."""
    if transaction.execute(select(tables.imports)).first():
        raise Conflict("An import is being applied; try again when it has finished.")
    count: int = transaction.execute(select(func.count()).select_from(table)).scalar_one()
    if table is tables.ratings:
        _empty_ratings(transaction)
    else:
        _empty_descriptions(transaction, table)
    transaction.counters.id_epoch += 1
    transaction.counters.data_changes += 1
    transaction.change.everything = True
    return count


def _empty_ratings(transaction: Transaction) -> None:
    """The scale, the models, and the users and items that were only mentioned go too."""
    for job in jobs.unfinished(transaction.connection):
        jobs.cancel(transaction, job.id)
    users, items, settings = tables.users, tables.items, tables.settings
    for statement in (
        delete(tables.ratings),
        delete(tables.model_versions),
        delete(settings).where(settings.c.name == "scale"),
        delete(users).where(~users.c.described),
        delete(items).where(~items.c.described),
    ):
        transaction.execute(statement)


def _empty_descriptions(transaction: Transaction, table: Table) -> None:
    """Whatever has ratings stays, as if it had only been mentioned."""
    owner = tables.ratings.c.item_id if table is tables.items else tables.ratings.c.user_id
    blank = {"attributes": {}, "described": False}
    if table is tables.items:
        blank |= {"hidden": False, "hidden_by_sync": False}
    unrated = select(table.alias().c.id).except_(select(owner))
    types = tables.attribute_types
    for statement in (
        delete(table).where(table.c.id.in_(unrated)),
        table.update().values(**blank),
        delete(types).where(types.c.owner == table.name),
    ):
        transaction.execute(statement)
