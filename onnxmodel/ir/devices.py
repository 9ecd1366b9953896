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
    """A named set of devices that nodes can refer to."""

    name: str = field(default="", converter=convert.text)
    num_devices: int = field(default=0, converter=convert.int32)
    devices: tuple[str, ...] = field(default=(), converter=convert.texts)


@frozen(eq=False, repr=False, getstate_setstate=False)
class SimpleShardedDim(Message):
    """An extent (a number or a symbol) cut into `num_shards` parts."""

    dim: ExtentField = field(default=None, converter=extent)
    num_shards: int = field(default=0, converter=convert.int64)


@frozen(eq=False, repr=False, getstate_setstate=False)
class ShardedDim(Message):
    """How one axis is cut."""

    axis: int = field(default=0, converter=convert.int64)
    simple_shardings: tuple[SimpleShardedDim, ...] = field(
        default=(), converter=_simple_sharded_dim_tuple
    )


@frozen(eq=False, repr=False, getstate_setstate=False)
class DeviceGroup(Message):
    """The devices that one key in `ShardingSpec.devices` stands for."""

    key: int = field(default=0, converter=convert.int64)
    devices: tuple[int, ...] = field(default=(), converter=convert.int64s)


@frozen(eq=False, repr=False, getstate_setstate=False)
class ShardingSpec(Message):
    """How one input or output of a node is spread over devices."""

    tensor_name: str = field(default="", converter=convert.text)
    devices: tuple[int, ...] = field(default=(), converter=convert.int64s)
    device_groups: tuple[DeviceGroup, ...] = field(default=(), converter=_device_group_tuple)
    sharded_dims: tuple[ShardedDim, ...] = field(default=(), converter=_sharded_dim_tuple)


@frozen(eq=False, repr=False, getstate_setstate=False)
class NodeDeviceConfiguration(Message):
    """A node's place in one of the model's device configurations."""

    configuration_id: str = field(default="", converter=convert.text)
    sharding_specs: tuple[ShardingSpec, ...] = field(default=(), converter=_sharding_spec_tuple)
    pipeline_stage: int = field(default=0, converter=convert.int32)
