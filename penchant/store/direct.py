"""Statements that every write makes. Through SQLAlchemy they would cost three times as much."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection


class Direct(NamedTuple):
    """In a connection's own transaction. It reads as a `Database` does."""

    connection: Connection

    @property
    def is_embedded(self) -> bool:
        return self.connection.dialect.name == "sqlite"

    def fetch(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Parameters are `?`."""
        driver: Any = self.connection.connection.driver_connection
        cursor = driver.execute(
            statement if self.is_embedded else statement.replace("?", "%s"), parameters
        )
        return cursor.fetchall() if cursor.description else []
