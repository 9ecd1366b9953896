"""A URL where a path belongs gets an error that says so, and that shows none of its secrets."""

import traceback
from pathlib import Path

import pytest

import onnxmodel as om
from tests import models
from tests.systems import windows_lacks

USES = {
    "load": om.load,
    "outline": lambda url: om.load(url, weights=False),
    "save": lambda url: om.save(models.adder(), url),
    "data": lambda url: om.weights(om.load("m.onnx", external_data=url))["w0"].numpy(),
    "location": lambda url: om.save(
        models.adder(), "n.onnx", external_data=om.ExternalData(str(url))
    ),
}
URL = "http://user:SECRET@localhost/x.onnx?token=SECRET"


@pytest.mark.parametrize("url", [URL, f"simplecache::{URL}", Path(URL).as_posix()])
@pytest.mark.parametrize("use", USES)
def test_a_url_is_refused_without_its_secrets(tmp_path, monkeypatch, use, url):
    monkeypatch.chdir(tmp_path)
    om.save(models.adder(), "m.onnx", external_data=True)
    kind = om.ExternalDataError if use == "location" else FileNotFoundError
    with pytest.raises(kind, match="a URL") as caught:
        USES[use](url)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))
    assert len(list(tmp_path.iterdir())) == 2


@windows_lacks("colons in names")
def test_a_folder_may_be_named_like_a_scheme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs:").mkdir()
    om.save(models.adder(), "runs://m.onnx")
    assert om.load("runs://m.onnx") == models.adder()
