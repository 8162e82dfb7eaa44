"""Saving and loading models. Redis may fail at any moment; that only ever delays a model."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from redis import RedisError

from penchant.arrays import NamedArrays
from penchant.config import Config
from penchant.errors import UnusableModel
from penchant.registry import bundle
from penchant.registry.bundle import Manifest
from penchant.registry.folder import Folder
from penchant.registry.redis_carrier import CHUNK_BYTES, RedisCarrier

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, config: Config, installation: str) -> None:
        self._folder = Folder(config.home / "models" / installation, config.make_home)
        self._redis = RedisCarrier(config.redis_url, installation) if config.redis_url else None
        self._redis_is_failing = False
        self._last_kept: set[str] = set()

    def close(self) -> None:
        if self._redis:
            self._redis.close()

    def save(self, arrays: NamedArrays) -> Manifest:
        manifest, content = bundle.pack(arrays)
        self._folder.write(manifest.sha256, content)
        self.replicate(manifest)
        return manifest

    def load(self, manifest: Manifest) -> NamedArrays:
        return bundle.unpack(self.file(manifest), manifest)

    def file(self, manifest: Manifest) -> Path:
        """An intact copy on this host."""
        if not (
            manifest.is_readable and (self._has_intact_file(manifest) or self._download(manifest))
        ):
            raise UnusableModel(self._why_not(manifest))
        return self._folder.path(manifest.sha256)

    def trouble_with(self, manifest: Manifest) -> str | None:
        """Why it could not be loaded, as far as can be told without changing anything."""
        path = self._folder.path(manifest.sha256)
        is_there = path.exists() and bundle.is_intact(path, manifest)
        with self._tolerating_redis():
            is_there = is_there or bool(self._redis and self._redis.has(manifest.sha256))
        return None if is_there and manifest.is_readable else self._why_not(manifest)

    def adopt(self, manifest: Manifest, file: Path) -> None:
        if self._has_intact_file(manifest):
            return
        with file.open("rb") as source:
            self._folder.write(manifest.sha256, iter(partial(source.read, CHUNK_BYTES), b""))

    def replicate(self, manifest: Manifest) -> bool:
        """Copy a model to whichever of this host and Redis lacks it. False if this host does."""
        path = self._folder.path(manifest.sha256)
        if not manifest.is_readable:
            return True
        if not path.exists():
            return self._download(manifest)
        if self._redis:
            with self._tolerating_redis():
                if not self._redis.has(manifest.sha256) and self._has_intact_file(manifest):
                    self._redis.upload(manifest.sha256, path)
        return True

    def prune(self, read_kept: Callable[[], tuple[set[str], bool]], *, in_redis: bool) -> None:
        """`read_kept` gives the checksums, and whether a job may have a model yet to record."""
        # Listed first, so that whatever is saved after that reading is out of reach.
        files, keys = self._folder.listed(), set()
        if self._redis and in_redis:
            with self._tolerating_redis():
                keys = self._redis.listed()
        last_kept, (kept, is_busy) = self._last_kept, read_kept()
        doomed, self._last_kept = (last_kept if is_busy else files | keys) - kept, kept
        for name in files & doomed:
            self._folder.remove(name)
        for checksum in keys & doomed if self._redis else ():
            with self._tolerating_redis():
                self._redis.remove(checksum)  # type: ignore[union-attr]

    def trouble_with_redis(self) -> str | None:
        try:
            if self._redis:
                self._redis.probe()
        except RedisError as error:
            return str(error)
        return None

    def _why_not(self, manifest: Manifest) -> str:
        if not manifest.is_readable:
            return "The model was written by a newer Penchant; upgrade Penchant."
        return f"No intact copy of the model is on this host{' or in Redis' * bool(self._redis)}."

    def _has_intact_file(self, manifest: Manifest) -> bool:
        """A damaged file is deleted, so that a good copy can take its place."""
        path = self._folder.path(manifest.sha256)
        if path.exists() and not bundle.is_intact(path, manifest):
            log.warning("Discarding a damaged copy of a model, %s", path)
            path.unlink(missing_ok=True)
        return path.exists()

    def _download(self, manifest: Manifest) -> bool:
        if self._redis:
            with self._tolerating_redis():
                if self._redis.has(manifest.sha256):
                    self._folder.write(manifest.sha256, self._redis.download(manifest.sha256))
                    if self._has_intact_file(manifest):
                        return True
                    self._redis.remove(manifest.sha256)  # A worker will publish it again.
        return False

    @contextmanager
    def _tolerating_redis(self) -> Iterator[None]:
        try:
            yield
        except RedisError as error:
            if not self._redis_is_failing:
                log.warning("Redis failed, and will be tried again: %s", error)
            self._redis_is_failing = True
        else:
            self._redis_is_failing = False
