"""Only for pickles, which name `UnknownOperatorError` by the module that it was released in."""

import sys

from onnxmodel.builder import operators

sys.modules[f"{__name__}.operators"] = operators
