"""The `golden` fixture: comparing an object with a file that is kept beside the test."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pytest

from onnxmodel.errors import DecodeError
from onnxmodel.files.external.locations import StrPath
from onnxmodel.files.external.placement import with_weights_at_hand
from onnxmodel.files.loading import loads
from onnxmodel.files.saving import dumps
from onnxmodel.files.stripping import outline_of, warn_of_missing_hashes
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.testing.assertions import report

_OPTION = "--update-golden"
_ADVICE = f"run pytest with {_OPTION} to write it"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("onnxmodel").addoption(
        _OPTION, action="store_true", help="write the files that the golden fixture compares with"
    )


@pytest.fixture
def golden(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`golden(obj, path)` fails, with the differences, unless the file holds that object.

    The path starts at the test's folder. The file is readable JSON, with a hash for each tensor
    of 1 KiB or more. `pytest --update-golden` writes it; otherwise a missing file fails.

    It also takes `rtol`, `atol`, `names` and `ignore`, as `assert_equal` does. A hash knows no
    tolerance, so with `rtol` or `atol` the file holds every weight's values.

    Returns:
        The function to call. This is a pytest fixture, so your test gets it as a parameter.

    Examples:
        >>> def test_the_export_has_not_changed(golden):
        ...     golden(om.Model(producer_name="me"), "model.json", ignore=["producer_version"])
    """
    # The option does not exist where the fixture is imported rather than loaded as a plug-in.
    updates = request.config.getoption(_OPTION, default=False)

    def compare(
        obj: Message,
        path: StrPath,
        *,
        rtol: float = 0,
        atol: float = 0,
        names: bool = True,
        ignore: Iterable[str] = (),
    ) -> None:
        __tracebackhide__ = True
        file, whole = request.path.parent / path, with_weights_at_hand(obj)
        kept = whole if rtol or atol else outline_of(whole, hash=True)
        text, cls = dumps(kept, "readable"), our_base(type(obj))
        actual = loads(text, "readable", type=cls)
        problem = _problem(actual, file, rtol=rtol, atol=atol, names=names, ignore=ignore)
        if problem and not updates:
            raise AssertionError(problem)
        if problem:  # a file that matches is left alone, with its line endings
            warn_of_missing_hashes(kept)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)

    return compare


def _problem(actual: Message, file: Path, **options: Any) -> str | None:
    """Why the file does not hold an object, if it does not."""
    try:
        expected = loads(file.read_bytes(), "readable", type=type(actual))
    except FileNotFoundError:
        return f"the golden file {file} is missing; {_ADVICE}"
    except DecodeError as error:
        return f"the golden file {file} cannot be read: {error}; {_ADVICE}"
    if (options["rtol"] or options["atol"]) and _count_omitted(expected) > _count_omitted(actual):
        return f"the golden file {file} has hashes, where a tolerance needs values; {_ADVICE}"
    if lines := report(actual, expected, **options):
        return "\n".join([*lines, f"If the golden file {file} is out of date, {_ADVICE}."])
    return None


def _count_omitted(obj: Message) -> int:
    return sum(bool(tensor.omitted) for tensor in walk(obj, Tensor))
