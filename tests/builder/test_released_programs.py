"""Programs build the bytes that they built in release 4005162, which wrote the stored digests."""

import json
from pathlib import Path

import pytest

from tests.builder import released_programs

DIGESTS = json.loads(Path(__file__).with_name("released_digests.json").read_text("utf-8"))


@pytest.mark.parametrize("program", released_programs.PROGRAMS)
def test_a_program_builds_the_bytes_that_it_did(program):
    assert released_programs.digest(program) == DIGESTS[program.__name__]
