"""Every public name explains its arguments, result, errors and fields, with an example."""

import builtins
import doctest
import enum
import inspect
import re
import subprocess
import sys

import attrs
import numpy as np
import pytest

import onnxmodel as om
import onnxmodel.testing.strategies
from onnxmodel.codec import registry
from onnxmodel.operator_table import current

MODULES = om, om.testing, om.testing.strategies
NAMES = {name: getattr(module, name) for module in MODULES for name in module.__all__}
CLASSES = {name: item for name, item in NAMES.items() if inspect.isclass(item)}
MEMBERS = {
    f"{name}.{key}": getattr(cls, key)
    for name, cls in CLASSES.items()
    for key, member in vars(cls).items()
    if key[0] != "_"
    and (inspect.isfunction(member) or isinstance(member, property | classmethod | staticmethod))
}
PUBLIC = NAMES | MEMBERS
# A sentence is enough for a property, and for a test that only pytest calls.
CALLABLES = {name: x for name, x in PUBLIC.items() if callable(x) and ".test_" not in name}
FUNCTIONS = {name: x for name, x in CALLABLES.items() if name not in CLASSES}
# Users get these from the library, and never call their constructors.
HANDED_OUT = {"Operator", "Value"}
# Given arguments of the right types, these have no error of their own.
CANNOT_FAIL = {"codec_names", "configure_converter", "models", "DiffSummary.markdown", "Node.get"}
CANNOT_FAIL |= {"any_codec", "binary_codec", "golden"}  # fixtures


def section(item, title):
    """The text under a title such as `Args`, or nothing."""
    text = inspect.cleandoc(item.__doc__ or "")
    found = re.search(rf"^{title}:\n((?:(?: .*)?(?:\n|$))*)", text, re.M)
    return found[1] if found else ""


def explained(item, title):
    """The names that have an entry under a title."""
    return set(re.findall(r"^    \**(\w+)(?: \(.*?\))?: \S", section(item, title), re.M))


def parameters(item):
    names = set(inspect.signature(item).parameters) - {"self"}
    is_fixture = item.__module__.startswith("onnxmodel.testing") and names == {"request"}
    return set() if is_fixture else names


def fields(cls):
    if issubclass(cls, enum.Enum):
        return set(cls.__members__)
    if attrs.has(cls):
        return {field.alias for field in attrs.fields(cls) if field.init}
    names = {*inspect.get_annotations(cls), *getattr(cls, "__slots__", ())}
    if cls is om.GraphBuilder or issubclass(cls, Exception):
        names.update(vars(cls("name")))
    return {name for name in names if name[0] != "_"}


@pytest.mark.parametrize("name", PUBLIC)
def test_it_says_what_it_is(name):
    assert (PUBLIC[name].__doc__ or "").strip()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_each_argument_and_its_result(name):
    function = FUNCTIONS[name]
    assert explained(function, "Args") == parameters(function)
    has_result = inspect.signature(function).return_annotation not in (None, "None")
    assert bool(section(function, "Returns") or section(function, "Yields")) == has_result


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_names_its_errors(name):
    errors = explained(FUNCTIONS[name], "Raises")
    assert bool(errors) == (name not in CANNOT_FAIL)
    for error in errors:
        assert issubclass(CLASSES.get(error) or getattr(builtins, error), Exception)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_explains_each_field_and_argument(name):
    cls = CLASSES[name]
    bases = [base for base in cls.__mro__ if base in CLASSES.values()]
    listed = {field for base in bases for field in explained(base, "Attributes")}
    assert listed == fields(cls)
    if "__init__" in vars(cls) and name not in HANDED_OUT and not issubclass(cls, Exception):
        assert parameters(cls.__init__) <= listed | explained(cls, "Args")


@pytest.mark.parametrize("name", CALLABLES)
def test_it_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(current, "_registered", {})
    monkeypatch.setattr(registry, "_codecs", dict(registry._codecs))
    # Under any other title, the manual would show each prompt as a quotation.
    assert ">>> " in section(CALLABLES[name], "Examples")
    text = CALLABLES[name].__doc__
    test = doctest.DocTestParser().get_doctest(text, {"om": om, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 0) == (0, True)


def test_the_examples_that_are_tests_pass(tmp_path):
    """A doctest only defines them, so pytest gets to run them here."""
    examples = [section(item, "Examples") for item in CALLABLES.values()]
    tests = [text for text in examples if re.search(r"def test_|class Test", text)]
    header = [
        "import hypothesis, numpy as np, onnxmodel as om",
        "hypothesis.settings.register_profile('few', max_examples=5, derandomize=True,",
        "    deadline=None, suppress_health_check=list(hypothesis.HealthCheck))",
        "hypothesis.settings.load_profile('few')",
    ]
    source = "\n".join([*header, *map(doctest.script_from_examples, tests)])
    (tmp_path / "test_examples.py").write_text(source, "utf-8")
    command = [sys.executable, "-m", "pytest", "-p", "onnxmodel.testing", "--update-golden"]
    command += ["-k", "not TestMyCodec or ordinary"]  # the backends' tests run that whole suite
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "model.json").exists()
