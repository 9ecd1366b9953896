"""Prints what the writer emits as TypeScript constants, for the compiler to hold to the types."""

import json

import onnxmodel as om
from onnxmodel.testing import samples
from tests import models

print('import type { Document, Model } from "./onnxmodel";')
print('import type * as complete from "./complete";')
for number, obj in enumerate(
    [
        models.branching(),
        om.strip_weights(models.everywhere(), hash=True),
        *samples.awkward().values(),
    ]
):
    kind = "Model" if isinstance(obj, om.Model) else "Document"
    print(f"export const sample{number}: {kind} = {json.dumps(om.to_dict(obj))};")
    if kind == "Document" or obj.graph:
        tree = json.dumps(om.to_dict(obj, complete=True))
        print(f"export const complete{number}: complete.{kind} = {tree};")

typed = om.to_dict(om.infer_shapes(models.branching()), complete=True)
print(f"export const branching: complete.Model = {json.dumps(typed)};")
