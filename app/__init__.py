"""The HTTP API. No mathematics and no SQL."""
