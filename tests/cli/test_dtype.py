import numpy as np
import pytest

import onnxmodel as om


@pytest.fixture(autouse=True)
def files(run):
    g = om.GraphBuilder()
    x, ids = g.input("x", "float32", [4]), g.input("ids", "int64", [1])
    g.output(g.op.Gather(g.op.Sqrt(x * g.op.Abs(x), name="root"), ids), "y")
    om.save(g.model(), "a.onnx")
    np.savez("large.npz", x=np.full(4, 1000, "float32"), ids=[0])


def test_several_types_are_converted_with_the_interface(run):
    flags = "--dtype float32=float16 --dtype int64=int32 --convert-io --feeds large.npz"
    status, _, told = run(f"convert a.onnx b.onnx {flags}")
    assert (status, "2 nodes keep float32, as the values in the run" in told) == (0, True)
    assert [info.dtype for info in om.load("b.onnx").graph.inputs] == ["float16", "int32"]


def test_what_is_kept_is_told(run):
    status, _, told = run("convert a.onnx b.onnx --dtype float32=float16 --keep-dtype root")
    assert (status, "as it was asked for: Sqrt root" in told) == (0, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dtype float16", "is not OLD=NEW"),
        ("--dtype float32=fp17", "fp17"),
        ("--dtype float32=int8", "cannot convert float32 to int8"),
        ("--convert-io", "go with --dtype"),
        ("--dtype float32=float16 --type Graph", "need a Model"),
    ],
)
def test_a_wrong_request_is_named(run, flags, message):
    status, _, told = run(f"convert a.onnx b.onnx {flags}")
    assert (status, message in told) == (2, True), told
