"""A model as Python code that makes it again.

The builder names, checks and completes what it is given, so only the builder can tell what a
piece of code will make. Every expression is therefore a `Code`: its text, together with the value
that the text would give. Writing a call also makes that call, on a real `GraphBuilder`. No text
is ever run.

At the end the model that was built is compared with the original. What differs, such as a node's
doc string, is written as corrections. If the builder refuses something, or the corrections do not
give an equal model, a plainer form is tried: first for functions and subgraphs, then for all.
"""
