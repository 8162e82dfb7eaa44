"""Alembic migrations, numbered from 1. `penchant.store.schema` runs them."""
