"""A call or a command line that a release accepted means the same in every later one."""

import json
from pathlib import Path

import pytest

from tests.release import surface

RELEASES = sorted(Path(__file__).with_name("stored").glob("*.json"))
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")


def accepts_the_same_calls(old, new):
    """New parameters must be optional, and must not move the old ones."""
    old_order, new_order = ([p for p in side if p[1] in BY_POSITION] for side in (old, new))
    added = [p for p in new if p not in old]
    return (
        all(parameter in new for parameter in old)
        and new_order[: len(old_order)] == old_order
        and all(default is not None or kind.startswith("VAR") for _, kind, default in added)
    )


def broken(released, current):
    for key, old in released.items():
        if key not in current:
            yield f"{key} is gone"
        elif isinstance(old, list) and not key.startswith("$"):
            if not accepts_the_same_calls(old, current[key]):
                yield f"{key} now takes {current[key]}"
        elif old is not None and old != current[key]:
            yield f"{key} is now {current[key]}"


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.stem)
def test_released_signatures_and_flags_hold(path):
    commands = {f"$ {key}": value for key, value in surface.command_surface().items()}
    assert (
        list(broken(json.loads(path.read_text("utf-8")), surface.python_surface() | commands)) == []
    )


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, True),
        (lambda a, b=2: 0, False),
        (lambda a, c=2, b=1: 0, False),
        (lambda a, *, b=1: 0, False),
        (lambda z, b=1: 0, False),
        (lambda a, b=1, *, d: 0, False),
    ],
)
def test_a_changed_signature_is_noticed(new, is_kept):
    old = surface.parameters(lambda a, b=1: 0)
    assert accepts_the_same_calls(old, surface.parameters(new)) == is_kept
