import pytest
from hypothesis import HealthCheck, settings

from tests import oracle

pytest_plugins = ["onnxmodel.testing", "pytester"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000)
settings.load_profile("quick")


@pytest.fixture(params=oracle.REAL_MODELS)
def real_path(request):
    return oracle.real_model(request.param)


@pytest.fixture(scope="session")
def minilm():
    return oracle.real_model("MiniLM")
