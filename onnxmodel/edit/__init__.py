"""Edits. Each is a pure function that runs in linear time and shares what it leaves alone.

Theory of operation
-------------------
Models are frozen, so an edit opens an `editor.Editor` on one, changes that, and freezes it again.
The editor knows how nodes are wired, and nothing of types.

An edit that keeps what a model computes, such as a pass of `simplify`, uses a `Workspace`: an
editor with the fact of each value. Each value stays what it was, so the facts stay true and the
graph is typed only once. An edit that changes values, such as `extract` or `set_dims`, may make
declared shapes false. `stale_shapes` decides which of them survive.
"""
