"""Our speed and memory beside other libraries'."""

import functools
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import onnx

import onnxmodel as om
from tests import oracle
from tests.benchmarks import workloads as work
from tests.benchmarks.timing import take_turns


class Result(NamedTuple):
    job: str
    peer: str
    target: float | None
    times: list  # our seconds and the peer's, for each model

    @property
    def ratios(self):
        return [theirs / ours for ours, theirs in self.times]

    @property
    def ratio(self):
        return statistics.geometric_mean(self.ratios)


def results(jobs, timings):
    """Pair our time with each peer's. `jobs` maps a side's name to its job, peer and target."""
    return [
        Result(job, peer, target, [(times[ours], times[side]) for times in timings])
        for (ours, side), (job, peer, target) in jobs.items()
    ]


def real_paths():
    return [oracle.real_model(name) for name in oracle.REAL_MODELS]


def emptying(folder):
    return lambda: [path.unlink() for path in folder.iterdir()]


def loading(folder):
    def sides(path):
        functions = {
            "read": work.read_ours,
            "read onnx": work.read_onnx,
            "read ir": work.read_onnx_ir,
            "load": om.load,
            "load onnx": onnx.load,
            "plain": Path.read_bytes,
            "weights": work.weights_ours,
            "weights onnx": work.weights_onnx,
        }
        return {name: functools.partial(function, path) for name, function in functions.items()}

    jobs = {
        ("read", "read onnx"): ("Load a real model and read each node", "onnx", 3),
        ("read", "read ir"): ("Load a real model and read each node", "onnx-ir", 5),
        ("load", "load onnx"): ("Only load a real model", "onnx.load", None),
        ("load", "plain"): ("Only load a real model", "a plain read", None),
        ("weights", "weights onnx"): ("Load a real model and read every weight", "onnx", None),
    }
    return results(jobs, [take_turns(sides(path), 9) for path in real_paths()])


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

    jobs = {
        ("save", "save onnx"): ("Save a real model to a new file", "onnx.save", 1.5),
        ("save", "plain"): ("Save a real model to a new file", "a plain write", None),
        ("json", "json onnx"): ("Write a real model as standard JSON", "onnx.save", 4),
        ("back", "back onnx"): ("Read a real model from standard JSON", "onnx.load", 3),
    }
    return results(jobs, [measure(path) for path in real_paths()])


def big_graphs(folder):
    path, varied, out = folder / "big.onnx", folder / "varied.onnx", folder / "out"
    om.save(work.big_model(100_000), path)
    om.save(work.big_model(100_000, distinct=True), varied)
    reading = {
        "read": lambda: work.read_ours(path),
        "read onnx": lambda: work.read_onnx(path),
        "protobuf": lambda: work.read_ours(path, "protobuf"),
        "read ir": lambda: work.read_onnx_ir(path),
        "varied": lambda: work.read_ours(varied),
        "varied onnx": lambda: work.read_onnx(varied),
        "load": lambda: om.load(path),
        "load onnx": lambda: onnx.load(path),
    }
    times = take_turns(reading, 5)
    ours, theirs = om.load(path), onnx.load(path)
    times |= take_turns(
        {"save": lambda: om.save(ours, out), "save onnx": lambda: onnx.save(theirs, out)},
        5,
        out.unlink,
    )
    jobs = {
        ("read", "read onnx"): ("Load and read 100,000 nodes", "onnx", 1),
        ("protobuf", "read ir"): ("Load and read 100,000 nodes with protobuf", "onnx-ir", 2),
        ("varied", "varied onnx"): (
            "Load and read 100,000 unlike attributes",
            "onnx",
            None,
        ),
        ("load", "load onnx"): ("Only load 100,000 nodes", "onnx.load", None),
        ("save", "save onnx"): ("Save 100,000 nodes", "onnx.save", None),
    }
    return results(jobs, [times])


def building(folder):
    nodes = {"nodes": lambda: work.nodes_ours(100_000), "helper": lambda: work.nodes_onnx(100_000)}
    chain = {"chain": lambda: work.chain_ours(10_000), "spox": lambda: work.chain_spox(10_000)}
    jobs = {
        ("nodes", "helper"): ("Make 100,000 nodes and their graph", "onnx.helper", 1.5),
        ("chain", "spox"): ("Build a chain of 10,000 nodes", "spox", 5),
    }
    return results(jobs, [take_turns(nodes, 7) | take_turns(chain, 3)])


def starting(folder):
    def side(module):
        code = f"import sys, {module}; {module}.load(sys.argv[1])"
        return lambda: subprocess.run(
            [sys.executable, "-c", code, real_paths()[0]], check=True, cwd=folder
        )

    jobs = {("onnxmodel", "onnx"): ("Start Python, import, and load MiniLM", "onnx", 2)}
    return results(jobs, [take_turns({name: side(name) for name in ("onnxmodel", "onnx")}, 9)])


HEAP = """
import importlib, re, sys, threading, time
def heap():
    with open("/proc/self/status") as status:
        return int(re.search(r"RssAnon:\\s*(\\d+)", status.read())[1]) / 1024
def watch():
    while True:
        peak[0] = max(peak[0], heap())
        time.sleep(0.0002)
library, peak = importlib.import_module(sys.argv[1]), [0]
sys.setswitchinterval(0.0002)
base = heap()
model = library.load(sys.argv[2])
held = heap()
threading.Thread(target=watch, daemon=True).start()
library.save(model, sys.argv[3])
print(held - base, max(peak[0], heap()) - base)
"""


def heap(folder):
    """MiB of private memory beyond the import, for us and for onnx, each in a new process."""

    def measure(library, name):
        printed = oracle.python(HEAP, library, oracle.real_model("Kokoro"), folder / name)
        emptying(folder)()
        return [float(number) for number in printed.split()]

    binary, text = (
        [measure(x, name) for x in ("onnxmodel", "onnx")] for name in ("m.onnx", "m.json")
    )
    return {
        "Held after loading Kokoro": [side[0] for side in binary],
        "Peak while saving it as binary": [side[1] for side in binary],
        "Peak while saving it as JSON": [side[1] for side in text],
    }


GROUPS = (loading, saving, big_graphs, building, starting)
