"""The Python syntax on values that takes several nodes: sizes, `//`, `%` and indexing."""
