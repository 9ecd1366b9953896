"""Run the benchmark, or the parts that are named. With --write, update the manual."""

import argparse
import importlib.metadata
import logging
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from tests import oracle
from tests.benchmarks import growth, heap, peers, report

DOCS, MARK = oracle.ROOT / "docs", "<!-- results -->"
TABLES = {
    heap.heap: report.heap_table,
    growth.growth: report.growth_table,
    growth.growth_of_changes: report.growth_table,
}


def in_folder(part):
    print(f"measuring {part.__name__}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        return part(Path(folder))


def setting():
    packages = "onnx protobuf numpy onnx-ir spox onnx-shape-inference onnxslim onnxscript onnxsim"
    packages += " onnxruntime"
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages.split())
    processor = re.search("model name.*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}"
    return f"Measured on Linux with {machine}, Python {platform.python_version()}, {versions}."


def fill(page, text):
    before, _, after = page.read_text().split(MARK)
    page.write_text(f"{before}{MARK}\n\n{text}\n\n{MARK}{after}")


def main():
    logging.disable(logging.WARNING)  # the peers report on each node that they cannot handle
    parts = [part.__name__ for part in (*peers.GROUPS, *TABLES)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if set(options.parts) - set(parts) or (options.write and options.parts):
        parser.error(f"name some of {', '.join(parts)}, or pass --write alone")
    chosen = options.parts or parts
    tables = [show(in_folder(part)) for part, show in TABLES.items() if part.__name__ in chosen]
    results = [r for group in peers.GROUPS if group.__name__ in chosen for r in in_folder(group)]
    blocks = [setting(), report.peer_table(results), *tables]
    print(text := "\n\n".join(blocks))
    print(*report.misses(results), sep="\n", file=sys.stderr)
    if options.write:
        fill(DOCS / "performance.md", text)
        (DOCS / "performance.svg").write_text(report.chart(results))


main()
