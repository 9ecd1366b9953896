"""Fixtures that repeat a test for each codec that is known when this module is imported."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from onnxmodel.codec.base import Codec
from onnxmodel.codec.built_in import is_partial
from onnxmodel.codec.registry import codec_names, get_codec, use_codec

_NAMES = codec_names()


@pytest.fixture(params=[name for name in _NAMES if get_codec(name).binary])
def binary_codec(request: pytest.FixtureRequest) -> Iterator[Codec]:
    """Run the test once for each codec of the ONNX binary format, with it as the default.

    This is a pytest fixture: name it as a parameter of your test.

    Yields:
        The codec of this run.

    Examples:
        >>> def test_the_bytes(binary_codec):
        ...     assert om.dumps(om.Model(ir_version=10)).hex() == "080a"
    """
    with use_codec(request.param) as codec:
        yield codec


@pytest.fixture(params=[name for name in _NAMES if not is_partial(name)])
def any_codec(request: pytest.FixtureRequest) -> Iterator[Codec]:
    """Run the test once for every codec but `onnxtxt`, with it as the default.

    This is a pytest fixture: name it as a parameter of your test.

    Yields:
        The codec of this run.

    Examples:
        >>> def test_the_model_survives(any_codec):
        ...     model = om.Model(producer_name="me")
        ...     assert om.loads(om.dumps(model)) == model
    """
    with use_codec(request.param) as codec:
        yield codec
