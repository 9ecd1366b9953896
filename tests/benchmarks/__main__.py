"""Run the benchmark, or the parts that are named. With --write, update the manual's page."""

import argparse
import importlib.metadata
import os
import platform
import re
import tempfile
from pathlib import Path

from tests import oracle
from tests.benchmarks import growth, peers, report


def in_folder(part):
    with tempfile.TemporaryDirectory() as folder:
        return part(Path(folder))


def setting():
    packages = ("onnx", "protobuf", "onnx-ir", "spox", "numpy")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    processor = re.search("model name.*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}"
    return f"Measured on Linux with {machine}, Python {platform.python_version()}, {versions}."


def main():
    parts = [part.__name__ for part in (*peers.GROUPS, peers.heap, growth.growth)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if set(options.parts) - set(parts) or (options.write and options.parts):
        parser.error(f"name some of {', '.join(parts)}, or pass --write alone")
    chosen = options.parts or parts
    results = [r for group in peers.GROUPS if group.__name__ in chosen for r in in_folder(group)]
    blocks = [setting(), report.peer_table(results)]
    if "heap" in chosen:
        blocks.append(report.heap_table(in_folder(peers.heap)))
    if "growth" in chosen:
        blocks.append(report.growth_table(in_folder(growth.growth)))
    print(text := "\n\n".join(blocks))
    if options.write:
        page = oracle.ROOT / "docs/performance.md"
        before, _, after = page.read_text().split("<!-- results -->")
        page.write_text(f"{before}<!-- results -->\n\n{text}\n\n<!-- results -->{after}")
        page.with_suffix(".svg").write_text(report.chart(results))


main()
