"""Prints what the writer emits as TypeScript constants, for the compiler to hold to the types."""

import json

import onnxmodel as om
from onnxmodel.testing import samples
from tests import models

print('import type { Document, Model } from "./onnxmodel";')
for number, obj in enumerate(
    [
        models.branching(),
        om.strip_weights(models.everywhere(), hash=True),
        *samples.awkward().values(),
    ]
):
    kind = "Model" if isinstance(obj, om.Model) else "Document"
    print(f"export const sample{number}: {kind} = {json.dumps(om.to_dict(obj))};")
