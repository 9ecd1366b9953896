"""How much memory a load holds, and a save needs."""

from tests import oracle
from tests.benchmarks.timing import emptying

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
