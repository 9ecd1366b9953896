"""The ONNX IR as frozen classes.

Theory of operation
-------------------
A class declares its fields with attrs, and the rest follows from that declaration. `record` gives
every class its equality, presence and copying, and `traversal` finds its routes in the annotations.
A constructor takes loose input and stores one form, so other code need not check a field again.
Code that already has that form, such as a decoder, skips the constructor: see `record.patch` and
`internals`.

Nothing here knows a wire format or opens a file. A tensor's bytes are a `Blob`, which need not be
in memory, and numpy is imported only when an array is asked for.

Pickles name the modules of the classes, so those stay at the top of this package.
"""

# Annotations name classes of other modules, so all of them must exist before any is used.
from onnxmodel.ir import model, values

__all__ = ["model", "values"]
