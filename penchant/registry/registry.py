"""Saving and loading models. Redis may fail at any moment; that only ever delays a model."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from redis import RedisError

from penchant.arrays import NamedArrays
from penchant.config import Config
from penchant.errors import UnusableModel
from penchant.registry import bundle
from penchant.registry.bundle import Manifest
from penchant.registry.folder import Folder
from penchant.registry.redis_carrier import RedisCarrier

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, config: Config, installation: str) -> None:
        self._folder = Folder(config.make_home() / "models" / installation)
        self._redis = RedisCarrier(config.redis_url, installation) if config.redis_url else None
        self._redis_is_failing = False

    def close(self) -> None:
        if self._redis:
            self._redis.close()

    def save(self, arrays: NamedArrays) -> Manifest:
        manifest, content = bundle.pack(arrays)
        self._folder.write(manifest.sha256, content)
        self.replicate(manifest)
        return manifest

    def load(self, manifest: Manifest) -> NamedArrays:
        if not (self._has_intact_file(manifest) or self._download(manifest)):
            places = "on this host or in Redis" if self._redis else "on this host"
            raise UnusableModel(f"No intact copy of the model is {places}.")
        return bundle.unpack(self._folder.path(manifest.sha256), manifest)

    def replicate(self, manifest: Manifest) -> bool:
        """Copy a model to whichever of this host and Redis lacks it. False if this host does."""
        path = self._folder.path(manifest.sha256)
        if not path.exists():
            return self._download(manifest)
        if self._redis:
            with self._tolerating_redis():
                if not self._redis.has(manifest.sha256) and self._has_intact_file(manifest):
                    self._redis.upload(manifest.sha256, path)
        return True

    def prune_files(self, kept: Sequence[Manifest]) -> None:
        """`kept` is newest first."""
        if kept:
            self._folder.prune({each.sha256 for each in kept}, kept[0].sha256)

    def prune_redis(self, kept: Sequence[Manifest]) -> None:
        if self._redis:
            with self._tolerating_redis():
                self._redis.prune({each.sha256 for each in kept})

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
