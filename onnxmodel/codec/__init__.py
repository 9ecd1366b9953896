"""The codec interface, the registry, and the facts about ONNX's messages that backends share.

Theory of operation
-------------------
`table` lists each message's fields with their numbers and wire types. `layout` turns an object into
a list of values in that order, and back. A backend that works from these lists need not know how
the classes differ from the messages, and takes up a new field with no change. For speed,
`generated` compiles a flat function for each message from the same table.

The library reaches a backend only through `registry`, by name, so none is imported before its use.
"""
