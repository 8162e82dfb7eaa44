"""A copy of the whole service in open formats, and its way back."""

from penchant.backup.exporting import export
from penchant.backup.restoring import restore

__all__ = ["export", "restore"]
