"""Run migrations inside the caller's transaction, which holds the write lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="penchant_schema"
)
context.run_migrations()
