"""Running models, to prove that a change kept their results.

onnxruntime does all the computing, in `runtime`. The rest knows a *runner* only as a function from
a model and its feeds to its outputs, so any engine can take its place. To see an inner value, or to
put another in its place, we hand the runner a part of the model with more outputs or more inputs.

`feeds` draws inputs that suit a model. `verifying` compares the outputs of two models, and if they
differ, `causes` looks for the node where that begins. `minimizing` cuts a failing model down.
"""
