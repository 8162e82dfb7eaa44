import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.resources import files

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from penchant.errors import Conflict
from penchant.store import schema, tables
from tests.support.in_process import import_text

NEXT_MIGRATION = f"""
from alembic import op
revision, down_revision = "{schema.REVISION + 1}", "{schema.REVISION}"
def upgrade():
    op.execute("UPDATE ratings SET rating = rating + 1")
"""


def test_the_migrations_build_the_tables(database):
    with database.reading() as connection:
        options = {
            "version_table": "penchant_schema",
            "compare_server_default": bool(database.file),
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == str(schema.REVISION)


def test_several_may_open_an_empty_database_at_once(config):
    def open_it(_):
        with closing(schema.connect(config)) as database:
            return schema.prepare(database)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(open_it, range(4))) == ["Created", "Opened", "Opened", "Opened"]


def test_an_embedded_database_upgrades_itself_and_a_server_waits(database, monkeypatch, tmp_path):
    import_text(database, "u,i,1")
    scripts = shutil.copytree(files("migrations"), tmp_path / "migrations")
    (scripts / "versions" / "next.py").write_text(NEXT_MIGRATION)
    monkeypatch.setattr(schema, "files", lambda package: scripts)
    monkeypatch.setattr(schema, "REVISION", schema.REVISION + 1)
    if database.file:
        assert schema.prepare(database) == "Upgraded"
        with closing(sqlite3.connect(f"{database.file}.before-{schema.REVISION}")) as copy:
            assert copy.execute("SELECT rating FROM ratings").fetchall() == [(1,)]
    else:
        with pytest.raises(Conflict, match="penchant migrate"):
            schema.prepare(database)
        assert schema.prepare(database, may_upgrade_server=True) == "Upgraded"
    assert database.fetch("SELECT rating FROM ratings") == [(2,)]


def test_a_newer_database_is_refused(database, monkeypatch):
    monkeypatch.setattr(schema, "REVISION", 0)
    with pytest.raises(Conflict, match="newer Penchant"):
        schema.prepare(database)


def test_another_programs_database_is_left_alone(config):
    with closing(schema.connect(config)) as database:
        with database.locked() as connection:
            connection.exec_driver_sql("CREATE TABLE users (name text)")
        with pytest.raises(Conflict, match="another program"):
            schema.prepare(database)
