"""How two models differ, in terms that a person or a gate can act on.

`tracing` walks the models as `diff` does, and knows at each difference what it stands in.
`findings` puts each difference in a part and in words, and `interface` does so for the inputs
and outputs. `gaps` says what was not compared. `entry` gathers all that in a `DiffSummary`,
which `layout` prints.

The rule throughout: a part is "the same" only if all of it was compared. Every difference but
those of value info and of mere order falls in some part, so that a gate can see it.
"""
