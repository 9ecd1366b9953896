"""Freeing a size that an exporter baked into constants, such as a batch of 1.

Theory of operation
-------------------
Each size that was a number and is changed gets a symbol, and the main graph is typed again, node
by node. So the shape of a value shows which of its axes are *free*, and putting the old numbers
back gives the shape that it had. An axis that a `Reshape` has merged from several also has a
*layout*, which says where in it the free sizes lie. `trace` holds all this.

Before a node is typed it is mended: `targets` gives a `Reshape` the shape that keeps the layout,
and `operands` fits other constants to the free axes. A node that still takes only the old number
*pins* the size, and is an error.

A size of 1 leaves no mark in a shape, so its place in a target can be a guess. Such a size is
taken for a *batch*, and `rows` proves of each node that it keeps the rows of a batch apart. A bad
guess then ends in an error, and never in a wrong result. `freeing` goes through the graph with
one way of guessing, and then with the other.
"""

from onnxmodel.edit.baked_sizes.freeing import freed, new_sizes, pin_of

__all__ = ["freed", "new_sizes", "pin_of"]
