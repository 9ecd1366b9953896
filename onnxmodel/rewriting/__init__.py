"""Changing a model and keeping what it computes: patterns, function inlining and `simplify`."""
