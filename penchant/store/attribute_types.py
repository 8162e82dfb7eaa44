"""The type of each attribute, fixed by its first write."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table, insert, select, update

from penchant import attributes, limits
from penchant.attributes import AttributeType, Description
from penchant.errors import Conflict, InvalidInput, InvalidRow, quoted
from penchant.store.tables import attribute_types
from penchant.store.transaction import Transaction


def read(connection: Connection, owner: Table) -> dict[str, AttributeType]:
    columns = attribute_types.c
    query = select(columns.name, columns.type).where(columns.owner == owner.name)
    found = connection.execute(query.order_by(columns.name))
    return {name: AttributeType(kind) for name, kind in found}


def declare(transaction: Transaction, owner: Table, wanted: dict[str, AttributeType]) -> None:
    stored = read(transaction.connection, owner)
    if len(stored | wanted) > limits.ATTRIBUTE_NAMES:
        raise InvalidInput(f"The {owner.name} may have {limits.ATTRIBUTE_NAMES:,} attribute names.")
    for name, kind in wanted.items():
        if name not in stored:
            row = {"owner": owner.name, "name": name, "type": kind}
            transaction.execute(insert(attribute_types), row)
        elif stored[name] is not kind:
            _retype_if_unused(transaction, owner, name, kind)


def _retype_if_unused(
    transaction: Transaction, owner: Table, name: str, kind: AttributeType
) -> None:
    with transaction.execute(select(owner.c.attributes)) as stored:
        if any(name in each for (each,) in stored):
            raise Conflict(
                f"The attribute {quoted(name)} has stored values of another type than {kind}; "
                "first remove them, by importing the file with that column empty."
            )
    columns = attribute_types.c
    is_own = columns.owner == owner.name, columns.name == name
    transaction.execute(update(attribute_types).where(*is_own).values(type=kind))


def check(transaction: Transaction, owner: Table, descriptions: Sequence[Description]) -> None:
    """Refuse values of the wrong type, and declare the attributes that are new."""
    types = read(transaction.connection, owner)
    for index, description in enumerate(descriptions):
        for name, value in description.attributes.items():
            if value is None:
                continue
            if name not in types:
                types[name] = attributes.type_of(value)
            elif not attributes.fits(value, types[name]):
                problem = f"has the type {types[name]}, which {quoted(value)} does not fit"
                raise InvalidRow(index, f"attributes.{name}", problem)
    declare(transaction, owner, types)
