"""`GraphBuilder`: Python calls in, nodes out.

Theory of operation
-------------------
A `Value` is a name in a `Scope`, with its fact. A call of an operator turns its arguments into
values and attributes, checks them against the signature, types the node and adds it to the current
scope. So a mistake raises at the call that made it. A subgraph or a local function is built by
running a Python function in a new scope. All that one builder knows is in its `scope.State`.

While a graph is only added to, its nodes are a list, and `assembling` makes the model. Once it is
opened from a model or changed, it is a *draft*, which `editing` keeps in an editor. The draft is
not the workspace of `edit`: a replacement here may change a value, so the nodes after it are typed
again, and it erases nothing, since the caller may still hold the old value.
"""
