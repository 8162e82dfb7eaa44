"""What each command starts with: the configuration and an open database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from cli.output import note
from penchant.config import Config
from penchant.store import imports, schema
from penchant.store.database import Database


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
