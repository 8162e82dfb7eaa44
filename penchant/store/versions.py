"""Model versions, and which of them is served. Their bytes are in the registry."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from penchant import times
from penchant.errors import NotFound
from penchant.registry.bundle import Manifest
from penchant.store import experiments, jobs
from penchant.store.database import Database
from penchant.store.tables import model_versions
from penchant.store.transaction import Transaction

KEPT_VERSIONS = 5  # and those that are pinned or in a running experiment


@dataclass(frozen=True)
class Version:
    version: int
    created_at: int
    manifest: Manifest
    metrics: dict[str, Any]
    ratings: int
    events: int
    data_changes: int
    active: bool
    pinned: bool


def kept(connection: Connection) -> list[Version]:
    """Newest first."""
    query = select(model_versions).order_by(model_versions.c.version.desc())
    rows = connection.execute(query).mappings()
    return [replace(Version(**row), manifest=Manifest.of(row["manifest"])) for row in rows]


def active(connection: Connection) -> Version | None:
    return active_among(kept(connection))


def active_among(some: list[Version]) -> Version | None:
    return next((each for each in some if each.active), None)


def checksums(database: Database, own_job: int | None = None) -> tuple[set[str], bool]:
    """Of those kept; and whether another job is running, which saves bytes before their record."""
    with database.reading() as connection:
        running = {job.id for job in jobs.unfinished(connection) if job.state == jobs.State.RUNNING}
        manifests = connection.scalars(select(model_versions.c.manifest["sha256"].as_string()))
        return set(manifests), bool(running - {own_job})


def rewrite(transaction: Transaction, number: int, manifest: Manifest) -> None:
    is_own = model_versions.c.version == number
    transaction.execute(update(model_versions).where(is_own).values(manifest=asdict(manifest)))
    transaction.change.controls = True


def add(
    transaction: Transaction,
    manifest: Manifest,
    metrics: dict[str, Any],
    ratings: int,
    events: int,
    data_changes: int,
) -> int:
    """Record a new version, and serve it unless an older one is pinned."""
    transaction.counters.version += 1
    number, columns = transaction.counters.version, model_versions.c
    learned = ratings, events, data_changes
    version = Version(number, times.now(), manifest, metrics, *learned, active=False, pinned=False)
    transaction.execute(insert(model_versions).values(**asdict(version)))
    outdated = columns.version <= number - KEPT_VERSIONS
    tried = [each for own in experiments.running(transaction.connection) for each in own.models]
    is_unused = ~columns.pinned & columns.version.not_in(tried)
    transaction.execute(delete(model_versions).where(outdated, is_unused))
    if not any(each.pinned for each in kept(transaction.connection)):
        activate(transaction, number)
    return number


def activate(transaction: Transaction, number: int) -> Version:
    """Serve this version. Any but the newest is pinned, so that no retrain replaces it."""
    numbers = [each.version for each in kept(transaction.connection)]
    if number not in numbers:
        raise NotFound(f"No model version {number} is kept.")
    is_chosen = model_versions.c.version == number
    pinned = is_chosen if number != numbers[0] else False
    transaction.execute(update(model_versions).values(active=is_chosen, pinned=pinned))
    transaction.change.controls = True
    return kept(transaction.connection)[numbers.index(number)]


def unpin(transaction: Transaction) -> None:
    if versions := kept(transaction.connection):
        activate(transaction, versions[0].version)
