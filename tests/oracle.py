"""The tests' outside references: onnx, onnxruntime, and public models."""

import functools
import gc
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import onnxmodel as om

ROOT = Path(__file__).parent.parent
REAL_MODELS = {
    "MiniLM": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "MiniLM-quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "Kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "Kokoro-quantized": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"),
    "Piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
MINILM_FEEDS = {
    "input_ids": np.array([[101, 7592, 2088, 102]]),
    "attention_mask": np.ones((1, 4), np.int64),
    "token_type_ids": np.zeros((1, 4), np.int64),
}
onnxruntime.set_default_logger_severity(3)


@functools.cache
def real_model(name):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(*REAL_MODELS[name]))


def corpus(pattern):
    files = sorted(Path(os.environ["ONNXMODEL_CORPUS"]).rglob(pattern))
    assert files, f"the corpus has no {pattern}"
    return files


@functools.cache
def generated_cases():
    """The operator test cases that onnx generates, each with a model, inputs and outputs."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    assert len(cases) == 2228
    gc.freeze()  # they stay for good, and each later collection would pass over them
    return cases


def session(model, optimized=False, threads=1):
    """With more threads, each of the many small sessions would start a pool that spins."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = om.dumps(model) if isinstance(model, om.Model) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(model, /, **feeds):
    return session(model).run(None, feeds)


def checked_run(model, /, **feeds):
    """Run a model that both checkers must accept."""
    onnx.checker.check_model(om.dumps(model), full_check=True)
    assert om.check(model) == []
    return run(model, **feeds)


def python(code, *args, **options):
    """Run code in a new process, and return what it prints."""
    command = [sys.executable, "-c", code, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def exports():
    """The corpus's exports, and the awkward ones if they lie beside it."""
    awkward = Path(os.environ["ONNXMODEL_CORPUS"]).parent / "awkward"
    return [*corpus("exports/*.onnx"), *sorted(awkward.glob("*.onnx"))]
