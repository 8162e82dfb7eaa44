"""What an export looks like. Its Parquet files name users and items as callers do."""

import hashlib
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from penchant.store.tables import Table
from penchant.times import UNTIMED

FORMAT = 1
MANIFEST, SERVICE, MODELS = "manifest.json", "service.json", "models"
ROWS_PER_PART = 200_000
_TYPES = {int: pl.Int64, float: pl.Float64, bool: pl.Int8, bytes: pl.Binary}


class Contents(BaseModel):
    """The manifest. It is written last, so an export that has one is complete."""

    format: int
    created_at: str
    rows: dict[str, int]
    sha256: dict[str, str]  # of each other file, by its path


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stored_schema(table: Table) -> pl.Schema:
    return pl.Schema({each.name: _TYPES.get(each.type.python_type, pl.String) for each in table.c})


def owner_of(table: Table) -> str | None:
    """`user` or `item`, if that is what the table's rows are."""
    return table.name.removesuffix("s") if "external_id" in table.c else None


def is_feedback(table: Table) -> bool:
    return "item_id" in table.c


def as_exported(table: Table, part: pl.DataFrame, names: dict[str, pl.Series]) -> pl.DataFrame:
    """`names` has the external ids of users, and of items, by internal id."""
    if owner := owner_of(table):
        return part.rename({"external_id": owner}).cast({pl.Int8: pl.Boolean})
    if not is_feedback(table):
        return part
    named = [own.gather(part[f"{owner}_id"]).alias(owner) for owner, own in names.items()]
    moment = pl.col("time").replace(UNTIMED, None).cast(pl.Datetime("us", "UTC"))
    rest = pl.exclude("user_id", "item_id", "time")
    return part.select(*named, rest, moment.alias("timestamp"), "user_id", "item_id")


def as_stored(table: Table, part: pl.DataFrame) -> pl.DataFrame:
    if owner := owner_of(table):
        return part.rename({owner: "external_id"})
    if not is_feedback(table):
        return part
    part = part.with_columns(time=pl.col("timestamp").cast(pl.Int64).fill_null(UNTIMED))
    return part.cast({"user_id": pl.Int32, "item_id": pl.Int32}).select(table.c.keys())
