"""A model and a history in, a list out."""
