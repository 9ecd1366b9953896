import importlib.metadata
import warnings

import numpy as np
import pytest
from hypothesis import given

import onnxmodel as om
from onnxmodel.codec.table import ROOTS
from onnxmodel.testing import CodecConformance, assert_equal, samples, strategies
from tests import models, oracle


def test_the_fixtures_repeat_a_test_under_each_codec(pytester):
    pytester.makeconftest('pytest_plugins = ["onnxmodel.testing"]')
    pytester.makepyfile("""
        import onnxmodel as om
        def test_binary(binary_codec):
            assert om.get_codec() is binary_codec and om.dumps(om.Node("A")) == b'"\\x01A'
        def test_any(any_codec):
            assert om.dumps(om.Node("A")) == any_codec.encode(om.Node("A"))
    """)
    result = pytester.runpytest_subprocess("-v")
    result.assert_outcomes(passed=2 + len(set(om.codec_names()) - {"onnxtxt"}))
    result.stdout.fnmatch_lines(["*test_binary?protobuf?*", "*test_any?readable?*"])


def test_installing_does_not_touch_other_pytest_runs(pytester):
    assert {point.group for point in importlib.metadata.distribution("onnxmodel").entry_points} == {
        "console_scripts"
    }
    pytester.makeini("[pytest]")  # or our own settings apply, if the folder is in the checkout
    pytester.makepyfile("import sys\ndef test_it(): assert 'onnxmodel' not in sys.modules")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_fixtures_need_no_hypothesis():
    assert (
        oracle.python("import sys, onnxmodel.testing; print('hypothesis' in sys.modules)")
        == "False\n"
    )


def test_assert_equal_prints_the_differences():
    assert_equal(models.adder(0), models.adder(0.25), atol=0.5)
    with pytest.raises(
        AssertionError, match=r"2 differences(.|\n)*graph.initializers\[1\].* at most 0.25"
    ):
        assert_equal(models.adder(0), models.adder(0.25))


def suite_for(spoil, **settings):
    class Spoiling(om.Codec):
        name = "spoiling"

        def encode(self, obj):
            return om.dumps(spoil(obj), "pure")

        def decode(self, data, type):
            return om.loads(data, "pure", type=type)

    return type("Suite", (CodecConformance,), {"codec": Spoiling(), **settings})()


FIELDS = [
    (cls, name)
    for cls in dict.fromkeys(type(obj) for obj in samples.every_field().values())
    for name in cls._slots
    if not name.endswith("unknown_fields") and name not in ("omitted", "stray_values")
]


@pytest.mark.parametrize(("cls", "name"), FIELDS)
@pytest.mark.slow
def test_the_suite_fails_a_codec_that_drops_any_one_field(cls, name):
    def drop(obj):
        return om.transform(obj, cls, lambda item: om.ir.record.clear(item, name))

    with pytest.raises(AssertionError, match="did not survive"):
        suite_for(drop).test_every_field_survives_or_is_warned_of()


def test_the_suite_allows_a_loss_only_with_a_warning():
    def drop(obj):
        return om.transform(obj, om.Node, lambda node: om.replace(node, unknown_fields=b""))

    def drop_and_warn(obj):
        if drop(obj) != obj:
            warnings.warn("unknown fields", om.LossWarning, stacklevel=1)
        return drop(obj)

    suite_for(drop_and_warn).test_awkward_values_survive_or_are_warned_of()
    for suite in (suite_for(drop), suite_for(drop_and_warn, lossless=True)):
        with pytest.raises(AssertionError, match="unknown fields"):
            suite.test_awkward_values_survive_or_are_warned_of()


@pytest.mark.parametrize(("cls", "name"), [(om.Node, "domain"), (om.Model, "model_version")])
def test_a_lossless_codec_must_keep_a_default_that_was_written_out(cls, name):
    def forget(item):
        return item if getattr(item, name) else om.ir.record.clear(item, name)

    def spoil(obj):
        return om.transform(obj, cls, forget)

    suite_for(spoil).test_defaults_that_are_written_out_survive()
    with pytest.raises(AssertionError, match=f"{name}: .* default was written out"):
        suite_for(spoil, lossless=True).test_defaults_that_are_written_out_survive()


def test_the_suite_fails_a_codec_that_changes_weights():
    def double(obj):
        return om.transform(
            obj, om.Tensor, lambda t: om.Tensor.from_numpy(np.asarray(t) * 2, t.name)
        )

    with pytest.raises(AssertionError, match="4 of 4 values differ"):
        suite_for(double).test_an_ordinary_model_survives_with_no_warning()


@pytest.mark.parametrize("cls", ROOTS)
@pytest.mark.slow
def test_the_strategies_reach_every_field(cls):
    seen = set()

    @given(strategies.messages(cls))
    def collect(obj):
        seen.update(field.name for field, _ in om.to_proto(obj).ListFields())

    collect()
    assert seen == set(om.to_proto(cls()).DESCRIPTOR.fields_by_name)
