"""What mypy and pyright say about users' code. The `types` session runs this file.

They must pass each page of the manual and `right.py`, and refuse exactly the marked lines of
`wrong.py`. Each runs once, with the settings that a user would start from.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.S | re.M)


def code_of(page):
    """A page's Python blocks, each on the lines that it has in the page."""
    text, code = page.read_text(), ""
    for block in PYTHON_BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RIGHT = {f"page_{p.stem.replace('-', '_')}.py": code for p in PAGES if (code := code_of(p))}
RIGHT["right.py"] = (HERE / "right.py").read_text()
RIGHT["llama.py"] = (ROOT / "docs/examples/llama.py").read_text()
WRONG = (HERE / "wrong.py").read_text()


def run(folder, *arguments):
    # Without this setting, pyright's launcher asks PyPI whether there is a newer version.
    env = os.environ | {"MYPYPATH": str(ROOT), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr  # which means errors, not a crash
    return done.stdout


def mypy(folder):
    options = ("--check-untyped-defs", "--follow-imports=silent", "--output=json")
    (folder / "mypy.ini").write_text(
        "[mypy]\n[mypy-onnxruntime.*,onnxruntime_extensions,pandas]\nignore_missing_imports = true"
    )
    for line in run(folder, "mypy", *options, ".").splitlines():
        found = json.loads(line)
        if found["severity"] == "error":
            yield found["file"], found["line"], found["message"]


def pyright(folder):
    (folder / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(ROOT)]}))
    report = json.loads(run(folder, "pyright", "--outputjson", "--pythonpath", sys.executable))
    for found in report["generalDiagnostics"]:
        if found["severity"] == "error":
            yield found["file"], found["range"]["start"]["line"] + 1, found["message"]


@pytest.fixture(scope="module", params=[mypy, pyright])
def errors(request, tmp_path_factory):
    """For each file, the message at each line that is refused."""
    folder = tmp_path_factory.mktemp("code")
    for name, code in {**RIGHT, "wrong.py": WRONG}.items():
        (folder / name).write_text(code)
    found = defaultdict(dict)
    for file, line, message in request.param(folder):
        found[Path(file).name][line] = message
    return found


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_passes_unaided(name, errors):
    assert not re.search(r"\bcast\(|# *(type|pyright|mypy):", RIGHT[name])
    assert not errors[name], "\n".join(f"line {n}: {text}" for n, text in errors[name].items())


def test_each_mistake_is_caught(errors):
    lines = WRONG.splitlines()
    refused = [lines[number - 1] for number in sorted(errors["wrong.py"])]
    assert refused == [line for line in lines if line.endswith("# wrong")]


def test_the_right_code_runs(tmp_path):
    subprocess.run([sys.executable, HERE / "right.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["operators.pyi", "runtime_operators.pyi"])
def test_no_operator_returns_any(name):
    stubs = (ROOT / "onnxmodel/builder" / name).read_text()
    assert "-> Any" not in stubs
