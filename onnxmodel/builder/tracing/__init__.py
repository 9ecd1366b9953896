"""Running Python functions to build subgraphs and local functions."""
