"""Conditions on items' attributes: from a caller's text to a flag for every item."""
