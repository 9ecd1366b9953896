"""The `golden` fixture: comparing an object with a file that is kept beside the test."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import pytest

from onnxmodel.errors import DecodeError
from onnxmodel.files.external.locations import StrPath
from onnxmodel.files.external.placement import with_weights_at_hand
from onnxmodel.files.loading import loads
from onnxmodel.files.saving import dumps
from onnxmodel.files.stripping import strip_weights
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.record import Message
from onnxmodel.testing.assertions import report

_OPTION = "--update-golden"
_ADVICE = f"run pytest with {_OPTION} to write it"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("onnxmodel").addoption(
        _OPTION, action="store_true", help="write the files that the golden fixture compares with"
    )


@pytest.fixture
def golden(request: pytest.FixtureRequest) -> Callable[[Message, StrPath], None]:
    """`golden(obj, path)` fails, with the differences, unless the file holds that object.

    The path starts at the test's folder. The file is readable JSON, with a hash for each tensor
    of 1 KiB or more. `pytest --update-golden` writes it; otherwise a missing file fails.
    """
    # The option does not exist where the fixture is imported rather than loaded as a plug-in.
    updates = request.config.getoption(_OPTION, default=False)

    def compare(obj: Message, path: StrPath) -> None:
        __tracebackhide__ = True
        file = request.path.parent / path
        text = dumps(strip_weights(with_weights_at_hand(obj), hash=True), "readable")
        problem = _problem(text, file, our_base(type(obj)))
        if problem and not updates:
            raise AssertionError(problem)
        if problem:  # a file that matches is left alone, with its line endings
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)

    return compare


def _problem(text: bytes, file: Path, cls: type[Message]) -> str | None:
    """Why the file does not hold the object that `text` does, if it does not."""
    try:
        expected = loads(file.read_bytes(), "readable", type=cls)
    except FileNotFoundError:
        return f"the golden file {file} is missing; {_ADVICE}"
    except DecodeError as error:
        return f"the golden file {file} cannot be read: {error}; {_ADVICE}"
    if lines := report(loads(text, "readable", type=cls), expected):
        return "\n".join([*lines, f"If the golden file {file} is out of date, {_ADVICE}."])
    return None
