"""Help for tests: fixtures, `assert_equal`, strategies, and a suite for codec authors.

It needs the `testing` extra. pytest does not load it by itself; put
`pytest_plugins = ["onnxmodel.testing"]` in `conftest.py`, or import the fixtures by name.

PYTEST_DONT_REWRITE (or pytest warns when a test imports this before naming it as a plug-in).
"""

from onnxmodel.testing.assertions import assert_equal
from onnxmodel.testing.conformance import CodecConformance
from onnxmodel.testing.fixtures import any_codec, binary_codec

__all__ = ["CodecConformance", "any_codec", "assert_equal", "binary_codec"]
