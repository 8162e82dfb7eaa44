"""From files as people save them to validated columns."""
