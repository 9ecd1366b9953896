"""The library fits the interpreter that it finds, and leaves it as it was."""

import gc
import sys
import threading
import weakref

import pytest

import onnxmodel as om
from onnxmodel.collector import paused_collector
from onnxmodel.ir.blob import MemoryBlob
from tests import models, oracle, systems


def collector():
    return gc.isenabled(), gc.get_threshold()


@pytest.fixture(autouse=True)
def restored_interpreter():
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    yield
    gc.enable()
    gc.set_threshold(*thresholds)
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("switch", [gc.enable, gc.disable])
def test_threads_that_load_leave_the_collector_as_it_was(switch):
    data = om.dumps(models.branching())
    switch()
    before = collector()
    sys.setswitchinterval(1e-6)

    def work():
        for _ in range(300):
            om.loads(data)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert collector() == before


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_pauses_that_overlap_may_end_in_any_order(order):
    before, pauses = collector(), [paused_collector(), paused_collector()]
    for pause in pauses:
        pause.__enter__()
    assert collector() != before
    for index in order:
        pauses[index].__exit__(None, None, None)
    assert collector() == before


@pytest.mark.parametrize(("first", "then"), [(gc.enable, gc.disable), (gc.disable, gc.enable)])
def test_the_host_may_switch_the_collector_during_a_load(first, then):
    then()
    expected = collector()
    first()
    with paused_collector():
        then()
    assert collector() == expected


@pytest.mark.parametrize("threshold", [0, 123])
def test_the_host_may_tune_the_collector_during_a_load(threshold):
    with paused_collector():
        gc.set_threshold(threshold)
    assert gc.get_threshold()[0] == threshold


def test_a_failed_load_restores_the_collector():
    before = collector()
    with pytest.raises(om.DecodeError):
        om.loads(b"\x3a\x05\x0a")
    assert collector() == before


FORK = """
import gc, os, threading
from onnxmodel.collector import paused_collector
before = gc.isenabled(), gc.get_threshold()
inside, done = threading.Event(), threading.Event()
def load():
    with paused_collector():
        inside.set()
        done.wait()
threading.Thread(target=load).start()
inside.wait()
if not os.fork():
    os._exit((gc.isenabled(), gc.get_threshold()) != before)
done.set()
assert os.wait()[1] == 0
"""


@systems.needs_fork
def test_a_child_forked_during_a_load_has_the_hosts_collector():
    oracle.python(FORK)


MANY_FILES = """
import resource, numpy as np, onnxmodel as om
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
tensors = [om.Tensor.from_numpy(np.full(2**15, i), f"w{i}") for i in range(120)]
node = om.Node("LeakyRelu", ["w0"], ["y"], {"alpha": 0.5})
model = om.Model(om.Graph([node], initializers=tensors))
for external in (False, om.ExternalData(max_file_size=1)):
    om.save(model, "m.onnx", external_data=external)
    loaded = om.load("m.onnx")
    arrays = [tensor.numpy() for tensor in loaded.graph.initializers]
    assert [array[-1] for array in arrays] == list(range(120))
    assert not any(array.flags.writeable for array in arrays)
    assert np.shares_memory(arrays[0], loaded.graph.initializers[0].numpy())
    assert loaded == model
for codec in om.codec_names():
    assert om.loads(om.dumps(node, codec), codec, type=om.Node) == node
"""


@pytest.mark.parametrize(
    "lack",
    [
        "import sys; sys.modules['_ctypes'] = None",
        # As in Pyodide, where a call with the wrong width of `off_t` ends the process.
        "import ctypes, os, sys, numpy; sys.maxsize = 2**31 - 1;"
        "numpy.set_printoptions(legacy=False);"  # which numpy 1 stores as `maxsize`
        "ctypes.CDLL = lambda *args, **options: os._exit(1)",
    ],
    ids=["no ctypes", "32 bits"],
)
@systems.windows_lacks("the C library's mmap, and a limit on descriptors")
def test_everything_works_without_calls_to_the_c_library(lack, tmp_path):
    oracle.python(lack + MANY_FILES, cwd=tmp_path)


class Owner(MemoryBlob):
    """Bytes that can hold what is made of them."""


@pytest.mark.parametrize(
    "around",
    [
        lambda tensor: tensor,
        lambda tensor: om.Node("Constant", [], ["y"], {"value": tensor}),
        lambda tensor: om.Model(om.Graph(initializers=[tensor])),
    ],
)
def test_an_object_that_its_own_tensor_refers_to_is_collected(around):
    owner = Owner(bytes(16))
    owner.held = around(om.Tensor("float32", [4], raw_data=owner))
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
