"""A model's bytes: named arrays laid end to end, and a manifest that says where each lies."""

import hashlib
import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from penchant.arrays import NamedArrays
from penchant.errors import UnusableModel

FORMAT = 1
_ALIGNMENT = 64


@dataclass(frozen=True)
class Manifest:
    format: int
    sha256: str
    arrays: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        """Of a newer format, only the first two fields are sure to be there."""
        return cls(stored["format"], stored["sha256"], stored.get("arrays", {}))

    @property
    def is_readable(self) -> bool:
        return self.format <= FORMAT


def pack(arrays: NamedArrays) -> tuple[Manifest, list[memoryview]]:
    """The content comes in pieces that are the arrays' own memory."""
    pieces, places, size, checksum = [], {}, 0, hashlib.sha256()
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise UnusableModel(f"The model's {name} hold NaN or infinity.")
        places[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": size}
        padding = bytes(-array.nbytes % _ALIGNMENT)
        pieces += [array.ravel().view(np.uint8).data, memoryview(padding)]
        size += array.nbytes + len(padding)
    for piece in pieces:
        checksum.update(piece)
    return Manifest(FORMAT, checksum.hexdigest(), places), pieces


def is_intact(path: Path, manifest: Manifest) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == manifest.sha256


def unpack(path: Path, manifest: Manifest) -> NamedArrays:
    """Map the file into memory, where all of a host's processes share one copy of it."""
    with path.open("rb") as file:
        # Copy-on-write, though nothing writes: read-only arrays would compile every kernel again.
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return {
        name: np.ndarray(place["shape"], place["dtype"], content, place["offset"])
        for name, place in manifest.arrays.items()
    }


def page_in(arrays: NamedArrays) -> None:
    """Read a byte of every page, so that no request has to wait for one."""
    for array in arrays.values():
        array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].sum()
