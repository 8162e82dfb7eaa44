"""A copy of the whole service in open formats, and its way back."""

from penchant.backup.exporting import export
from penchant.backup.restoring import contents_of, restore

__all__ = ["contents_of", "export", "restore"]
