"""API keys, of which only hashes are stored, and the secret that signs tokens and cursors."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from penchant import times
from penchant.errors import NotFound, quoted
from penchant.roles import Role
from penchant.store.tables import keys, signing
from penchant.store.transaction import Transaction


class Key(NamedTuple):
    id: int
    name: str
    role: str
    created_at: int


def new_secret() -> str:
    return f"pk_{secrets.token_hex(24)}"


def digest(secret: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def add(
    transaction: Transaction, secret: str, role: Role, name: str, *, generated: bool = False
) -> int:
    transaction.counters.key += 1
    row = Key(transaction.counters.key, name, role, times.now())._asdict()
    transaction.execute(insert(keys).values(**row, digest=digest(secret), generated=generated))
    transaction.change.controls = True
    return transaction.counters.key


def revoke(transaction: Transaction, which: str | int) -> Key:
    """Revoke the key that has this id, this name or this secret. A number is only an id."""
    live = listed(transaction.connection)
    holder = transaction.connection.scalar(
        select(keys.c.id).where(keys.c.digest == digest(str(which)))
    )
    matches = [key for key in live if str(key.id) == str(which) or key.id == holder]
    matches = matches or [key for key in live if key.name == which]
    if len(matches) != 1:
        raise NotFound(
            f"{len(matches)} keys match {quoted(which)}; `penchant keys list` shows their ids."
        )
    [key] = matches
    transaction.execute(update(keys).where(keys.c.id == key.id).values(revoked_at=times.now()))
    transaction.change.controls = True
    return key


def listed(connection: Connection) -> list[Key]:
    query = select(*keys.c[Key._fields]).where(keys.c.revoked_at.is_(None)).order_by(keys.c.id)
    return [Key(*row) for row in connection.execute(query)]


def roles(connection: Connection, *, with_generated: bool) -> dict[str, Role]:
    """The role of each live key, by its digest."""
    found = connection.execute(select(keys).where(keys.c.revoked_at.is_(None)))
    return {row.digest: Role(row.role) for row in found if with_generated or not row.generated}


def has_generated(connection: Connection) -> bool:
    return connection.execute(select(keys.c.id).where(keys.c.generated)).first() is not None


def signing_secret(connection: Connection) -> bytes:
    return bytes.fromhex(connection.execute(select(signing)).scalar_one())


def rotate_secret(transaction: Transaction) -> None:
    transaction.execute(update(signing).values(secret=secrets.token_hex(32)))
    transaction.change.controls = True
