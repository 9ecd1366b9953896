"""The operator table: signature, shape rule, kernel, cost and traits, by domain, name and version.

Theory of operation
-------------------
An operator version is a `Definition`, and comes from one of three sources:

- `standard/` has ONNX's operators, one file for each family.
- `runtime/` has onnxruntime's, in the same form. They are an extension like any other.
- `declaring` makes one of a user's Python function.

`current.current_table` joins the three. Each public function asks for it once and passes it down,
so one call sees one table, whatever other threads register meanwhile. The layers below know only
`inference.definitions`, and never import this package.

A shape rule may count on the run succeeding, and so on whatever its operator demands of its inputs.
Where onnxruntime accepts more than the specification does, the rule accepts it too, and where the
two give different sizes it gives a new symbol.
"""
