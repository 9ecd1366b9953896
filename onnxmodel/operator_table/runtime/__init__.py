"""onnxruntime's own operators."""

from onnxmodel.inference.definitions import Source
from onnxmodel.operator_table.family import Generated, families_in
from onnxmodel.operator_table.runtime import attention, layers

RUNTIME = Generated(Source.RUNTIME, families_in(attention, layers))
