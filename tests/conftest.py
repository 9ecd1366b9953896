import gc
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests import oracle

pytest_plugins = ["onnxmodel.testing", "pytester"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # thousands of tests and modules, which every full collection would pass over
    gc.set_threshold(20_000)  # Hypothesis makes objects by the million, and few are in cycles


@pytest.fixture
def modules_to_keep():
    """What is put here is in `sys.modules` again once the later fixtures have ended."""
    modules = {}
    yield modules
    sys.modules.update(modules)


@pytest.fixture
def pytester(modules_to_keep, pytester):
    """pytest's own forgets what a test imported, so our lazy imports would define classes twice."""
    yield pytester
    modules_to_keep.update(sys.modules)


@pytest.fixture(params=oracle.REAL_MODELS)
def real_path(request):
    return oracle.real_model(request.param)


@pytest.fixture(scope="session")
def minilm():
    return oracle.real_model("MiniLM")
