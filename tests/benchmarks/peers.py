"""Our speed and memory beside other libraries'."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

import onnxmodel as om
from tests import oracle
from tests.benchmarks import workloads as work
from tests.benchmarks.checkpoints import checkpoint
from tests.benchmarks.results import Job, results
from tests.benchmarks.timing import emptying, on_file, take_turns


def real_paths():
    return [oracle.real_model(name) for name in oracle.REAL_MODELS]


def loading(folder):
    sides = {
        "read": work.read_ours,
        "read onnx": work.read_onnx,
        "read ir": work.read_onnx_ir,
        "load": om.load,
        "load onnx": onnx.load,
        "plain": Path.read_bytes,
        "weights": work.weights_ours,
        "weights onnx": work.weights_onnx,
    }
    jobs = [
        Job("read", "read onnx", "Load a real model and read each node", "onnx", 4.8, 1.4),
        Job("read", "read ir", "Load a real model and read each node", "onnx-ir", 5),
        Job("load", "load onnx", "Only load a real model", "onnx.load"),
        Job("load", "plain", "Only load a real model", "a plain read"),
        Job("weights", "weights onnx", "Load a real model and read every weight", "onnx", worst=1),
    ]
    return results(jobs, [take_turns(on_file(path, sides), 9) for path in real_paths()])


def saving(folder):
    def measure(path):
        ours, theirs, data = om.load(path), onnx.load(path), path.read_bytes()
        binary = {
            "save": lambda: om.save(ours, folder / "m.onnx"),
            "save onnx": lambda: onnx.save(theirs, folder / "m.onnx"),
            "plain": lambda: (folder / "m.onnx").write_bytes(data),
        }
        text = {
            "json": lambda: om.save(ours, folder / "m.json"),
            "json onnx": lambda: onnx.save(theirs, folder / "m.json"),
        }
        times = take_turns(binary, 9, emptying(folder)) | take_turns(text, 9, emptying(folder))
        onnx.save(theirs, folder / "m.json")
        back = {
            "back": lambda: om.load(folder / "m.json"),
            "back onnx": lambda: onnx.load(folder / "m.json"),
        }
        times |= take_turns(back, 3)
        emptying(folder)()
        return times

    jobs = [
        Job("save", "save onnx", "Save a real model to a new file", "onnx.save", 1.5, 1.1),
        Job("save", "plain", "Save a real model to a new file", "a plain write"),
        Job("json", "json onnx", "Write a real model as standard JSON", "onnx.save", 7, 4),
        Job("back", "back onnx", "Read a real model from standard JSON", "onnx.load", 3),
    ]
    return results(jobs, [measure(path) for path in real_paths()])


def big_graphs(folder):
    path, out = folder / "big.onnx", folder / "out"
    om.save(work.big_model(100_000), path)
    reading = {
        "read": work.read_ours,
        "read onnx": work.read_onnx,
        "protobuf": lambda path: work.read_ours(path, "protobuf"),
        "read ir": work.read_onnx_ir,
        "load": om.load,
        "load onnx": onnx.load,
    }
    times = take_turns(on_file(path, reading), 7)
    ours, theirs = om.load(path), onnx.load(path)
    writing = {"save": lambda: om.save(ours, out), "save onnx": lambda: onnx.save(theirs, out)}
    times |= take_turns(writing, 7, out.unlink)
    jobs = [
        Job("read", "read onnx", "Load and read 100,000 nodes", "onnx", 1.2),
        Job("protobuf", "read ir", "Load and read 100,000 nodes with protobuf", "onnx-ir", 2),
        Job("load", "load onnx", "Only load 100,000 nodes", "onnx.load"),
        Job("save", "save onnx", "Save 100,000 nodes", "onnx.save"),
    ]
    return results(jobs, [times])


def readable(folder):
    ours = work.big_model(20_000)
    theirs = om.to_proto(ours)
    writing = {
        "write": lambda: om.save(ours, folder / "ours.json", "readable"),
        "write onnx": lambda: onnx.save(theirs, folder / "theirs.json"),
    }
    times = take_turns(writing, 7, emptying(folder))
    for write in writing.values():
        write()
    reading = {
        "read": lambda: om.load(folder / "ours.json"),
        "read onnx": lambda: onnx.load(folder / "theirs.json"),
    }
    jobs = [
        Job("write", "write onnx", "Write 20,000 nodes as readable JSON", "onnx's JSON", 3),
        Job("read", "read onnx", "Read 20,000 nodes from readable JSON", "onnx's JSON", 3),
    ]
    return results(jobs, [times | take_turns(reading, 7)])


def building(folder):
    nodes = {"nodes": lambda: work.nodes_ours(100_000), "helper": lambda: work.nodes_onnx(100_000)}
    chain = {"chain": lambda: work.chain_ours(10_000), "spox": lambda: work.chain_spox(10_000)}
    jobs = [
        Job("nodes", "helper", "Make 100,000 nodes and their graph", "onnx.helper", 1.5),
        Job("chain", "spox", "Build a chain of 10,000 nodes", "spox", 10),
    ]
    return results(jobs, [take_turns(nodes, 7) | take_turns(chain, 5)])


def starting(folder):
    def side(module):
        code = f"import sys, {module}; {module}.load(sys.argv[1])"
        return lambda: subprocess.run(
            [sys.executable, "-c", code, real_paths()[0]], check=True, cwd=folder
        )

    jobs = [Job("onnxmodel", "onnx", "Start Python, import, and load MiniLM", "onnx", 2)]
    return results(jobs, [take_turns({name: side(name) for name in ("onnxmodel", "onnx")}, 9)])


def inferring(folder):
    from tests.benchmarks import analyses

    sides = {"ours": analyses.infer_ours, "theirs": analyses.infer_peer}
    paths = [*oracle.corpus("exports/*.onnx"), *real_paths()]
    jobs = [Job("ours", "theirs", "Load and infer shapes", "onnx-shape-inference", 3, 1)]
    return results(jobs, [take_turns(on_file(path, sides), 5) for path in paths])


def simplifying(folder):
    from tests.benchmarks import analyses

    sides = {
        "ours": analyses.simplify_ours,
        "slim": analyses.simplify_onnxslim,
        "script": analyses.simplify_onnxscript,
    }
    exports = [take_turns(on_file(path, sides), 5) for path in oracle.corpus("exports/*.onnx")]
    sides["sim"] = analyses.simplify_onnxsim
    real = [take_turns(on_file(path, sides), 3) for path in real_paths()]
    on_all = [
        Job("ours", "slim", "Load and simplify", "onnxslim", 8, 2),
        Job("ours", "script", "Load and simplify", "onnxscript", 5, 2),
    ]
    on_real = [Job("ours", "sim", "Load and simplify a real model", "onnxsim", 1)]
    return results(on_all, exports + real) + results(on_real, real)


def verifying(folder):
    path = oracle.real_model("MiniLM")
    om.save(om.simplify(om.load(path)), changed := folder / "simplified.onnx")

    def by_hand():
        sessions = (oracle.session(each, optimized=True, threads=0) for each in (path, changed))
        return np.allclose(*(session.run(None, oracle.MINILM_FEEDS)[0] for session in sessions))

    sides = {"ours": lambda: om.verify(om.load(path), om.load(changed)), "hand": by_hand}
    job = Job("ours", "hand", "Verify MiniLM against its simplified form", "two sessions", 0.5)
    return results([job], [take_turns(sides, 7)])


def halving(folder):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    source, target = oracle.real_model("Kokoro"), folder / "half.onnx"

    def ours():
        om.save(om.convert_dtype(om.load(source), "float32", "float16"), target)

    def theirs():
        onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)

    job = Job("ours", "theirs", "Kokoro to float16, from file to file", "onnxruntime", 5)
    return results([job], [take_turns({"ours": ours, "theirs": theirs}, 5, emptying(folder))])


GROUPS = (
    loading,
    saving,
    checkpoint,
    big_graphs,
    readable,
    building,
    starting,
    inferring,
    simplifying,
    verifying,
    halving,
)
