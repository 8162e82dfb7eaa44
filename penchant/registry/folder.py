"""This host's copies of models, each named by its checksum."""

import os
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def path(self, checksum: str) -> Path:
        return self._root / checksum

    def write(self, checksum: str, pieces: Iterable[bytes | memoryview]) -> None:
        """The file appears whole or not at all."""
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=self._root)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(descriptor)
            os.replace(partial, self.path(checksum))
        finally:
            Path(partial).unlink(missing_ok=True)

    def prune(self, kept: Collection[str], newest: str) -> None:
        """Delete what is not kept. Files newer than `newest` may be about to be published."""
        with suppress(FileNotFoundError):  # Another process on this host is pruning too.
            cutoff = self.path(newest).stat().st_mtime_ns
            for path in self._root.iterdir():
                if path.name not in kept and path.stat().st_mtime_ns <= cutoff:
                    path.unlink()
