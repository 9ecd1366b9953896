"""Random inputs that suit a model.

`shapes` gives each symbol a size, by typing the model at small sizes until nothing clashes.
`uses` then follows each input to the nodes that read it, which tell what its elements may be.
`drawing` makes the arrays.
"""
