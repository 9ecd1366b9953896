"""Help for tests: fixtures, `assert_equal`, strategies, and a suite for codec authors.

It needs the `testing` extra. pytest does not load it by itself; put
`pytest_plugins = ["onnxmodel.testing"]` in `conftest.py`, or pass `-p onnxmodel.testing`.
The fixtures can also be imported by name, but `--update-golden` and the differences under a
failing `assert a == b` need the plug-in.

PYTEST_DONT_REWRITE (or pytest warns when a test imports this before naming it as a plug-in).
"""

from onnxmodel.testing.assertions import assert_equal, assert_same_results
from onnxmodel.testing.assertions import pytest_assertrepr_compare as pytest_assertrepr_compare
from onnxmodel.testing.conformance import CodecConformance
from onnxmodel.testing.fixtures import any_codec, binary_codec
from onnxmodel.testing.golden_files import golden
from onnxmodel.testing.golden_files import pytest_addoption as pytest_addoption

__all__ = [
    "CodecConformance",
    "any_codec",
    "assert_equal",
    "assert_same_results",
    "binary_codec",
    "golden",
]
