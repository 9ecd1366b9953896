"""Short cuts for the nodes and the value info that make up most of a large graph.

A *plain* one is small, and has only the usual fields, in the order that every protobuf runtime
writes. Its names are ASCII and shorter than 128 bytes. So it can be read or written straight
through, with no dispatch on fields, in about half the time of the general loop. The steps are
written out, since a call costs as much as a field.

Nothing here refuses input. At the first thing that is not plain a short cut stops, and the
general loop takes that message from its start. Tensors have none: their time goes on page faults.
"""

from onnxmodel_backends.pure.short_cuts.nodes import more_nodes
from onnxmodel_backends.pure.short_cuts.value_infos import more_infos

BY_MESSAGE = {"NodeProto": more_nodes, "ValueInfoProto": more_infos}
