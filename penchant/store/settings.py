"""The operator's settings."""

import json
from functools import lru_cache

from sqlalchemy import Connection, delete, func, insert, select

from penchant.errors import Conflict, about
from penchant.filters.checking import check
from penchant.filters.syntax import parse_filter
from penchant.settings import Scale, Settings, TrainingSettings
from penchant.store import attribute_types
from penchant.store.direct import Direct
from penchant.store.tables import imports, items, ratings, settings
from penchant.store.transaction import Transaction


def read(connection: Connection) -> Settings:
    return _validated(tuple(Direct(connection).fetch("SELECT name, value FROM settings")))


@lru_cache(maxsize=1)
def _validated(rows: tuple[tuple[str, str], ...]) -> Settings:
    return Settings(**{name: json.loads(value) for name, value in rows})


def change(transaction: Transaction, wanted: Settings) -> Settings:
    """Store the fields that are set in `wanted`."""
    current = read(transaction.connection)
    if "scale" in wanted.model_fields_set and not all(map(wanted.scale.holds, current.scale)):
        _check_narrowing(transaction.connection, wanted.scale)
    if wanted.filter and wanted.filter != current.filter:
        with about("filter"):
            check(parse_filter(wanted.filter), attribute_types.read(transaction.connection, items))
    stored = current.model_dump(exclude_unset=True)
    for name, value in current.changed(wanted).model_dump(exclude_unset=True).items():
        if stored.get(name) != value:
            transaction.execute(delete(settings).where(settings.c.name == name))
            transaction.execute(insert(settings).values(name=name, value=json.dumps(value)))
            transaction.change.controls = True
            transaction.counters.data_changes += name in TrainingSettings.model_fields
    return read(transaction.connection)


def _check_narrowing(connection: Connection, scale: Scale) -> None:
    if connection.execute(select(imports)).first():
        raise Conflict("The scale cannot be narrowed while an import is being applied.")
    ends = select(func.min(ratings.c.rating), func.max(ratings.c.rating))
    lowest, highest = connection.execute(ends).one()
    if lowest is not None and not (scale.holds(lowest) and scale.holds(highest)):
        raise Conflict(
            f"The scale {scale} would exclude stored ratings, which run from {lowest:g} to "
            f"{highest:g}."
        )
