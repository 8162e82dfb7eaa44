"""What each command starts with: the configuration and an open database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from cli.output import note
from penchant.config import Config
from penchant.store import imports, schema
from penchant.store.database import Database

if TYPE_CHECKING:
    from penchant.registry.registry import Registry


@contextmanager
def opened(
    config: Config | None = None, *, may_upgrade_server: bool = False, finish_imports: bool = True
) -> Iterator[Database]:
    with closing(schema.connect(config or Config.from_environment())) as database:
        action = schema.prepare(database, may_upgrade_server=may_upgrade_server)
        note(f"{action} the database {database}")
        if finish_imports:
            imports.finish_abandoned(database)
        yield database


@contextmanager
def opened_with_registry(*, may_create: bool = True) -> Iterator[tuple[Database, Registry]]:
    from penchant.registry.registry import Registry

    config = Config.from_environment()
    if not may_create:  # A backup of a database that was made for it would pass for a good one.
        schema.require_existing(config)
    with (
        opened(config) as database,
        closing(Registry(config, schema.installation(database))) as own,
    ):
        yield database, own
