"""The tables. Times are whole microseconds (see `penchant.times`).

There are no foreign keys: writers take turns, so the code that writes can keep references whole,
and checking each row again would slow bulk writes severalfold.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Text,
    false,
    text,
)
from sqlalchemy import Table as Table  # Callers name a table by this type.
from sqlalchemy.types import TypeEngine

metadata = MetaData()


def _key(name: str, kind: type[TypeEngine[Any]] = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: type[TypeEngine[Any]], *, unique: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, unique=unique)


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _list_named(table: str) -> tuple[Column[str], Index]:
    """Lists' ids rise with time, so feedback is read by ranges of them, in the order of bytes."""
    kind = Text().with_variant(Text(collation="C"), "postgresql")
    return Column("recommendation", kind), _index_where(table, "recommendation", "recommendation")


def _index_where(table: str, key: str, given: str) -> Index:
    """Of only the rows that have `given`, so that all others are written as fast as without it."""
    has = text(f"{given} IS NOT NULL")
    return Index(f"ix_{table}_{given}", key, sqlite_where=has, postgresql_where=has)


# One row. Every number comes from here, so none is used twice and all follow commit order.
counters = Table(
    "counters",
    metadata,
    _key("installation", Text),
    _required("change", BigInteger),
    _required("user", Integer),
    _required("item", Integer),
    _required("arrival", BigInteger),
    _required("job", Integer),
    _required("version", Integer),
    _required("key", Integer),
    _required("data_changes", BigInteger),
    _required("id_epoch", BigInteger),
    _required("erased_until", BigInteger),
)

changes = Table("changes", metadata, _key("position", BigInteger), _required("body", JSON))

# A user or item is `described` once written in its own right, not only mentioned in feedback.
users = Table(
    "users",
    metadata,
    _key("id"),
    _required("external_id", Text, unique=True),
    Column("attributes", JSON, nullable=False, server_default="{}"),
    _flag("described"),
)

items = Table(
    "items",
    metadata,
    _key("id"),
    _required("external_id", Text, unique=True),
    Column("attributes", JSON, nullable=False, server_default="{}"),
    _flag("described"),
    _flag("hidden"),
    _flag("hidden_by_sync"),
    # The count of data changes when its attributes last changed.
    Column("revision", BigInteger, nullable=False, server_default="0", index=True),
)

# Hashes of deleted items' ids, so that late feedback cannot bring them back.
deleted_items = Table("deleted_items", metadata, _key("digest", Text))

# Hashes of erased users' ids. Rows of theirs that are no later than `until` are dropped.
tombstones = Table("tombstones", metadata, _key("digest", Text), _required("until", BigInteger))

attribute_types = Table(
    "attribute_types", metadata, _key("owner", Text), _key("name", Text), _required("type", Text)
)

# No index by item: it would scatter every bulk write. The rare look-ups by item probe each user.
ratings = Table(
    "ratings",
    metadata,
    _key("user_id"),
    _key("item_id"),
    _required("rating", Double),
    _required("time", BigInteger),
    _required("arrival", BigInteger),
    *_list_named("ratings"),
    sqlite_with_rowid=False,
)

# `key` is a hash of the event's id or of its content, or else minus its arrival.
events = Table(
    "events",
    metadata,
    _key("user_id"),
    _key("item_id"),
    _key("type", Text),
    _key("key", BigInteger),
    _required("value", Double),
    _required("time", BigInteger),
    _required("arrival", BigInteger),
    Column("event_id", Text),
    Column("session", Text),
    Column("context", Text),
    *_list_named("events"),
    sqlite_with_rowid=False,
)

# The log of served lists; see `penchant.showings`. SQLite's own row id has to be called INTEGER.
lists = Table(
    "lists",
    metadata,
    Column(
        "id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("visitor", BigInteger),
    _required("route", Text),
    Column("scenario", Text),
    Column("model", Integer),
    Column("experiment", BigInteger),
    Column("variant", Integer),
    _required("skipped", Integer),
    _required("items", LargeBinary),
    Column("choices", Text),
    Column("former_visitor", BigInteger),
    Column("signals", Text),
    Column("study", LargeBinary),
    _required("shelf", Integer),  # See `store.shelves`.
    Index("ix_lists_visitor", "shelf", "visitor", "id"),
    _index_where("lists", "id", "study"),
)

experiments = Table(
    "experiments",
    metadata,
    _key("id", BigInteger),
    _required("name", Text, unique=True),
    Column("scenario", Text),
    _required("metric", Text),
    _required("variants", JSON),
    Column("stopped_at", BigInteger),
    Column("results", JSON(none_as_null=True)),
)

# What the last retrain found about a user, and what an operator has ruled. Either may be null.
suspects = Table(
    "suspects",
    metadata,
    _key("user_id"),
    Column("finding", Text),
    Column("item", Integer),
    Column("evidence", Text),  # as JSON
    Column("ruling", Text),
)

# One row at most. `tuning` is the count of data changes when the watched model last started cold.
drift = Table("drift", metadata, _key("tuning", BigInteger), _required("watch", JSON))

# Values are JSON text. In a JSON column SQLite would turn a bare number into a number.
settings = Table("settings", metadata, _key("name", Text), _required("value", Text))

scenarios = Table("scenarios", metadata, _key("name", Text), _required("controls", JSON))

# One row. It signs tokens and cursors.
signing = Table("signing", metadata, _key("secret", Text))

keys = Table(
    "keys",
    metadata,
    _key("id"),
    _required("name", Text),
    _required("role", Text),
    _required("digest", Text, unique=True),
    _required("created_at", BigInteger),
    Column("revoked_at", BigInteger),
    _flag("generated"),
)

jobs = Table(
    "jobs",
    metadata,
    _key("id"),
    _required("kind", Text),
    _required("state", Text),
    _required("stage", Text),
    _required("progress", Double),
    _required("attempts", Integer),
    _required("requested_at", BigInteger),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    Column("lease_ends_at", BigInteger),
    _required("data_changes", BigInteger),  # the counter when the job last began
    Column("model", Integer),
    Column("error", Text),
    Column("options", JSON(none_as_null=True)),  # of an import, with the id of its upload
    Column("result", JSON(none_as_null=True)),
)

# Files that were posted, until a worker has read them.
uploads = Table(
    "uploads",
    metadata,
    _key("upload_id", Text),
    _key("number"),
    _required("staged_at", BigInteger),
    _required("payload", LargeBinary),
)

workers = Table(
    "workers",
    metadata,
    _key("host", Text),
    _key("process"),
    _required("seen_at", BigInteger),
    Column("model", Integer),  # the newest version, if the worker has a copy of it
)

model_versions = Table(
    "model_versions",
    metadata,
    _key("version"),
    _required("created_at", BigInteger),
    _required("manifest", JSON),
    _required("metrics", JSON),
    _required("ratings", BigInteger),
    _required("events", BigInteger),
    _required("data_changes", BigInteger),  # the counter when its data was read
    _flag("active"),
    _flag("pinned"),
)

import_chunks = Table(
    "import_chunks",
    metadata,
    _key("import_id", Text),
    _key("number"),
    _required("kind", Text),
    _required("staged_at", BigInteger),
    _required("payload", LargeBinary),
)

# A row here commits an import: from then on its chunks will be applied, by whichever process.
imports = Table("imports", metadata, _key("id", Text), _required("first_arrival", BigInteger))

import_overrides = Table(
    "import_overrides", metadata, _key("arrival", BigInteger), _required("notes", JSON)
)
