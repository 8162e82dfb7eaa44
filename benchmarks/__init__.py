"""Penchant beside its peers. `make bench` runs these; docs/benchmarks.md has the method."""
