"""This host's copies of models, each named by its checksum."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

STALLED_SECONDS = 60
_PARTIAL = "partial-"


class Folder:
    def __init__(self, root: Path, make_home: Callable[[], object]) -> None:
        self._root, self._make_home = root, make_home

    def path(self, checksum: str) -> Path:
        return self._root / checksum

    def write(self, checksum: str, pieces: Iterable[bytes | memoryview]) -> None:
        """The file appears whole or not at all."""
        self._make_home()
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(prefix=_PARTIAL, dir=self._root)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(descriptor)
            os.replace(partial, self.path(checksum))
        finally:
            Path(partial).unlink(missing_ok=True)

    def listed(self) -> set[str]:
        return {path.name for path in self._root.glob("*")}

    def remove(self, name: str) -> None:
        """A file that some process is still writing stays."""
        with suppress(FileNotFoundError):  # Another process on this host is pruning too.
            path = self.path(name)
            is_stalled = path.stat().st_mtime < time.time() - STALLED_SECONDS
            if is_stalled or not name.startswith(_PARTIAL):
                path.unlink()
