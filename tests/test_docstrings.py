"""Every example in a public docstring runs."""

import doctest
import inspect

import numpy as np
import pytest

import onnxmodel as om
import onnxmodel.testing
from onnxmodel.operator_table import current


def public_docstrings():
    for module in (om, om.testing):
        for name in module.__all__:
            item = getattr(module, name)
            yield name, item.__doc__
            members = vars(item).items() if inspect.isclass(item) else ()
            yield from (
                (f"{name}.{key}", getattr(item, key).__doc__) for key, _ in members if key[0] != "_"
            )


EXAMPLES = {name: text for name, text in public_docstrings() if ">>> " in (text or "")}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(current, "_registered", {})
    test = doctest.DocTestParser().get_doctest(EXAMPLES[name], {"om": om, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 0) == (0, True)
