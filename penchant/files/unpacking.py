"""Packed files, with a bound on what they may grow to."""

import gzip
import io
import zlib
from typing import NamedTuple

from penchant import limits
from penchant.errors import InvalidInput

_PIECE = 1024 * 1024


class Bound(NamedTuple):
    """For one file, through all its layers."""

    packed_size: int
    largest: int = limits.UNPACKED_BYTES

    @property
    def most(self) -> int:
        allowed = limits.EXPANSION_ALWAYS_ALLOWED + limits.EXPANSION * self.packed_size
        return min(allowed, self.largest)

    def exceeded(self, kind: str) -> InvalidInput:
        most = f"{limits.EXPANSION} times its size, or {self.largest // 2**20:,} MB"
        advice = "if it is real data, give it to `penchant import` as plain CSV"
        return InvalidInput(f"The {kind} expands to over {most}; {advice}.")


def gunzip(content: bytes, bound: Bound) -> bytes:
    packed, unpacked = io.BytesIO(content), io.BytesIO()
    try:
        with gzip.open(packed) as file:
            while unpacked.write(file.read(_PIECE)):
                if unpacked.tell() > bound._replace(packed_size=packed.tell()).most:
                    raise bound.exceeded("gzip file")
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"The gzip file is damaged: {error}.") from None
    return unpacked.getvalue()
