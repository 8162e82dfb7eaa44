"""Reading an export into an empty database, in one transaction."""

from pathlib import Path
from typing import Any

import orjson
import polars as pl
from pydantic import ValidationError

from penchant.backup import layout
from penchant.backup.exporting import Report
from penchant.errors import InvalidInput
from penchant.registry.registry import Registry
from penchant.store import copying, versions
from penchant.store.database import Database
from penchant.store.tables import Table
from penchant.store.transaction import Transaction

ROWS_PER_WRITE = 20_000


def restore(database: Database, registry: Registry, folder: Path, report: Report) -> dict[str, int]:
    """Returns the counts of rows."""
    with database.reading() as connection:
        copying.refuse_unless_empty(connection)
    contents = _verified(folder, report)
    service, done = orjson.loads((folder / layout.SERVICE).read_bytes()), 0
    with database.writing() as transaction:
        copying.refuse_unless_empty(transaction.connection)
        for table in copying.LARGE:
            for name in sorted(
                name for name in contents.sha256 if Path(name).parts[0] == table.name
            ):
                part = pl.read_parquet((folder / name).read_bytes())
                _write(transaction, table, layout.as_stored(table, part))
                done += len(part)
                report(f"restoring {table.name}", done / max(sum(contents.rows.values()), 1))
        copying.write_service(transaction, service)
        kept = versions.kept(transaction.connection)
        if not any(each.active for each in kept):  # That one had no copy to export.
            versions.unpin(transaction)
        copying.allow_pauses(transaction.connection)
        _adopt(registry, kept, folder)
    _adopt(registry, kept, folder)  # Until the commit, a running process took them for strays.
    for version in kept:
        registry.replicate(version.manifest)
    database.refresh_statistics()
    return contents.rows | {"models": len(kept)}


def _adopt(registry: Registry, kept: list[versions.Version], folder: Path) -> None:
    for version in kept:
        registry.adopt(version.manifest, folder / layout.MODELS / version.manifest.sha256)


def contents_of(folder: Path) -> layout.Contents:
    if not (path := folder / layout.MANIFEST).is_file():
        raise InvalidInput(f"{folder} has no {layout.MANIFEST}, so it is no finished export.")
    try:
        if (given := orjson.loads(path.read_bytes()))["format"] > layout.FORMAT:
            raise InvalidInput(f"{folder} was exported by a newer Penchant; upgrade Penchant.")
        return layout.Contents(**given)
    except orjson.JSONDecodeError, ValidationError, LookupError, TypeError:
        raise InvalidInput(f"{path} is damaged, so nothing was restored.") from None


def _verified(folder: Path, report: Report) -> layout.Contents:
    contents = contents_of(folder)
    for done, (name, checksum) in enumerate(contents.sha256.items()):
        report("checking the files", done / len(contents.sha256))
        if not (folder / name).is_file() or layout.checksum(folder / name) != checksum:
            raise InvalidInput(f"{folder / name} is missing or changed, so nothing was restored.")
    return contents


def _write(transaction: Transaction, table: Table, part: pl.DataFrame) -> None:
    for some in part.iter_slices(ROWS_PER_WRITE):
        if layout.is_feedback(table):
            columns = {
                each.name: each.to_list() if each.dtype == pl.String else each.to_numpy()
                for each in some
                if each.count()
            }
            copying.write_feedback(transaction.connection, table, columns)
        else:
            copying.write_rows(transaction.connection, table, list(map(_parsed, some.to_dicts())))


def _parsed(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"attributes": orjson.loads(row["attributes"])} if "attributes" in row else row
