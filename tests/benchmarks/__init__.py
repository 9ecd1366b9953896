"""The benchmark: `nox -s benchmark`. docs/performance.md gives its method and its results."""
