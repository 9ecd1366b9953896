"""The kit's options for comparing, and what it prints of a model that fails."""

import pytest

import onnxmodel as om
from onnxmodel.testing import assert_equal, assert_same_results
from tests import models
from tests.running.samples import chain, encoder, parsed, renumbered


def test_same_results():
    assert_same_results(encoder(), om.simplify(encoder()))
    with pytest.raises(AssertionError, match="cause: the Cos"):
        assert_same_results(chain(3), chain(3, bad=1, op="Cos"))
    assert_same_results(chain(3), chain(3, bad=1, op="Cos"), atol=2)


def test_a_run_that_was_left_out_is_a_warning():
    model = parsed("""g (float[N] x) => (float y) <int64 i = {1}> {
        n = Size(x)
        zero = Sub(n, n)
        noise = ReduceMax<keepdims = 0>(x)
        high = IsInf(noise)
        j = Where(high, zero, i)
        y = Gather(x, j)
    }""")
    with pytest.warns(UserWarning, match="N=1 was left out"):
        assert_same_results(model, model)


@pytest.mark.parametrize(
    ("other", "options"),
    [
        (lambda model: om.replace(model, producer_version="9"), {"ignore": ["producer_version"]}),
        (renumbered, {"names": False}),
        (lambda model: om.set_weights(model, {"w0": models.weights(1e-3)}), {"atol": 1e-2}),
    ],
)
def test_options_of_golden_and_assert_equal(golden, tmp_path, other, options):
    model, file = models.adder(), tmp_path / "m.json"
    om.save(model if "atol" in options else om.strip_weights(model, hash=True), file, "readable")
    for check, expected in ((golden, file), (assert_equal, model)):
        check(other(model), expected, **options)
        with pytest.raises(AssertionError):
            check(other(model), expected)
        with pytest.raises(AssertionError):
            check(models.adder(seed=1), expected, **options)


def test_a_tolerance_has_the_golden_file_hold_values(pytester):
    test = """
    import numpy as np, onnxmodel as om
    def test_it(golden):
        golden(om.Tensor.from_numpy(np.full(999, {})), "t.json", atol={})
    """

    def run(fill, atol, *options):
        file = pytester.makepyfile(
            **{f"test_{len([*pytester.path.glob('*.py')])}": test.format(fill, atol)}
        )
        return pytester.runpytest("-p", "onnxmodel.testing", file, *options)

    run(1.0, 0, "--update-golden").assert_outcomes(passed=1)
    run(1.0, 0.1).stdout.fnmatch_lines(["E *has hashes*--update-golden*"])
    run(1.0, 0.1, "--update-golden").assert_outcomes(passed=1)
    run(1.05, 0.1).assert_outcomes(passed=1)
    run(1.5, 0.1).assert_outcomes(failed=1)


def test_a_failure_prints_the_listing_and_the_feeds(pytester):
    pytester.makepyfile("""
    from hypothesis import given, settings
    from onnxmodel.testing import strategies

    @settings(derandomize=True, deadline=None)
    @given(strategies.runnable_models(ops=["Relu"]))
    def test_it(case):
        model, feeds = case
        assert not model.graph.nodes
    """)
    printed = pytester.runpytest_subprocess().stdout
    printed.fnmatch_lines(["E *= Relu(*", "E *feeds:", "E *array(*"])
    printed.no_fnmatch_line("*Sketch*")
