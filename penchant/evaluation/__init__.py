"""Held-out data, and the baselines that a model is compared with."""
