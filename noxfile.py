"""The project's checks. Plain `nox` runs the linters and the tests, and `.ci/run` the rest too."""

import os
import shutil
import tarfile
import tomllib
import zipfile
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.error_on_missing_interpreters = True

ROOT = Path(__file__).parent
TOKENIZERS = "tokenizers<1"  # the language model example calls methods that 1.0 has moved
# Sessions inherit the environment, so the HF_HUB_* settings reach the tests that download.
PYTEST = ("pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal")
# Other environments leave the slow tests to `tests`.
QUICK = ("-m", "not (corpus or real or large or torch or slow)")
# Tests start many processes, each of which would otherwise compile the source again.
# And in each, numpy would start a pool of threads, which takes a quarter of the time to import it.
QUICK_START = {"PYTHONDONTWRITEBYTECODE": None, "OPENBLAS_NUM_THREADS": "1"}


@nox.session
def lint(session: nox.Session) -> None:
    """Style, and the direction of imports."""
    session.install("ruff==0.17.*", "import-linter>=2.18")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", env={"PYTHONPATH": "backends"})


@nox.session
def types(session: nox.Session) -> None:
    """mypy --strict on the source; mypy and pyright on the examples, as users' code."""
    checkers = ("mypy==2.5.*", "pyright[nodejs]==1.1.414")  # the extra brings Node.js as a wheel
    session.install("-e", ".[dev]", *checkers, "types-protobuf", TOKENIZERS)
    session.run("mypy")
    session.run("mypy", "--platform", "win32")
    session.run(
        "mypy",
        "docs/examples/quickstart.py",
        "docs/examples/onnxmodel-msgpack/onnxmodel_msgpack.py",
    )
    session.run("pytest", "-q", "--noconftest", "tests/editors/checkers.py")


@nox.session
def tests(session: nox.Session) -> None:
    """The tests that need no download. Arguments go to pytest."""
    session.install("--no-compile", "-e", ".[dev]")  # most of what is installed is never imported
    session.run(*PYTEST, *session.posargs, env=QUICK_START)


@nox.session(python=["3.12", "3.13", "3.14"], venv_backend="uv")
def pythons(session: nox.Session) -> None:
    """The tests that are not slow, on the other supported versions."""
    session.install("-e", ".[dev]")
    # Between the oldest and the newest, only what lies close to the interpreter.
    folders = ["tests"] if session.python == "3.14" else ["tests/codec", "tests/files", "tests/ir"]
    session.run(*PYTEST, *QUICK, *(session.posargs or folders), env=QUICK_START)


def lower_bounds(*extras: str) -> list[str]:
    """Each requirement of the package and its extras, pinned to the oldest version allowed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [line.replace(">=", "==") for line in project["dependencies"] + optional]


@nox.session(python="3.11", venv_backend="uv")
def lowest(session: nox.Session) -> None:
    """The oldest versions that pyproject.toml allows."""
    # The pinned onnx needs a newer protobuf, so that waits for the second round.
    session.install(
        "-e", ".[dev]", *(pin for pin in lower_bounds("remote") if "protobuf" not in pin)
    )
    session.run(*PYTEST, *QUICK, env=QUICK_START)
    session.install("--no-deps", *lower_bounds("onnx", "testing"))
    folders = ("tests/backends", "tests/testing", "tests/codec/test_registry.py")
    # As their oracle, the oldest onnx lacks the newest types, the suffix .txtpb and some syntax.
    unable = "small_tensors_of_every_type or the_format_that_onnx_expects or test_onnxtxt"
    able = ("-k", f"not ({unable})")
    session.run(*PYTEST, *QUICK, *able, *folders, env=QUICK_START)


@nox.session(venv_backend="uv")
def windows(session: nox.Session) -> None:
    """The tests that are not slow, on Windows Python under Wine. Needs wine and micromamba."""
    folder = scratch(session)
    python = folder / "python"
    # From 3.12, Python calls a function that Wine 8 lacks.
    create = ("create", "-qy", "--platform", "win-64", "-c", "conda-forge", "python=3.11")
    session.run("micromamba", *create, "-p", str(python), external=True)
    # Later releases of these two load a DLL that Wine 8 lacks.
    (overrides := folder / "overrides.txt").write_text("jsonschema==4.17.3\nsafetensors==0.4.3\n")
    platform = ("--python-platform", "windows", "--python-version", "3.11")
    target = ("--target", str(python / "Lib/site-packages"), "--overrides", str(overrides))
    session.install(*platform, *target, "--reinstall-package", "onnxmodel", ".[dev]")
    env = QUICK_START | {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        # numpy needs Microsoft's C runtime, and a crash must not wait in a debugger.
        "WINEDLLOVERRIDES": "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b;winedbg.exe=d",
    }
    # Linux puts a process's heap at a random address. About once in a thousand starts, that is
    # where Wine needs a page of Windows, and the process dies. Children inherit this setting.
    wine = ("setarch", "--addr-no-randomize", "wine")
    session.run(*wine, "winecfg", "-v", "win10", env=env, external=True)
    # Under Wine, Python starts only if its standard streams are pipes.
    piped = ("bash", "-o", "pipefail", "-c", 'true | "$@" 2>&1 | cat', "-", *wine)
    pytest = (str(python / "python.exe"), "-m", "pytest", "-q", "-rsfE", *QUICK, *session.posargs)
    session.run(*piped, *pytest, env=env, external=True)


@nox.session(venv_backend="uv|virtualenv")
def public(session: nox.Session) -> None:
    """The corpus in the folder that ONNXMODEL_CORPUS names, and the five real models."""
    if not Path(os.environ.get("ONNXMODEL_CORPUS", "unset")).is_dir():
        session.error("set ONNXMODEL_CORPUS; docs/development.md says what it holds")
    session.install("-e", ".[dev]", "sympy")  # onnxruntime's optimizer for transformers needs it
    session.run(*PYTEST, "-m", "corpus or real", env=QUICK_START)


@nox.session(venv_backend="uv|virtualenv")
def large(session: nox.Session) -> None:
    """Models past 2 GiB. Needs 8 GB of disk."""
    session.install("-e", ".[dev]")
    session.run("pytest", "-q", "-m", "large", env=QUICK_START)


@nox.session
def torch(session: nox.Session) -> None:
    """The tests that need PyTorch or transformers. They download SmolLM2."""
    session.install("-e", ".[dev]", "torch==2.13.0", "transformers", TOKENIZERS)
    session.run("pytest", "-q", "-m", "torch", *session.posargs, env=QUICK_START)


@nox.session(venv_backend="uv|virtualenv")
def overlap(session: nox.Session) -> None:
    """Processes and threads load, edit and save one path, for longer than in `tests`."""
    session.install("-e", ".[dev]")
    seconds = {"ONNXMODEL_OVERLAP_SECONDS": "15"}
    session.run("pytest", "-q", "tests/files/test_overlap.py", env=seconds | QUICK_START)


@nox.session(venv_backend="uv|virtualenv")
def rewrites(session: nox.Session) -> None:
    """A long run of random models through the rewrites, against onnxruntime."""
    session.install("-e", ".[dev]")
    session.run(*PYTEST, "tests/rewriting/test_law.py", "--hypothesis-profile=long")


@nox.session(venv_backend="uv|virtualenv")
def fuzz(session: nox.Session) -> None:
    """A long run of the random and mutated inputs."""
    session.install("-e", ".[dev]")
    files = ("tests/backends/test_law.py", "tests/backends/test_onnxtxt_oracle.py")
    arguments = (*files, "--hypothesis-profile=long")
    session.run(*PYTEST, *arguments, env={"ONNXMODEL_MUTATIONS": "500000"})


def scratch(session: nox.Session) -> Path:
    folder = Path(session.create_tmp()).resolve()
    shutil.rmtree(folder)
    folder.mkdir()
    return folder


def build_wheel(session: nox.Session, folder: Path) -> Path:
    """Build the sdist, and from that the wheel."""
    session.install("build")
    session.run("python", "-m", "build", "--outdir", str(folder), str(ROOT), silent=True)
    return next(folder.glob("*.whl"))


@nox.session
def package(session: nox.Session) -> None:
    """The wheel works with no onnx, and the manual's plug-in installs beside it."""
    folder = scratch(session)
    wheel = build_wheel(session, folder)
    with zipfile.ZipFile(wheel) as archive, tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        names, sources = archive.namelist(), sdist.getnames()
    tops = {name.split("/")[0] for name in names if ".dist-info" not in name}
    if tops != {"onnxmodel", "onnxmodel_backends"} or {f"{top}/py.typed" for top in tops} - {
        *names
    }:
        session.error(f"the wheel installs {tops}, or lacks a py.typed")
    if any(name.endswith((".proto", "_pb2.py")) for name in sources):
        session.error("the sdist holds generated protobuf files")
    plugin = shutil.copytree(ROOT / "docs/examples/onnxmodel-msgpack", folder / "plugin")
    session.install(f"{wheel}[testing]", "msgpack")
    session.install("--no-deps", str(plugin))
    session.chdir(folder)
    session.run("python", "-c", "import importlib.util as u; assert not u.find_spec('onnx')")
    session.run("python", str(ROOT / "docs/examples/quickstart.py"))
    session.run("onnxmodel", "convert", "mlp.json", "mlp.msgpack", "--to", "msgpack")
    session.run("onnxmodel", "check", "mlp.msgpack", "--from", "msgpack")
    (folder / "pytest.ini").touch()
    session.run("pytest", "-q", shutil.copy(plugin / "test_msgpack.py", folder))


@nox.session
@nox.parametrize("source", ["wheel", "git"])
def installed(session: nox.Session, source: str) -> None:
    """An installed copy, with no onnx, takes MiniLM to JSON and back unchanged."""
    folder = scratch(session)
    target = build_wheel(session, folder) if source == "wheel" else f"git+{ROOT.as_uri()}"
    session.install(str(target), "huggingface_hub")
    session.chdir(folder)
    session.run("python", "-c", "import importlib.util as u; assert not u.find_spec('onnx')")
    fetch = (
        "from huggingface_hub import hf_hub_download as get; import sys; print(get(*sys.argv[1:]))"
    )
    model = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    original = str(session.run("python", "-c", fetch, *model, silent=True, stderr=None)).strip()
    session.run("onnxmodel", "convert", original, "m.json")
    session.run("python", "-m", "onnxmodel", "convert", "m.json", "m.onnx")
    if (folder / "m.onnx").read_bytes() != Path(original).read_bytes():
        session.error("the model came back changed")


@nox.session
def typescript(session: nox.Session) -> None:
    """Types made from the schemas compile two scripts and the writer's output. Needs npm."""
    folder = scratch(session)
    session.install("-e", ".[testing]")
    with (folder / "schema.json").open("w") as out:
        session.run("onnxmodel", "schema", "--strict", stdout=out, stderr=None)
    with (folder / "samples.ts").open("w") as out:
        session.run("python", "-m", "tests.typescript.samples", stdout=out, stderr=None)
    with (folder / "complete.json").open("w") as out:
        session.run("onnxmodel", "schema", "--complete", stdout=out, stderr=None)
    for script in ("script.ts", "tool.ts"):
        shutil.copy(ROOT / "tests/typescript" / script, folder)
    session.chdir(folder)
    tools = ("typescript@5.9.3", "json-schema-to-typescript@15.0.4")
    session.run("npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *tools, external=True)
    session.run("npx", "--no", "json2ts", "schema.json", "onnxmodel.ts", external=True)
    session.run("npx", "--no", "json2ts", "complete.json", "complete.ts", external=True)
    flags = ("--strict", "--target", "es2022", "--module", "commonjs", "--skipLibCheck")
    session.run("npx", "--no", "--", "tsc", *flags, "script.ts", "tool.ts", external=True)
    session.run("node", "tool.js", external=True)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into site/. A warning is an error."""
    session.install("-e", ".[docs]")
    session.run("mkdocs", "build", "--strict")


@nox.session
def generate(session: nox.Session) -> None:
    """Rebuild the operator table and its stubs from onnx and onnxruntime."""
    session.install("-e", ".[dev]")
    session.run("python", "-m", "onnxmodel.ops.generate")
    session.run("python", "-m", "onnxmodel.builder.generate")


@nox.session
def picture(session: nox.Session) -> None:
    """Rebuild the README's picture. Needs Graphviz."""
    session.install("-e", ".")
    svg = session.run("python", "docs/examples/picture.py", silent=True, stderr=None)
    (ROOT / "docs/drawing.svg").write_text(str(svg), "utf-8")


@nox.session
def benchmark(session: nox.Session) -> None:
    """Time us beside our peers. It needs the corpus. `-- --write` updates docs/performance.md."""
    session.install(".[benchmark]")
    session.run("python", "-m", "tests.benchmarks", *session.posargs)
