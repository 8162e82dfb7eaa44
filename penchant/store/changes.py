"""Following the change log: what an API process must learn to be up to date."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, select

from penchant.experiments import Experiment
from penchant.roles import Role
from penchant.settings import Settings
from penchant.store import experiments, keys, scenarios, settings, versions
from penchant.store.bulk import among
from penchant.store.database import Database
from penchant.store.tables import changes, items
from penchant.store.transaction import READ_COUNTERS, Change, Counters

NOWHERE = -1  # The position of a process that has read nothing yet.
QUICK_ENTRIES = 8
_AFTER = f"""
    SELECT latest.*, CAST(body AS text)
    FROM ({READ_COUNTERS}) AS latest LEFT JOIN changes ON position > ? AND position <= ?
"""


class ItemState(NamedTuple):
    id: int
    external_id: str
    hidden: bool
    described: bool


@dataclass(frozen=True)
class Controls:
    roles: dict[str, Role]
    secret: bytes
    settings: Settings
    scenarios: dict[str, dict[str, Any]]
    versions: list[versions.Version]
    experiments: list[Experiment]  # those that are running

    @property
    def in_force(self) -> list[Settings]:
        """The site's settings, and then those of every variant that has its own."""
        variants = (each for own in self.experiments for each in own.variants if each.settings)
        return [self.settings, *(each.applied_to(self.settings) for each in variants)]


@dataclass(frozen=True)
class Update:
    counters: Counters
    change: Change
    items: list[ItemState]  # those of `change.items` that still exist, or all
    controls: Controls | None


class TooMuch(Exception):
    pass


def read_users_update(database: Database, position: int) -> Update | None:
    """In one quick read. Raises `TooMuch` unless there are few entries, and all are about users."""
    found = database.fetch(_AFTER, [position, position + QUICK_ENTRIES])
    if (counters := Counters(*found[0][:-1])).change == position:
        return None
    bodies, change = [row[-1] for row in found if row[-1]], Change()
    for body in bodies:
        change.absorb(orjson.loads(body))
    if len(bodies) != counters.change - position or change != Change(change.users):
        raise TooMuch
    return Update(counters, change, [], None)


def read_update(database: Database, position: int, *, with_generated_key: bool) -> Update | None:
    with suppress(TooMuch):
        return read_users_update(database, position)
    with database.reading() as connection:
        counters = Counters.read(connection)
        change = _change_between(connection, position, counters.change)
        controls = None
        if change.controls or change.everything:
            controls = Controls(
                keys.roles(connection, with_generated=with_generated_key),
                keys.signing_secret(connection),
                settings.read(connection),
                scenarios.read(connection),
                versions.kept(connection),
                experiments.running(connection),
            )
        return Update(counters, change, _item_states(connection, change), controls)


def latest_actors(connection: Connection, position: int, most: int) -> list[int]:
    """Some of the users whose rows have changed after that position, the latest first."""
    query = select(changes.c.body).where(changes.c.position > position)
    users: dict[int, None] = {}
    with connection.scalars(
        query.order_by(changes.c.position.desc()).execution_options(yield_per=100)
    ) as entries:
        while len(users) < most and (entry := next(entries, None)):
            users |= dict.fromkeys(entry.get("users", ()))
    return list(users)[:most]


def _change_between(connection: Connection, position: int, latest: int) -> Change:
    if position == NOWHERE:
        return Change(everything=True)
    entries = connection.scalars(select(changes.c.body).where(changes.c.position > position)).all()
    # Entries are missing if the log was trimmed past us, or the database went back in time.
    change = Change(everything=len(entries) != latest - position)
    for entry in entries:
        change.absorb(entry)
    return change


def _item_states(connection: Connection, change: Change) -> list[ItemState]:
    query = select(*items.c[ItemState._fields])
    if not change.everything:
        if not change.items:
            return []
        query = query.where(among(connection, items.c.id, change.items))
    return [ItemState(*row) for row in connection.execute(query)]
