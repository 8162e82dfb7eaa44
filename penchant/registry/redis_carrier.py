"""Redis as the carrier of models between hosts: one list of chunks for each model."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

# Small enough never to block Redis. A full MiB would spill into the allocator's next size.
CHUNK_BYTES = 2**20 - 64
_UPLOAD_SECONDS = 120


class RedisCarrier:
    def __init__(self, url: str, installation: str) -> None:
        self._client: Any = redis.Redis.from_url(
            url, socket_timeout=3, socket_connect_timeout=3, retry=Retry(NoBackoff(), 1)
        )
        self._prefix = f"penchant:{installation}:"  # Several services may share one Redis.

    def close(self) -> None:
        self._client.close()

    def probe(self) -> None:
        """A write, since a server that is out of memory or read-only still answers a ping."""
        self._client.set(f"{self._prefix}probe", b"", ex=1)

    def has(self, checksum: str) -> bool:
        return bool(self._client.exists(self._key(checksum)))

    def upload(self, checksum: str, path: Path) -> None:
        """The model appears whole or not at all, and an upload that is cut off expires."""
        partial = f"{self._prefix}upload:{secrets.token_hex(8)}"
        try:
            with path.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    pushing = self._client.pipeline().rpush(partial, chunk)
                    pushing.expire(partial, _UPLOAD_SECONDS).execute()
        except redis.ResponseError:  # Out of memory, which its pieces must not keep it.
            self._client.unlink(partial)
            raise
        key = self._key(checksum)
        self._client.pipeline().rename(partial, key).persist(key).execute()

    def download(self, checksum: str) -> Iterator[bytes]:
        key = self._key(checksum)
        for number in range(self._client.llen(key)):
            yield self._client.lindex(key, number) or b""

    def remove(self, checksum: str) -> None:
        self._client.unlink(self._key(checksum))

    def listed(self) -> set[str]:
        found = self._client.scan_iter(self._key("*"), count=1000)
        return {key.decode().removeprefix(self._key("")) for key in found}

    def _key(self, checksum: str) -> str:
        return f"{self._prefix}model:{checksum}"
