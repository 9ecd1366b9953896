"""Models, and what they hold beside the graph."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import field, frozen

from onnxmodel.ir import attribute, metadata
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.blob import Origin
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.hints import MaybeNone
from onnxmodel.ir.devices import DeviceConfiguration
from onnxmodel.ir.graph import Graph, Node, ValueInfo, node_tuple, value_info_tuple
from onnxmodel.ir.metadata import Entry, OpsetImport, entries
from onnxmodel.ir.record import Message

OPSET_IMPORTS_SINCE = 3
"""The IR version that added opset imports. Before it there was only opset 1."""


def _function_tuple(value: Iterable[Function]) -> tuple[Function, ...]:
    return convert.items_of(Function, value)


def _training_info_tuple(value: Iterable[TrainingInfo]) -> tuple[TrainingInfo, ...]:
    return convert.items_of(TrainingInfo, value)


def _device_configuration_tuple(
    value: Iterable[DeviceConfiguration],
) -> tuple[DeviceConfiguration, ...]:
    return convert.items_of(DeviceConfiguration, value)


def _graph(value: Graph | None) -> Graph | None:
    return convert.optional(Graph, value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Function(Message):
    """An operator defined by nodes.

    A node calls it by its name, domain and overload. `GraphBuilder.function` makes one from Python
    code.

    Attributes:
        name: The `op_type` of the nodes that call it.
        inputs: The names that its nodes know the inputs by.
        outputs: The names of the values that it returns.
        nodes: Its body.
        domain: The domain of the nodes that call it.
        overload: Tells apart functions of one name and domain.
        opset_imports: The version of each domain that its nodes use. A dict may be passed.
        attribute_names: Its attributes that have no default.
        attribute_defaults: Its attributes that have one. A dict may be passed.
        value_infos: The declared types of its values.
        doc_string: Free text for people to read.
        metadata_props: Notes of your own, as `Entry` pairs. A dict may be passed.

    Examples:
        >>> body = [om.Node("Add", ["x", "x"], ["y"])]
        >>> twice = om.Function("Twice", ["x"], ["y"], body, domain="local", opset_imports={"": 21})
        >>> om.check(twice)
        []
    """

    name: str = field(default="", converter=convert.text)
    inputs: tuple[str, ...] = field(default=(), converter=convert.texts)
    outputs: tuple[str, ...] = field(default=(), converter=convert.texts)
    nodes: tuple[Node, ...] = field(default=(), converter=node_tuple)
    domain: str = field(default="", converter=convert.text, kw_only=True)
    overload: str = field(default="", converter=convert.text, kw_only=True)
    opset_imports: tuple[OpsetImport, ...] = field(
        default=(), converter=metadata.opset_imports, kw_only=True
    )
    attribute_names: tuple[str, ...] = field(default=(), converter=convert.texts, kw_only=True)
    attribute_defaults: tuple[Attribute, ...] = field(
        default=(), converter=attribute.attributes, kw_only=True
    )
    value_infos: tuple[ValueInfo, ...] = field(default=(), converter=value_info_tuple, kw_only=True)
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)

    def __hash__(self) -> int:
        outlines = tuple(map(Attribute._outline, self.attribute_defaults))
        identity = self.name, self.domain, self.overload, self.opset_imports
        nodes = tuple(map(Node._outline, self.nodes))
        return hash((identity, self.inputs, self.outputs, nodes, outlines))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from onnxmodel.views.notebook import as_html

        return as_html(self)


@frozen(eq=False, repr=False, getstate_setstate=False)
class TrainingInfo(Message):
    """Graphs that set up and update a model's initializers, and where their outputs go.

    Attributes:
        initialization: The graph that computes starting values, or `None`.
        algorithm: The graph that does one step of training, or `None`.
        initialization_bindings: Pairs of an initializer's name and the output of `initialization`
            that sets it.
        update_bindings: Pairs of an initializer's name and the output that replaces it after each
            step.

    Examples:
        >>> step = om.Graph([om.Node("Sub", ["w", "change"], ["new_w"])], "step")
        >>> dict(om.TrainingInfo(algorithm=step, update_bindings={"w": "new_w"}).update_bindings)
        {'w': 'new_w'}
    """

    initialization: Graph | None = None
    algorithm: Graph | None = None
    initialization_bindings: tuple[Entry, ...] = field(default=(), converter=entries)
    update_bindings: tuple[Entry, ...] = field(default=(), converter=entries)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Model(Message):
    """A graph with its versions: `Model(graph, opset_imports={"": 21}, ir_version=10)`.

    Attributes:
        graph: The main graph, or `None`.
        ir_version: The version of the ONNX file format.
        opset_imports: The version of each domain whose operators it uses. A dict may be passed.
        producer_name: The program that made it.
        producer_version: That program's version.
        domain: The model's own namespace, such as `"com.example"`.
        model_version: The model's own version.
        doc_string: Free text for people to read.
        metadata_props: Notes of your own, as `Entry` pairs. A dict may be passed.
        functions: The operators that the model defines for itself.
        training_infos: The graphs that train it.
        configurations: The sets of devices that it can be spread over.

    Examples:
        >>> graph = om.Graph([om.Node("Relu", ["x"], ["y"])], "main")
        >>> om.Model(graph, opset_imports={"": 21}, ir_version=10).opsets
        {'': 21}
    """

    graph: Graph | MaybeNone = field(default=None, converter=_graph)
    ir_version: int = field(default=0, converter=convert.int64, kw_only=True)
    opset_imports: tuple[OpsetImport, ...] = field(
        default=(), converter=metadata.opset_imports, kw_only=True
    )
    producer_name: str = field(default="", converter=convert.text, kw_only=True)
    producer_version: str = field(default="", converter=convert.text, kw_only=True)
    domain: str = field(default="", converter=convert.text, kw_only=True)
    model_version: int = field(default=0, converter=convert.int64, kw_only=True)
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)
    functions: tuple[Function, ...] = field(default=(), converter=_function_tuple, kw_only=True)
    training_infos: tuple[TrainingInfo, ...] = field(
        default=(), converter=_training_info_tuple, kw_only=True
    )
    configurations: tuple[DeviceConfiguration, ...] = field(
        default=(), converter=_device_configuration_tuple, kw_only=True
    )
    _origin: Origin | None = field(default=None, init=False, eq=False)

    @property
    def opsets(self) -> dict[str, int]:
        """The version of each domain, in a new dict. The standard domain is always `""`.

        A model from before IR 3 has no imports, and implies `{"": 1}`.
        """
        if 0 < self.ir_version < OPSET_IMPORTS_SINCE and not self.opset_imports:
            return {"": 1}
        return {metadata.canonical_domain(x.domain): x.version for x in self.opset_imports}

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from onnxmodel.views.summary import summary

        return summary(self)._repr_html_()
