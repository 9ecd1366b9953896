import onnx
import pytest
from google.protobuf import json_format

import onnxmodel as om


@pytest.mark.parametrize("number", ["1e18", "-1E+18", "1.5e17", "9007199254740994.0", "9.2e18"])
@pytest.mark.parametrize("key", ["dims", "int64_data"])
def test_a_bare_float_is_the_integer_that_protobuf_reads(key, number):
    text = f'{{"{key}": [{number}]}}'
    expected = json_format.Parse(text, onnx.TensorProto()).SerializeToString()
    assert om.dumps(om.loads(text, "json", type=om.Tensor)) == expected


@pytest.mark.parametrize("number", ["1e19", "9.223372036854775807e18", "1.5", "1e999"])
def test_a_bare_float_that_is_no_int64_is_refused(number):
    with pytest.raises(om.DecodeError, match="expected an integer"):
        om.loads(f'{{"dims": [{number}]}}', "json", type=om.Tensor)
