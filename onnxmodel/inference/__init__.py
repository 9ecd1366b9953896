"""What is known of each value before the model runs: its type, shape and small contents.

Theory of operation
-------------------
What is known of a value is a `Fact`, and holds in every run that succeeds. A size that is not
known is a symbol of its own, so sizes can be found equal without being numbers.

`nodes.type_node` is the one way to type a node. It looks up the inputs' facts in a `Context` and
the operator in the table, and joins them in a `Site`. For a plain operator, the signature gives
the data types, the shape rule gives the shapes, and `contents` follows the elements of small
tensors. For a subgraph or a call it types the body. That is done by generators on a stack of our
own, since bodies may nest deeper than Python's calls can.

A rule gives up in two ways. `UnknownError` means that nothing can be said. `ShapeError` means that
no run gets through the node. That is recorded as a `Clash` and typing goes on, so each caller
decides whether it is an error.

Typing changes no model. `annotation` writes facts into one, and `declared` reads them from one.
"""
