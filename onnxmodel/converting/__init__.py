"""Moving a model to another opset: one node, and one version of its operator, at a time.

Theory of operation
-------------------
`models` goes through the main graph and then the functions, each in a workspace. A node whose
operator differs between the two opsets becomes a `MovingNode`, which is taken over each version
between them in turn. For one version, a function in `migrations` deals with a change of meaning,
and `signature_changes` with what the signatures alone tell. A migration that needs more nodes
writes them for one fixed opset, and they are converted like any other.

Where no equal form is known, the conversion fails and names the node. Where the form depends on
what a function is called with, `specializing` copies the function for each use.
"""

import sys

from onnxmodel.converting import models
from onnxmodel.converting.models import convert_opset, fit_to_opset

__all__ = ["convert_opset", "fit_to_opset"]

# A pickled `convert_opset` names the module that it was released in.
sys.modules[f"{__name__}.whole"] = models
