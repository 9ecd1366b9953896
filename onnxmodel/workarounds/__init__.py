"""What the library does only so that onnxruntime loads its results.

Theory of operation
-------------------
onnxruntime works out shapes as it loads a model. It starts from the declared ones, reads the
constants that give sizes, and refuses the model once it foresees a failure, even in a branch that
never runs. So a change that is right by the specification can still stop a model from loading,
by telling onnxruntime too much or too little. Each module prevents one case:

- `inline_tensors`: a save keeps the constants that give sizes out of data files.
- `shape_lists`: an edit brings in an external constant that has come to give sizes.
- `refused_nodes`: the nodes that run, but are refused once their operands are known.
- `withheld_shapes`: `infer_shapes` does not write the shapes that would reveal a failure.
- `kept_nodes`: `simplify` leaves alone the nodes that hide one.
- `scanned_ranks`: an edit declares the ranks that are needed of a subgraph's results.

One more is about speed: with `fused_patterns`, `simplify` keeps the nodes that onnxruntime fuses.

This package is not a layer. Each module belongs to the layer that calls it, and may import only
what that layer may. This file imports nothing, so that saving does not load inference.
"""
