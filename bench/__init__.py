"""Benchmarks of tokenfeed beside its peers. README.md gives the method."""
