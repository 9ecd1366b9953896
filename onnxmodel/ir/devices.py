"""How a model is spread over several devices."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import field, frozen

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.record import Message
from onnxmodel.ir.types import ExtentField, extent


def _simple_sharded_dim_tuple(value: Iterable[SimpleShardedDim]) -> tuple[SimpleShardedDim, ...]:
    return convert.items_of(SimpleShardedDim, value)


def _device_group_tuple(value: Iterable[DeviceGroup]) -> tuple[DeviceGroup, ...]:
    return convert.items_of(DeviceGroup, value)


def _sharded_dim_tuple(value: Iterable[ShardedDim]) -> tuple[ShardedDim, ...]:
    return convert.items_of(ShardedDim, value)


def _sharding_spec_tuple(value: Iterable[ShardingSpec]) -> tuple[ShardingSpec, ...]:
    return convert.items_of(ShardingSpec, value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class DeviceConfiguration(Message):
    """A named set of devices that nodes can refer to.

    Attributes:
        name: What nodes call it.
        num_devices: How many devices there are.
        devices: The name of each, or empty.

    Examples:
        >>> pair = om.DeviceConfiguration("pair", 2, ["gpu0", "gpu1"])
        >>> om.Model(configurations=[pair]).configurations[0].devices
        ('gpu0', 'gpu1')
    """

    name: str = field(default="", converter=convert.text)
    num_devices: int = field(default=0, converter=convert.int32)
    devices: tuple[str, ...] = field(default=(), converter=convert.texts)


@frozen(eq=False, repr=False, getstate_setstate=False)
class SimpleShardedDim(Message):
    """An extent (a number or a symbol) cut into `num_shards` parts.

    Attributes:
        dim: The size that is cut, or `None`.
        num_shards: The number of parts.

    Examples:
        >>> om.SimpleShardedDim("batch", num_shards=2).dim
        'batch'
    """

    dim: ExtentField = field(default=None, converter=extent)
    num_shards: int = field(default=0, converter=convert.int64)


@frozen(eq=False, repr=False, getstate_setstate=False)
class ShardedDim(Message):
    """How one axis is cut.

    Attributes:
        axis: The axis of the tensor.
        simple_shardings: How it is cut. There are several if a reshape has joined several axes into
            this one.

    Examples:
        >>> om.ShardedDim(0, [om.SimpleShardedDim(8, 2)]).simple_shardings[0].num_shards
        2
    """

    axis: int = field(default=0, converter=convert.int64)
    simple_shardings: tuple[SimpleShardedDim, ...] = field(
        default=(), converter=_simple_sharded_dim_tuple
    )


@frozen(eq=False, repr=False, getstate_setstate=False)
class DeviceGroup(Message):
    """The devices that one key in `ShardingSpec.devices` stands for.

    Attributes:
        key: The number that stands for the group.
        devices: The numbers of its devices.

    Examples:
        >>> om.DeviceGroup(key=-1, devices=[0, 1]).devices
        (0, 1)
    """

    key: int = field(default=0, converter=convert.int64)
    devices: tuple[int, ...] = field(default=(), converter=convert.int64s)


@frozen(eq=False, repr=False, getstate_setstate=False)
class ShardingSpec(Message):
    """How one input or output of a node is spread over devices.

    Attributes:
        tensor_name: The input or output.
        devices: For each part, the number of a device or the key of a group.
        device_groups: The groups that `devices` refers to.
        sharded_dims: How each axis is cut. Those that are not listed stay whole.

    Examples:
        >>> halves = om.ShardedDim(0, [om.SimpleShardedDim(8, 2)])
        >>> om.ShardingSpec("x", devices=[0, 1], sharded_dims=[halves]).devices
        (0, 1)
    """

    tensor_name: str = field(default="", converter=convert.text)
    devices: tuple[int, ...] = field(default=(), converter=convert.int64s)
    device_groups: tuple[DeviceGroup, ...] = field(default=(), converter=_device_group_tuple)
    sharded_dims: tuple[ShardedDim, ...] = field(default=(), converter=_sharded_dim_tuple)


@frozen(eq=False, repr=False, getstate_setstate=False)
class NodeDeviceConfiguration(Message):
    """A node's place in one of the model's device configurations.

    Attributes:
        configuration_id: The name of the `DeviceConfiguration`.
        sharding_specs: How the node's inputs and outputs are spread.
        pipeline_stage: The stage of a pipeline in which the node runs.

    Examples:
        >>> place = om.NodeDeviceConfiguration("pair", pipeline_stage=1)
        >>> om.Node("Relu", device_configurations=[place]).device_configurations[0].pipeline_stage
        1
    """

    configuration_id: str = field(default="", converter=convert.text)
    sharding_specs: tuple[ShardingSpec, ...] = field(default=(), converter=_sharding_spec_tuple)
    pipeline_stage: int = field(default=0, converter=convert.int32)
