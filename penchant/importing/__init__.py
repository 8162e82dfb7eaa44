"""Importing a file: read and check all of it, then hand it to the store in chunks."""

from penchant.files.options import Kind
from penchant.files.table import Table
from penchant.importing.base import Import
from penchant.importing.descriptions import DescriptionsImport
from penchant.importing.events import EventsImport
from penchant.importing.ratings import RatingsImport
from penchant.store.database import Database


def plan(database: Database, table: Table) -> Import:
    if table.options.kind is Kind.EVENTS:
        return EventsImport(database, table)
    is_ratings = table.options.kind is Kind.RATINGS
    return (RatingsImport if is_ratings else DescriptionsImport)(database, table)
