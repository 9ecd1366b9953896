"""onnxruntime's own operators, one file for each family.

They have no specification but their schemas' texts and their kernels. A rule for one that has no
kernel on the CPU follows the text, and gives a new symbol where that leaves a doubt.
"""

from onnxmodel.inference.definitions import Source
from onnxmodel.operator_table.family import Generated, families_in
from onnxmodel.operator_table.runtime import (
    activations,
    attention,
    experimental,
    normalization,
    packed_attention,
    positions,
    products,
    providers,
    quantization,
    recurrent,
    sparse_attention,
    tensors,
    tokens,
    windows,
)

FAMILIES = families_in(
    activations,
    attention,
    experimental,
    normalization,
    packed_attention,
    positions,
    products,
    providers,
    quantization,
    recurrent,
    sparse_attention,
    tensors,
    tokens,
    windows,
)
RUNTIME = Generated(Source.RUNTIME, FAMILIES)
