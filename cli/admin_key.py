"""The admin key that is generated, once for a database, when the environment gives none."""

import os
import shlex

from cli.output import note
from penchant.config import Config
from penchant.roles import Role
from penchant.store import keys
from penchant.store.database import Database


def ensure(config: Config, database: Database) -> str | None:
    """A shell expression for a working admin key, so that no log need hold the key itself."""
    if config.admin_key:
        return "$PENCHANT_ADMIN_KEY"
    path = config.make_home() / "admin.key"
    with database.writing() as transaction:
        if not keys.has_generated(transaction.connection):
            if not (path.exists() and len(path.read_text().strip()) >= 16):
                path.unlink(missing_ok=True)
                with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                    file.write(keys.new_secret() + "\n")
                    file.flush()
                    os.fsync(file.fileno())
            keys.add(transaction, path.read_text().strip(), Role.ADMIN, "generated", generated=True)
            note(f"The admin key is in {path}")
        live = keys.roles(transaction.connection, with_generated=True)
    if path.exists() and keys.digest(path.read_text().strip()) in live:
        return f"$(cat {shlex.quote(str(path))})"
    return None
