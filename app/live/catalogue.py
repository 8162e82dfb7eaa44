"""Every item's id, and whether it may be listed, by internal id."""

from collections.abc import Iterable

import numpy as np

from penchant.arrays import Flags
from penchant.store.changes import ItemState


class Catalogue:
    def __init__(self) -> None:
        self.external_ids: list[str] = []
        self._visible: Flags = np.zeros(0, np.bool_)
        self._visible_and_described = self._visible

    def listable(self, *, catalogue_only: bool) -> Flags:
        flags = self._visible_and_described if catalogue_only else self._visible
        return flags[: len(self.external_ids)]

    def is_visible(self, item: int) -> bool:
        return item < len(self._visible) and bool(self._visible[item])

    def update(self, last_id: int, changed: Iterable[int], existing: list[ItemState]) -> None:
        """Items that changed and do not exist were deleted."""
        self._grow(last_id + 1)
        for item in changed:
            self.external_ids[item] = ""
            self._visible[item] = self._visible_and_described[item] = False
        for item, external_id, hidden, described in existing:
            self.external_ids[item] = external_id
            self._visible[item] = not hidden
            self._visible_and_described[item] = described and not hidden

    def _grow(self, size: int) -> None:
        self.external_ids += [""] * (size - len(self.external_ids))
        if size > len(self._visible):
            room = (0, 2 * size - len(self._visible))
            self._visible = np.pad(self._visible, room)
            self._visible_and_described = np.pad(self._visible_and_described, room)
