"""Inputs for the exported and the real models, at three sizes, with 1 and an empty cache."""

import numpy as np

import onnxmodel as om

SIZES = [
    {"batch": 1, "seq": 1, "past": 0, "height": 32, "width": 32, "samples": 400},
    {"batch": 2, "seq": 7, "past": 3, "height": 45, "width": 64, "samples": 777},
    {"batch": 3, "seq": 20, "past": 1, "height": 70, "width": 33, "samples": 1600},
]
_ALIASES = {"batch_size": "batch", "sequence_length": "seq", "phonemes": "seq"}


def feeds_for(model, sizes):
    rng, feeds = np.random.default_rng(0), {}
    for info in model.graph.inputs:
        shape = [sizes.get(_ALIASES.get(extent, extent), extent) for extent in info.shape]
        if info.name == "scales":  # no noise, so that speech is the same in each run
            array = np.array([0, 1, 0])
        elif info.name == "input_lengths":
            array = np.full(shape, sizes["seq"])
        elif info.name in ("attention_mask", "speed", "token_type_ids"):
            array = np.ones(shape)
        elif info.dtype == "int64":
            array = rng.integers(1, 50, shape)
        else:
            array = rng.standard_normal(shape) / 4
        feeds[info.name] = array.astype(info.dtype.numpy())
    return feeds


def any_feeds(model, size):
    """Inputs for a model that nothing is known of, with `size` for each open dimension."""
    rng, feeds = np.random.default_rng(size), {}
    for info in model.graph.inputs:
        if isinstance(info.type, om.TensorType) and info.name not in om.weights(model):
            shape = [x if isinstance(x, int) and x >= 0 else size for x in info.shape or ()]
            array = rng.standard_normal(shape) if "float" in str(info.dtype) else np.ones(shape)
            feeds[info.name] = np.asarray(array).astype(info.dtype.numpy())
    return feeds
