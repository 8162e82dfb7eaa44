"""Opening a database: setting up an empty one, and upgrading an old one."""

from contextlib import closing
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, inspect

from penchant.config import Config
from penchant.errors import Conflict, NotFound
from penchant.store.database import Database

REVISION = 1  # The newest migration's number. Knowing it spares every start the import of Alembic.
_FILE = "penchant.db"


def connect(config: Config) -> Database:
    return Database(config.database_url or f"sqlite:///{config.make_home() / _FILE}")


def require_existing(config: Config) -> int:
    """Returns its revision. Nothing is created or changed."""
    url = config.database_url or f"sqlite:///{config.home / _FILE}"
    with closing(Database(url)) as database:
        if not database.file or database.file.exists():
            with database.reading() as connection:
                if revision := own_revision(database, connection):
                    return revision
        raise NotFound(
            f"There is no Penchant database at {database}; "
            "see PENCHANT_HOME and PENCHANT_DATABASE_URL."
        )


def prepare(database: Database, *, may_upgrade_server: bool = False) -> str:
    """Make the schema current. Returns what was done: "Opened", "Created" or "Upgraded"."""
    with database.reading() as connection:
        revision = own_revision(database, connection)
    if database.file:
        database.enable_write_ahead_log()
    if revision == REVISION:
        return "Opened"
    with database.locked() as connection:
        if (revision := own_revision(database, connection)) == REVISION:
            return "Opened"
        if revision and database.file:
            _copy(database, Path(f"{database.file}.before-{REVISION}"))
        elif revision and not may_upgrade_server:
            raise Conflict(f"The database {database} is out of date; run `penchant migrate`.")
        _check_encoding(database, connection)
        _upgrade(connection)
    return "Upgraded" if revision else "Created"


def installation(database: Database) -> str:
    """A random name that tells this database's models from another's."""
    name: str = database.fetch("SELECT installation FROM counters")[0][0]
    return name


def own_revision(database: Database, connection: Connection) -> int:
    """0 if it is empty. One that this Penchant must not touch is refused."""
    if "penchant_schema" not in (names := inspect(connection).get_table_names()):
        if names:
            raise Conflict(f"The database {database} holds another program's tables.")
        return 0
    revision = connection.exec_driver_sql("SELECT version_num FROM penchant_schema").scalar_one()
    if int(revision) > REVISION:
        raise Conflict(f"The database {database} belongs to a newer Penchant; upgrade Penchant.")
    return int(revision)


def _check_encoding(database: Database, connection: Connection) -> None:
    if not database.file:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
        if encoding not in ("UTF8", "SQL_ASCII"):  # The latter stores any bytes as they come.
            raise Conflict(f"The database {database} is in {encoding}; create it as UTF8.")


def _copy(database: Database, target: Path) -> None:
    target.unlink(missing_ok=True)
    database.fetch("VACUUM INTO ?", [str(target)])


def _upgrade(connection: Connection) -> None:
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    command.upgrade(alembic, "head")
