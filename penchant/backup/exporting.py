"""Writing an export. All its rows are read in one transaction, while the service goes on."""

import io
import os
import shutil
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from penchant import times
from penchant.backup import layout
from penchant.errors import InvalidInput, UnusableModel
from penchant.registry.bundle import Manifest
from penchant.registry.registry import Registry
from penchant.store import copying, dataset, imports
from penchant.store.database import Database
from penchant.store.tables import Table

Report = Callable[[str, float], None]


def export(database: Database, registry: Registry, folder: Path, report: Report) -> dict[str, Any]:
    """Returns the counts of rows, and the models that had no copy to take."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InvalidInput(f"{folder} is not empty; export to a new folder.")
    folder.chmod(0o700)
    try:
        with imports.settled(database, lambda: report("finishing an import", 0)) as connection:
            copying.allow_pauses(connection)
            service = copying.read_service(connection)
            # First, before a retrain or a scrub can outdate their files.
            lacking = _copy_models(registry, service, folder / layout.MODELS)
            total = sum(dataset.counts(connection).values())
            rows = _write_tables(partial(copying.read_parts, connection), total, folder, report)
        (folder / layout.SERVICE).write_bytes(orjson.dumps(service, option=orjson.OPT_INDENT_2))
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        sums = {path.relative_to(folder).as_posix(): layout.checksum(path) for path in files}
        now = times.to_iso(times.now())
        contents = layout.Contents(format=layout.FORMAT, created_at=now, rows=rows, sha256=sums)
        (folder / layout.MANIFEST).write_text(contents.model_dump_json(indent=2))
        for path in (*folder.rglob("*"), folder):
            _flush(path)
    except BaseException:
        for path in folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
    return rows | {"models": len(service["model_versions"]), "models_left_out": lacking}


def _write_tables(
    read: Callable[[Table, int], Generator[Sequence[Any]]], total: int, folder: Path, report: Report
) -> dict[str, int]:
    rows, names = dict.fromkeys((table.name for table in copying.LARGE), 0), dict[str, pl.Series]()
    for table in copying.LARGE:
        (folder / table.name).mkdir()
        schema, owner, named = layout.stored_schema(table), layout.owner_of(table), []
        with closing(read(table, layout.ROWS_PER_PART)) as found:
            # An empty table still gets a part, so that a reader learns its columns.
            for number, some in enumerate(chain([next(found, [])], found)):
                part = layout.as_exported(table, pl.DataFrame(some, schema, orient="row"), names)
                (folder / table.name / f"{number:06}.parquet").write_bytes(_as_parquet(part))
                rows[table.name] += len(part)
                named += [part["id", owner]] if owner else []
                report(f"exporting {table.name}", sum(rows.values()) / max(total, 1))
        if owner:
            ids, own = pl.concat(named)
            blanks = pl.repeat(
                None, int(ids.to_numpy().max(initial=0)) + 1, dtype=pl.String, eager=True
            )
            names[owner] = blanks.scatter(ids, own)
    return rows


def _as_parquet(part: pl.DataFrame) -> bytes:
    """In memory, so that a full disk raises Python's own clear error."""
    part.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _copy_models(registry: Registry, service: dict[str, Any], folder: Path) -> list[int]:
    """Those with no copy within reach are taken out of `service`, and returned."""
    folder.mkdir()
    lacking = []
    for version in service["model_versions"]:
        manifest = Manifest.of(version["manifest"])
        try:
            shutil.copyfile(registry.file(manifest), folder / manifest.sha256)
        except UnusableModel, FileNotFoundError:
            lacking.append(version["version"])
    service["model_versions"] = [
        each for each in service["model_versions"] if each["version"] not in lacking
    ]
    return lacking


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
